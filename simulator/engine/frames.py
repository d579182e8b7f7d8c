"""Frames in flight: their pools, and the books kept of every copy."""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import DROP, LINK_DOWN, NODE_DOWN, RECEIVE, SEND
from simulator.engine.events import watch_room
from simulator.engine.state import Slice, World
from simulator.engine.tracing import trace_frame

VALUE_BYTES, ID_BYTES, SEQUENCE_BYTES, ROUND_BYTES, NOTE_BYTES = 8, 4, 2, 4, 4
HEADER_BYTES = ID_BYTES + SEQUENCE_BYTES + 2  # the last two say which phase and kind of frame


def new_frame(world: World, kind: int, source: int, link: int, size: int) -> int:
    """A frame with `size` bytes of content, for one link or, if that is NONE, for all in earshot."""
    status, sender = world.status[0], world.nodes[source]
    index = status.spare_frame
    if index == NONE:
        index = status.framed
        status.framed += 1
        watch_room(world, len(world.frames) - status.framed, status.reserve)
    else:
        status.spare_frame = world.frames[index].offset
    frame = world.frames[index]
    frame.kind, frame.source, frame.live = kind, source, True
    frame.slot, frame.phase = NONE, NONE
    if link == NONE:
        frame.first, frame.last = sender.first, sender.first + sender.audible
        frame.bytes = HEADER_BYTES + size
    else:
        frame.first, frame.last = link, link + 1
        frame.bytes = HEADER_BYTES + ID_BYTES + size
    frame.broadcast = link == NONE
    return index


def free_frame(world: World, index: int) -> None:
    frame, status = world.frames[index], world.status[0]
    frame.offset = status.spare_frame
    status.spare_frame = index


def take_rows(world: World, piece: Slice, rows: int) -> int:
    """The offset of a free run of payload rows. Free runs are chained through their first cell."""
    info = piece.info[0]
    info.pending += 1
    offset = piece.spare_rows[rows]
    if offset == NONE:
        offset = info.used
        info.used += rows
        if len(piece.payload) - info.used <= info.reserve:
            world.status[0].short_slot = info.slot
            watch_room(world, 0, 0)
    else:
        piece.spare_rows[rows] = piece.chain[offset, 0]
    return offset


def free_rows(piece: Slice, offset: int, rows: int) -> None:
    piece.chain[offset, 0] = piece.spare_rows[rows]
    piece.spare_rows[rows] = offset
    piece.info[0].pending -= 1


def count_sent(world: World, frame: Any) -> None:
    """A radio calls this when it is handed the frame, once that has its size on air."""
    status, sender = world.status[0], world.nodes[frame.source]
    status.transmissions += 1
    status.bytes += frame.bytes
    sender.bytes += frame.bytes
    frame.message, frame.sent_at = status.transmissions, status.now
    sender.broadcasts += frame.broadcast
    if status.tracing:
        trace_frame(world, SEND, frame, NONE if frame.broadcast else frame.first, NONE)


def hear(world: World, link: int) -> None:
    """The frame whose radio event is under way has crossed this link."""
    status = world.status[0]
    world.heard[status.heard] = link
    status.heard += 1


def count_received(world: World, frame: Any, link: int) -> None:
    world.status[0].receptions += 1
    if len(world.received):
        world.received[link] += 1
    if world.status[0].tracing:
        trace_frame(world, RECEIVE, frame, link, NONE)


def count_dropped(world: World, frame: Any, link: int, cause: int) -> None:
    if world.status[0].changing and is_broken(world, link):
        cause = NODE_DOWN if world.motes[world.targets[link]].down else LINK_DOWN
    world.drops[cause, link] += 1
    if world.status[0].tracing:
        trace_frame(world, DROP, frame, link, cause)


def is_broken(world: World, link: int) -> bool:
    return world.motes[world.targets[link]].down or world.quality[link] == 0
