"""The arrays behind steps.

The value that a node sends in a step is a *parcel*. It is stored once, and whoever has it (the sender, a
frame on air, a receiver) is one of its *holders*. A parcel too long for a frame travels in *parts*.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from numba import types

from simulator.base.arrays import Array
from simulator.engine.jit.structs import Pointer, Struct, pointer_cast
from simulator.engine.state import WORLD, array_of, record

MOST_PARTS = 62  # one bit each; beyond them, a part takes several of the radio's fragments
# What the loop asks: a timer is due, a frame has been heard, or the radio is done with a frame.
STEP_TIMER, SEND_TIMER, FRAME_HEARD, FRAME_SPENT = range(4)
# What Python asks.
BEGIN, CLOSE, GATHER, GO_ON, TRANSMIT, RELINK, FORGET = range(4, 11)

COMMON = record(
    closed_at="f8",  # of the latest step
    latency="f8",  # the radio's
    frame_time="f8",  # what the channel needs for an empty frame from every node; 0 unless it is shared
    byte_time="f8",  # ... and for each byte in it
    longest_wait="f8",  # between two asks, beyond the first
    busy_until="f8",  # the end of the latest timed step, or the start of the latest other
    part_bytes="i8",
    parcels="i8",  # entries used
    spare_parcel="i8",
    stepping_node="i8",  # whose step function is running, or NONE
    remembers="?",  # steps can keep silent, so a neighbour's last row stands in for a missing one
)
WALKER = record(  # a node's progress through its steps
    timeout="f8",  # infinite if the step waits for all values
    due="f8",  # when the open step ends, or asks again
    armed="f8",  # when its timer fires, which may be sooner
    wait="f8",  # before the next ask
    gap="f8",  # the time that each part gets
    timer="i8",  # the queue entry of that timer
    send_timer="i8",  # ... and of the next frame to send, or 0
    bytes="i8",  # of its value on air
    number="i4",  # of its open or latest step, from 1
    latest="i4",  # the highest that it has heard of
    awaited="i4",  # neighbours that the open step still waits for
    heard="i4",  # values that the latest step ended with
    degree="i4",  # of a fixed network
    width="i4",  # of its vector; 0 if its value stays in Python
    bits="i4",
    done="i4",  # steps of this iteration
    steps="i4",
    every="i4",  # it records a value after so many; 0 for never
    open="?",
    speaks="?",  # in its next step
)
PARCEL = record(bytes="i8", holders="i4", step="i4", width="i4", degree="i4", parts="i4", next_spare="i4")
# These two have a cell for even steps and one for odd, since a waiting neighbour is at most one behind.
OUTBOX = record(unsent="i8", parcel="i4", link="i4")  # a bit for each part; NONE as the link is for all
INBOX = record(missing="i8", parcel="i4", step="i4")
PARTNER = record(  # what a link's source knows of its target
    wanted="i8",  # the parts that its latest ask named
    asked_step="i4",
    latest="i4",  # the highest step heard from it
    held="i4",  # the last parcel that arrived whole and in time
    companion="?",  # it keeps step, so a step without a timeout waits for it
    awaited="?",
    behind="?",  # since the last ask, it has itself asked for an earlier step, so it has nothing to send yet
)
STEPS, PROGRAM = Pointer("Steps"), Pointer("Program")
SERVE = types.void(WORLD, STEPS, types.int64, types.int64, types.int64)
APPLY = types.void(STEPS, types.int64, types.int64)


@dataclass(eq=False)
class Steps(Struct):
    """The steps of all nodes. It is made when the first begins."""

    common: Annotated[Array, array_of(COMMON)]
    walkers: Annotated[Array, array_of(WALKER)]
    programs: Annotated[Array, array_of("i8")]  # by node: a handle, or 0 if Python takes each step
    outboxes: Annotated[Array, array_of(OUTBOX, 2)]  # [node, step & 1]
    inboxes: Annotated[Array, array_of(INBOX, 2)]  # [link to the sender, step & 1]
    partners: Annotated[Array, array_of(PARTNER)]
    parcels: Annotated[Array, array_of(PARCEL)]
    rows: Annotated[Array, array_of("f8", 2)]  # [parcel, entry]
    values: Annotated[Array, array_of("f8", 2)]  # [node, entry]
    heard: Annotated[
        Array, array_of("i4", 2)
    ]  # from a node's `first` on: the sender and parcel of each value
    theirs: Annotated[Array, array_of("f8")]  # with `weights`, the arguments of the step that is being taken
    weights: Annotated[Array, array_of("f8")]
    serve: Annotated[Any, types.FunctionType(SERVE)]


@dataclass(eq=False)
class Program(Struct):
    """One user's step function, compiled for one type of `own`."""

    boxes: Annotated[Array, array_of("i8")]  # by node, the address of its record and its `own`
    apply: Annotated[Any, types.FunctionType(APPLY)]


as_steps, as_program = pointer_cast(STEPS), pointer_cast(PROGRAM)
