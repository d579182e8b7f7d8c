"""Consensus phases as Python sees them: who has called what, who still waits, and how each turned out."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from simpy import Event

from simulator import memory
from simulator.accuracy import relative_errors
from simulator.engine import state
from simulator.engine.call import Call
from simulator.engine.slicing import fit
from simulator.engine.state import Array
from simulator.errors import PluginError
from simulator.protocol import Floats, Protocol
from simulator.sensor.outcome import Outcome, unknown_as_nan

if TYPE_CHECKING:
    from simulator.simulation import Simulation

_AGREED = (state.SERVING, state.AGREED)


@dataclass(eq=False)
class Part:
    """The whole vector or a slice of it, as the loop holds it."""

    run: "Run"
    phase: state.Phase
    columns: slice

    def __post_init__(self) -> None:
        self.stages = self.phase.members["stage"]
        self.values = self.phase.values[:, : self.columns.stop - self.columns.start]


@dataclass(eq=False)
class Run:
    """A phase that is open in the loop. Groups that make the same call share one."""

    number: int
    call: Call
    outcome: Outcome
    stop: int
    period: float
    inputs: Floats
    weights: Floats
    entered: Array
    values: Floats = field(init=False)
    parts: list[Part] = field(default_factory=list)
    waiting: dict[int, Event] = field(default_factory=dict)
    parts_done: Counter[int] = field(default_factory=Counter)  # by node, if there are several
    entrants: Counter[int] = field(default_factory=Counter)  # by group
    unfinished: Counter[int] = field(default_factory=Counter)  # by group; no entry once all are done


class Phases:
    def __init__(self, simulation: "Simulation") -> None:
        self._simulation, self._settings = simulation, simulation.scenario.consensus
        self._kernel, self._clock, self._live = simulation.kernel, simulation.clock, simulation.live
        self._network = simulation.network
        self._group: list[int] = self._network.group.tolist()
        self._sizes: list[int] = self._network.group_sizes.tolist()
        self._parts: dict[int, Part] = {}  # by slot
        self._calls: dict[tuple[int, int], tuple[Call, int]] = {}  # by group and number: the first caller
        self._retired: dict[int, tuple[int, int]] = {}  # by group: a node that has ended, and its phase count
        self._first_phase = np.zeros(self._network.size, np.int32)
        self._awaits_newcomers = any(change.brings_nodes for change in simulation.scenario.changes)
        self.runs: dict[tuple[int, Call], Run] = {}
        self.outcomes: list[Outcome] = []
        self.protocols: dict[str, Protocol] = {}  # those that were used
        self.stops: set[int] = set()
        self.longest_period = self._settings.period_seconds

    def enter(self, node: int, number: int, call: Call, value: Floats, weight: float, rate: float) -> Event:
        group = self._group[node]
        run = self.runs.get((number, call)) or self._open(number, call)
        self._agree(node, group, run)
        run.waiting[node] = event = Event(self._clock)
        run.inputs[node], run.weights[node], run.entered[node] = value, weight, True
        if self._simulation.recorder.tracing:
            self._simulation.recorder.note(self._clock.now, "phase_start", node, str(call), number)
        for part in run.parts:
            if call.operation == "average":
                part.values[node], part.phase.values[node, -1] = weight * value[part.columns], weight
            else:
                part.values[node] = value[part.columns]
            self._kernel.control(part.phase, state.ENTER, node, self._clock.now)
        if isinstance(self._settings.stop, float) and call.rounds is None:
            self._clock.after(self._settings.stop / rate, partial(self._time_up, run, node, event))
        run.entrants[group] += 1
        run.unfinished[group] += 1
        if self._live.changing or run.entrants[group] == 1:
            run.outcome.begun[run.outcome.row_of[node]] = True
        if not self._live.changing and run.entrants[group] == self._sizes[group]:
            self._find_exact(run, group)
        return event

    def _time_up(self, run: Run, node: int, event: Event, _: Event) -> None:
        if run.waiting.get(node) is event:
            self._control(run, state.STOP, node)

    def _together(self, one: int, other: int) -> bool:
        return not self._live.changing or self._live.labels[one] == self._live.labels[other] != state.NONE

    def _agree(self, node: int, group: int, run: Run) -> None:
        if (first := self._calls.get((group, run.number))) is None:
            self._calls[group, run.number] = run.call, node
            self._clock.note_progress(stretch=run.period / self._settings.period_seconds)
            if group in self._retired:
                self.retire(*self._retired[group])
        elif first[0] is not run.call and first[0] != run.call and self._together(node, first[1]):
            ids = self._simulation.ids
            raise ValueError(
                f"in phase {run.number}, node {ids[node]} calls {run.call} but node {ids[first[1]]} "
                f"called {first[0]}. All nodes must make the same calls in the same order."
            )

    def retire(self, node: int, count: int) -> None:
        """A node's process has ended after `count` phases. Any later one would wait for it for ever."""
        group, ids = self._group[node], self._simulation.ids
        if self._live.changing:  # it may have been cut off when it ended, so it only steps aside
            self.skip(node, 2**31 - 1)
        elif first := self._calls.get((group, count)):
            raise PluginError(
                f"in phase {count}, node {ids[first[1]]} calls {first[0]} but node "
                f"{ids[node]} has ended. A node with nothing to add must still call, with weight=0."
            )
        else:
            self._retired[group] = node, count

    def skip(self, node: int, number: int) -> None:
        """The node will enter no more phases below this one, and says so to a neighbour that waits for it."""
        self._first_phase[node] = number
        for part in self._parts.values():
            if part.run.number < number and not part.run.entered[node]:
                part.stages[node] = state.STOPPED

    def _open(self, number: int, call: Call) -> Run:
        self._close_idle()
        settings, size = self._settings, self._network.size
        protocol = settings.average if call.operation == "average" else settings.extremes
        if call.keep and not protocol.merges_sets:
            raise ValueError(f"{protocol.kind} cannot keep several extremes. Use consensus.extremes: flood.")
        stop = state.BY_ORACLE if settings.stop == "oracle" else state.BY_CALLER
        if call.rounds or settings.stop == "rounds":
            stop = state.BY_PROTOCOL if protocol.stops_itself else state.BY_ROUNDS
        needed = memory.of_phase(
            size, len(self._network.target), call.entries, protocol, call.operation == "average"
        )
        memory.require(
            needed, "nodes", f"Shorten the {call.entries:,} numbers of phase {number}, or use fewer nodes"
        )
        slices, least = fit(call, protocol, stop == state.BY_ROUNDS, self._kernel.radio, self._network)
        period = max(settings.period_seconds, least if settings.period == "auto" else 0.0)
        tolerance, row_of = call.tolerance or settings.tolerance, self._network.group
        outcome = Outcome(number, call, tolerance, np.arange(size) if self._live.changing else row_of)
        inputs = np.full((size, call.entries), math.nan)
        run = Run(number, call, outcome, stop, period, inputs, np.ones(size), np.zeros(size, bool))
        for columns in slices:
            part = Part(
                run, self._kernel.open_phase(protocol, number, call, columns, stop, tolerance), columns
            )
            part.phase.info[0].period, part.stages[self._first_phase > number] = period, state.STOPPED
            self._parts[int(part.phase.info[0].slot)] = part
            run.parts.append(part)
        run.values = part.values if len(slices) == 1 else np.full_like(inputs, math.nan)
        self.runs[number, call], self.protocols[protocol.kind] = run, protocol
        self.outcomes.append(outcome)
        self.stops.add(stop)
        self.longest_period = max(self.longest_period, period)
        self._kernel.set_pace({run.period for run in self.runs.values()})
        return run

    def _close_idle(self) -> None:
        for key, run in list(self.runs.items()):
            infos = [part.phase.info[0] for part in run.parts]
            if not (run.unfinished or any(info.pending for info in infos) or self._expects_more(run)):
                for info in infos:
                    self._kernel.close_phase(int(info.slot))
                    del self._parts[int(info.slot)]
                del self.runs[key]

    def _expects_more(self, run: Run) -> bool:
        if self._live.changing:
            return self._awaits_newcomers or (self._live.up & (run.parts[0].stages == state.ABSENT)).any()
        return any(count < self._sizes[group] for group, count in run.entrants.items())

    def _control(self, run: Run, request: int, node: int) -> None:
        for part in run.parts:
            self._kernel.control(part.phase, request, node, self._clock.now)

    def _find_exact(self, run: Run, group: int) -> None:
        members, outcome = self._network.members(group), run.outcome
        outcome.set_exact(group, run.inputs[members], run.weights[members], self._sizes[group])
        if len(self._sizes) == 1:
            run.inputs = run.weights = np.zeros(0)  # no one is left to enter
        if run.stop == state.BY_ORACLE:
            for part in run.parts:
                exact, margin = outcome.exact[group, part.columns], outcome.tolerance * outcome.scale[group]
                part.phase.bounds[group, :, : len(exact)] = exact + [[-1], [1]] * margin[part.columns]
                part.phase.outside[group] = self._sizes[group]
            for node in range(members.start, members.stop):
                self._control(run, state.JUDGE, node)

    def _find_present_exact(self, run: Run, group: int, checked: bool) -> Iterator[Array]:
        """For each set of nodes that is connected now. An extreme cannot be forgotten, so one that came
        from a node outside the set counts if it has reached the set, and if `checked` is a true input.
        """
        members = self._network.members(group)
        heard = run.values[members]
        if checked and run.call.operation != "average":
            heard = np.where(np.isin(heard, run.inputs[members]), heard, -math.inf)
        for nodes in self._live.groups_within[group]:
            if len(nodes := nodes[run.entered[nodes]]):
                inputs = run.inputs[nodes]
                if run.call.operation != "average":
                    inputs = np.r_[inputs, heard[nodes - members.start]]
                run.outcome.set_exact(nodes, inputs, run.weights[nodes], len(nodes))
                yield nodes

    def stop_group(self, slot: int, node: int) -> None:
        members = self._network.members(self._group[node])
        for member in range(members.start, members.stop):
            self._kernel.control(self._parts[slot].phase, state.STOP, member, self._clock.now)

    def stop_all(self) -> None:
        for run in self.runs.values():
            for node in run.waiting:
                self._control(run, state.STOP, node)

    def finish(self, slot: int, node: int) -> tuple[Run, bool, bool] | None:
        """Once all its parts are done, wake the node with its result.

        Returns the run, whether the result was cut short, and whether it is unanimous.
        """
        part = self._parts[slot]
        run, agreed = part.run, part.stages[node] in _AGREED
        if len(run.parts) > 1:
            run.values[node, part.columns] = part.values[node]
            run.parts_done[node] += 1
            if run.parts_done[node] < len(run.parts):
                return None
            del run.parts_done[node]
            agreed = all(part.stages[node] in _AGREED for part in run.parts)
        run.waiting.pop(node).succeed(run.call.result(run.values[node]))
        if self._simulation.recorder.tracing:
            self._simulation.recorder.note(self._clock.now, "phase_end", node, None, run.number)
        self._count_out(run, node)
        return run, not (agreed or (run.stop == state.BY_ORACLE and not self._clock.expired)), agreed

    def _count_out(self, run: Run, node: int) -> None:
        group = self._group[node]
        run.unfinished[group] -= 1
        if run.unfinished[group] == 0:
            del run.unfinished[group]
            if self._live.changing:
                for nodes in self._find_present_exact(run, group, True):
                    run.outcome.end(nodes, run.values[nodes])
            elif run.entrants[group] == self._sizes[group]:
                run.outcome.end(group, run.values[self._network.members(group)])

    def forget(self, node: int) -> None:
        """The node has crashed, and with it all that it held."""
        links, self._first_phase[node] = slice(*self._network.first[node : node + 2]), 0
        for run in self.runs.values():
            self._control(run, state.QUIT, node)
            for phase in (part.phase for part in run.parts):
                phase.state[node] = phase.notes[node] = phase.link_state[links] = phase.link_notes[links] = 0
                phase.hearing[links] = 0
            run.entered[node] = False
            run.parts_done.pop(node, None)
            if run.waiting.pop(node, None):
                self._count_out(run, node)

    def errors(self, run: Run) -> Floats:
        """Of every entry at every node now. NaN where there is no estimate, or no exact result yet."""
        self._control(run, state.SNAPSHOT, state.NONE)
        for part in run.parts if len(run.parts) > 1 else ():
            run.values[:, part.columns] = part.values
        for group in run.unfinished if self._live.changing else ():
            list(self._find_present_exact(run, group, False))
        outcome = run.outcome
        rows = outcome.row_of if len(outcome.exact) > 1 else 0
        values = run.values if run.call.operation == "average" else unknown_as_nan(run.values)
        errors = relative_errors(values, outcome.exact[rows], outcome.scale[rows])
        if self._live.changing:
            errors[~run.entered] = math.nan
        return errors
