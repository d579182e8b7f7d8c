"""Keeps the truth of each phase, for the history, the status and the oracle."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.base.accuracy import relative_errors
from simulator.base.arrays import NONE, Array, Floats
from simulator.engine import state
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.sensor.clock import Clock
from simulator.sensor.phase import Phase
from simulator.simulation.outcome import Outcome, unknown_as_nan


class _Inputs(NamedTuple):
    values: Floats
    weights: Floats


class Truth:
    """Watches the phases. It sees every node's input, so no sensor holds it."""

    def __init__(self, kernel: Kernel, clock: Clock, live: Live) -> None:
        self._kernel, self._clock, self._live, self._network = kernel, clock, live, live.network
        self._group: list[int] = self._network.group.tolist()
        self._sizes: list[int] = self._network.group_sizes.tolist()
        self._inputs: dict[Phase, _Inputs] = {}
        self._open: dict[Phase, Outcome] = {}
        self.outcomes: list[Outcome] = []

    def opened(self, phase: Phase) -> None:
        size = self._network.size
        row_of = np.arange(size) if self._live.changing else self._network.group
        self._open[phase] = outcome = Outcome(phase.number, phase.call, phase.tolerance, row_of)
        self._inputs[phase] = _Inputs(np.full((size, phase.call.entries), math.nan), np.ones(size))
        self.outcomes.append(outcome)

    def entered(self, phase: Phase, node: int, value: Floats, weight: float) -> None:
        inputs, group = self._inputs[phase], self._group[node]
        inputs.values[node], inputs.weights[node] = value, weight
        if self._live.changing or phase.entrants[group] == 1:
            outcome = self._open[phase]
            outcome.begun[outcome.row_of[node]] = True
        if not self._live.changing and phase.entrants[group] == self._sizes[group]:
            self._find_exact(phase, group)

    def ended(self, phase: Phase, group: int) -> None:
        outcome = self._open[phase]
        if self._live.changing:
            for nodes in self._find_present_exact(phase, group, True):
                outcome.end(nodes, phase.values[nodes])
        elif phase.entrants[group] == self._sizes[group]:
            outcome.end(group, phase.values[self._network.members(group)])

    def closed(self, phase: Phase) -> None:
        del self._open[phase]
        self._inputs.pop(phase, None)

    def errors(self, phase: Phase) -> Floats:
        """Of every entry at every node now. NaN where there is no estimate, or no exact result yet."""
        self._control(phase, state.SNAPSHOT, NONE)
        for view in phase.slices if len(phase.slices) > 1 else ():
            phase.values[:, view.columns] = view.values
        for group in phase.unfinished if self._live.changing else ():
            list(self._find_present_exact(phase, group, False))
        outcome = self._open[phase]
        rows = outcome.row_of if len(outcome.exact) > 1 else 0
        values = phase.values if phase.call.operation == "average" else unknown_as_nan(phase.values)
        errors = relative_errors(values, outcome.exact[rows], outcome.scale[rows])
        if self._live.changing:
            errors[~phase.entered] = math.nan
        return errors

    def _control(self, phase: Phase, request: int, node: int) -> None:
        for view in phase.slices:
            self._kernel.control(view.piece, request, node, self._clock.now)

    def _find_exact(self, phase: Phase, group: int) -> None:
        members, outcome, inputs = self._network.members(group), self._open[phase], self._inputs[phase]
        outcome.set_exact(group, inputs.values[members], inputs.weights[members], self._sizes[group])
        if len(self._sizes) == 1:
            del self._inputs[phase]  # no one is left to enter
        if phase.stop == state.BY_ORACLE:
            for view in phase.slices:
                exact, margin = outcome.exact[group, view.columns], outcome.tolerance * outcome.scale[group]
                view.piece.bounds[group, :, : len(exact)] = exact + [[-1], [1]] * margin[view.columns]
                view.piece.outside[group] = self._sizes[group]
            for node in range(members.start, members.stop):
                self._control(phase, state.CONSULT, node)

    def _find_present_exact(self, phase: Phase, group: int, checked: bool) -> Iterator[Array]:
        """For each set of nodes that is connected now. An extreme cannot be forgotten, so one that came
        from a node outside the set counts if it has reached the set, and if `checked` is a true input.
        """
        members, given = self._network.members(group), self._inputs[phase]
        heard = phase.values[members]
        if checked and phase.call.operation != "average":
            heard = np.where(np.isin(heard, given.values[members]), heard, -math.inf)
        for nodes in self._live.groups_within[group]:
            if len(nodes := nodes[phase.entered[nodes]]):
                inputs = given.values[nodes]
                if phase.call.operation != "average":
                    inputs = np.r_[inputs, heard[nodes - members.start]]
                self._open[phase].set_exact(nodes, inputs, given.weights[nodes], len(nodes))
                yield nodes
