"""Unslotted CSMA/CA, with acknowledgements and retries.

Each try of a fragment backs off until ASSESSED, then BEGINS and ENDS. With one addressee, ACK_BEGINS and
ACK_ENDS follow, or it goes UNANSWERED. Each step returns whether the message is done with.
"""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import CHANNEL_BUSY, LOSS, NODE_DOWN
from simulator.engine.events import schedule
from simulator.engine.frames import is_broken
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.plugins.radio import BYTE_TIME, PHY_BYTES
from simulator.radios import outbox, reception
from simulator.radios.medium import ACK_BYTES, INSTANT, SYMBOL, TURNAROUND, wire
from simulator.radios.outbox import (
    REFUSED,
    accept,
    close,
    fragment_size,
    is_last_fragment,
    next_fragment,
    note_ack,
    note_fate,
    note_on_air,
    refuse,
    settle,
)
from simulator.radios.reception import begin, end, is_busy, stop_listening

BACKOFF_UNIT, ASSESSMENT, ACK_WAIT = 20 * SYMBOL, 8 * SYMBOL, 54 * SYMBOL
SHORT_GAP, LONG_GAP, SHORT_FRAME = 12 * SYMBOL, 40 * SYMBOL, 18
LEAST_EXPONENT, MOST_EXPONENT, MOST_BACKOFFS = 3, 5, 4
ACK_TIME = ACK_BYTES * BYTE_TIME

ASSESSED, BEGINS, ENDS, ACK_BEGINS, ACK_ENDS, UNANSWERED = range(REFUSED + 1, REFUSED + 7)
access = named_state(**reception.KEYS, csma=bool, acks=bool)
# `lost` is the cause for which a message with one addressee and no acknowledgements has lost a fragment.
station = named_state(**reception.NODE, **outbox.FIELDS, ready_at=float, backoffs=int, lost=int)


def take_message(world: World, index: int) -> None:
    me = station(world.radio_nodes[world.frames[index].source])
    if accept(world, me, index):
        me.lost = NONE
        _begin_try(world, me, index)


def drop_queue(world: World, node: int) -> None:
    me = station(world.radio_nodes[node])
    me.doomed = me.waiting


def proceed(world: World, kind: int, index: int) -> bool:
    frame = world.frames[index]
    me = station(world.radio_nodes[frame.source])
    if kind == REFUSED:
        return refuse(world, frame)
    if kind == ASSESSED:
        return _assessed(world, me, index)
    if kind == BEGINS:
        airtime = fragment_size(me) * BYTE_TIME
        begin(world, frame.source, airtime)
        note_on_air(world, me, frame, NONE, NONE)
        schedule(world, airtime - INSTANT / 4, ENDS, index)  # before one that follows on
        return False
    if kind == ENDS:
        return _frame_ends(world, me, index)
    if kind == ACK_BEGINS:
        begin(world, world.targets[frame.first], ACK_TIME)
        schedule(world, ACK_TIME, ACK_ENDS, index)
        return False
    if kind == ACK_ENDS:
        return _ack_ends(world, me, index)
    return _unanswered(world, me, index)


def _begin_try(world: World, me: Any, index: int) -> None:
    me.backoffs = 0
    _back_off(world, me, index)


def _back_off(world: World, me: Any, index: int) -> None:
    wait = max(me.ready_at - world.status[0].now, 0.0)
    if access(world.radio).csma:
        units = 1 << min(LEAST_EXPONENT + me.backoffs, MOST_EXPONENT)
        wait += int(world.channel_rng.random() * units) * BACKOFF_UNIT + ASSESSMENT
    schedule(world, wait, ASSESSED, index)


def _assessed(world: World, me: Any, index: int) -> bool:
    node, now, senses = world.frames[index].source, world.status[0].now, access(world.radio).csma
    if me.doomed:
        return _finish(world, me, index, NODE_DOWN)
    if senses and is_busy(world, node, now - ASSESSMENT):
        me.backoffs += 1
        if me.backoffs > MOST_BACKOFFS:
            return _finish(world, me, index, CHANNEL_BUSY)
        _back_off(world, me, index)
    elif not senses and me.deaf_until > now:
        me.ready_at = me.deaf_until + SYMBOL
        _back_off(world, me, index)
    else:
        stop_listening(world, node, now + 2 * TURNAROUND + fragment_size(me) * BYTE_TIME)
        schedule(world, TURNAROUND, BEGINS, index)
    return False


def _frame_ends(world: World, me: Any, index: int) -> bool:
    frame = world.frames[index]
    end(world, frame.source, frame.first, frame.last)
    if frame.broadcast:
        for link in range(frame.first, frame.last):
            note_fate(world, link, wire(world.radio_links[link]).spoilt)
        return _fragment_done(world, me, index)
    cause = wire(world.radio_links[frame.first]).spoilt
    if not access(world.radio).acks:
        me.lost = cause if me.lost == NONE else me.lost
        return _fragment_done(world, me, index)
    if cause != NONE or is_broken(world, frame.first):
        schedule(world, ACK_WAIT, UNANSWERED, index)
        return False
    stop_listening(world, world.targets[frame.first], world.status[0].now + 2 * TURNAROUND + ACK_TIME)
    schedule(world, TURNAROUND, ACK_BEGINS, index)
    if is_last_fragment(me):
        settle(world, me, frame, NONE)
    return False


def _ack_ends(world: World, me: Any, index: int) -> bool:
    frame = world.frames[index]
    back = world.back[frame.first]
    end(world, world.targets[frame.first], back, back + 1)
    cause = wire(world.radio_links[back]).spoilt
    note_ack(world, frame, ACK_BYTES, cause, NONE)
    if cause == NONE:
        return _fragment_done(world, me, index)
    schedule(world, ACK_WAIT - TURNAROUND - ACK_TIME, UNANSWERED, index)
    return False


def _unanswered(world: World, me: Any, index: int) -> bool:
    me.tries += 1
    if me.tries <= access(world.radio).retries:
        _begin_try(world, me, index)
        return False
    link = world.frames[index].first
    there, back = wire(world.radio_links[link]).spoilt, wire(world.radio_links[world.back[link]]).spoilt
    return _finish(world, me, index, there if there != NONE else max(back, LOSS))


def _fragment_done(world: World, me: Any, index: int) -> bool:
    short = fragment_size(me) - PHY_BYTES <= SHORT_FRAME
    me.ready_at = world.status[0].now + (SHORT_GAP if short else LONG_GAP)
    if not next_fragment(me):
        return _finish(world, me, index, NONE)
    _begin_try(world, me, index)
    return False


def _finish(world: World, me: Any, index: int, failure: int) -> bool:
    following = close(world, me, world.frames[index], failure if me.lost == NONE else me.lost)
    me.lost = NONE
    if following != NONE:
        _begin_try(world, me, following)
    return True
