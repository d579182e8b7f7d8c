"""Samples of traffic and error, taken between events so that they cannot alter the run."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simulator.accuracy import rms_and_max
from simulator.errors import blame
from simulator.protocol import Floats
from simulator.sensor.phases import Run

if TYPE_CHECKING:
    from simulator.simulation import Simulation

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


class History:
    def __init__(self, simulation: "Simulation") -> None:
        network, period = simulation.network, simulation.scenario.consensus.period_seconds
        self._kernel, self._phases, self._recorder = simulation.kernel, simulation.phases, simulation.recorder
        self._behaviour = simulation.scenario.nodes
        self._watched = int(network.node_at[np.argmin(network.group[network.node_at])])
        self._least_gap = (
            2 * period if network.size > LARGE else min(period / 8, simulation.clock.deadline / 200)
        )
        self._latest: Run | None = None
        self.samples: list[Sample] = []
        self.due = 0.0

    def sample(self, time: float) -> None:
        running = [run for run in self._phases.runs.values() if run.waiting]
        for run in sorted(running, key=lambda run: run.number) or [None]:  # type: ignore[list-item]
            self._add(time, run)
        self._recorder.begin_burst(time)
        self.due = time + max(self._least_gap, GROWTH * time)

    def phase_ended(self, time: float, run: Run) -> None:
        self._latest = run
        if run.number < MARKED_PHASES:
            self._add(time, run)

    def close(self, time: float) -> None:
        self._add(time, self._latest if self._latest in self._phases.runs.values() else None)

    def _add(self, time: float, run: Run | None) -> None:
        status, sampler = self._kernel.status, self._recorder.sampler
        phase, errors, shown = math.nan, (math.nan, math.nan), None
        if run:
            each = self._phases.errors(run)
            phase, errors, shown = (
                run.number,
                rms_and_max(each),
                worst_by_node(each, sampler.nodes) if sampler else None,
            )
        if self.samples and self.samples[-1].time == time and not abs(self.samples[-1].phase - phase) > 0:
            self.samples.pop()
        traffic = int(status.transmissions), int(status.bytes)
        self.samples.append(Sample(time, phase, *traffic, *errors, self._observe(run), shown))

    def _observe(self, run: Run | None) -> Mapping[str, float]:
        if run is None or not run.entered[self._watched]:
            return {}
        try:
            observed = self._behaviour.observe(run.number, run.call.result(run.values[self._watched]))
            return {name: float(value) for name, value in observed.items()}
        except Exception as error:
            raise blame(error, "while observing", type(self._behaviour).observe.__code__) from error


def worst_by_node(errors: Floats, nodes: Floats) -> Floats:
    rows = errors.reshape(len(errors), -1)
    return rows.max(axis=1)[nodes] if len(nodes) == len(rows) else rows[nodes].max(axis=1)
