"""Allocates the arrays of the world and of a phase."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from simulator.base.arrays import NONE, Array
from simulator.base.events import CAUSES
from simulator.base.streams import Streams
from simulator.engine import state
from simulator.engine.consensus.agreement import HEADER_ROWS, SPREAD_ROWS
from simulator.engine.consensus.call import Call
from simulator.engine.consensus.handlers import Handlers
from simulator.engine.neighbours import tender
from simulator.engine.radio_calls import ALLOWANCE
from simulator.engine.radio_handlers import RadioHandlers
from simulator.engine.state import Slice, World
from simulator.network.network import Network
from simulator.plugins.protocol import FRAME_PARTS, Protocol
from simulator.plugins.radio import Radio

CACHE_LINE = 64
CACHED_LINKS = 50_000


class Timing(NamedTuple):
    """The nodes' sense of time."""

    rates: Array  # of their clocks
    beacon_interval: float
    patience: float  # the silence after which a neighbour is gone
    late: float  # the longest wait before a behaviour starts
    probing: bool  # beacons only ask after silent neighbours


def zeros(shape: int | tuple[int, ...], dtype: Any = float) -> Array:
    """Aligned to a cache line, which numpy does not promise and wide vector instructions need for speed."""
    size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def handles(count: int) -> Array:
    """Room for the handles of structs, which are addresses or, interpreted, the objects themselves."""
    return np.zeros(count, object if numba.config.DISABLE_JIT else np.int64)


def grown(pool: Array, needed: int) -> Array:
    if len(pool) > needed:
        return pool
    larger = zeros((2 * int(needed), *pool.shape[1:]), pool.dtype)
    larger[: len(pool)] = pool
    return larger


def new_world(
    network: Network, radio: Radio, handlers: RadioHandlers, streams: Streams, timing: Timing, changing: bool
) -> World:
    size, count = network.size, len(network.target)
    nodes, motes = zeros(size, state.NODE), zeros(size, state.MOTE)
    nodes["first"], nodes["group"], nodes["audible"] = network.first[:-1], network.group, network.audible
    motes["rate"], motes["links"] = timing.rates, np.diff(network.first)
    # Each receiver of a frame may set a timer, send a final frame and a reply, and have each traced.
    reserve = 5 * int(motes["links"].max() if changing or radio.shares_medium else network.audible.max()) + 12
    status = zeros(1, state.STATUS)
    status["next_tick"], status["reserve"], status["large"] = math.inf, reserve, count > CACHED_LINKS
    status["spare_frame"], status["slot"], status["short_slot"] = NONE, NONE, NONE
    status["changing"], status["one_way"] = changing, network.one_way
    status["min_quality"], status["beacon_interval"] = network.min_quality, timing.beacon_interval
    status["patience"], status["late"] = timing.patience, timing.late
    status["probing"], status["radio_call"] = timing.probing, NONE
    status["allowance"] = allowance = ALLOWANCE * handlers.foreign
    room = 2 * (reserve + allowance)
    lane, heap = zeros(64 << (size // 8192).bit_length(), state.EVENT), zeros(room, state.EVENT)
    accounts, turns = zeros(size * radio.keeps_account, state.ACCOUNT), radio.turns(network)
    accounts["credit"] = math.inf
    cues = zeros(size * bool(turns), state.CUE)
    if turns:
        status["cycle"], cues["offset"] = turns
    lane["time"] = heap["time"] = status["next_event"] = math.inf
    clocks, channel = streams.generator("clocks"), streams.generator("channel")
    draws = zeros(128, state.DRAW)
    draws["gap"], draws["pick"] = clocks.standard_exponential(len(draws)), clocks.random(len(draws))
    prepared = radio.prepare(network, channel)
    gain = np.zeros(0)
    if radio.shares_medium:
        gain = (network.quality > 0).astype(float) if network.gain is None else network.gain.copy()
    world = World(
        status=status,
        nodes=nodes,
        motes=motes,
        targets=network.target,
        entries=zeros(count, np.int32),
        unicasts=zeros(count, np.int64),
        back=network.back,
        neighbours=zeros(count * changing, np.int32),
        peers=zeros(count * changing, state.PEER),
        quality=network.quality.copy() if changing else network.quality,
        gain=gain,
        drops=zeros((len(CAUSES), count), np.int64),
        diameter=network.diameter.copy(),
        lane=lane,
        heap=heap,
        frames=zeros(2 * reserve, state.FRAME),
        tickers=zeros(size + 1, state.TICKER),
        draws=draws,
        heard=zeros(reserve, np.int32),
        wakes=zeros((room, 3), np.int64),
        trace=zeros(0, state.TRACE),
        trace_values=zeros(0),
        slices=handles(4),
        steps=handles(1),
        radio=np.ascontiguousarray(prepared.settings, float),
        radio_nodes=np.ascontiguousarray(prepared.nodes, float),
        radio_links=np.ascontiguousarray(prepared.links, float),
        requests=np.array([math.nan, 0, 0]),
        clock_rng=clocks,
        channel_rng=channel,
        protocol_rng=streams.generator("protocols"),
        transmit=handlers.transmit.pointer,
        occur=handlers.occur.pointer,
        attend=handlers.attend.pointer,
        tend=tender(changing).pointer,
        received=zeros(count * (not radio.settles_at_once), np.int64),
        accounts=accounts,
        cues=cues,
        vigils=zeros(size * timing.probing, state.VIGIL),
    )
    set_neighbours(world, network, network.listens)
    return world


def set_neighbours(world: World, network: Network, listens: Array) -> None:
    """Make the target of each of these links a neighbour of its source."""
    links = np.flatnonzero(listens).astype(np.int32)
    source = network.source[links]
    degree = np.bincount(source, minlength=network.size)
    entries = (network.first[:-1] - (np.cumsum(degree) - degree)).astype(np.int32)[source]
    entries += np.arange(len(links), dtype=np.int32)
    world.nodes["degree"], world.entries[:] = degree, NONE
    world.entries[network.back[links]] = entries
    if network.one_way:
        world.motes["listeners"] = np.bincount(network.target[links], minlength=network.size)
    if len(world.neighbours):
        world.neighbours[entries] = links


def new_slice(
    world: World, protocol: Protocol, handlers: Handlers, call: Call, columns: slice, stop: int
) -> Slice:
    averages, entries = call.operation == "average", columns.stop - columns.start
    width, size, links = entries + averages, len(world.nodes), len(world.targets)
    degree, changing = int(world.nodes["audible"].max()), bool(world.status[0].changing)
    notes = protocol.frame_notes + (protocol.addressed_notes + changing) * degree
    reply_rows = HEADER_ROWS + protocol.frame_rows
    longest = reply_rows + protocol.addressed_rows * degree + math.ceil(notes / width)
    info = zeros(1, state.INFO)
    info["entries"], info["stop"], info["reserve"] = entries, stop, longest + degree * (reply_rows + 1)
    info["row_bytes"] = call.row_bytes(entries)
    info["sign"], info["ticks"] = -1 if call.operation == "minimum" else 1, protocol.has_tick()
    for name in (*FRAME_PARTS, "newest_only", "listens_early", "inertia", "wear"):
        info[name] = getattr(protocol, name)
    strangers = bool((world.nodes["degree"] != world.nodes["audible"]).any() or world.status[0].one_way)
    info["screened"] = strangers or changing
    agrees = averages and stop == state.BY_ROUNDS
    info["header_rows"], info["counts_rounds"] = (
        HEADER_ROWS * agrees,
        bool(changing or call.rounds or not averages),
    )
    info["elaborate"] = (
        changing or protocol.addressed_rows + protocol.frame_notes + protocol.addressed_notes > 0
    )
    again = changing and not (averages or call.rounds) and stop in (state.BY_ROUNDS, state.BY_PROTOCOL)
    again &= not protocol.heals
    info["starts_again"] = again
    info["used"] = math.ceil(protocol.frame_notes / width)  # for a private copy of a frame's notes
    members, payload = (
        zeros(size, state.MEMBER),
        zeros((int(2 * info["reserve"][0] + info["used"][0]), width)),
    )
    members["ticker"] = NONE
    return Slice(
        info=info,
        members=members,
        hearing=zeros(links, state.HEARING),
        marks=zeros(links * agrees, np.int64),
        resting=np.bincount(world.nodes["group"]),
        state=zeros((size, protocol.state_rows, width)),
        link_state=zeros((links, protocol.link_rows, width)),
        notes=zeros((size, protocol.notes)),
        link_notes=zeros((links, protocol.link_notes)),
        spread=zeros((size, SPREAD_ROWS * agrees, entries)),
        values=np.full((size, width), math.nan),
        inputs=zeros((size * again, width)),
        payload=payload,
        cells=payload.reshape(-1),
        chain=payload.view(np.int64),
        spare_rows=np.full(longest + 1, NONE, np.int64),
        scratch=zeros((max(2 * protocol.frame_rows, 1), width)),
        settings=protocol.numbers(),
        sets=call.set_ends()[columns] - columns.start,
        bounds=zeros((len(world.diameter), 2, width)),
        outside=np.full(len(world.diameter), NONE, np.int64),
        handle_node=handlers.node.pointer,
        handle_frame=handlers.frame.pointer,
    )
