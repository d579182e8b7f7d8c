"""The size estimator as a sensor's process, and its score."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nodes.size import law
from nodes.size.counting import Counting, Evidence
from simulator import Behaviour, Floats, Group, Process, Results, Score, Sensor


class Size(Counting, Behaviour):
    """Anonymous nodes estimate how many they are, with an exact confidence interval."""

    def run(self, sensor: Sensor) -> Process:
        sensor.report(**(yield from self.count(sensor)))

    def observe(self, phase: int, value: Floats) -> Mapping[str, float]:
        evidence = self.evidence(value)
        return {"statistic": evidence.statistic, "exact_count": evidence.size or math.nan}

    def score(self, group: Group) -> Score:
        lower, upper = group.reported("lower"), group.reported("upper")
        estimate = np.median(group.reported("estimate"))
        metrics = {
            "truth": group.size,
            "estimate": estimate,
            "lower": np.median(lower),
            "upper": np.median(upper),
            "relative_error": estimate / group.size - 1,
            "covered": np.mean((lower <= group.size) & ~(upper < group.size)),
            "squared_relative_error": (estimate / group.size - 1) ** 2,
        }
        if self.kept == 1 and self.estimator == "ml":
            mean, _, square = law.moments(1, self.shape)
            metrics |= {"relative_error_theory": mean - 1, "squared_relative_error_theory": square}
            metrics |= {"estimate_theory": mean * group.size, "covered_theory": self.confidence}
        exact = self.estimates(self.evidence(group.consensus(0)))["estimate"]
        return Score(exact, metrics=metrics, figures={"size": partial(self._draw, group.ids[0], group.size)})

    def _draw(self, node: str, size: int, figure: Any, results: Results) -> None:
        history, axes = results.history, figure.subplots()
        samples = zip(
            history["statistic"].tolist(), np.nan_to_num(history["exact_count"]).tolist(), strict=True
        )
        found = [self.estimates(Evidence(statistic, size=int(count))) for statistic, count in samples]
        ml, lower, upper = ([sample[name] for sample in found] for name in ("ml", "lower", "upper"))
        band = f"{self.confidence:.0%} interval for the nodes heard from so far"
        axes.fill_between(history["time"], lower, upper, step="post", alpha=0.25, linewidth=0, label=band)
        axes.step(history["time"], ml, where="post", marker="o" * (len(ml) == 1), label="likeliest size")
        axes.axhline(size, color="0.3", linestyle=":", label="true size")
        axes.set(xlabel="time (s)", ylabel="nodes", xlim=(0, None), ylim=(0, None))
        axes.set_title(f"The count at node {node}, by the {self.scheme} scheme", parse_math=False)
        axes.legend(loc="lower right", frameon=False)
