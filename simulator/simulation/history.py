"""Samples of traffic and error, taken between events so that they cannot alter the run."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simulator.base.accuracy import rms_and_max
from simulator.base.arrays import Floats
from simulator.base.errors import blame
from simulator.engine.kernel import Kernel
from simulator.plugins.behaviour import Behaviour
from simulator.sensor.phase import Phase
from simulator.sensor.phases import Phases
from simulator.simulation.recorder import Recorder
from simulator.simulation.truth import Truth

GROWTH = 1 / 25  # a run's length is unknown, so the gaps grow with the time: 59 samples a decade
LARGE = 10_000  # nodes, from which a sample is dear enough to take at most once in two periods
MARKED_PHASES = 100  # so many get a sample of their own when they end


class Sample(NamedTuple):
    time: float
    phase: float  # NaN outside consensus
    transmissions: int
    bytes: int
    error_rms: float
    error_max: float
    observed: Mapping[str, float]
    shown: Floats | None  # the worst error at each node of the report's replay


def least_gap(size: int, period: float, time_limit: float) -> float:
    return 2 * period if size > LARGE else min(period / 8, time_limit / 200)


class History:
    """Takes a sample of each running phase whenever one is `due`."""

    def __init__(
        self,
        behaviour: Behaviour,
        kernel: Kernel,
        phases: Phases,
        truth: Truth,
        recorder: Recorder,
        gap: float,
    ) -> None:
        self._behaviour, self._status, self._phases = behaviour, kernel.status, phases
        self._truth, self._recorder, self._least_gap = truth, recorder, gap
        network = kernel.network
        self._watched = int(network.node_at[np.argmin(network.group[network.node_at])])
        self._latest: Phase | None = None
        self.samples: list[Sample] = []
        self.starts: dict[float, float] = {}  # of the phases that were sampled, by number
        self._marks, self.due, self._led = 0, 0.0, False

    def sample(self, time: float) -> None:
        running = [phase for phase in self._phases.open.values() if phase.waiting]
        for phase in sorted(running, key=lambda phase: phase.number) or [None]:  # type: ignore[list-item]
            self._add(time, phase)
        self._recorder.begin_burst(time)
        self.due = math.inf if self._led else time + max(self._least_gap, GROWTH * time)

    def sample_at(self, time: float) -> None:
        """From now on, only when asked."""
        self.due, self._led = time, True

    def phase_ended(self, time: float, phase: Phase) -> None:
        self._latest = phase
        if phase.number < MARKED_PHASES and self._marks < MARKED_PHASES:  # a newcomer ends old phases again
            self._marks += 1
            self._add(time, phase)

    def close(self, time: float) -> None:
        self._add(time, self._latest if self._latest in self._phases.open.values() else None)

    def _add(self, time: float, phase: Phase | None) -> None:
        number, errors, shown = math.nan, (math.nan, math.nan), None
        if phase:
            each, sampler = self._truth.errors(phase), self._recorder.sampler
            self.starts.setdefault(phase.number, phase.opened_at)
            number, errors = phase.number, rms_and_max(each)
            shown = worst_by_node(each, sampler.nodes) if sampler else None
        if self.samples and self.samples[-1].time == time and not abs(self.samples[-1].phase - number) > 0:
            self.samples.pop()
        traffic = int(self._status.transmissions), int(self._status.bytes)
        self.samples.append(Sample(time, number, *traffic, *errors, self._observe(phase), shown))

    def _observe(self, phase: Phase | None) -> Mapping[str, float]:
        if phase is None or not phase.entered[self._watched]:
            return {}
        try:
            observed = self._behaviour.observe(phase.number, phase.call.result(phase.values[self._watched]))
            return {name: float(value) for name, value in observed.items()}
        except Exception as error:
            raise blame(error, "while observing", type(self._behaviour).observe.__code__) from error


def worst_by_node(errors: Floats, nodes: Floats) -> Floats:
    rows = errors.reshape(len(errors), -1)
    return rows.max(axis=1)[nodes] if len(nodes) == len(rows) else rows[nodes].max(axis=1)
