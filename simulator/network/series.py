"""Readings that change with time. Each holds until its node's next, and NaN stands for a gap."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey

MAX_STEPS = 10_000_000
SLACK = 1e-7  # of an interval, so that a clock which rounding has left a hair short still sees the reading


class Series(ABC):
    """A reading for each node at each time from 0 to `end`. Nodes are in the deployment's order."""

    size: int
    interval: float  # the usual time between a node's readings
    end: float

    @staticmethod
    def of_steps(
        readings: Callable[[int], ArrayLike] | ArrayLike, interval: float, steps: int = 0
    ) -> "Series":
        """From an array [step, node, ...], or a function of the step that always answers alike."""
        if not callable(readings):
            table = np.array(readings, float)
            readings, steps = table.__getitem__, len(table)
        if not (0 < interval < math.inf and 1 <= steps <= MAX_STEPS):
            raise ValueError(f"a series needs an interval above 0, and 1 to {MAX_STEPS:,} steps")
        return _Stepped(readings, float(interval), int(steps))

    @abstractmethod
    def at(self, time: float) -> Floats:
        """The reading of every node."""

    @abstractmethod
    def reading(self, node: int, time: float) -> Any:
        """A float, or an array that the caller may keep."""

    @abstractmethod
    def next_time(self, node: int, time: float) -> float:
        """Of the node's next reading or gap; `end` if there is none."""

    @abstractmethod
    def moments(self) -> Floats:
        """The end of each interval, at which the nodes are compared with the truth."""


class _Stepped(Series):
    def __init__(self, readings: Callable[[int], ArrayLike], interval: float, steps: int) -> None:
        self._draw, self._steps, self.interval, self.end = readings, steps, interval, steps * interval
        self._step, self._latest = 0, np.array(readings(0), float)
        self.size = len(self._latest)

    def _step_at(self, time: float) -> int:
        return min(int(time / self.interval + SLACK), self._steps - 1)

    def at(self, time: float) -> Floats:
        if (step := self._step_at(time)) != self._step:
            self._step, self._latest = step, np.array(self._draw(step), float)
        return self._latest

    def reading(self, node: int, time: float) -> Any:
        readings = self.at(time)
        return readings.item(node) if readings.ndim == 1 else readings[node].copy()

    def next_time(self, node: int, time: float) -> float:
        return (self._step_at(time) + 1) * self.interval

    def moments(self) -> Floats:
        return np.arange(1, self._steps + 1) * self.interval


class Mixed(Series):
    """The nodes that are `taken` follow another series, or keep one reading throughout."""

    def __init__(self, ours: Series, theirs: Series | Floats, taken: Indices) -> None:
        theirs = theirs if isinstance(theirs, Series) else Series.of_steps([theirs], ours.end)
        if ours.at(0.0).shape != theirs.at(0.0).shape:
            raise BadKey((), "its readings must have the shape of those under `nodes`, since they change")
        self.size, self.interval, self.end = ours.size, ours.interval, ours.end
        self._ours, self._theirs, self._taken = ours, theirs, taken

    def at(self, time: float) -> Floats:
        readings = self._ours.at(time).copy()
        readings[self._taken] = self._theirs.at(time)[self._taken]
        return readings

    def reading(self, node: int, time: float) -> Any:
        return (self._theirs if self._taken[node] else self._ours).reading(node, time)

    def next_time(self, node: int, time: float) -> float:
        series = self._theirs if self._taken[node] else self._ours
        following = series.next_time(node, time)
        return following if following < series.end else self.end

    def moments(self) -> Floats:
        return self._ours.moments()


class Recorded(Series):
    """From rows in the order of node and time, with no two alike in both. The earliest time is 0."""

    def __init__(self, size: int, nodes: Indices, times: Floats, values: Floats, interval: float) -> None:
        self.size, self.interval, self.nodes, self.values = size, interval, nodes, values
        self._distinct, ranks = np.unique(times, return_inverse=True)
        self.end = float(self._distinct[-1]) + interval
        self._keys = nodes * len(self._distinct) + ranks
        self._starts = nodes.searchsorted(np.arange(size + 1))
        self._first, self._times = self._starts.tolist(), np.ascontiguousarray(times).data
        self._slack = SLACK * interval

    def at(self, time: float) -> Floats:
        rank = self._distinct.searchsorted(time + self._slack, "right")
        rows = self._keys.searchsorted(np.arange(self.size) * len(self._distinct) + rank) - 1
        readings = self.values[rows]
        readings[rows < self._starts[:-1]] = math.nan
        return readings

    def reading(self, node: int, time: float) -> Any:
        first = self._first[node]
        row = bisect_right(self._times, time + self._slack, first, self._first[node + 1]) - 1
        if self.values.ndim == 1:
            return self.values.item(row) if row >= first else math.nan
        return self.values[row].copy() if row >= first else np.full(self.values.shape[1:], math.nan)

    def next_time(self, node: int, time: float) -> float:
        last = self._first[node + 1]
        row = bisect_right(self._times, time + self._slack, self._first[node], last)
        return self._times[row] if row < last else self.end

    def moments(self) -> Floats:
        """Where nodes read together, their own times, with long pauses divided. Else an even grid."""
        edges = np.append(self._distinct, self.end)
        step = max(self.interval, self.end / (10 * len(edges) + 1000))
        if np.quantile(np.diff(edges), 0.25) < 0.5 * self.interval:
            return np.linspace(0, self.end, max(round(self.end / step), 1) + 1)[1:]
        marks = np.append(0, np.cumsum(np.maximum(np.round(np.diff(edges) / step), 1)))
        return np.interp(np.arange(1, marks[-1] + 1), marks, edges)

    def varies(self, columns: slice) -> bool:
        """Whether some node's numbers in these columns ever change, gaps aside."""
        values, starts = self.values[..., columns], np.unique(self._starts[self._starts < len(self.nodes)])
        return bool((np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)).any())
