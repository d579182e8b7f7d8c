"""What a user's radio calls. The loop checks no index, so each of these checks what it is given."""

import math
from typing import Any

from simulator.base.events import CAUSES
from simulator.engine import account, events, frames
from simulator.engine.state import ALARM_KINDS, OCCURRING, RADIO, World

ALLOWANCE = 1 << 14  # entries that a user's radio may add to a pool in one event
_CAUSE_COUNT = len(CAUSES)
# By name, since the compiler follows functions and not modules.
_schedule, _set_alarm, _spend = events.schedule, events.set_alarm, account.spend
_count_sent, _count_dropped, _hear = frames.count_sent, frames.count_dropped, frames.hear


def schedule(world: World, delay: float, kind: int, index: int) -> None:
    """After `delay` seconds, the loop calls `occur(world, kind, index)`."""
    if not RADIO <= kind < 2**31:
        raise ValueError("number a radio's events from RADIO upwards")
    if not (0 <= index < len(world.frames) and world.frames[index].held):
        raise IndexError(
            "schedule takes the index of a frame that the radio holds. For a node, use set_alarm"
        )
    _check_event(world, delay)
    _schedule(world, delay, kind, index)


def set_alarm(world: World, delay: float, kind: int, node: int) -> None:
    """After `delay` seconds, the loop calls `alarm(world, kind, node)`, unless the node has crashed."""
    if not 0 <= kind < ALARM_KINDS:
        raise ValueError("number a radio's alarms from 0 to 255")
    _check_node(world, node)
    _check_event(world, delay)
    _set_alarm(world, delay, kind, node)


def count_sent(world: World, frame: Any) -> None:
    """Call it once in `transmit`, when the frame has its size on air."""
    _check_trace(world)
    _count_sent(world, frame)


def hear(world: World, link: int) -> None:
    """The frame whose event is under way has crossed this link."""
    status = world.status[0]
    if status.radio_call != OCCURRING:
        raise ValueError("only `occur` may call hear. Schedule an event for the frame")
    frame = world.frames[status.radio_subject]
    _check_link(frame, link)
    if status.heard >= frame.last - frame.first:
        raise ValueError("a copy is heard twice")
    _hear(world, link)


def count_dropped(world: World, frame: Any, link: int, cause: int) -> None:
    if not 0 <= cause < _CAUSE_COUNT:
        raise ValueError("this is no cause of a drop. Use one such as LOSS")
    _check_link(frame, link)
    _check_trace(world)
    _count_dropped(world, frame, link, cause)


def spend(world: World, node: int, sending: float, listening: float) -> None:
    """Book seconds for which the node's radio is on, beyond its `idle_listening`."""
    if len(world.accounts) == 0:
        raise ValueError("set `keeps_account = True` in a radio that calls spend")
    if not (0 <= sending < math.inf and math.isfinite(listening)):
        raise ValueError("spend takes finite seconds, and those of sending cannot be negative")
    _check_node(world, node)
    if len(world.wakes) - world.status[0].woken <= world.status[0].reserve:
        raise ValueError("one call may not book time for so many nodes")
    _spend(world, node, sending, listening)


def _check_node(world: World, node: int) -> None:
    if not 0 <= node < len(world.nodes):
        raise IndexError("there is no node of this number")


def _check_link(frame: Any, link: int) -> None:
    if not frame.first <= link < frame.last:
        raise IndexError("the frame has no copy on this link. Its links are range(frame.first, frame.last)")


def _check_event(world: World, delay: float) -> None:
    if not 0 <= delay < math.inf:
        raise ValueError("a delay must be a finite number of seconds, zero or more")
    if len(world.heap) - world.status[0].heaped <= world.status[0].reserve:
        raise ValueError("too many events are scheduled at once. Let each one schedule the next")


def _check_trace(world: World) -> None:
    status = world.status[0]
    if status.tracing and len(world.trace) - status.traced <= status.reserve:
        raise ValueError("too many frames or copies are counted at once")
