"""The scenario keys of time delay estimation, and the records that follow from them."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, WithJsonSchema, model_validator

from nodes.field.kernels import Kind
from nodes.shared import rows_by_node
from nodes.size.guess import GuessesSize, SizeGuess
from simulator import BadKey, Column, DataFile, Deployment, Duration, Floats, Settings, expecting

MOST_MODES = 3000
GENERATED_NOISE = 0.05
NodeId = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]
Span = Annotated[tuple[float, float], expecting("[low, high]")]


class RecordFile(DataFile):
    """A long table, with `id`, `time` and `value`, or a wide one with `columns`."""

    time: Column | list[Column] | None = Field(
        None,
        description="Numbers or timestamps. Default: a column `time`, else the row.",
    )
    columns: list[Column] = Field([], description="A wide table's records. Their headers are the node ids.")


class BasisKeys(Kind):
    """The signal's basis. What is left out, the nodes choose."""

    kind: Literal["sines", "spline"] = Field(
        "sines", description="`spline` is for a signal that starts and decays."
    )
    size: int | None = Field(None, ge=1, le=MOST_MODES, description="Number of modes, E. For `spline`, 10.")
    origin: float | None = Field(None, description="Start of the window, in the reference sensor's time.")
    window: float | None = Field(None, gt=0, description="Length of the window, T.")
    amplitude: float | None = Field(None, gt=0, description="The factor on the eigenvalues.")
    length: float | None = Field(None, gt=0, description="`sines`: the time over which the signal changes.")
    beta: float | None = Field(None, gt=0, description="`spline`: the rate of decay. Default: 5 / window.")
    pinned: bool = Field(True, description="`spline`: start from zero, and not with a step.")

    @model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        key, kind = ("length", "sines") if self.kind == "spline" else ("beta", "spline")
        if getattr(self, key) is not None:
            raise BadKey(key, f"belongs to `kind: {kind}`. Set that, or remove it.")
        return self


class Recording(NamedTuple):
    readings: list[Floats | None]  # rows of (time, value), in order of time
    delays: Floats | None


class Signal(Settings):
    """Generated records: amplitude sin(frequency t) exp(-decay t) for t > 0, sampled at random times."""

    amplitude: float = Field(2.0, description="Before any decay.")
    frequency: float = Field(12.0, description="In radians for each unit of time.")
    decay: float = Field(6.0, ge=0, description="Rate of decay.")
    duration: float = Field(1.5, gt=0, description="Of each record, from time 0.")
    samples: int = Field(100, ge=2, le=100_000, description="In each record.")
    delays: Span = Field((0.1, 0.5), description="Range of the true delays.")
    gains: Span = Field((1.0, 1.0), description="Range of the sensors' gains.")
    offsets: Span = Field((0.0, 0.0), description="Range of their offsets.")
    gap: Span | None = Field(None, description="The first sensor has no samples in this part of the signal.")
    deaf: int = Field(0, ge=0, description="So many of the last sensors record only noise.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for key in ("delays", "gains", "offsets", "gap"):
            if (span := getattr(self, key)) and span[0] > span[1]:
                raise BadKey(key, "the low end is above the high end. Swap them.")
        if self.gap and self.gap[1] - self.gap[0] >= self.duration:
            raise BadKey("gap", "leaves no time for samples. Shorten it.")
        return self

    def __call__(self, times: Floats) -> Floats:
        since = np.maximum(times, 0)
        return self.amplitude * np.sin(self.frequency * since) * np.exp(-self.decay * since)

    def record(self, rng: np.random.Generator, size: int, noise: float) -> Recording:
        delays, gains, offsets = (
            rng.uniform(*span, (size, 1)) for span in (self.delays, self.gains, self.offsets)
        )
        times = np.sort(rng.uniform(0, self.duration, (size, self.samples)))
        if self.gap:
            start, end = np.clip(delays[0] + self.gap, 0, self.duration)
            times[0] *= 1 - (end - start) / self.duration
            times[0, times[0] > start] += end - start
        gains[max(size - self.deaf, 0) :] = 0
        values = gains * self(times - delays) + offsets + rng.normal(0, noise, times.shape)
        return Recording(list(np.dstack([times, values])), delays[:, 0])


class DelayKeys(GuessesSize):
    noise: float | None = Field(
        None, gt=0, description="Standard deviation of the noise. Default: estimated for `data`, else 0.05."
    )
    data: RecordFile | None = Field(None, description="Real records, in place of generated ones.")
    signal: Signal = Field({}, validate_default=True, description="The generated records.")
    method: Literal["bridges", "relaxed"] = Field(
        "bridges", description="ADMM through bridge nodes, or without."
    )
    bridges: Annotated[
        Literal["elected", "greedy"] | list[NodeId], expecting("elected, greedy or a list of ids")
    ] = Field("elected", description="Elected over the radio, chosen greedily beforehand, or listed.")
    basis: BasisKeys = Field("sines", validate_default=True, description="The signal's basis.")
    start: Literal["auto", "search", "arrival"] = Field(
        "auto",
        description="First shifts: by a search against the reference, or, for `spline`, arrival times.",
    )
    calibrate: bool = Field(
        True, description="Let the search fit a gain and an offset where they clearly differ."
    )
    kappa: float | None = Field(
        None, gt=0, description="Scale of the penalty. Default: 1; relaxed, 2; `spline`, 0.5."
    )
    rate: float | None = Field(
        None, gt=0, description="Samples for each unit of time. Default: the reference's."
    )
    theta: float | None = Field(None, gt=0, lt=1, description="Relaxation. Default: 0.5, or 0.8 if relaxed.")
    interval: Duration | None = Field(
        None,
        gt=0,
        le=3600,
        description="Between a node's rounds. Default: 1 s, or more if the radio needs it.",
    )
    max_rounds: int = Field(1000, ge=1, description="The nodes give up after so many.")
    size_guess: SizeGuess = Field(
        1.0, description="The prior counts once at each node, over this. `estimate` makes it once in all."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data and self.signal != Signal():
            raise BadKey("signal", "is for generated records, and these come from data. Remove it.")
        if self.data and isinstance(self.data.value, list):
            raise BadKey("data.value", "name one column. For a column for each node, use data.columns.")
        if self.method == "relaxed" and self.bridges != "elected":
            raise BadKey("bridges", "the relaxed method has no bridges. Remove this key.")
        return self

    @property
    def known_noise(self) -> float | None:
        return self.noise or (None if self.data else GENERATED_NOISE)

    @property
    def searches(self) -> bool:
        return self.start == "search" or (self.start == "auto" and self.basis.kind == "sines")

    def recording(self, deployment: Deployment) -> Recording:
        if self.data is None:
            return self.signal.record(deployment.rng, deployment.size, self.noise or GENERATED_NOISE)
        if self.data.columns:
            nodes, rows = deployment.read_columns(self.data, self.data.columns, self.data.time)
        else:
            long = self.data.model_copy(update={"id": self.data.id or "id"})
            nodes, rows = deployment.read_rows(long, {"time": long.time or "time", **long.value_columns()})
        order = np.argsort(rows[:, 0], kind="stable")
        return Recording(rows_by_node(nodes[order], rows[order], deployment.size), None)
