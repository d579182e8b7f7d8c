"""Consensus phases as Python sees them: who has called what, and who still waits."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from simpy import Event

from simulator.base import memory
from simulator.base.arrays import NONE
from simulator.base.errors import PluginError
from simulator.base.events import PHASE_END, PHASE_START
from simulator.base.shelf import Shelf
from simulator.engine import state
from simulator.engine.consensus.call import Call
from simulator.engine.consensus.keys import ConsensusKeys
from simulator.engine.consensus.slicing import fit, phase_memory
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.engine.remarks import Remarks
from simulator.plugins.protocol import Collector, Protocol, Situation
from simulator.sensor.clock import Clock
from simulator.sensor.phase import Phase, Shelved, SliceView, Watcher

BRIDGEHEAD = 0.9  # of the typical degree
_AGREED = (state.SERVING, state.AGREED)


class Phases:
    """Opens a phase in the loop for its first caller, wakes each node with its result, and closes it."""

    def __init__(
        self,
        keys: ConsensusKeys,
        kernel: Kernel,
        clock: Clock,
        live: Live,
        remarks: Remarks,
        watcher: Watcher,
    ) -> None:
        self._keys, self._kernel, self._clock, self._live = keys, kernel, clock, live
        self._remarks, self._watcher, self._shelf = remarks, watcher, Shelf()
        self._network = network = live.network
        self._group: list[int] = network.group.tolist()
        self._sizes: list[int] = network.group_sizes.tolist()
        self._by_slot: dict[int, tuple[Phase, SliceView]] = {}
        self._calls: dict[tuple[int, int], tuple[Call, int]] = {}  # by group and number: the first caller
        self._retired: dict[int, int] = {}  # by group: a node whose behaviour has ended
        self._next_number = [0] * network.size  # of the phase that each node will enter
        self._first_number = np.zeros(network.size, np.int32)  # it has skipped those below
        self._duration = keys.stop if isinstance(keys.stop, float) else None
        self._latest: Phase | None = None  # that a node has entered, and the next most likely will
        self.open: dict[tuple[int, Call], Phase] = {}
        self.protocols: dict[str, Protocol] = {}  # those that were used
        self.chosen: dict[str, Protocol] = {}  # ... and of them, those that another one picked
        self.sinks: set[int] = set()
        self.stops: set[int] = set()
        self.longest_period = keys.period_seconds

    def enter(self, node: int, call: Call, value: Any, weight: float) -> Event:
        """`value` is a row or, if that has one entry, may be a number."""
        group, number, clock, phase = self._group[node], self._next_number[node], self._clock, self._latest
        self._next_number[node] = number + 1
        if not (phase and phase.call is call and phase.number == number):
            phase = self._latest = self._find(number, call)
        if group not in phase.callers or len(self.open) > 1:
            self._check_call(node, group, phase)
        phase.waiting[node] = event = clock.new_event()
        phase.entered[node] = True
        if self._remarks.tracing:
            self._remarks.add(clock.now, PHASE_START, node, str(call), number)
        averages = call.operation == "average"
        weighted = weight * value if averages and weight != 1 else value
        for view in phase.slices:
            if type(weighted) is float:
                view.cells[node, 0] = weighted
            else:
                view.values[node] = weighted if len(phase.slices) == 1 else weighted[view.columns]
            if averages:
                view.cells[node, -1] = weight
            self._kernel.control(view.piece, state.ENTER, node, clock.now)
        if self._duration is not None and call.rounds is None:
            clock.after(self._duration / self._live.rates[node], partial(self._time_up, phase, node, event))
        phase.entrants[group] += 1
        phase.unfinished[group] += 1
        self._watcher.entered(phase, node, value, weight)
        return event

    def _find(self, number: int, call: Call) -> Phase:
        self._latest = None  # it may be closed now
        if (number, call) not in self.open:
            self._close_idle(number)
            for shelved in self._shelf.take(number):
                self._reopen(number, shelved)
        return self.open.get((number, call)) or self._open(number, call)

    def next_number(self, node: int) -> int:
        return self._next_number[node]

    def _time_up(self, phase: Phase, node: int, event: Event, _: Event) -> None:
        if phase.waiting.get(node) is event:
            self._control(phase, state.STOP, node)

    def _together(self, one: int, other: int) -> bool:
        return not self._live.changing or self._live.labels[one] == self._live.labels[other] != NONE

    def _check_call(self, node: int, group: int, phase: Phase) -> None:
        if (first := self._calls.get((group, phase.number))) is None:
            self._calls[group, phase.number], phase.callers[group] = (phase.call, node), node
            self._clock.note_progress(stretch=phase.period / self._keys.period_seconds)
            if group in self._retired:
                self.retire(self._retired[group])
        elif first[0] is not phase.call and first[0] != phase.call and self._together(node, first[1]):
            ids = self._network.id_of
            raise ValueError(
                f"in phase {phase.number}, node {ids[node]} calls {phase.call} but node {ids[first[1]]} "
                f"called {first[0]}. All nodes must make the same calls in the same order."
            )

    def retire(self, node: int) -> None:
        """A node's process has ended. Any later phase would wait for it for ever."""
        group, count, ids = self._group[node], self._next_number[node], self._network.id_of
        if self._live.changing:  # it may have been cut off when it ended, so it only steps aside
            self.skip(node, 2**31 - 1 - count)
        elif first := self._calls.get((group, count)):
            raise PluginError(
                f"in phase {count}, node {ids[first[1]]} calls {first[0]} but node "
                f"{ids[node]} has ended. A node with nothing to add must still call, with weight=0."
            )
        else:
            self._retired[group] = node

    def skip(self, node: int, count: int) -> None:
        """The node will stay out of so many phases, and says so to a neighbour that waits for it."""
        self._first_number[node] = self._next_number[node] = number = self._next_number[node] + count
        for phase, view in self._by_slot.values():
            if phase.number < number and not phase.entered[node]:
                view.stages[node] = state.STOPPED

    def _open(self, number: int, call: Call) -> Phase:
        keys, network, averages = self._keys, self._network, call.operation == "average"
        protocol = self.protocol_for(call)
        if call.keep and not protocol.merges_sets:
            raise ValueError(f"{protocol.kind} cannot keep several extremes. Use consensus.extremes: flood.")
        stop = state.BY_ORACLE if keys.stop == "oracle" else state.BY_CALLER
        if call.rounds or keys.stop == "rounds":
            stop = state.BY_PROTOCOL if protocol.stops_itself else state.BY_ROUNDS
        memory.require(
            phase_memory(network.size, len(network.target), call.entries, protocol, averages),
            "nodes",
            f"Shorten the {call.entries:,} numbers of phase {number}, or use fewer nodes",
        )
        spans, least = fit(call, protocol, stop == state.BY_ROUNDS, self._kernel.radio, network)
        period = max(keys.period_seconds, least if keys.period == "auto" else 0.0)
        tolerance = call.tolerance or keys.tolerance
        views = [
            SliceView(self._kernel.open_slice(protocol, number, call, span, stop, tolerance, period), span)
            for span in spans
        ]
        values = views[0].values if len(views) == 1 else np.full((network.size, call.entries), math.nan)
        entered = np.zeros(network.size, bool)
        phase = Phase(
            number, call, protocol, stop, period, tolerance, views, values, entered, self._clock.now
        )
        sinks = keys.sinks(protocol, network) if isinstance(protocol, Collector) else []
        self.sinks.update(sinks)
        for view in views:
            view.piece.info["gap"] = min(
                period, len(views) * max(self._kernel.radio.latency(), period / 1000)
            )
            view.piece.members["is_sink"][sinks] = True
            view.stages[self._first_number > number] = state.STOPPED
            self._by_slot[int(view.piece.info[0].slot)] = phase, view
        self.open[number, call], self.protocols[protocol.kind] = phase, protocol
        self.stops.add(stop)
        self.longest_period = max(self.longest_period, period)
        self._kernel.set_pace({phase.period for phase in self.open.values()})
        self._watcher.opened(phase)
        return phase

    def protocol_for(self, call: Call, endless: bool = False) -> Protocol:
        asked = self._keys.average if call.operation == "average" else self._keys.extremes
        limit = self._kernel.radio.frame_limit
        protocol = asked.suited_to(Situation(call.entries, limit, endless=endless, **self._shape))
        if protocol is not asked:
            self.chosen[protocol.kind] = protocol
        return protocol

    @cached_property
    def _shape(self) -> dict[str, Any]:
        """What a `Situation` says of the radio's turns, and of the network as it is laid out."""
        source, target = self._network.source[self._live.usable], self._network.target[self._live.usable]
        degree = np.bincount(source, minlength=self._network.size)
        typical = float(degree @ degree) / max(len(source), 1)
        steep = (degree[source] == 2) & (degree[target] >= max(BRIDGEHEAD * typical, 6))
        diameter = self._keys.diameter or int(self._network.diameter.max())
        bridged, in_turns = bool(steep.sum() >= 2), bool(self._kernel.status.cycle)
        return {"diameter": diameter, "degree": typical, "bridged": bridged, "in_turns": in_turns}

    def _close_idle(self, spared: int) -> None:
        for key, phase in list(self.open.items()):
            infos = [view.piece.info[0] for view in phase.slices]
            busy = phase.unfinished or any(info.pending for info in infos) or self._expects_more(phase)
            if busy or phase.number == spared:
                continue
            if self._live.changing:
                boots, remains = self._kernel.world.motes["boots"], [view.remains() for view in phase.slices]
                self._shelf.put(
                    phase.number, Shelved(phase.call, phase.callers, phase.entered, boots, remains)
                )
            for info in infos:
                self._kernel.close_slice(int(info.slot))
                del self._by_slot[int(info.slot)]
            for group in phase.callers:
                del self._calls[group, phase.number]
            del self.open[key]
            self._watcher.closed(phase)

    def _expects_more(self, phase: Phase) -> bool:
        return not self._live.changing and any(n < self._sizes[group] for group, n in phase.entrants.items())

    def _reopen(self, number: int, shelved: Shelved) -> None:
        phase = self._open(number, shelved.call)
        phase.entered[:] = kept = shelved.entered & (shelved.boots == self._kernel.world.motes["boots"])
        for view, remains in zip(phase.slices, shelved.remains, strict=True):
            for rows, saved in zip(view.remains(), remains, strict=True):
                rows[kept[: len(rows)]] = saved[kept[: len(rows)]]
            phase.values[:, view.columns] = view.values
        phase.callers = shelved.callers
        self._calls |= {(group, number): (phase.call, node) for group, node in phase.callers.items()}

    def _control(self, phase: Phase, request: int, node: int) -> None:
        for view in phase.slices:
            self._kernel.control(view.piece, request, node, self._clock.now)

    def stop_group(self, slot: int, node: int) -> None:
        """The oracle has seen this slice within the tolerance, in all of the node's group."""
        members = self._network.members(self._group[node])
        for member in range(members.start, members.stop):
            self._kernel.control(self._by_slot[slot][1].piece, state.STOP, member, self._clock.now)

    def stop_all(self) -> None:
        for phase in self.open.values():
            for node in phase.waiting:
                self._control(phase, state.STOP, node)

    def finish(self, slot: int, node: int) -> tuple[Phase, bool, bool] | None:
        """Once all its slices are done, wake the node with its result.

        Returns the phase, whether the result was cut short, and whether it is unanimous.
        """
        phase, view = self._by_slot[slot]
        agreed = view.stages[node] in _AGREED
        if len(phase.slices) > 1:
            phase.values[node, view.columns] = view.values[node]
            phase.slices_done[node] += 1
            if phase.slices_done[node] < len(phase.slices):
                return None
            del phase.slices_done[node]
            agreed = all(view.stages[node] in _AGREED for view in phase.slices)
        phase.waiting.pop(node).succeed(phase.call.result(phase.values[node]))
        if self._remarks.tracing:
            self._remarks.add(self._clock.now, PHASE_END, node, None, phase.number)
        self._watcher.finished(phase, node)
        self._count_out(phase, node)
        cut_short = not (agreed or (phase.stop == state.BY_ORACLE and not self._clock.expired))
        # A rule that assumes a fixed network may leave neighbours with different results after a change.
        doubtful = phase.stop == state.BY_PROTOCOL and "a fixed network" in phase.protocol.assumes
        return phase, cut_short, agreed and not (doubtful and self._live.changing)

    def _count_out(self, phase: Phase, node: int) -> None:
        group = self._group[node]
        phase.unfinished[group] -= 1
        if phase.unfinished[group] == 0:
            del phase.unfinished[group]
            self._watcher.ended(phase, group)

    def forget(self, node: int) -> None:
        """The node has crashed, and with it all that it held."""
        links = slice(*self._network.first[node : node + 2])
        self._first_number[node] = self._next_number[node] = 0
        for phase in self.open.values():
            self._control(phase, state.QUIT, node)
            for piece in (view.piece for view in phase.slices):
                piece.state[node] = piece.notes[node] = piece.link_state[links] = piece.link_notes[links] = 0
                piece.hearing[links] = piece.marks[links] = 0
            phase.entered[node] = False
            phase.slices_done.pop(node, None)
            if phase.waiting.pop(node, None):
                self._count_out(phase, node)
