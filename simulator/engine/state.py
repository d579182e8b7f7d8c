"""Everything the loop reads and writes, as flat arrays that Python shares."""

from dataclasses import dataclass
from typing import Annotated, Any

import numba
import numpy as np
from numba import types

from simulator.base.arrays import Array
from simulator.engine.jit.structs import Pointer, Struct, pointer_cast
from simulator.engine.jit.tuning import seldom_set

LOOKAHEAD = 7

# Queue entries. A radio numbers its own events from RADIO upwards.
TIMER, BEACON_DUE, STEP_DUE, ALARM, CUE_DUE, RADIO = range(6)
# A radio numbers its alarms from 0, and hears of a node's start and crash by these two.
BOOTED, CRASHED, ALARM_KINDS = -2, -3, 256
# Besides BEACON_DUE and BOOTED, `World.tend` hears of each event of a frame.
ARRIVED = RADIO
# The calls into a radio.
TRANSMITTING, OCCURRING, ATTENDING = range(3)
# Frames. FINAL carries the agreed result; CUT says only that its sender has done its rounds.
DATA, REPLY, FINAL, CUT, MESSAGE, BEACON, STEP_VALUE, STEP_ASK = range(8)
# A node's part in a phase. From LINGERING on it has its result, and up to SERVING its handlers still run.
ABSENT, RUNNING, LINGERING, SERVING, AGREED, STOPPED = range(6)
# What ends a phase: the rounds rule, the protocol's own rule, an observer who knows the truth, or Python.
BY_ROUNDS, BY_PROTOCOL, BY_ORACLE, BY_CALLER = range(4)
# What the loop tells Python.
FINISHED, HEARD, ALL_WITHIN, RELINKED, STEPPED, ITERATED, SENDING, DRAINED = range(8)
# What Python asks of a slice (CONSULT is for the oracle), and what the loop asks of a protocol's handlers.
ENTER, STOP, QUIT, SNAPSHOT, CONSULT = range(5)
START, TICK, FIRE, GAIN, LOSE, TAKE = range(6)


def record(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


STATUS = record(
    now="f8",
    due="f8",  # the time of the next event, when the loop last returned
    next_event="f8",
    next_tick="f8",
    mean_gap="f8",  # between any two ticks
    period="f8",  # of the fastest ticker
    beacon_interval="f8",
    patience="f8",
    late="f8",  # the longest wait before a behaviour starts
    min_quality="f8",
    ticking="i8",  # entries used in World.tickers
    heaped="i8",  # ... in World.heap
    framed="i8",  # ... in World.frames
    heard="i8",  # ... in World.heard
    woken="i8",  # ... in World.wakes
    told="i8",  # ... and those that Python is to read now
    traced="i8",  # ... in World.trace
    valued="i8",  # ... in World.trace_values
    attached="i8",  # those of them that belong to a row
    next_slot="i8",
    next_node="i8",
    drawn="i8",  # the entry of World.draws for the next tick
    lane_start="i8",  # these two count on, and wrap only when they index World.lane
    lane_end="i8",
    trace_room="i8",  # rows after which Python takes the trace
    value_reserve="i8",
    scheduled="i8",  # counts queue entries, to order simultaneous ones
    spare_frame="i8",
    reserve="i8",  # the most entries that one event can add to any pool
    short_slot="i8",  # the slice whose payload pool is nearly full
    transmissions="i8",
    receptions="i8",
    bytes="i8",
    request="i8",  # with the next three, the last call into a user's protocol
    node="i8",
    subject="i8",
    slot="i8",
    large="?",  # too large for the processor's caches, so worth fetching ahead
    thinned="?",  # some tickers are slower than `period`
    changing="?",
    one_way="?",  # nodes also listen to those who cannot hear them
    tracing="?",
    payloads="?",  # with `tracing`
    estimates="?",
    halt="?",  # return to Python after this event
    short="?",  # a pool is nearly full
    probing="?",  # nodes send beacons only to ask after a silent neighbour, and to answer
    cycle="f8",  # the time between a node's cues; 0 if its ticks come at random
    allowance="i8",  # room in the pools, beyond `reserve`, for what a user's radio adds
    radio_call="i8",  # with the next two, the call into the radio that is under way
    radio_kind="i8",
    radio_subject="i8",
)
# A node's links are contiguous: to its neighbours, weaker ones up to `audible`, then dead ones.
# `degree` counts its neighbours now; if they change, World.neighbours lists them.
NODE = record(first="i4", degree="i4", audible="i4", group="i4", broadcasts="i8", bytes="i8")
# What a plain run never reads. `links` counts them all, and `listeners` the nodes that take its frames.
MOTE = record(rate="f8", links="i4", listeners="i4", boots="i4", beacons="i4", down="?")
# What a link's source knows of its target. Each beacon shifts into `listed` whether it named the target.
PEER = record(heard_at="f8", listed="i8", boots="i4")
# Seconds that a radio has booked for a node. Python is told when they have used up the `credit`.
ACCOUNT = record(sending="f8", listening="f8", credit="f8")
# A node's turn to send comes `offset` into each cycle. The radio counts the frames that it has `queued`.
CUE = record(offset="f8", queued="i4", tickers="i4", slot="i4", scheduled="?")
# A node's watch over its neighbours. It is `probing` those not heard after `silent_since`.
VIGIL = record(looked_at="f8", silent_since="f8", frames="i8", answers="i4", probing="?", scheduled="?")
EVENT = record(time="f8", order="i8", subject="i4", slot="i4", kind="i4")
FRAME = record(
    sent_at="f8",
    message="i8",  # counts transmissions, so it also serves as the sender's sequence number
    bytes="i8",
    offset="i8",  # first row in Slice.payload; in a spare frame, the next spare one
    mark="i8",  # see consensus/agreement.py
    rows="i4",
    header_rows="i4",  # the stopping rule's share of `rows`
    source="i4",
    first="i4",  # copies travel on links first..last - 1
    last="i4",
    slot="i4",  # index into World.slices
    phase="i4",
    round_number="i4",
    attempt="i4",  # see consensus/attempts.py
    beacon="i4",  # a beacon's number among its sender's
    boots="i4",  # in a beacon, how often its sender has started
    degree="i4",  # neighbours that have rows or a note here
    turn="i4",  # only `addressed` of those went on air, in a circle from this one
    addressed="i4",
    behind="i4",  # free for a radio's queue
    step="i4",  # whose values an ask is for
    parcel="i4",  # a step's value, of which the frame has this `part`
    kind="i4",
    part="i1",
    broadcast="?",
    live="?",
    held="?",  # by a user's radio
)
DRAW = record(gap="f8", pick="f8")
TICKER = record(slot="i4", node="i4")
TRACE = record(
    time="f8",
    message="i8",
    bytes="i8",
    latency="f4",
    source="i4",
    target="i4",
    phase="i4",
    slice="i4",
    values="i4",
    event="i1",
    cause="i1",
    channel="i1",  # these three are for rows of a frame on air
    strobes="i2",
    fragment="i2",
)
INFO = record(
    tolerance="f8",
    period="f8",
    gap="f8",  # see protocol.Node
    sign="f8",  # -1 for minima
    inertia="f8",  # this and the next are the protocol's
    wear="f8",
    header_rows="i8",  # of a frame, for the rounds rule
    number="i8",
    slice="i8",  # NONE if the vector travels whole
    slot="i8",
    entries="i8",  # of the vector; an average's arrays have one more column, for the weight
    row_bytes="i8",  # of one row on air
    frame_limit="i8",  # bytes
    frame_rows="i8",  # this and the next five are the protocol's declarations
    addressed_rows="i8",
    frame_notes="i8",
    addressed_notes="i8",
    newest_only="?",
    listens_early="?",
    ticks="?",
    elaborate="?",  # frames hold more than shared rows
    screened="?",  # some frame may be refused even when all members run
    starts_again="?",  # after a change of neighbours
    counts_rounds="?",  # from the start of the phase, and not only within an epoch
    staggered="?",  # a finished node waits a little before it answers
    running="i8",  # members
    stop="i8",
    last_round="i8",
    used="i8",  # rows of Slice.payload
    reserve="i8",
    pending="i8",  # ticking nodes, frames and timers: at zero the slice is at rest
)
MEMBER = record(
    timer="i8",  # the queue entry of its running timer
    mark="i8",
    delivered="i8",  # the latest of its frames that has reached anyone
    stage="i4",
    round_number="i4",
    ticks="i4",
    flying="i4",  # its frames that the radio holds
    ticker="i4",  # its place in World.tickers, or NONE
    turn="i4",  # the neighbour whom its next full frame addresses first
    speakers="i4",  # neighbours heard in this attempt
    attempt="i2",
    announcements="i2",  # of its result, still to be made
    is_sink="?",
    outside="?",  # of the oracle's bounds
    relinked="?",  # its neighbours have changed since it last spoke
)
HEARING = record(newest="i8", round_number="i4")
seldom_set(STATUS, "large", "thinned", "changing", "one_way", "tracing", "payloads", "estimates", "halt")
seldom_set(INFO, "screened", "starts_again")
WORLD, SLICE = Pointer("World"), Pointer("Slice")
TRANSMIT = types.void(WORLD, types.int64)
OCCUR = types.boolean(WORLD, types.int64, types.int64)
ATTEND = types.float64(WORLD, types.int64, types.int64)
TEND = types.float64(WORLD, types.int64, types.int64, types.int64)
HANDLE = types.int64(WORLD, SLICE, types.int64, types.int64, types.int64)
RECEIVE_FRAME = types.int64(WORLD, SLICE, types.int64, types.int64)
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


def array_of(dtype: Any, dimensions: int = 1) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


@dataclass(eq=False)
class World(Struct):
    """The network, the queue, the frames in flight and the radio: all that slices have in common."""

    status: Annotated[Array, array_of(STATUS)]
    nodes: Annotated[Array, array_of(NODE)]
    motes: Annotated[Array, array_of(MOTE)]
    targets: Annotated[Array, array_of("i4")]  # by link
    # By link: the target's `first` + the source's index as its neighbour, or NONE.
    entries: Annotated[Array, array_of("i4")]
    unicasts: Annotated[Array, array_of("i8")]
    back: Annotated[Array, array_of("i4")]  # each link's reverse
    neighbours: Annotated[Array, array_of("i4")]  # from a node's `first` on, its links to them
    peers: Annotated[Array, array_of(PEER)]
    quality: Annotated[Array, array_of("f8")]
    gain: Annotated[Array, array_of("f8")]  # received over sent power, if the radio asks for it
    drops: Annotated[Array, array_of("i8", 2)]  # [cause, link]
    diameter: Annotated[Array, array_of("i8")]  # a bound for each group
    lane: Annotated[Array, array_of(EVENT)]  # its length is a power of two
    heap: Annotated[Array, array_of(EVENT)]
    frames: Annotated[Array, array_of(FRAME)]
    tickers: Annotated[Array, array_of(TICKER)]
    draws: Annotated[Array, array_of(DRAW)]
    heard: Annotated[Array, array_of("i4")]  # the links on which the current frame got through
    wakes: Annotated[Array, array_of("i8", 2)]  # rows of kind, node and subject
    trace: Annotated[Array, array_of(TRACE)]
    trace_values: Annotated[Array, array_of("f8")]
    slices: Annotated[Array, array_of("i8")]  # handles, or 0
    steps: Annotated[Array, array_of("i8")]  # one handle, or 0 until a node takes a step
    radio: Annotated[Array, array_of("f8")]  # the radio's parameters and state
    radio_nodes: Annotated[Array, array_of("f8", 2)]
    radio_links: Annotated[Array, array_of("f8", 2)]
    requests: Annotated[Array, array_of("f8")]  # what the running handler asked for; see protocol.py
    clock_rng: Annotated[np.random.Generator, _GENERATOR]
    channel_rng: Annotated[np.random.Generator, _GENERATOR]
    protocol_rng: Annotated[np.random.Generator, _GENERATOR]
    transmit: Annotated[Any, types.FunctionType(TRANSMIT)]
    occur: Annotated[Any, types.FunctionType(OCCUR)]
    attend: Annotated[Any, types.FunctionType(ATTEND)]
    tend: Annotated[Any, types.FunctionType(TEND)]  # see neighbours.py
    # The next four are empty unless the run needs them.
    received: Annotated[
        Array, array_of("i8")
    ]  # by link, if a frame's copies may be settled at different times
    accounts: Annotated[Array, array_of(ACCOUNT)]
    cues: Annotated[Array, array_of(CUE)]
    vigils: Annotated[Array, array_of(VIGIL)]


@dataclass(eq=False)
class Slice(Struct):
    """The loop's arrays for one slice of a phase, which may be its whole vector.

    The last axis of its rows runs over the vector's entries.
    """

    info: Annotated[Array, array_of(INFO)]
    members: Annotated[Array, array_of(MEMBER)]
    hearing: Annotated[Array, array_of(HEARING)]  # from a node's `first` on, by neighbour
    marks: Annotated[Array, array_of("i8")]  # as `hearing`; empty unless averages stop by the rounds rule
    resting: Annotated[Array, array_of("i8")]  # [group]: its members that are not running
    state: Annotated[Array, array_of("f8", 3)]  # [node, row]
    link_state: Annotated[Array, array_of("f8", 3)]  # [as in hearing, row]
    notes: Annotated[Array, array_of("f8", 2)]  # [node, note]
    link_notes: Annotated[Array, array_of("f8", 2)]
    spread: Annotated[Array, array_of("f8", 3)]  # [node, row] of the rounds rule
    values: Annotated[Array, array_of("f8", 2)]  # [node]: its input until it starts, later its result
    inputs: Annotated[Array, array_of("f8", 2)]  # [node]; empty unless the phase can start again
    payload: Annotated[Array, array_of("f8", 2)]  # rows of the frames in flight
    cells: Annotated[Array, array_of("f8")]  # the same memory, flat
    chain: Annotated[Array, array_of("i8", 2)]  # ... and as integers
    spare_rows: Annotated[Array, array_of("i8")]  # by length, the first free run of payload rows
    scratch: Annotated[Array, array_of("f8", 2)]
    settings: Annotated[Array, array_of("f8")]
    sets: Annotated[Array, array_of("i8")]  # where each entry's set ends; empty unless sets are merged
    bounds: Annotated[Array, array_of("f8", 3)]  # [group, lower or upper]; only the oracle reads it
    outside: Annotated[Array, array_of("i8")]  # [group]: nodes beyond those bounds, or NONE while unknown
    handle_node: Annotated[Any, types.FunctionType(HANDLE)]
    handle_frame: Annotated[Any, types.FunctionType(RECEIVE_FRAME)]


as_slice = pointer_cast(SLICE)  # from an entry of World.slices
