"""The keys `track` and `drift`, for any behaviour that can follow changing readings."""

import math
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simulator import MAX_STEPS, BadKey, Duration, Floats, Series, SeriesFile, Settings


class Drift(Settings):
    """How generated readings change."""

    shape: Literal["sine", "ramp", "step"] = Field(
        "sine",
        description="A swing by `size` either way in each `cycle`, a rise by it in each, or one jump `at`.",
    )
    size: float = Field(1.0, ge=-1e50, le=1e50, description="Of the change, in the readings' unit.")
    cycle: Duration = Field(3600.0, gt=0, description="The time of one swing or rise.")
    at: Duration | None = Field(None, description="The time of the step. Default: half way.")
    interval: Duration = Field(30.0, gt=0, description="From one reading to the next.")
    duration: Duration = Field(3600.0, gt=0, description="Of the run, rounded up to whole intervals.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.at is not None and self.shape != "step":
            raise BadKey("at", "is for `shape: step`. Set that, or remove it.")
        if self.duration / self.interval > MAX_STEPS:
            raise BadKey(
                "duration", f"may hold at most {MAX_STEPS:,} readings. Lower it, or raise `interval`."
            )
        return self

    def amount(self, time: float) -> float:
        if self.shape == "step":
            return self.size * (time >= (self.duration / 2 if self.at is None else self.at))
        return self.size * (
            time / self.cycle if self.shape == "ramp" else math.sin(math.tau * time / self.cycle)
        )

    def series(
        self, readings: Callable[[float, np.random.Generator], Floats], rng: np.random.Generator
    ) -> Series:
        """From the amount of change and each step's own generator, so that no step need be kept."""
        seed = int(rng.integers(2**63))
        return Series.of_steps(
            lambda step: readings(self.amount(step * self.interval), np.random.default_rng([seed, step])),
            self.interval,
            max(math.ceil(self.duration / self.interval - 1e-9), 1),
        )


class TrackKeys(Settings):
    track: bool = Field(
        False, description="Follow readings that change with time. See [Tracking](tracking.md)."
    )
    drift: Drift | None = Field(
        None, description="With `track` and no `data`: how generated readings change."
    )

    @model_validator(mode="after")
    def _tracks_what_has_times(self) -> Self:
        data: SeriesFile | None = getattr(self, "data", None)
        if self.drift and data:
            raise BadKey("drift", "is for generated readings, and these come from data. Remove it.")
        timed = ["drift"] * bool(self.drift) + [f"data.{key}" for key in (data.timed_keys if data else ())]
        if timed and not self.track:
            raise BadKey(timed[0], "is for readings that change with time. Add `track: true` under `nodes`.")
        return self

    def refuse_with_track(self, *keys: str, why: str = "has no effect with `track`") -> None:
        for key in keys if self.track else ():
            field, value = type(self).model_fields[key], getattr(self, key)
            usual = (
                type(value).model_validate(field.default) if isinstance(value, Settings) else field.default
            )
            if value != usual:
                raise BadKey(key, f"{why}. Remove it.")
