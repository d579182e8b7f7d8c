"""Keeps the truth of each phase, for the history, the status and the oracle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from simulator.base.accuracy import relative_errors
from simulator.base.arrays import NONE, Array, Floats
from simulator.base.errors import listed
from simulator.base.shelf import Shelf
from simulator.engine import state
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.sensor.clock import Clock
from simulator.sensor.phase import Phase
from simulator.simulation.outcome import Outcome, Tally, unknown_as_nan


@dataclass
class _Inputs:
    values: Floats
    weights: Floats
    # The node, value and weight that each restart has replaced since the phase last ended.
    replaced: list[tuple[int, Floats, float]] = field(default_factory=list)
    decided: bool = False  # some node has its result
    latecomer: int | None = None  # the first to bring a new input after that


class Truth:
    """Watches the phases. It sees every node's input, so no sensor holds it."""

    def __init__(self, kernel: Kernel, clock: Clock, live: Live, relays: Array) -> None:
        self._kernel, self._clock, self._live, self._network = kernel, clock, live, live.network
        self._group: list[int] = self._network.group.tolist()
        self._sizes: list[int] = self._network.group_sizes.tolist()
        self._counted = ~relays
        self._inputs: dict[Phase, _Inputs] = {}
        self._open: dict[Phase, Outcome] = {}
        self._closed = Shelf()  # of outcomes, each with its inputs if it may open again
        self._tallies: dict[int, tuple[Tally, Tally]] = {}
        self.row_of = np.arange(self._network.size) if live.changing else self._network.group
        self._rows = self._network.size if live.changing else len(self._sizes)

    def opened(self, phase: Phase) -> None:
        size, call = self._network.size, phase.call
        self._open[phase] = Outcome(phase.number, call, phase.tolerance, self._rows)
        self._inputs[phase] = _Inputs(np.full((size, call.entries), math.nan), np.ones(size))
        for outcome, inputs in self._closed.take(phase.number) if self._live.changing else ():
            if outcome.call == call:
                self._open[phase], self._inputs[phase] = outcome, inputs
            else:
                self._closed.put(phase.number, (outcome, inputs))

    def entered(self, phase: Phase, node: int, value: Floats | float, weight: float) -> None:
        inputs, group = self._inputs[phase], self._group[node]
        if self._live.changing:
            if not self._open[phase].begun[node]:
                if inputs.decided and inputs.latecomer is None:
                    inputs.latecomer = node
            elif weight != inputs.weights[node] or (value != inputs.values[node]).any():
                inputs.replaced.append((node, inputs.values[node].copy(), inputs.weights[node]))
        inputs.values[node], inputs.weights[node] = value, weight
        entrants = phase.entrants[group]
        if self._live.changing or entrants == 1:
            self._open[phase].begun[self.row_of[node]] = True
        if entrants == self._sizes[group] and not self._live.changing:
            self._find_exact(phase, group)

    def finished(self, phase: Phase, node: int) -> None:
        if self._live.changing:
            self._inputs[phase].decided = True

    def ended(self, phase: Phase, group: int) -> None:
        if self._live.changing:
            for nodes in self._present(phase, group):
                self._end_present(phase, nodes)
        elif phase.entrants[group] == self._sizes[group]:
            self._open[phase].end(group, phase.values[self._network.members(group)])

    def closed(self, phase: Phase) -> None:
        inputs = self._inputs.pop(phase, None)
        self._closed.put(phase.number, (self._open.pop(phase), inputs if self._live.changing else None))

    def outcomes(self, number: int) -> list[Outcome]:
        """Several, if separate groups made different calls."""
        closed = [outcome for outcome, _ in self._closed.get(number)]
        return closed + [outcome for outcome in self._open.values() if outcome.number == number]

    def tallies(self, first: int) -> tuple[Tally, Tally]:
        """After the run: of the phases from `first` on that were meant to be exact, and of the others."""
        if first not in self._tallies:
            self._tallies[first] = meant, others = Tally(self._rows), Tally(self._rows)
            for outcome in chain((outcome for outcome, _ in self._closed), self._open.values()):
                whole = outcome.ended & (outcome.call.rounds is None and outcome.number >= first)
                meant.add(outcome, outcome.begun & whole)
                others.add(outcome, outcome.begun & ~whole)
        return self._tallies[first]

    def errors(self, phase: Phase) -> Floats:
        """Of every entry at every node now. NaN where there is no estimate, or no exact result yet."""
        self._control(phase, state.SNAPSHOT, NONE)
        for view in phase.slices if len(phase.slices) > 1 else ():
            phase.values[:, view.columns] = view.values
        for group in phase.unfinished if self._live.changing else ():
            for nodes in self._present(phase, group):
                self._set_exact(phase, nodes)
        outcome = self._open[phase]
        rows = self.row_of if len(outcome.exact) > 1 else 0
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
        outcome.set_exact(group, inputs.values[members], inputs.weights[members], slice(None))
        outcome.size[group] = self._size(members)
        if len(self._sizes) == 1:
            del self._inputs[phase]  # no one is left to enter
        if phase.stop == state.BY_ORACLE:
            for view in phase.slices:
                exact, margin = outcome.exact[group, view.columns], outcome.tolerance * outcome.scale[group]
                view.piece.bounds[group, :, : len(exact)] = exact + [[-1], [1]] * margin[view.columns]
                view.piece.outside[group] = self._sizes[group]
            for node in range(members.start, members.stop):
                self._control(phase, state.CONSULT, node)

    def _present(self, phase: Phase, group: int) -> Iterator[Array]:
        """Each set of nodes that have entered, and are connected now."""
        for nodes in self._live.groups_within[group]:
            if len(nodes := nodes[phase.entered[nodes]]):
                yield nodes

    def _set_exact(self, phase: Phase, nodes: Array) -> None:
        given, members = self._inputs[phase], self._network.members(self._group[nodes[0]])
        self._open[phase].set_exact(
            nodes, given.values[members], given.weights[members], nodes - members.start
        )
        self._open[phase].size[nodes] = self._size(nodes)

    def _size(self, nodes: Array | slice) -> int:
        """Without relays, but never 0, which stands for unknown."""
        return max(int(self._counted[nodes].sum()), 1)

    def _is_right(self, phase: Phase, nodes: Array) -> bool:
        self._set_exact(phase, nodes)
        self._open[phase].end(nodes, phase.values[nodes])
        return bool(self._open[phase].error[nodes[0]] <= phase.tolerance)

    def _end_present(self, phase: Phase, nodes: Array) -> None:
        """A restarted node counts once. If the result was settled before it came back, its old input does."""
        given, members = self._inputs[phase], set(nodes.tolist())
        latest = given.values[nodes], given.weights[nodes]
        replaced = [old for old in given.replaced if old[0] in members]
        given.replaced = [old for old in given.replaced if old[0] not in members]
        while not self._is_right(phase, nodes):
            if not replaced:
                given.values[nodes], given.weights[nodes] = latest
                self._is_right(phase, nodes)
                self._open[phase].reason = self._late_change(phase, nodes)
                return
            node, value, weight = replaced.pop()
            given.values[node], given.weights[node] = value, weight

    def _late_change(self, phase: Phase, nodes: Array) -> str | None:
        """Why these nodes' results are wrong, if a change can be blamed."""
        ids, latecomer, number = self._network.id_of, self._inputs[phase].latecomer, phase.number
        if phase.stop == state.BY_CALLER or phase.call.rounds or self._clock.expired:
            return None
        if "a fixed network" in phase.protocol.assumes:
            return f"{phase.protocol.kind} assumes a fixed network"
        if latecomer is not None and latecomer in nodes:
            return f"node {ids[latecomer]} came to phase {number} after others had finished it"
        if np.ptp(np.nan_to_num(phase.values[nodes], neginf=0.0), axis=0).any():
            return f"nodes finished phase {number} while they were apart, and met too late to agree"
        members = self._network.members(self._group[nodes[0]])
        gone = np.setdiff1d(members.start + np.flatnonzero(self._open[phase].begun[members]), nodes)
        if len(gone):
            names = f"node{'s' * (len(gone) > 1)} {listed([ids[node] for node in gone], 4)}"
            return f"{names} crashed or got cut off too late for the others to notice in phase {number}"
        if self._kernel.world.motes["boots"][nodes].any():
            return f"a node came back too late for the others to count it in phase {number}"
        return None
