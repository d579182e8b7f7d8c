"""Python's side of the loop: enters it, and grows its pools."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numba import types

from simulator.base.arrays import NONE, Array
from simulator.base.errors import PluginError
from simulator.base.events import CAUSES
from simulator.base.streams import Streams
from simulator.engine import loop, state
from simulator.engine.arrays import Timing, grown, new_slice, new_world
from simulator.engine.consensus import driver
from simulator.engine.consensus.call import Call
from simulator.engine.consensus.handlers import Handlers, handlers_of
from simulator.engine.consensus.stopping import EVERY_ROUND
from simulator.engine.jit import compiler
from simulator.engine.neighbours import tender
from simulator.engine.radio_handlers import radio_handlers_of
from simulator.engine.state import Slice, World
from simulator.network.network import Network
from simulator.plugins.protocol import Protocol, Situation
from simulator.plugins.radio import Radio

MOST_TRACED_VALUES = 1 << 22
_TIME, _INTEGER = types.float64, types.int64
_ENTRIES = {
    loop.advance: _TIME(state.WORLD, _TIME),
    loop.post: _INTEGER(state.WORLD, _TIME, _INTEGER, _INTEGER, _INTEGER),
    driver.control: _TIME(state.WORLD, state.SLICE, _TIME, _INTEGER, _INTEGER),
}


@cache
def _loop() -> list[compiler.Built]:
    return compiler.build(_ENTRIES, "the engine")


def compile_ahead(radio: Radio, changing: bool, *protocols: Protocol) -> None:
    _loop()
    tender(changing)
    radio_handlers_of(type(radio))
    for protocol in protocols:
        for degree in (1, 100):
            handlers_of(type(protocol.suited_to(Situation(1, radio.frame_limit, 1, degree))))
    for struct in (World, Slice):
        struct.compile_ahead()


class Kernel:
    """Owns the world. Each call into the loop goes through here, and leaves every pool with room."""

    def __init__(
        self, network: Network, radio: Radio, streams: Streams, timing: Timing, changing: bool
    ) -> None:
        self.network, self.radio = network, radio
        self.rates: list[float] = timing.rates.tolist() if (timing.rates != 1).any() else [1.0] * network.size
        self._advance, self._post, self._control = (built.call for built in _loop())
        self._handlers = radio_handlers_of(type(radio))
        self.world = new_world(network, radio, self._handlers, streams, timing, changing)
        self.status = self.world.status[0]
        self.due = math.inf  # the time of the loop's next event
        self._take_trace: Callable[[Array, Array], None] = lambda rows, values: None
        self._slices: dict[int, tuple[Slice, Handlers]] = {}
        self._spare_slots: list[int] = []
        self._periods: set[float] = set()
        self._kept_periods: set[float] = set()
        self._room_makers: list[Callable[[], None]] = []
        self._explainers: list[Callable[[Exception], PluginError | None]] = []
        self._refuse: Callable[..., NoReturn] | None = None
        # Views that Python reads several times faster than a record's fields.
        self.time, self._due, self._halt, self._short, self._told, self.traced = (
            memoryview(self.world.status[name].data)
            for name in ("now", "due", "halt", "short", "told", "traced")
        )
        self._wakes: Any = self.world.wakes.data

    def advance(self, until: float) -> list[list[int]]:
        """Run the loop towards `until`, and return what it has to tell: each a kind, a node and a subject."""
        try:
            self.due = self._advance(self.world.handle, until)
        except Exception as error:
            self._fail(error)
        if self._short[0]:
            self._make_room()
        return self._wakes[: self._told[0]].tolist()

    def post(self, now: float, source: int, link: int, size: int) -> int:
        try:
            index = self._post(self.world.handle, now, source, link, size)
        except Exception as error:
            self._fail(error)
        self.due = self._due[0]
        if self._halt[0]:
            self._touched(now, self.due)
        return index

    def control(self, piece: Slice, request: int, node: int, now: float) -> None:
        try:
            self.due = self._control(self.world.handle, piece.handle, now, request, node)
        except Exception as error:
            self._fail(error)
        if self._halt[0]:
            self._touched(now, self.due)

    def start_beacons(self, node: int, now: float) -> None:
        self.status.now = now
        self.enter(tender(True).call, now, state.BOOTED, node, 0)

    def enter(self, function: Callable[..., float], now: float, *arguments: Any) -> None:
        """Call a function of the loop that takes the world first, and returns the next event's time."""
        try:
            due = (self._refuse or function)(self.world.handle, *arguments)
        except Exception as error:
            self._fail(error)
        self._touched(now, due)

    def when_short(self, make_room: Callable[[], None]) -> None:
        """Have this called whenever some pool is nearly full."""
        self._room_makers.append(make_room)

    def when_failed(self, explain: Callable[[Exception], PluginError | None]) -> None:
        """Ask this first whose fault an error in the loop is."""
        self._explainers.append(explain)

    def tell_radio(self, node: int, up: bool, now: float) -> None:
        """The node has started, or crashed."""
        self.status.now = now
        self.enter(self._handlers.attend.call, now, state.BOOTED if up else state.CRASHED, node)

    def _touched(self, now: float, due: float) -> None:
        self.due = due
        if self._halt[0]:
            self.due = now  # there may be news to collect
            if self._short[0]:
                self._make_room()

    def _fail(self, error: Exception) -> NoReturn:
        """A call that failed half way may have left any pool without room, so no later one may enter."""
        for explain in () if isinstance(error, PluginError) else self._explainers:
            error = explain(error) or error
        if not isinstance(error, PluginError):
            if self.status.slot != NONE:
                piece, handlers = self._slices[int(self.status.slot)]
                error = handlers.at_source(error, self.world, piece)
            elif self._handlers.foreign and self.status.radio_call != NONE:
                error = self._handlers.at_source(error, self.world)

        def refuse(*_: Any) -> NoReturn:
            raise error

        self._advance = self._post = self._control = self._refuse = refuse
        refuse()

    def open_slice(
        self,
        protocol: Protocol,
        number: int,
        call: Call,
        columns: slice,
        stop: int,
        tolerance: float,
        period: float,
    ) -> Slice:
        handlers = handlers_of(type(protocol))
        piece = new_slice(self.world, protocol, handlers, call, columns, stop)
        slot = self._spare_slots.pop() if self._spare_slots else len(self._slices)
        info, world = piece.info[0], self.world
        info.number, info.slot, info.tolerance, info.period = number, slot, tolerance, period
        info.frame_limit = self.radio.frame_limit
        info.last_round = min(call.rounds or EVERY_ROUND, EVERY_ROUND)
        info.slice = NONE if info.entries == call.entries else columns.start
        info.screened |= self.radio.shares_medium or not self.radio.settles_at_once
        info.staggered = self.radio.shares_medium
        if slot == len(world.slices):
            world.slices = np.r_[world.slices, np.zeros_like(world.slices)]
            world.seal()
        self._slices[slot] = piece, handlers
        world.slices[slot] = piece.handle
        if self.status.payloads or self.status.estimates:
            self.reserve_traced_values((info.reserve + self.status.reserve) * piece.payload.shape[1])
        return piece

    def reserve_traced_values(self, count: int) -> None:
        """One event may add so many numbers to the trace."""
        self.status.value_reserve = max(self.status.value_reserve, count)
        self._make_room()

    def close_slice(self, slot: int) -> None:
        del self._slices[slot]
        self.world.slices[slot] = 0
        self._spare_slots.append(slot)

    def set_pace(self, periods: set[float]) -> None:
        """One clock serves the phases of all these periods, and the fastest node."""
        rates, self._periods, periods = self.world.motes["rate"], periods, periods | self._kept_periods
        self.status.period = min(periods) / rates.max()
        self.status.thinned = len(periods) > 1 or rates.min() < rates.max()

    def keep_pace(self, period: float) -> None:
        """Serve this period too, for the rest of the run."""
        self._kept_periods.add(period)
        self.set_pace(self._periods)

    def trace_to(self, take: Callable[[Array, Array], None], payloads: bool, estimates: bool) -> None:
        """`take` will get the trace's rows, and the numbers of the payloads and estimates among them."""
        self._take_trace, self.status.payloads, self.status.estimates = take, payloads, estimates

    def trace(self, rows: int) -> None:
        """Flush the trace each time that so many rows have gathered. With 0, trace nothing."""
        self.status.tracing, self.status.trace_room = rows > 0, rows
        if len(self.world.trace) <= (needed := rows + self.status.reserve + self.status.allowance):
            self.world.trace = np.zeros(needed + 1, state.TRACE)
            self.world.seal()

    def flush_trace(self) -> None:
        status = self.status
        self._take_trace(self.world.trace[: status.traced], self.world.trace_values[: status.valued])
        status.traced = status.valued = status.attached = 0

    def _make_room(self) -> None:
        world, status = self.world, self.status
        if 0 < status.trace_room <= status.traced or status.valued > MOST_TRACED_VALUES:
            self.flush_trace()
        needs = {"heap": status.heaped + status.allowance, "wakes": status.woken + status.allowance}
        needs["frames"] = status.framed
        needs = {name: used + status.reserve for name, used in needs.items()} | {"tickers": status.ticking}
        if status.value_reserve:
            needs["trace_values"] = status.valued + status.value_reserve
        for name, needed in needs.items():
            if len(pool := getattr(world, name)) <= needed:
                setattr(world, name, grown(pool, needed))
                world.seal()
                self._wakes = world.wakes.data
        if status.short_slot != NONE:
            piece = self._slices[status.short_slot][0]
            piece.payload = grown(piece.payload, piece.info[0].used + piece.info[0].reserve)
            piece.cells, piece.chain = piece.payload.reshape(-1), piece.payload.view(np.int64)
            piece.seal()
            world.slices[status.short_slot], status.short_slot = piece.handle, NONE
        for make_room in self._room_makers:
            make_room()
        status.short = False

    def unicasts(self) -> Array:
        frames, counts = self.world.frames, self.world.unicasts.copy()
        np.add.at(counts, frames["first"][frames["live"] & ~frames["broadcast"]], 1)
        return counts

    def link_counts(self) -> dict[str, Array]:
        """For each link, the copies sent on it and what became of them."""
        world, network = self.world, self.network
        source = network.source
        audible = np.arange(len(source), dtype=np.int32) < (network.first[:-1] + network.audible)[source]
        sent = world.nodes["broadcasts"][source] * audible + self.unicasts()
        not_dropped = sent - world.drops.sum(axis=0)
        if self.radio.settles_at_once:
            flying = world.frames[world.frames["live"]]
            steps = np.zeros(len(source) + 1, np.int32)
            np.add.at(steps, flying["first"], 1)
            np.add.at(steps, flying["last"], -1)
            in_flight = np.cumsum(steps, out=steps)[:-1]
        else:
            in_flight = not_dropped - world.received
        drops = dict(zip(CAUSES, world.drops, strict=True))
        return {"sent": sent, "received": not_dropped - in_flight, **drops, "in_flight": in_flight}
