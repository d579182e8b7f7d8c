"""The size estimator as a sensor's process, and its score."""

from typing import Literal

import numpy as np
from pydantic import Field

from nodes.size.estimators import interval, maximum_likelihood
from simulator import MAX_ENTRIES, Behaviour, Group, Process, Score, Sensor


class Size(Behaviour):
    """Anonymous nodes estimate how many they are, with an exact confidence interval."""

    scheme: Literal["max"] = Field("max", description="The consensus that the random draws go through.")
    samples: int = Field(
        100,
        ge=1,
        le=MAX_ENTRIES,
        description="Draws by each node. The relative error is about 1 / sqrt(samples).",
    )
    confidence: float = Field(0.95, gt=0, lt=1, description="Level of the interval `lower` to `upper`.")

    def run(self, sensor: Sensor) -> Process:
        # Uniform maxima crowd against 1. Their -log, the minima of exponentials, keep every digit.
        minima = yield sensor.minimum(sensor.rng.standard_exponential(self.samples))
        statistic = float(minima.sum())
        lower, upper = interval(statistic, self.samples, self.confidence)
        # Unfinished consensus undercounts, so only the lower limit then holds.
        upper_limit = None if sensor.cut_short else upper
        sensor.report(estimate=maximum_likelihood(statistic, self.samples), lower=lower, upper=upper_limit)

    def score(self, group: Group) -> Score:
        estimate = np.median(group.reported("estimate"))
        lower, upper = group.reported("lower"), group.reported("upper")
        metrics = {
            "truth": group.size,
            "estimate": estimate,
            "lower": np.median(lower),
            "upper": np.median(upper),
            "relative_error": estimate / group.size - 1,
            "covered": np.mean((lower <= group.size) & ~(upper < group.size)),
        }
        return Score(maximum_likelihood(group.consensus(0).sum(), self.samples), metrics=metrics)
