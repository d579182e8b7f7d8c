"""The size estimator as a sensor's process, and its score."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from nodes.size import law
from nodes.size.counting import Counting, Evidence
from simulator import Behaviour, Duration, Floats, Group, Process, Results, Score, Sensor, Widest


class Size(Counting, Behaviour):
    """Anonymous nodes estimate how many they are, with an exact confidence interval."""

    epochs: int = Field(1, ge=1, le=10_000, description="Counts in a row, to follow a changing network.")
    epoch: Duration = Field(300.0, gt=0, description="The time from the start of one count to the next.")

    def widest(self) -> Widest:
        return Widest(self.samples * self.kept, self.scheme == "average", "samples")

    def run(self, sensor: Sensor) -> Process:
        if self.epochs == 1:
            found = yield from self.count(sensor)
            sensor.report(**found)
            return
        first, sensor.memory = 0, {}
        if sensor.newcomer:  # it waits for the next count, or asks for the result of the last
            first = min(math.ceil(sensor.now / self.epoch), self.epochs - 1)
            sensor.skip_phases(first)
        for number in range(first, self.epochs):
            yield sensor.sleep(max(number * self.epoch - sensor.now, 0))
            sensor.memory[number] = yield from self.count(sensor)
            sensor.report(epoch=number, **sensor.memory[number])

    def observe(self, phase: int, value: Floats) -> Mapping[str, float]:
        evidence = self.evidence(value)
        return {"statistic": evidence.statistic, "exact_count": evidence.size or math.nan}

    def score(self, group: Group) -> Score:
        lower, upper = group.reported("lower"), group.reported("upper")
        estimate, last = np.median(group.reported("estimate")), group.consensus(self.epochs - 1)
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
        exact = self.estimates(self.evidence(last))["estimate"] if last is not None else math.nan
        if self.epochs == 1:
            missed = abs(group.size_in(0) - group.size)  # by a count that ended before a change
            checks = {"miscounted_nodes": (missed, 0)} if missed and last is not None else {}
            figures = {"size": partial(self._draw, group.ids[0], group.size)}
            return Score(exact, metrics=metrics, checks=checks, figures=figures)
        table = self._by_epoch(group)
        sizes = [group.size_in(number) or math.nan for number in range(self.epochs)]
        times, numbers = group.reports("epoch")
        latest = np.maximum.accumulate(np.r_[0, numbers]).astype(int)  # a count stands until the next is done
        return Score(
            exact,
            metrics=metrics,
            truth_at=lambda time: sizes[latest[times.searchsorted(time, "right")]],
            tables={"epochs": table},
            figures={"size": partial(self._track, table, group.nodes_up())},
        )

    def _by_epoch(self, group: Group) -> dict[str, Any]:
        """The medians over the nodes that took part, and are up now."""
        counts = [[found[n] for found in group.memories if found and n in found] for n in range(self.epochs)]
        numbers = [number for number, found in enumerate(counts) if found]
        table = {
            "epoch": numbers,
            "time": np.multiply(numbers, self.epoch),
            "truth": list(map(group.size_in, numbers)),
        }
        for name in ("estimate", "lower", "upper"):
            table[name] = [np.median([found[name] for found in counts[number]]) for number in numbers]
        return table

    def _track(self, table: dict[str, Any], nodes_up: tuple[Floats, Floats], figure: Any, _: Results) -> None:
        axes, band = figure.subplots(), f"{self.confidence:.0%} interval"
        axes.vlines(table["time"], table["lower"], table["upper"], alpha=0.3, linewidth=5, label=band)
        axes.plot(table["time"], table["estimate"], "o", label="estimate")
        axes.plot(table["time"], table["truth"], "kx", label="true size of the group")
        axes.step(*nodes_up, ":", where="post", color="0.3", label="nodes that are up")
        axes.set(xlabel="time (s)", ylabel="number of nodes", ylim=(0, None))
        figure.legend(loc="outside lower center", ncols=2)
        figure.set_label("The median node's count in each epoch, drawn at the epoch's start.")

    def _draw(self, node: str, size: int, figure: Any, results: Results) -> None:
        history, axes = results.history, figure.subplots()
        if "statistic" not in history:  # the node never counted
            return
        samples = zip(
            history["statistic"].tolist(), np.nan_to_num(history["exact_count"]).tolist(), strict=True
        )
        found = [self.estimates(Evidence(statistic, size=int(count))) for statistic, count in samples]
        ml, lower, upper = ([sample[name] for sample in found] for name in ("ml", "lower", "upper"))
        band = f"{self.confidence:.0%} interval for the nodes heard from so far"
        axes.fill_between(history["time"], lower, upper, step="post", alpha=0.25, linewidth=0, label=band)
        axes.step(history["time"], ml, "-", where="post", marker="o" * (len(ml) == 1), label="likeliest size")
        axes.axhline(size, color="0.3", linestyle=":", label="true size")
        axes.set(xlabel="time (s)", ylabel="number of nodes", xlim=(0, None), ylim=(0, None))
        figure.legend(loc="outside lower center")
        figure.set_label(f"The count at node {node} as it hears of more nodes, by the {self.scheme} scheme.")
