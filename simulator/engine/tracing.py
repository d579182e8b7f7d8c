"""Rows of the trace, gathered in a buffer that Python empties."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import ESTIMATE
from simulator.engine.consensus.stopping import estimate
from simulator.engine.events import watch_room
from simulator.engine.jit.indexing import part, prefetch
from simulator.engine.jit.inlining import rare
from simulator.engine.state import Slice, World, as_slice


def trace_row(world: World, event: int, source: int, target: int) -> Any:
    """A new row, which takes all values that no row has yet."""
    status = world.status[0]
    row = world.trace[status.traced]
    prefetch(world.trace, status.traced + 16)
    row.time, row.event, row.source, row.target, row.latency = status.now, event, source, target, math.nan
    row.message, row.bytes, row.phase, row.slice, row.cause = NONE, NONE, NONE, NONE, NONE
    row.channel, row.strobes, row.fragment = NONE, NONE, NONE
    row.values, status.attached = status.valued - status.attached, status.valued
    status.traced += 1
    watch_room(world, status.trace_room, status.traced)
    return row


@rare
def trace_frame(world: World, event: int, frame: Any, link: int, cause: int) -> Any:
    row = trace_row(world, event, frame.source, NONE if link == NONE else world.targets[link])
    row.message, row.bytes, row.phase, row.cause = frame.message, frame.bytes, frame.phase, cause
    row.latency = row.time - frame.sent_at
    if frame.slot != NONE:
        row.slice = as_slice(world.slices[frame.slot]).info[0].slice
    return row


def take_values(world: World, count: int) -> int:
    status = world.status[0]
    status.valued += count
    watch_room(world, len(world.trace_values) - status.valued, status.value_reserve)
    return status.valued - count


@rare
def trace_payload(world: World, piece: Slice, offset: int, rows: int) -> None:
    """For the row that comes next."""
    width = piece.payload.shape[1]
    values = part(world.trace_values, take_values(world, rows * width), rows * width)
    for k in range(len(values)):
        values[k] = piece.info[0].sign * piece.cells[offset * width + k]


@rare
def trace_estimate(world: World, piece: Slice, node: int, message: int) -> None:
    info = piece.info[0]
    values = part(world.trace_values, take_values(world, info.entries), info.entries)
    estimate(piece, node, values)
    for k in range(len(values)):
        values[k] *= info.sign
    row = trace_row(world, ESTIMATE, node, NONE)
    row.message, row.phase, row.slice = message, info.number, info.slice
