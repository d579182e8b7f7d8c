"""Tracks: averages that never end, and whose inputs may change."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.base import memory
from simulator.base.arrays import NONE, Floats
from simulator.engine import state
from simulator.engine.consensus.call import Call, checked_call
from simulator.engine.consensus.keys import ConsensusKeys
from simulator.engine.consensus.slicing import fit, phase_memory
from simulator.engine.kernel import Kernel
from simulator.engine.pausing import set_ticking
from simulator.plugins.protocol import Protocol
from simulator.sensor.clock import Clock

MOST_TRACKS = 100


class Track:
    """One track in the loop, for all the nodes that make this call."""

    def __init__(self, call: Call, protocol: Protocol, keys: ConsensusKeys, kernel: Kernel) -> None:
        network, self.call, self.protocol, self._kernel = kernel.network, call, protocol, kernel
        memory.require(
            phase_memory(network.size, len(network.target), call.entries, protocol, True),
            "nodes",
            f"Track fewer than {call.entries:,} numbers, or use fewer nodes",
        )
        spans, least = fit(call, protocol, False, kernel.radio, network)
        self.period = max(keys.period_seconds, least if keys.period == "auto" else 0.0)
        self.slices = [
            (
                kernel.open_slice(protocol, NONE, call, span, state.BY_CALLER, keys.tolerance, self.period),
                span,
            )
            for span in spans
        ]
        kernel.keep_pace(self.period)
        assert protocol.input_row is not None
        self._taken = [(piece.state[:, protocol.input_row], span) for piece, span in self.slices]
        # The loop spends no ticks on a node that can never hear anyone.
        self._lonely = (kernel.world.nodes["degree"] == 0) & (not kernel.status.changing)
        self.inputs = np.zeros((network.size, call.entries + 1))  # rows of (weight * x, weight)
        self.entered = np.zeros(network.size, bool)
        self.heaviest = 0.0
        self._views: Any = self._taken[0][0].data, self.inputs.data  # several times faster for one number

    def enter(self, node: int, now: float, x: ArrayLike, weight: float) -> None:
        self.inputs[node] = row = self._row(x, weight)
        self.entered[node] = True
        for piece, span in self.slices:
            piece.values[node, :-1], piece.values[node, -1] = row[span], weight
            self._kernel.control(piece, state.ENTER, node, now)

    def update(self, node: int, x: Any, weight: float) -> None:
        """The old input is taken off first, which leaves no rounding where the row holds nothing else."""
        if type(x) is float and not self.call.shape and 0 < weight <= self.heaviest and math.isfinite(x):
            taken, inputs = self._views
            taken[node, 0] = taken[node, 0] - inputs[node, 0] + weight * x
            taken[node, 1] = taken[node, 1] - inputs[node, 1] + weight
            inputs[node, 0], inputs[node, 1] = weight * x, float(weight)
            return
        old, new = self.inputs[node], self._row(x, weight)
        for taken, span in self._taken:
            row = taken[node]
            row[:-1], row[-1] = row[:-1] - old[span] + new[span], row[-1] - old[-1] + weight
        old[:] = new

    def _row(self, x: ArrayLike, weight: float) -> Floats:
        if not 0 <= weight < math.inf:
            raise ValueError(f"a weight must be a finite number, zero or more (found {weight})")
        if (value := _numbers(x)).shape != self.call.shape:
            raise ValueError(f"this track began with shape {self.call.shape}, and cannot take {value.shape}")
        row, self.heaviest = np.zeros(self.call.entries + 1), max(self.heaviest, weight)
        if weight:
            row[:-1], row[-1] = weight * value.ravel(), weight
            if not np.isfinite(row).all():
                raise ValueError(f"track needs finite numbers (found {value}). In a gap, pass weight=0.")
        return row

    def values(self, nodes: slice = slice(None)) -> Floats:
        """Their present estimates, as [node, entry]."""
        lonely, inputs, parts = self._lonely[nodes], self.inputs[nodes], []
        for piece, span in self.slices:
            rows = piece.state[nodes, 0]
            sums, weights = rows[:, :-1], rows[:, -1:]
            if lonely.any():
                sums = np.where(lonely[:, None], inputs[:, span], sums)
                weights = np.where(lonely[:, None], inputs[:, -1:], weights)
            parts.append(sums / np.where(np.abs(weights) > 1e-290, weights, math.nan))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def set_ticking(self, node: int, now: float, ticking: bool) -> None:
        for piece, _ in self.slices:
            set_ticking(self._kernel, piece, node, now, ticking)

    def forget(self, node: int, now: float) -> None:
        links = slice(*self._kernel.network.first[node : node + 2])
        self.entered[node], self.inputs[node] = False, 0
        for piece, _ in self.slices:
            self._kernel.control(piece, state.QUIT, node, now)
            piece.state[node] = piece.notes[node] = piece.link_state[links] = piece.link_notes[links] = 0
            piece.hearing[links] = 0


class Tracker:
    """One node's end of a track."""

    __slots__ = ("_clock", "_node", "_relays", "_track", "paused")

    def __init__(self, track: Track, node: int, clock: Clock, relays: bool) -> None:
        self._track, self._node, self._clock, self._relays = track, node, clock, relays
        self.paused = False

    @property
    def value(self) -> Any:
        """Its present estimate of sum(weight * x) / sum(weight); NaN until it has heard of some weight."""
        return self._track.call.result(self._track.values(slice(self._node, self._node + 1))[0])

    @property
    def period(self) -> float:
        """The mean time between its frames."""
        return self._track.period

    def update(self, x: ArrayLike, weight: float = 1) -> None:
        """Replace its input. With weight 0 the node relays; only x's shape counts."""
        self._track.update(self._node, x, 0 if self._relays else weight)

    def pause(self) -> None:
        """Send nothing until `resume`. The node still listens, but its neighbours get no further past it."""
        self._pause(True)

    def resume(self) -> None:
        self._pause(False)

    def _pause(self, paused: bool) -> None:
        if paused != self.paused:
            self.paused = paused
            self._track.set_ticking(self._node, self._clock.now, not paused)


class Tracks:
    """A node's nth call joins the nth track. Tracks are numbered apart from phases, and run beside them.

    `choose` gives the protocol for a call, `refusal` says why it cannot track,
    and `opened` is told of each new track.
    """

    def __init__(
        self,
        keys: ConsensusKeys,
        kernel: Kernel,
        clock: Clock,
        choose: Callable[[Call], Protocol],
        refusal: Callable[[], str | None],
    ) -> None:
        self._keys, self._kernel, self._clock, self._choose = keys, kernel, clock, choose
        self._refusal = refusal
        self._next_number: dict[int, int] = {}  # by node
        self._callers: dict[tuple[int, int], tuple[Call, int]] = {}  # the first, by number and group
        self.by_number: list[dict[Call, Track]] = []  # separate groups may make different calls
        self.opened: Callable[[Track], None] = lambda track: None

    def enter(self, node: int, x: ArrayLike, weight: float, relays: bool) -> Tracker:
        call, number = checked_call("average", _numbers(x).shape), self._next_number.get(node, 0)
        if number == MOST_TRACKS:
            raise ValueError(f"a node may have {MOST_TRACKS} tracks. Call track once, and then its update.")
        self._next_number[node] = number + 1
        self._check_call(node, number, call)
        if number == len(self.by_number):
            if refusal := self._refusal():
                raise ValueError(f"consensus.average: {refusal}")
            self.by_number.append({})
        if (track := self.by_number[number].get(call)) is None:
            self.by_number[number][call] = track = Track(call, self._choose(call), self._keys, self._kernel)
            self.opened(track)
        track.enter(node, self._clock.now, x, 0 if relays else weight)
        return Tracker(track, node, self._clock, relays)

    @property
    def protocols(self) -> dict[str, Protocol]:
        return {track.protocol.kind: track.protocol for tracks in self.by_number for track in tracks.values()}

    @property
    def longest_period(self) -> float:
        return max((track.period for tracks in self.by_number for track in tracks.values()), default=0.0)

    def _check_call(self, node: int, number: int, call: Call) -> None:
        network = self._kernel.network
        first, caller = self._callers.setdefault((number, int(network.group[node])), (call, node))
        if first != call:
            raise ValueError(
                f"in track {number}, node {network.id_of[node]} gives shape {call.shape} but node "
                f"{network.id_of[caller]} gave {first.shape}. "
                "All nodes must make the same calls in the same order."
            )

    def forget(self, node: int) -> None:
        """The node has crashed, and with it all that it held."""
        self._next_number.pop(node, None)
        for tracks in self.by_number:
            for track in tracks.values():
                track.forget(node, self._clock.now)


def _numbers(x: ArrayLike) -> Floats:
    value = np.asarray(x)
    if value.dtype.kind not in "biuf" or value.size == 0:
        raise TypeError(f"track takes a real number or a non-empty array of them (found {x!r})")
    return value
