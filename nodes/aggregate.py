"""The average and the maximum of the readings."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from nodes.tracking import Drift, TrackKeys
from simulator import (
    MAX_ENTRIES,
    BadKey,
    Behaviour,
    Comparison,
    DataFile,
    Deployment,
    Floats,
    Group,
    Moment,
    Process,
    Score,
    Sensor,
    SeriesFile,
    Setup,
    Target,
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


class Average(TrackKeys, Aggregate):
    """Every node learns the mean of the readings, or with `track` follows it."""

    data: SeriesFile | None = Field(None, description="The readings. Without it they are uniform on (0, 2).")

    def generate(self, deployment: Deployment) -> Setup:
        if not self.track:
            return super().generate(deployment)
        if self.data:
            return Setup(deployment.read_series(self.data), target=_PresentMean())
        first = super().generate(deployment).readings
        gains = deployment.rng.uniform(0, 2, first.shape)
        series = (self.drift or Drift()).series(lambda amount, _: first + amount * gains, deployment.rng)
        return Setup(series, target=_PresentMean())

    def run(self, sensor: Sensor) -> Process:
        if self.track:
            tracked = sensor.track(sensor.measure(), sensor.has_reading)
            while (yield sensor.next_reading()):
                tracked.update(sensor.measure(), sensor.has_reading)
            sensor.report(estimate=tracked.value)
        else:
            mean = yield sensor.average(sensor.reading, weight=sensor.has_reading)
            sensor.report(estimate=mean)

    def score(self, group: Group) -> Score:
        return Score() if self.track else super().score(group)

    def exact(self, readings: Floats) -> Floats:
        return readings.mean(axis=0)


class _PresentMean(Target):
    label = "mean of the readings"

    def compare(self, moment: Moment) -> Comparison:
        readings = moment.readings.reshape(len(moment.rows), -1)
        present = readings[~np.isnan(readings[:, 0])]
        exact = present.sum(axis=0) / (len(present) or np.nan)
        return Comparison(exact, np.broadcast_to(moment.values, readings.shape), readings)


class Maximum(Aggregate):
    """Every node learns the largest reading, entry by entry."""

    def run(self, sensor: Sensor) -> Process:
        largest = yield sensor.maximum(sensor.reading, weight=sensor.has_reading)
        sensor.report(estimate=largest)

    def exact(self, readings: Floats) -> Floats:
        return readings.max(axis=0)
