"""Python's side of the loop: allocates its arrays, enters it, and grows its pools."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numba
import numpy as np
from numba import types

from simulator.engine import compiler, loop, state
from simulator.engine.call import Call
from simulator.engine.handlers import Handlers, handlers_of
from simulator.engine.state import NONE, Array, Phase, World
from simulator.engine.stopping import EVERY_ROUND, SPREAD_ROWS
from simulator.network.network import Network
from simulator.protocol import Protocol
from simulator.radios.base import Radio
from simulator.streams import Streams

CACHE_LINE = 64
CACHED_LINKS = 50_000
TRACE_ROWS = 1 << 18
_ADVANCE = types.float64(state.WORLD, types.float64)
_POST = types.int64(state.WORLD, types.float64, types.int64, types.int64, types.int64)


@cache
def _loop() -> list[compiler.Built]:
    return compiler.build({loop.advance: _ADVANCE, loop.post: _POST}, "the engine")


@cache
def _radio_handlers(radio: type[Radio]) -> list[compiler.Built]:
    signatures = {radio.transmit: state.TRANSMIT, radio.occur: state.OCCUR}
    return compiler.build(signatures, f"the {radio.__name__} radio")


def compile_ahead(radio: Radio, *protocols: Protocol) -> None:
    _loop()
    _radio_handlers(type(radio))
    for protocol in protocols:
        handlers_of(type(protocol))
    for struct in (World, Phase):
        struct.compile_ahead()


class Kernel:
    def __init__(
        self,
        network: Network,
        radio: Radio,
        period: float,
        streams: Streams,
        write_trace: Callable[[Array], None] | None,
    ) -> None:
        self.network = network
        self.world = _new_world(network, radio, period, streams, write_trace is not None)
        self.status = self.world.status[0]
        self.due = math.inf  # the time of the loop's next event
        self._write_trace = write_trace
        self._advance, self._post = (built.call for built in _loop())
        self._phases: dict[int, tuple[Phase, Handlers]] = {}
        self._spare_slots: list[int] = []
        # Views that Python reads several times faster than a record's fields.
        self._now = _field(self.world.status, "now")
        self._halt = _field(self.world.status, "halt")
        self._short = _field(self.world.status, "short")
        self._woken = _field(self.world.status, "woken")

    @property
    def now(self) -> float:
        return self._now[0]

    def advance(self, until: float) -> list[tuple[int, int, int]]:
        """Run the loop towards `until`, and return what it has to tell: (kind, node, subject)."""
        try:
            self.due = self._advance(self.world.handle, until)
        except Exception as error:
            self._fail(error)
        if not self._halt[0]:
            return []
        if self._short[0]:
            self._make_room()
        wakes = self.world.wakes[: self._woken[0]].tolist()
        self._halt[0], self._woken[0] = False, 0
        return wakes

    def post(self, now: float, source: int, link: int, size: int) -> int:
        index = self._post(self.world.handle, now, source, link, size)
        self._touched(now)
        return index

    def control(self, phase: Phase, slot: int, request: int, node: int, now: float) -> None:
        self._now[0] = now
        try:
            self._phases[slot][1].control.call(self.world.handle, phase.handle, request, node)
        except Exception as error:
            self._fail(error)
        self._touched(now)

    def _touched(self, now: float) -> None:
        self.due = now  # not known until the loop has looked
        if self._short[0]:
            self._make_room()

    def _fail(self, error: Exception) -> NoReturn:
        if self.status.slot == NONE:
            raise error
        phase, handlers = self._phases[int(self.status.slot)]
        handlers.raise_at_source(error, self.world, phase)

    def open_phase(
        self, protocol: Protocol, number: int, call: Call, stop: int, tolerance: float
    ) -> tuple[Phase, int]:
        handlers = handlers_of(type(protocol))
        phase = _new_phase(self.network, protocol, handlers, call, stop)
        slot = self._spare_slots.pop() if self._spare_slots else len(self._phases)
        info = phase.info[0]
        info.number, info.slot, info.tolerance = number, slot, tolerance
        info.last_round = min(call.rounds or EVERY_ROUND, EVERY_ROUND)
        if slot == len(self.world.phases):
            self.world.phases = np.tile(self.world.phases, 2)
            self.world.seal()
        self._phases[slot] = phase, handlers
        self.world.phases[slot] = phase.handle
        return phase, slot

    def close_phase(self, slot: int) -> None:
        del self._phases[slot]
        self._spare_slots.append(slot)

    def flush_trace(self) -> None:
        if self._write_trace and self.status.traced:
            self._write_trace(self.world.trace[: self.status.traced])
            self.status.traced = 0

    def _make_room(self) -> None:
        world, status = self.world, self.status
        if len(world.trace) - status.traced <= status.reserve:
            self.flush_trace()
        world.queue = _grown(world.queue, status.queued + status.reserve)
        world.frames = _grown(world.frames, status.framed + status.reserve)
        world.wakes = _grown(world.wakes, status.woken + status.reserve)
        world.tickers = _grown(world.tickers, status.ticking)
        world.seal()
        for slot, (phase, _) in self._phases.items():
            phase.payload = _grown(phase.payload, phase.info[0].used + phase.info[0].reserve)
            phase.seal()
            world.phases[slot] = phase.handle
        status.short = False

    def link_counts(self) -> dict[str, Array]:
        """For each link, the copies sent on it and what became of them. Each is counted by itself."""
        world = self.world
        audible = np.where(self.network.quality > 0, world.nodes["broadcasts"][self.network.source], 0)
        flying = world.frames[world.frames["live"]]
        edges = np.bincount(flying["first"], minlength=len(audible) + 1)
        edges -= np.bincount(flying["last"], minlength=len(audible) + 1)
        return {
            "sent": audible + world.links["unicasts"],
            "received": world.links["received"],
            **dict(zip(state.CAUSES, world.drops, strict=True)),
            "in_flight": np.cumsum(edges)[:-1],
        }


def _field(records: Array, name: str) -> Any:
    return memoryview(records[name].data)


def _zeros(shape: int | tuple[int, ...], dtype: Any = float) -> Array:
    """Aligned to a cache line, which numpy does not promise and wide vector instructions need for speed."""
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def _grown(pool: Array, needed: int) -> Array:
    if len(pool) > needed:
        return pool
    larger = _zeros((2 * needed, *pool.shape[1:]), pool.dtype)
    larger[: len(pool)] = pool
    return larger


def _new_world(network: Network, radio: Radio, period: float, streams: Streams, tracing: bool) -> World:
    nodes, links = _zeros(network.size, state.NODE), _zeros(len(network.target), state.LINK)
    nodes["first"], nodes["group"] = network.first[:-1], network.group
    nodes["degree"], nodes["audible"] = network.degree, network.audible
    links["target"], links["back"] = network.target, network.back
    # Each receiver of a frame may set a timer, send a final frame and a reply, and wake Python twice.
    reserve = 3 * int(network.audible.max()) + 8
    status = _zeros(1, state.STATUS)
    status["next_tick"], status["period"], status["reserve"] = math.inf, period, reserve
    status["spare_frame"], status["slot"], status["tracing"] = NONE, NONE, tracing
    queue = _zeros(2 * reserve, state.EVENT)
    queue["time"] = math.inf
    status["large"] = len(links) > CACHED_LINKS
    clocks, channel = streams.generator("clocks"), streams.generator("channel")
    transmit, occur = _radio_handlers(type(radio))
    return World(
        status=status,
        nodes=nodes,
        links=links,
        quality=network.quality,
        drops=_zeros((len(state.CAUSES), len(links)), np.int64),
        diameter=network.diameter,
        queue=queue,
        frames=_zeros(2 * reserve, state.FRAME),
        tickers=_zeros(network.size + 1, state.TICKER),
        coming=clocks.random(state.LOOKAHEAD),
        heard=_zeros(reserve, np.int32),
        wakes=_zeros(2 * reserve, state.WAKE),
        trace=_zeros(tracing * TRACE_ROWS + 2 * reserve, state.TRACE),
        phases=np.zeros(4, object if numba.config.DISABLE_JIT else np.int64),
        radio=radio.prepare(network, channel),
        alarm=np.full(1, math.nan),
        clock_rng=clocks,
        channel_rng=channel,
        protocol_rng=streams.generator("protocols"),
        transmit=transmit.pointer,
        occur=occur.pointer,
    )


def _new_phase(network: Network, protocol: Protocol, handlers: Handlers, call: Call, stop: int) -> Phase:
    averages = protocol.computes == "average"
    width, degree = call.entries + averages, int(network.degree.max())
    size, links, groups = network.size, len(network.target), len(network.diameter)
    reply_rows = SPREAD_ROWS + protocol.frame_rows
    longest = reply_rows + protocol.addressed_rows * degree
    info = _zeros(1, state.INFO)
    info["entries"], info["stop"], info["reserve"] = call.entries, stop, longest + degree * (reply_rows + 1)
    info["row_bytes"] = math.ceil(width * (call.bits or 64) / 8)
    return Phase(
        info=info,
        members=_zeros(size, state.MEMBER),
        hearing=_zeros(links, state.HEARING),
        state=_zeros((size, protocol.state_rows, width)),
        link_state=_zeros((links, protocol.link_rows, width)),
        spread=_zeros((size, SPREAD_ROWS * (averages and stop == state.BY_ROUNDS), width)),
        values=np.full((size, width), math.nan),
        payload=_zeros((2 * info["reserve"][0], width)),
        spare_rows=np.full(longest + 1, NONE, np.int64),
        scratch=_zeros((2 * protocol.frame_rows, width)),
        settings=np.array([getattr(protocol, name) for name in protocol.key_names()], float),
        sets=call.set_ends(),
        bounds=_zeros((groups, 2, width)),
        outside=np.full(groups, NONE, np.int64),
        tick=handlers.tick.pointer,
        deliver=handlers.deliver.pointer,
        control=handlers.control.pointer,
    )
