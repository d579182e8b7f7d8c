"""The average and the maximum of the readings."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simulator import (
    MAX_ENTRIES,
    BadKey,
    Behaviour,
    DataFile,
    Deployment,
    Floats,
    Group,
    Process,
    Score,
    Sensor,
    Setup,
    Widest,
)


class Aggregate(Behaviour):
    data: DataFile | None = Field(None, description="The readings. Without it they are uniform on (0, 2).")
    dimension: int = Field(1, ge=1, le=MAX_ENTRIES, description="Numbers in each generated reading.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.data and self.dimension > 1:
            raise BadKey(
                "dimension", "is for generated readings. List several columns under data.value instead."
            )
        return self

    def widest(self) -> Widest:
        return Widest(self.dimension, isinstance(self, Average), "dimension" if self.dimension > 1 else None)

    def generate(self, deployment: Deployment) -> Setup:
        if self.data:
            return Setup(deployment.read(self.data))
        readings = deployment.rng.uniform(0, 2, (deployment.size, self.dimension))
        return Setup(readings if self.dimension > 1 else readings[:, 0])

    @abstractmethod
    def exact(self, readings: Floats) -> Floats: ...

    def score(self, group: Group) -> Score:
        exact, estimates = self.exact(group.readings), group.reported("estimate")
        informed = estimates[~np.isnan(estimates).reshape(group.size, -1).any(axis=1)]
        metrics = {"truth": exact, "estimate": np.median(informed, axis=0) if len(informed) else None}
        return Score(exact, floor=np.abs(group.readings).max(axis=0) / 1000, metrics=metrics)


class Average(Aggregate):
    """Every node learns the mean of the readings."""

    def run(self, sensor: Sensor) -> Process:
        mean = yield sensor.average(sensor.reading, weight=sensor.has_reading)
        sensor.report(estimate=mean)

    def exact(self, readings: Floats) -> Floats:
        return readings.mean(axis=0)


class Maximum(Aggregate):
    """Every node learns the largest reading, entry by entry."""

    def run(self, sensor: Sensor) -> Process:
        largest = yield sensor.maximum(sensor.reading, weight=sensor.has_reading)
        sensor.report(estimate=largest)

    def exact(self, readings: Floats) -> Floats:
        return readings.max(axis=0)
