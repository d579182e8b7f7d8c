"""Everything the loop reads and writes, as flat arrays that Python shares."""

from dataclasses import dataclass
from typing import Annotated, Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from simulator.engine.compiler import native
from simulator.engine.structs import Pointer, Struct

Array = NDArray[Any]
NONE = -1
LOOKAHEAD = 4

# Queue entries. A radio numbers its own events from RADIO upwards.
TIMER, RADIO = range(2)
# Frames. FINAL carries the agreed result; CUT says only that its sender has done its rounds.
DATA, REPLY, FINAL, CUT, MESSAGE = range(5)
# A node's part in a phase. LINGERING has its result, and serves its neighbours for one more round.
ABSENT, RUNNING, LINGERING, AGREED, STOPPED = range(5)
# What ends a phase: the rounds rule, an observer who knows the truth, or Python.
BY_ROUNDS, BY_ORACLE, BY_CALLER = range(3)
# What the loop tells Python.
FINISHED, HEARD, SPENT, ALL_WITHIN = range(4)
# What is asked of a protocol.
ENTER, FIRE, STOP, SNAPSHOT, JUDGE, TICK, DELIVER = range(7)

EVENTS = ("send", "receive", "drop")
SEND, RECEIVE, DROP = range(len(EVENTS))
CAUSES = ("loss", "weak_link", "not_neighbour", "not_started", "stale")
LOSS, WEAK_LINK, NOT_NEIGHBOUR, NOT_STARTED, STALE = range(len(CAUSES))


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


STATUS = _record(
    now="f8",
    next_tick="f8",
    period="f8",
    ticking="i8",  # entries used in World.tickers
    queued="i8",  # ... in World.queue
    framed="i8",  # ... in World.frames
    heard="i8",  # ... in World.heard
    woken="i8",  # ... in World.wakes
    traced="i8",  # ... in World.trace
    scheduled="i8",  # counts queue entries, to order simultaneous ones
    spare_frame="i8",
    reserve="i8",  # the most entries that one event can add to any pool
    transmissions="i8",
    bytes="i8",
    request="i8",  # with the next two, the last call into a user's protocol
    subject="i8",
    slot="i8",
    large="?",  # too large for the processor's caches, so worth fetching ahead
    tracing="?",
    halt="?",  # return to Python after this event
    short="?",  # a pool is nearly full
)
# A node's links are contiguous: `degree` neighbours, then weaker links up to `audible`, then dead ones.
NODE = _record(first="i4", degree="i4", audible="i4", group="i4", broadcasts="i8", sent="i8")
LINK = _record(target="i4", back="i4", received="i8", unicasts="i8")
EVENT = _record(time="f8", order="i8", kind="i4", subject="i4", slot="i4")
FRAME = _record(
    message="i8",  # counts transmissions, so it also serves as the sender's sequence number
    bytes="i8",
    offset="i8",  # first row in Phase.payload; in a spare frame, the next spare one
    rows="i4",
    header_rows="i4",  # the stopping rule's share of `rows`
    source="i4",
    first="i4",  # copies travel on links first..last - 1
    last="i4",
    slot="i4",  # index into World.phases
    phase="i4",
    round_number="i4",
    kind="i4",
    broadcast="?",
    live="?",
)
TICKER = _record(slot="i4", node="i4")
WAKE = _record(kind="i8", node="i8", subject="i8")
TRACE = _record(
    time="f8", message="i8", bytes="i8", source="i4", target="i4", phase="i4", event="i1", cause="i1"
)
INFO = _record(
    tolerance="f8",
    number="i8",
    slot="i8",
    entries="i8",  # of the vector; an average's arrays have one more column, for the weight
    row_bytes="i8",  # of one row on air
    stop="i8",
    last_round="i8",
    used="i8",  # rows of Phase.payload
    reserve="i8",
    pending="i8",  # ticking nodes, frames and timers: at zero the phase is at rest
)
MEMBER = _record(stage="i4", round_number="i4", epoch_end="i4", ticker="i4", timer="i8", outside="?")
HEARING = _record(newest="i8", round_number="i4")
WORLD, PHASE = Pointer("World"), Pointer("Phase")
TRANSMIT = types.void(WORLD, types.int64)
OCCUR = types.boolean(WORLD, types.int64, types.int64)
HANDLE = types.void(WORLD, PHASE, types.int64)
CONTROL = types.void(WORLD, PHASE, types.int64, types.int64)
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


def _of(dtype: Any, dimensions: int = 1) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


@dataclass(eq=False)
class World(Struct):
    status: Annotated[Array, _of(STATUS)]
    nodes: Annotated[Array, _of(NODE)]
    links: Annotated[Array, _of(LINK)]
    quality: Annotated[Array, _of("f8")]
    drops: Annotated[Array, _of("i8", 2)]  # [cause, link]
    diameter: Annotated[Array, _of("i8")]  # a bound for each group
    queue: Annotated[Array, _of(EVENT)]  # a binary heap
    frames: Annotated[Array, _of(FRAME)]
    tickers: Annotated[Array, _of(TICKER)]
    coming: Annotated[Array, _of("f8")]  # the uniform draws that will pick the next few tickers
    heard: Annotated[Array, _of("i4")]  # the links on which the current frame got through
    wakes: Annotated[Array, _of(WAKE)]
    trace: Annotated[Array, _of(TRACE)]
    phases: Annotated[Array, _of("i8")]  # handles
    radio: Annotated[Array, _of("f8")]  # the radio's parameters and state
    alarm: Annotated[Array, _of("f8")]  # the delay that the running handler asked of its timer
    clock_rng: Annotated[np.random.Generator, _GENERATOR]
    channel_rng: Annotated[np.random.Generator, _GENERATOR]
    protocol_rng: Annotated[np.random.Generator, _GENERATOR]
    transmit: Annotated[Any, types.FunctionType(TRANSMIT)]
    occur: Annotated[Any, types.FunctionType(OCCUR)]


@dataclass(eq=False)
class Phase(Struct):
    """One consensus. The last axis of every float array runs over the vector's entries."""

    info: Annotated[Array, _of(INFO)]
    members: Annotated[Array, _of(MEMBER)]
    hearing: Annotated[Array, _of(HEARING)]  # by the receiver's link to the sender
    state: Annotated[Array, _of("f8", 3)]  # [node, row]
    link_state: Annotated[Array, _of("f8", 3)]  # [link, row]
    spread: Annotated[Array, _of("f8", 3)]  # [node, row] of the rounds rule
    values: Annotated[Array, _of("f8", 2)]  # [node]: its input until it starts, later its result
    payload: Annotated[Array, _of("f8", 2)]  # rows of the frames in flight
    spare_rows: Annotated[Array, _of("i8")]  # by length, the first free run of payload rows
    scratch: Annotated[Array, _of("f8", 2)]
    settings: Annotated[Array, _of("f8")]
    sets: Annotated[Array, _of("i8")]  # where each entry's set ends; empty unless sets are merged
    bounds: Annotated[Array, _of("f8", 3)]  # [group, lower or upper]; only the oracle reads it
    outside: Annotated[Array, _of("i8")]  # [group]: nodes beyond those bounds, or NONE while unknown
    tick: Annotated[Any, types.FunctionType(HANDLE)]
    deliver: Annotated[Any, types.FunctionType(HANDLE)]
    control: Annotated[Any, types.FunctionType(CONTROL)]


@native
def as_phase(handle: Any) -> Phase:
    return handle


@intrinsic
def _phase_at(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(PHASE))

    return PHASE(address), emit


@overload(as_phase, jit_options={"forceinline": True})
def _as_phase(handle):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
    return lambda handle: _phase_at(handle)
