"""Consensus phases as Python sees them: who has called what, and how near each came to the exact result.

The exact result is for the history, the status and the oracle. It never reaches a node.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from simpy import Event

from simulator.accuracy import FLOOR_SHARE, error_scale, rms_and_max, worst_error
from simulator.engine import state
from simulator.engine.call import Call
from simulator.engine.kernel import Kernel
from simulator.errors import PluginError
from simulator.protocol import Floats, Protocol
from simulator.sensor.clock import Clock

if TYPE_CHECKING:
    from simulator.scenario.model import Consensus

_STOPS = {"rounds": state.BY_ROUNDS, "oracle": state.BY_ORACLE}


@dataclass
class Outcome:
    """One group's part in one phase."""

    call: Call
    caller: int
    tolerance: float
    exact: Any = None
    error: float = math.inf  # the worst among its nodes, once all have finished
    deliberate: bool = True  # cut short by `rounds`, or abandoned by the behaviour


@dataclass(eq=False)
class Run:
    """A phase that is open in the loop. Groups that make the same call share one."""

    number: int
    call: Call
    phase: state.Phase
    slot: int
    inputs: Floats
    weights: Floats
    exact: Floats  # [group, entry], NaN until all of the group have entered
    scale: Floats
    entered: Counter[int] = field(default_factory=Counter)
    finished: Counter[int] = field(default_factory=Counter)
    unfinished_groups: int = 0
    waiting: dict[int, Event] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.values = self.phase.values[:, : self.call.entries]
        self.stages = self.phase.members["stage"]


class Phases:
    def __init__(self, kernel: Kernel, clock: Clock, settings: "Consensus", ids: list[str]) -> None:
        self._kernel, self._clock, self._settings, self._ids = kernel, clock, settings, ids
        self._network = kernel.network
        self._group: list[int] = self._network.group.tolist()
        self._sizes: list[int] = self._network.group_sizes.tolist()
        self._by_call: dict[tuple[int, Call], Run] = {}
        self._retired: dict[int, tuple[int, int]] = {}  # by group: a node that has ended, and its phase count
        self.runs: dict[int, Run] = {}  # by slot
        self.outcomes: defaultdict[int, list[Outcome]] = defaultdict(list)  # by group
        self.protocols: dict[str, Protocol] = {}  # those that were used
        self.stops: set[int] = set()

    def enter(self, node: int, number: int, call: Call, value: Floats, weight: float) -> Event:
        group = self._group[node]
        self._agree(node, group, number, call)
        run = self._by_call.get((number, call)) or self._open(number, call)
        run.waiting[node] = event = Event(self._clock)
        row = run.phase.values[node]
        if call.operation == "average":
            run.inputs[node], run.weights[node] = value, weight
            row[:-1], row[-1] = weight * value, weight
        else:
            run.inputs[node] = row[:] = value
        self._control(run, state.ENTER, node)
        if isinstance(self._settings.stop, float) and call.rounds is None:
            self._clock.after(self._settings.stop, lambda _: self._control(run, state.STOP, node))
        run.entered[group] += 1
        run.unfinished_groups += run.entered[group] == 1
        if run.entered[group] == self._sizes[group]:
            self._find_exact(run, group)
        return event

    def _agree(self, node: int, group: int, number: int, call: Call) -> None:
        outcomes = self.outcomes[group]
        if number == len(outcomes):
            outcomes.append(Outcome(call, node, call.tolerance or self._settings.tolerance))
            self._clock.note_progress()
            if group in self._retired:
                self.retire(*self._retired[group])
        elif (first := outcomes[number]).call != call:
            raise ValueError(
                f"in phase {number}, node {self._ids[node]} calls {call} but node {self._ids[first.caller]} "
                f"called {first.call}. All nodes must make the same calls in the same order."
            )

    def retire(self, node: int, count: int) -> None:
        """A node's process has ended after `count` phases. Any later one would wait for it for ever."""
        group = self._group[node]
        self._retired[group] = node, count
        if count < len(self.outcomes[group]):
            first = self.outcomes[group][count]
            raise PluginError(
                f"in phase {count}, node {self._ids[first.caller]} calls {first.call} but node "
                f"{self._ids[node]} has ended. A node with nothing to add must still call, with weight=0."
            )

    def _open(self, number: int, call: Call) -> Run:
        for run in list(self.runs.values()):
            if run.unfinished_groups == 0 and run.phase.info[0].pending == 0:
                self._kernel.close_phase(run.slot)
                del self.runs[run.slot], self._by_call[run.number, run.call]
        settings, entries = self._settings, call.entries
        protocol = settings.average if call.operation == "average" else settings.extremes
        if call.keep and not protocol.merges_sets:
            raise ValueError(f"{protocol.kind} cannot keep several extremes. Use consensus.extremes: flood.")
        stop = state.BY_ROUNDS if call.rounds else _STOPS.get(str(settings.stop), state.BY_CALLER)
        self.protocols[protocol.kind] = protocol
        self.stops.add(stop)
        tolerance = call.tolerance or settings.tolerance
        phase, slot = self._kernel.open_phase(protocol, number, call, stop, tolerance)
        size, unknown = self._network.size, np.full((len(self._sizes), entries), math.nan)
        run = Run(
            number, call, phase, slot, np.empty((size, entries)), np.ones(size), unknown, unknown.copy()
        )
        self.runs[slot] = self._by_call[number, call] = run
        return run

    def _control(self, run: Run, request: int, node: int) -> None:
        self._kernel.control(run.phase, run.slot, request, node, self._clock.now)

    def _find_exact(self, run: Run, group: int) -> None:
        members = self._network.members(group)
        inputs = run.inputs[members]
        exact = run.call.exact(inputs, run.weights[members])
        outcome = self.outcomes[group][run.number]
        outcome.exact = run.call.result(exact)
        run.exact[group] = exact = np.where(exact == -math.inf, math.nan, exact)
        largest = np.abs(inputs).max(axis=0, where=np.isfinite(inputs), initial=0.0)
        run.scale[group] = error_scale(exact, FLOOR_SHARE * largest)
        if run.phase.info[0].stop == state.BY_ORACLE:
            margin = outcome.tolerance * run.scale[group]
            run.phase.bounds[group, :, : len(exact)] = exact - margin, exact + margin
            run.phase.outside[group] = self._sizes[group]
            for node in range(members.start, members.stop):
                self._control(run, state.JUDGE, node)

    def stop_group(self, slot: int, node: int) -> None:
        members = self._network.members(self._group[node])
        for member in range(members.start, members.stop):
            self._control(self.runs[slot], state.STOP, member)

    def stop_all(self) -> None:
        for run in self.runs.values():
            for node in run.waiting:
                self._control(run, state.STOP, node)

    def finish(self, slot: int, node: int) -> tuple[bool, bool]:
        """Wake the node with its result. Returns whether that was cut short, and whether it is unanimous."""
        run, group = self.runs[slot], self._group[node]
        run.waiting.pop(node).succeed(run.call.result(run.values[node]))
        run.finished[group] += 1
        if run.finished[group] == self._sizes[group]:
            values = run.values[self._network.members(group)]
            outcome = self.outcomes[group][run.number]
            outcome.error = worst_error(_unknown_as_nan(values), run.exact[group], run.scale[group])
            outcome.deliberate = run.call.rounds is not None
            run.unfinished_groups -= 1
        agreed = bool(run.stages[node] == state.AGREED)
        by_oracle = self._settings.stop == "oracle" and run.call.rounds is None and not self._clock.expired
        return not (agreed or by_oracle), agreed

    def errors(self, run: Run) -> tuple[float, float]:
        """The root-mean-square and the largest error now, over the groups that have wholly entered."""
        self._control(run, state.SNAPSHOT, state.NONE)
        groups = self._network.group if len(self._sizes) > 1 else 0
        values = run.values
        if run.call.operation != "average" and values.min() == -math.inf:
            values = _unknown_as_nan(values)
        return rms_and_max(values, run.exact[groups], run.scale[groups])


def _unknown_as_nan(values: Floats) -> Floats:
    return np.where(values == -math.inf, math.nan, values)
