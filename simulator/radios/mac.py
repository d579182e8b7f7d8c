"""Unslotted CSMA/CA, with a queue, fragments, acknowledgements and retries.

A node serves the first message of its queue, and every event names that message.
"""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import ACK, AIR, CHANNEL_BUSY, LOSS, NODE_DOWN, QUEUE_FULL
from simulator.engine.events import schedule
from simulator.engine.frames import count_dropped, count_sent, hear, is_broken
from simulator.engine.state import RADIO, World
from simulator.engine.tracing import trace_frame
from simulator.plugins.radio import BYTE_TIME, FRAME_OVERHEAD, FRAME_PAYLOAD, PHY_BYTES
from simulator.radios.medium import (
    ACKS,
    ACKS_SENT,
    CSMA,
    DEAF_UNTIL,
    FATE,
    FRAMES,
    INSTANT,
    MAC,
    QUEUE,
    RETRIES,
    SPOILT,
    begin,
    end,
    is_busy,
    stop_listening,
)

SYMBOL = 16e-6
BACKOFF_UNIT, ASSESSMENT, TURNAROUND, ACK_WAIT = 20 * SYMBOL, 8 * SYMBOL, 12 * SYMBOL, 54 * SYMBOL
SHORT_GAP, LONG_GAP, SHORT_FRAME = 12 * SYMBOL, 40 * SYMBOL, 18
LEAST_EXPONENT, MOST_EXPONENT, MOST_BACKOFFS = 3, 5, 4
ACK_BYTES, FRAGMENT_HEADER = PHY_BYTES + 5, 5
FULL_SIZE = FRAME_PAYLOAD + FRAME_OVERHEAD

REFUSED, ASSESSED, BEGINS, ENDS, ACK_BEGINS, ACK_ENDS, UNANSWERED = range(RADIO, RADIO + 7)
# In world.radio_nodes. LEFT counts the message's bytes from the present fragment on.
LAST, WAITING, READY_AT, LEFT, BACKOFFS, TRIES, SETTLED, NODE_WORDS = range(MAC, MAC + 8)


def take_message(world: World, index: int) -> None:
    frame = world.frames[index]
    me = world.radio_nodes[frame.source]
    if frame.bytes <= FRAME_PAYLOAD:
        frame.bytes += FRAME_OVERHEAD
    else:
        frame.bytes += (FRAME_OVERHEAD + FRAGMENT_HEADER) * -(
            -frame.bytes // (FRAME_PAYLOAD - FRAGMENT_HEADER)
        )
    count_sent(world, frame)
    if me[WAITING] >= world.radio[QUEUE]:
        schedule(world, 0.0, REFUSED, index)
        return
    if me[WAITING]:
        world.frames[int(me[LAST])].behind = index
    else:
        _serve(world, index)
    me[LAST] = index
    me[WAITING] += 1


def _serve(world: World, index: int) -> None:
    frame = world.frames[index]
    me = world.radio_nodes[frame.source]
    me[LEFT], me[TRIES], me[SETTLED], me[BACKOFFS] = frame.bytes, 0, 0, 0
    for link in range(frame.first, frame.last):
        world.radio_links[link, FATE] = NONE
    _back_off(world, index)


def _back_off(world: World, index: int) -> None:
    me = world.radio_nodes[world.frames[index].source]
    wait = max(me[READY_AT] - world.status[0].now, 0.0)
    if world.radio[CSMA]:
        units = 1 << min(LEAST_EXPONENT + int(me[BACKOFFS]), MOST_EXPONENT)
        wait += int(world.channel_rng.random() * units) * BACKOFF_UNIT + ASSESSMENT
    schedule(world, wait, ASSESSED, index)


def proceed(world: World, kind: int, index: int) -> bool:
    frame, now = world.frames[index], world.status[0].now
    node, me = frame.source, world.radio_nodes[frame.source]
    size, failure = min(me[LEFT], FULL_SIZE), NONE
    if kind == REFUSED:
        for link in range(frame.first, frame.last):
            count_dropped(world, frame, link, QUEUE_FULL)
        return True
    if kind == BEGINS:
        world.radio[FRAMES] += 1
        begin(world, node, size * BYTE_TIME)
        if world.status[0].tracing:
            trace_frame(world, AIR, frame, NONE if frame.broadcast else frame.first, NONE).bytes = int(size)
        schedule(world, size * BYTE_TIME - INSTANT / 4, ENDS, index)  # before one that follows on
        return False
    if kind == ACK_BEGINS:
        world.radio[ACKS_SENT] += 1
        begin(world, world.targets[frame.first], ACK_BYTES * BYTE_TIME)
        schedule(world, ACK_BYTES * BYTE_TIME, ACK_ENDS, index)
        return False
    if kind == ASSESSED:
        if world.motes[node].down:
            failure = NODE_DOWN
        elif is_busy(world, node, now - ASSESSMENT) if world.radio[CSMA] else me[DEAF_UNTIL] > now:
            me[BACKOFFS] += world.radio[CSMA]
            me[READY_AT] = 0.0 if world.radio[CSMA] else me[DEAF_UNTIL] + SYMBOL
            failure = CHANNEL_BUSY if me[BACKOFFS] > MOST_BACKOFFS else NONE
        else:
            stop_listening(world, node, now + 2 * TURNAROUND + size * BYTE_TIME)
            schedule(world, TURNAROUND, BEGINS, index)
            return False
    elif kind == UNANSWERED:
        me[TRIES], me[BACKOFFS] = me[TRIES] + 1, 0
        if me[TRIES] > world.radio[RETRIES]:
            there, back = (
                world.radio_links[frame.first, SPOILT],
                world.radio_links[world.back[frame.first], SPOILT],
            )
            failure = int(there if there != NONE else max(back, LOSS))
    elif _frame_ends(world, index) if kind == ENDS else _ack_ends(world, index):
        me[LEFT], me[TRIES], me[BACKOFFS] = me[LEFT] - size, 0, 0
        me[READY_AT] = now + (SHORT_GAP if size - PHY_BYTES <= SHORT_FRAME else LONG_GAP)
    else:
        return False
    if me[LEFT] > 0 and failure == NONE:
        _back_off(world, index)
        return False
    _conclude(world, frame, failure)
    me[WAITING] -= 1
    if me[WAITING]:
        _serve(world, frame.behind)
    return True


def _frame_ends(world: World, index: int) -> bool:
    """Whether the sender is done with this fragment."""
    frame = world.frames[index]
    me = world.radio_nodes[frame.source]
    end(world, frame.source, frame.first, frame.last)
    if frame.broadcast or not world.radio[ACKS]:
        for link in range(frame.first, frame.last):
            if world.radio_links[link, FATE] == NONE:
                world.radio_links[link, FATE] = world.radio_links[link, SPOILT]
        return True
    if world.radio_links[frame.first, SPOILT] != NONE or is_broken(world, frame.first):
        schedule(world, ACK_WAIT, UNANSWERED, index)
        return False
    until = world.status[0].now + 2 * TURNAROUND + ACK_BYTES * BYTE_TIME
    stop_listening(world, world.targets[frame.first], until)
    schedule(world, TURNAROUND, ACK_BEGINS, index)
    if me[LEFT] <= FULL_SIZE:
        _conclude(world, frame, NONE)
    return False


def _ack_ends(world: World, index: int) -> bool:
    """Whether the sender heard it."""
    frame = world.frames[index]
    back = world.back[frame.first]
    end(world, world.targets[frame.first], back, back + 1)
    cause = int(world.radio_links[back, SPOILT])
    if world.status[0].tracing:
        row = trace_frame(world, ACK, frame, back, cause)
        row.source, row.bytes = world.targets[frame.first], ACK_BYTES
    if cause != NONE:
        schedule(world, ACK_WAIT - TURNAROUND - ACK_BYTES * BYTE_TIME, UNANSWERED, index)
    return cause == NONE


def _conclude(world: World, frame: Any, failure: int) -> None:
    """Settle each copy, once: a receiver ignores the repeats that a lost acknowledgement brings."""
    me = world.radio_nodes[frame.source]
    for link in range(frame.first, frame.first if me[SETTLED] else frame.last):
        cause = int(world.radio_links[link, FATE])
        if cause == failure == NONE:
            hear(world, link)
        else:
            count_dropped(world, frame, link, failure if cause == NONE else cause)
    me[SETTLED] = 1
