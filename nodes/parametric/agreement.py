"""The phases in which nodes pool their rows, and count themselves exactly."""

import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from nodes.parametric.pooling import MOST_STAGES, Pooled, Stage
from nodes.shared import Shared
from simulator import Floats, Sensor

EXACT = 1e-12  # the least tolerance, since under `stop: oracle` even a maximum ends within its tolerance
LEAST_SHARE = 5e-8  # below 1 / size for any network
_shared = Shared()


class Agreed(NamedTuple):
    pooled: Pooled
    size: float  # of the set of sensors with readings; NaN if the count failed
    passes: int


def pool(
    sensor: Sensor, reading: Floats, extremes: Floats, first: Callable[[Floats], Stage]
) -> Generator[Any, Any, Agreed | None]:
    """For `yield from`. A relay passes any reading of the right shape. None if no sensor has one.

    The sensor that draws the highest number adds a 1 to each average, and the others a 0: that gives 1 / S.
    """
    highest, leads = yield from _elect(sensor, extremes)
    stage, agreed = _shared(first, np.nan_to_num(highest)), None
    for passes in range(1, MOST_STAGES + 1):
        average = yield sensor.average(np.append(stage.payload(reading), leads), sensor.has_reading)
        if not (unanimous := sensor.unanimous):  # the next stage must be the same at every node
            average = yield sensor.maximum(average, np.isfinite(average).all(), EXACT)
        done = bool(np.isnan(highest).any())  # else only a change can have spoilt the average
        if np.isfinite(average).all() and average[-2] > 0:
            pooled, stage = _shared(_advance, stage, average[:-1], sensor.tolerance)
            counted = average[-1] > max(LEAST_SHARE, sensor.tolerance / 1000)
            agreed = Agreed(pooled, max(round(1 / average[-1]), 1) if counted else math.nan, passes)
            done = pooled.settled and counted
            if unanimous and not counted:  # the leader is gone
                _, leads = yield from _elect(sensor, np.zeros(0))
        # Nodes whose results may differ cannot branch on them.
        if done if unanimous else passes == stage.enough:
            break
    return agreed


def _advance(stage: Stage, average: Floats, tolerance: float) -> tuple[Pooled, Stage]:
    return stage.advance(average, tolerance)


def _elect(sensor: Sensor, extremes: Floats) -> Generator[Any, Any, tuple[Floats, bool]]:
    draw = sensor.rng.random()
    highest = yield sensor.maximum(np.append(extremes, draw), sensor.has_reading, EXACT)
    return highest[:-1], highest[-1] == draw
