"""Frames in flight: their pools, and the books kept of every copy."""

from typing import Any

from simulator.engine.events import watch_room
from simulator.engine.state import DROP, NONE, RECEIVE, SEND, Phase, World

VALUE_BYTES, ID_BYTES, SEQUENCE_BYTES, ROUND_BYTES = 8, 4, 2, 4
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
    frame.live, frame.offset = False, status.spare_frame
    status.spare_frame = index


def take_rows(world: World, phase: Phase, rows: int) -> int:
    """The offset of a free run of payload rows. Free runs are chained through their first cell."""
    info = phase.info[0]
    info.pending += 1
    offset = phase.spare_rows[rows]
    if offset == NONE:
        offset = info.used
        info.used += rows
        watch_room(world, len(phase.payload) - info.used, info.reserve)
    else:
        phase.spare_rows[rows] = int(phase.payload[offset, 0])
    return offset


def free_rows(phase: Phase, offset: int, rows: int) -> None:
    phase.payload[offset, 0] = phase.spare_rows[rows]
    phase.spare_rows[rows] = offset
    phase.info[0].pending -= 1


def count_sent(world: World, frame: Any) -> None:
    """A radio calls this when the frame goes on air, with its final size."""
    status, sender = world.status[0], world.nodes[frame.source]
    status.transmissions += 1
    status.bytes += frame.bytes
    frame.message = status.transmissions
    sender.sent += 1
    if frame.broadcast:
        sender.broadcasts += 1
    else:
        world.links[frame.first].unicasts += 1
    if status.tracing:
        _trace(world, SEND, frame, NONE if frame.broadcast else world.links[frame.first].target, NONE)


def count_received(world: World, frame: Any, link: int) -> None:
    world.links[link].received += 1
    if world.status[0].tracing:
        _trace(world, RECEIVE, frame, world.links[link].target, NONE)


def count_dropped(world: World, frame: Any, link: int, cause: int) -> None:
    world.drops[cause, link] += 1
    if world.status[0].tracing:
        _trace(world, DROP, frame, world.links[link].target, cause)


def _trace(world: World, event: int, frame: Any, target: int, cause: int) -> None:
    status = world.status[0]
    row = world.trace[status.traced]
    row.time, row.event, row.cause, row.target = status.now, event, cause, target
    row.message, row.source, row.bytes, row.phase = frame.message, frame.source, frame.bytes, frame.phase
    status.traced += 1
    watch_room(world, len(world.trace) - status.traced, status.reserve)
