"""Samples of traffic and error, taken between events so that they cannot alter the run."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simulator.engine.kernel import Kernel
from simulator.engine.state import ABSENT
from simulator.errors import blame
from simulator.scenario.model import Scenario
from simulator.sensor.phases import Phases, Run

GROWTH = 1 / 40  # a run's length is unknown, so the gaps grow with the time: 92 samples a decade
LARGE = 10_000  # nodes, from which a sample is dear enough to take at most once a period
MARKED_PHASES = 100  # so many get a sample of their own when they end


class Sample(NamedTuple):
    time: float
    phase: float  # NaN outside consensus
    transmissions: int
    bytes: int
    error_rms: float
    error_max: float
    observed: Mapping[str, float]


class History:
    def __init__(self, kernel: Kernel, phases: Phases, scenario: Scenario, time_limit: float) -> None:
        period, self._behaviour = scenario.consensus.period_seconds, scenario.nodes
        self._watched = int(kernel.network.node_at[np.argmin(kernel.network.group[kernel.network.node_at])])
        self._kernel, self._phases = kernel, phases
        self._least_gap = period if kernel.network.size > LARGE else min(period / 8, time_limit / 200)
        self._latest: Run | None = None
        self.samples: list[Sample] = []
        self.due = 0.0

    def sample(self, time: float) -> None:
        running = [run for run in self._phases.runs.values() if run.waiting]
        for run in sorted(running, key=lambda run: run.number) or [None]:  # type: ignore[list-item]
            self._add(time, run)
        self.due = time + max(self._least_gap, GROWTH * time)

    def phase_ended(self, time: float, run: Run) -> None:
        self._latest = run
        if run.number < MARKED_PHASES:
            self._add(time, run)

    def close(self, time: float) -> None:
        self._add(time, self._latest if self._latest in self._phases.runs.values() else None)

    def _add(self, time: float, run: Run | None) -> None:
        status = self._kernel.status
        phase, errors = (run.number, self._phases.errors(run)) if run else (math.nan, (math.nan, math.nan))
        if self.samples and self.samples[-1].time == time and not abs(self.samples[-1].phase - phase) > 0:
            self.samples.pop()
        self.samples.append(
            Sample(time, phase, int(status.transmissions), int(status.bytes), *errors, self._observe(run))
        )

    def _observe(self, run: Run | None) -> Mapping[str, float]:
        if run is None or run.stages[self._watched] == ABSENT:
            return {}
        try:
            observed = self._behaviour.observe(run.number, run.call.result(run.values[self._watched]))
            return {name: float(value) for name, value in observed.items()}
        except Exception as error:
            raise blame(error, "while observing", type(self._behaviour).observe.__code__) from error
