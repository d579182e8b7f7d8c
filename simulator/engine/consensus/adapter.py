"""Builds a handler's view of its node, and calls it. Only this is compiled anew for each protocol."""

import math
from typing import Any

from simulator.base.arrays import NONE, Array
from simulator.engine.consensus.packing import first_note, link_to, place_in_frame
from simulator.engine.jit.compiler import BOUND_LATER
from simulator.engine.jit.indexing import part
from simulator.engine.state import DATA, GAIN, LOSE, REPLY, START, STOPPED, TAKE, TICK, Slice, World
from simulator.plugins.protocol import BROADCAST, DELAY, DONE, SILENT, Frame, Link, Node

protocol: Any = BOUND_LATER  # the protocol's handlers and constants


def handle_node(world: World, piece: Slice, request: int, node: int, subject: int) -> int:
    """`subject` is a neighbour's index, or the first payload row to fill."""
    _note(world, piece, request, node, subject)
    degree, speaks = world.nodes[node].degree, request != START and request < GAIN
    notes = (protocol.frame_notes + protocol.addressed_notes * degree) * speaks
    out_notes = part(piece.cells, first_note(piece, subject, degree) if speaks else 0, notes)
    view = _view(world, piece, node, out_notes)
    if protocol.collects and request < GAIN:
        _tell(world, piece, node, view)
    if speaks:
        out = part(piece.payload, subject, protocol.frame_rows + protocol.addressed_rows * degree)
        for k in range(notes):
            out_notes[k] = 0.0
        if protocol.foreign:
            out[:] = 0.0  # rows left unwritten must not leak another node's old frame
        to = protocol.tick(view, out) if protocol.has_tick and request == TICK else protocol.timer(view, out)
        if protocol.foreign and degree and not SILENT <= to < degree:
            raise IndexError(
                "return BROADCAST, ANY_NEIGHBOUR, SILENT or a neighbour's index below node.degree"
            )
        _note_return(world)
        return to
    if request == START:
        protocol.start(view, piece.values[node])
    elif request == LOSE:
        protocol.lost(view, subject)
    else:
        protocol.gained(view, subject)
    _note_return(world)
    return BROADCAST


def _tell(world: World, piece: Slice, node: int, view: Node) -> None:
    for neighbour in range(view.degree):
        link = link_to(world, node, neighbour)
        other, quality = int(world.targets[link]), world.quality[link] * world.quality[world.back[link]]
        protocol.told(view, neighbour, Link(node, other, quality, piece.members[other].stage != STOPPED))


def handle_frame(world: World, piece: Slice, index: int, position: int) -> int:
    """Hand the frame to the receivers in `world.heard`, from `position` on.

    Stops at one that replies or asks for something, and returns 2 * its position + whether it replied.
    """
    width = piece.payload.shape[1]
    if width == 1 and not protocol.foreign:  # spelt out, so that the loops over one number vanish
        return _hand_over(world, piece, index, position, range(1))
    if width == 2 and not protocol.foreign:  # ... or over a number and its weight
        return _hand_over(world, piece, index, position, range(2))
    return _hand_over(world, piece, index, position, range(width))


def _hand_over(world: World, piece: Slice, index: int, position: int, entries: range) -> int:
    frame, count = world.frames[index], world.status[0].heard
    start, is_reply = frame.offset + frame.header_rows, frame.kind == REPLY
    values, reply = (
        part(piece.payload, start, protocol.frame_rows),
        part(piece.scratch, 0, protocol.frame_rows),
    )
    notes = first_note(piece, start, frame.degree)
    for at in range(position, count):
        _note(world, piece, TAKE, at, index)
        link, place = world.heard[at], 0
        if (protocol.addressed_rows or protocol.addressed_notes) and frame.kind == DATA:
            place = place_in_frame(world, piece, frame, link)
        mine = start + protocol.frame_rows + place * protocol.addressed_rows
        my_notes = notes + protocol.frame_notes + place * protocol.addressed_notes
        heard = Frame(
            values,
            part(piece.payload, mine, 0 if is_reply else protocol.addressed_rows),
            part(piece.cells, notes, 0 if is_reply else protocol.frame_notes),
            part(piece.cells, my_notes, 0 if is_reply else protocol.addressed_notes),
            int(world.entries[link] - world.nodes[world.targets[link]].first),
            is_reply,
        )
        if protocol.foreign:
            reply[:] = 0.0
            heard = _private_copy(heard, piece)
        replies = protocol.packet(
            _view(world, piece, world.targets[link], part(piece.cells, 0, 0)), heard, entries, reply
        )
        _note_return(world)
        if replies:
            return 2 * at + 1
        if protocol.asks and (world.requests[DONE] or not math.isnan(world.requests[DELAY])):
            return 2 * at
    return 2 * count


def _note(world: World, piece: Slice, request: int, node: int, subject: int) -> None:
    """Compiled code has no traceback. This lets Python repeat a failed call to find the user's line."""
    if protocol.foreign:
        status = world.status[0]
        status.request, status.node, status.subject, status.slot = request, node, subject, piece.info[0].slot


def _note_return(world: World) -> None:
    if protocol.foreign:
        world.status[0].slot = NONE


def _view(world: World, piece: Slice, node: int, out_notes: Array) -> Node:
    me, status = world.nodes[node], world.status[0]
    return Node(
        piece.state[node],
        part(piece.link_state, me.first, me.degree),
        piece.notes[node],
        part(piece.link_notes, me.first, me.degree),
        out_notes,
        int(me.degree),
        int(world.motes[node].listeners if status.one_way else me.degree),
        int(world.diameter[me.group]),
        piece.info[0].period,
        piece.info[0].gap,
        piece.members[node].is_sink,
        status.patience + status.late,
        piece.payload.shape[1] > piece.info[0].entries,
        protocol.settings(piece.settings),
        world.protocol_rng,
        status.now * world.motes[node].rate,
        world.requests,
        piece.sets,
        status.changing,
    )


def _private_copy(frame: Frame, piece: Slice) -> Frame:
    """A handler that wrote to a shared frame would reach later receivers without the radio."""
    values = part(piece.scratch, protocol.frame_rows, protocol.frame_rows)
    notes = part(piece.cells, 0, len(frame.notes))  # the payload's first rows are kept free for this
    copy(frame.values, values)
    copy(frame.notes, notes)
    return Frame(values, frame.mine, notes, frame.my_notes, frame.neighbour, frame.is_reply)


def copy(source: Array, target: Array) -> None:
    for k in range(target.size):
        target.flat[k] = source.flat[k]
