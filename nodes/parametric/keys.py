"""The scenario keys that describe the model, and their checks."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simulator import BadKey, Column, Floats, SeriesFile, Settings, expecting

MOST_PARAMETERS = 200
Matrix = list[list[float]]
Case = Literal["I", "II", "III"]


_ROWS = "a list of rows of equal length"
Vector = Annotated[float | list[float], expecting("a number or a list of numbers")]


class NoiseRange(Settings):
    low: float
    high: float


Spreads = Annotated[float | list[float] | Matrix, expecting(f"a number, a list of numbers, or {_ROWS}")]
Levels = Annotated[
    float | list[float] | NoiseRange, expecting("a number, one for each node, or {low: ..., high: ...}")
]


class OneSensor(Settings):
    """One sensor's own model. What it leaves out comes from the keys beside `sensors`."""

    matrix: Annotated[Matrix, expecting(_ROWS)] | None = Field(None, description="Its C.")
    noise: Annotated[float | Matrix, expecting(f"a number or {_ROWS}")] | None = Field(
        None, description="Its noise: a standard deviation, or a covariance matrix."
    )
    reading: Vector | None = Field(None, description="Its y. Give all readings or none.")


class RegressionFile(SeriesFile):
    """A table of readings. With `regressors`, each row is one measurement, and a node may have several."""

    regressors: list[Column] = Field([], description="The columns that make a row of C.")
    intercept: bool = Field(False, description="Put a regressor of 1 before them.")


class ModelKeys(Settings):
    case: Case | None = Field(
        None,
        description="I: all alike. II: own noise levels. III: own matrices. Default: the first that fits.",
    )
    parameters: int | None = Field(
        None, ge=1, le=MOST_PARAMETERS, description="E, if no other key shows it; else 1."
    )
    measurements: int | None = Field(
        None, ge=1, le=10_000, description="M, the rows of a drawn C. Default: E."
    )
    prior: Spreads | None = Field(
        None,
        description="One standard deviation, one for each entry of b, or a covariance matrix. "
        "Default: none for real readings, which gives least squares, and 1 for generated ones.",
    )
    prior_mean: Vector = Field(0.0, description="The prior's mean.")
    parameter: Vector | None = Field(None, description="The true b. Default: drawn from the prior.")
    matrix: Annotated[Matrix, expecting(_ROWS)] | None = Field(
        None,
        description="C. Default: standard normal, for each sensor in Case III; with readings, the identity.",
    )
    noise: Levels | None = Field(
        None,
        description="Standard deviation: one, one for each node, or log-uniform in `{low, high}`. "
        "Default: estimated from real readings, and 1 for generated ones.",
    )
    sensors: list[OneSensor] | None = Field(
        None, min_length=1, description="A model for each node, in order."
    )
    data: RegressionFile | None = Field(None, description="Real readings, in place of generated ones.")

    @cached_property
    def regresses(self) -> bool:
        return self.data is not None and bool(self.data.regressors or self.data.intercept)

    @cached_property
    def least_case(self) -> Case:
        own = self.sensors or ()
        if self.regresses or any(sensor.matrix or isinstance(sensor.noise, list) for sensor in own):
            return "III"
        alike = isinstance(self.noise, float | None) and all(sensor.noise is None for sensor in own)
        return "I" if alike else "II"

    @cached_property
    def real(self) -> bool:
        return bool(self.data or self.given_lengths)

    @cached_property
    def has_prior(self) -> bool:
        return self.prior is not None or not self.real

    @cached_property
    def has_noise(self) -> bool:
        own = any(sensor.noise is not None for sensor in self.sensors or ())
        return self.noise is not None or own or not self.real

    @cached_property
    def chosen_case(self) -> Case:
        return self.case or self.least_case

    @cached_property
    def given_lengths(self) -> dict[str, int]:
        """The length of each reading that the scenario supplies as a whole vector, by its key."""
        if self.data:
            return {} if self.regresses else {"data.value": len(self.data.value_columns())}
        readings = {f"sensors.{i}.reading": sensor.reading for i, sensor in enumerate(self.sensors or ())}
        return {key: np.size(reading) for key, reading in readings.items() if reading is not None}

    @cached_property
    def dimension(self) -> int:
        """E, on which all keys that show it must agree."""
        lists = {key: getattr(self, key) for key in ("prior", "prior_mean", "parameter")}
        shown = {key: len(value) for key, value in lists.items() if isinstance(value, list)}
        matrices = {f"sensors.{i}.matrix": sensor.matrix for i, sensor in enumerate(self.sensors or ())}
        shown |= {key: len(rows[0]) for key, rows in {"matrix": self.matrix, **matrices}.items() if rows}
        if self.data and self.regresses:
            shown["data.regressors"] = len(self.data.regressors) + self.data.intercept
        if self.parameters:
            shown["parameters"] = self.parameters
        first, count = next(iter((shown or self.given_lengths or {"": 1}).items()))
        for key, other in shown.items():
            if other != count:
                raise BadKey(
                    key, f"implies {other} parameters, but {first} implies {count}. Make them agree."
                )
        if count > MOST_PARAMETERS:
            raise BadKey(first, f"implies {count} parameters, and the limit is {MOST_PARAMETERS}")
        return count

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_sources()
        if self.case and len(self.case) < len(self.least_case):
            raise BadKey(
                "case", f"these sensors differ as in Case {self.least_case}. Set that, or remove the key."
            )
        levels = [self.noise.low, self.noise.high] if isinstance(self.noise, NoiseRange) else self.noise
        for key, spread in (("noise", levels), ("prior", self.prior)):
            if spread is not None:
                _check_spread(key, spread)
        if isinstance(self.noise, NoiseRange) and self.noise.low > self.noise.high:
            raise BadKey("noise", "low is above high. Swap them.")
        if self.matrix and self.measurements not in (None, len(self.matrix)):
            raise BadKey("measurements", f"is {self.measurements}, but matrix has {len(self.matrix)} rows")
        rows = self.shared_rows
        for index, sensor in enumerate(self.sensors or [OneSensor.model_construct()]):
            own_rows = len(sensor.matrix) if sensor.matrix else rows
            lengths = {key: self.given_lengths.get(key) for key in (f"sensors.{index}.reading", "data.value")}
            if sensor.noise is not None:
                _check_spread(f"sensors.{index}.noise", sensor.noise)
                lengths[f"sensors.{index}.noise"] = (
                    len(sensor.noise) if isinstance(sensor.noise, list) else None
                )
            for key, length in lengths.items():
                if length not in (None, own_rows):
                    raise BadKey(key, f"is for {length} measurements, but the matrix has {own_rows} rows")
        return self

    def _check_sources(self) -> None:
        unused = ["sensors", "measurements", *["matrix"] * self.regresses] if self.data else []
        for key in unused:
            if getattr(self, key) is not None:
                raise BadKey(key, "cannot be combined with this data. Remove one of them.")
        if self.data and self.regresses and isinstance(self.data.value, list):
            raise BadKey("data.value", "with regressors, name one column")
        if self.sensors and 0 < len(self.given_lengths) < len(self.sensors):
            raise BadKey("sensors", "some have a reading and some do not. Give all readings, or none.")
        lacking = [index for index, sensor in enumerate(self.sensors or ()) if sensor.noise is None]
        if self.real and self.has_noise and self.noise is None and lacking:
            raise BadKey(
                f"sensors.{lacking[0]}",
                "has no noise, though others do. Give it one, or give `noise` beside `sensors` for the rest.",
            )
        if self.given_lengths and self.measurements:
            raise BadKey("measurements", "is for drawn matrices, and readings need their own. Give matrix.")

    @cached_property
    def shared_rows(self) -> int:
        return len(self.matrix) if self.matrix else self.measurements or self.dimension

    @cached_property
    def prior_covariance(self) -> Floats:
        prior = np.array(1.0 if self.prior is None else self.prior)
        return prior if prior.ndim == 2 else np.eye(self.dimension) * prior**2


def _check_spread(key: str, spread: Any) -> None:
    """Standard deviations, or a covariance matrix."""
    spread = np.array(spread)
    if spread.ndim < 2:
        if not 1e-100 <= spread.min() <= spread.max() <= 1e100:
            found = spread.min() if spread.min() < 1e-100 else spread.max()
            raise BadKey(
                key, f"a standard deviation must be above 0, within 1e-100 to 1e100 (found {found:g})"
            )
        return
    if spread.shape[0] != spread.shape[1] or not np.allclose(spread, spread.T, rtol=1e-9, atol=0):
        raise BadKey(key, "a covariance matrix must be square and symmetric")
    try:
        np.linalg.cholesky(spread)
    except np.linalg.LinAlgError:
        problem = f"is not positive definite (its least eigenvalue is {np.linalg.eigvalsh(spread)[0]:.3g})"
        raise BadKey(key, f"{problem}. Raise the diagonal, or lower the rest.") from None
