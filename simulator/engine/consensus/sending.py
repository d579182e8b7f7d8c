"""Puts the frames of a phase on air, and grants what a handler has asked for."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.agreement import (
    HEADER_ROWS,
    write_header,
)
from simulator.engine.consensus.attempts import ATTEMPT_BYTES
from simulator.engine.consensus.packing import first_link, first_note, link_to
from simulator.engine.consensus.stopping import (
    finish_as_is,
    is_average,
)
from simulator.engine.events import schedule
from simulator.engine.frames import (
    ID_BYTES,
    NOTE_BYTES,
    ROUND_BYTES,
    VALUE_BYTES,
    free_rows,
    new_frame,
    take_rows,
)
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_PROTOCOL,
    BY_ROUNDS,
    CUT,
    DATA,
    FINAL,
    REPLY,
    RUNNING,
    SERVING,
    TIMER,
    Slice,
    World,
)
from simulator.engine.tracing import trace_payload
from simulator.plugins.protocol import BARE, DELAY, DONE


def grant(world: World, piece: Slice, node: int) -> None:
    """What the handler that has just run asked for."""
    if world.requests[DONE] or not math.isnan(world.requests[DELAY]):
        _grant(world, piece, node)


@rare
def _grant(world: World, piece: Slice, node: int) -> None:
    requests, member = world.requests, piece.members[node]
    if not math.isnan(requests[DELAY]):
        member.timer = 0
        if requests[DELAY] < math.inf:
            delay = requests[DELAY] / world.motes[node].rate
            member.timer = schedule(world, delay, TIMER, node, piece.info[0].slot)
            piece.info[0].pending += 1
        requests[DELAY] = math.nan
    if requests[DONE]:
        if piece.info[0].stop == BY_PROTOCOL and member.stage == RUNNING:
            finish_as_is(world, piece, node, SERVING)
        requests[DONE] = 0


@rare
def reply(world: World, piece: Slice, link: int) -> None:
    node, info = world.targets[link], piece.info[0]
    if piece.members[node].stage != ABSENT:
        header = info.header_rows
        index = new_phase_frame(world, piece, REPLY, node, world.back[link])
        frame = world.frames[index]
        frame.rows, frame.header_rows = header + info.frame_rows, header
        frame.offset = take_rows(world, piece, frame.rows)
        copy(piece.scratch, part(piece.payload, frame.offset + header, info.frame_rows))
        send(world, piece, index)


def answer(world: World, piece: Slice, node: int) -> None:
    """With the result. On a shared channel, the hearers of a frame would collide if all answered at once."""
    info, member = piece.info[0], piece.members[node]
    if not info.staggered:
        send_final(world, piece, node)
    elif member.timer == 0:
        member.timer = schedule(world, info.period * world.protocol_rng.random(), TIMER, node, info.slot)
        info.pending += 1


@rare
def send_final(world: World, piece: Slice, node: int) -> None:
    agreed = piece.members[node].stage == AGREED
    index = new_phase_frame(world, piece, FINAL if agreed else CUT, node, NONE)
    frame = world.frames[index]
    frame.offset, frame.rows, frame.header_rows = take_rows(world, piece, 1), 1, 0
    if agreed:
        frame.bytes += piece.info[0].row_bytes - VALUE_BYTES * is_average(piece)
        copy(piece.values[node], piece.payload[frame.offset])
        if world.status[0].payloads:
            trace_payload(world, piece, frame.offset, 1)
    world.transmit(world, index)


def new_phase_frame(world: World, piece: Slice, kind: int, node: int, link: int) -> int:
    index = new_frame(world, kind, node, link, 0)
    frame = world.frames[index]
    frame.slot, frame.phase, frame.degree = piece.info[0].slot, piece.info[0].number, 0
    if piece.info[0].newest_only:
        piece.members[node].flying += 1
    return index


def release(piece: Slice, frame: Any) -> None:
    """The radio is done with the frame."""
    free_rows(piece, frame.offset, frame.rows)
    if piece.info[0].newest_only:
        piece.members[frame.source].flying -= 1


def send(world: World, piece: Slice, index: int) -> None:
    """Finish a frame whose rows a handler has filled."""
    status, info, frame = world.status[0], piece.info[0], world.frames[index]
    start, rows = frame.offset + frame.header_rows, info.frame_rows
    if info.stop == BY_ROUNDS:
        frame.round_number, frame.mark = piece.members[frame.source].round_number, 0
        frame.bytes += ROUND_BYTES * info.counts_rounds
        if frame.header_rows:
            frame.mark = write_header(piece, frame.source, part(piece.payload, frame.offset, HEADER_ROWS))
            frame.bytes += ROUND_BYTES + VALUE_BYTES * HEADER_ROWS * info.entries * (frame.mark != 0)
    if info.starts_again:
        frame.attempt = piece.members[frame.source].attempt
        frame.bytes += ATTEMPT_BYTES
    if world.requests[BARE]:
        world.requests[BARE], rows = 0, 0
        part(piece.payload, start, info.frame_rows)[:] = math.nan
    frame.bytes += rows * info.row_bytes
    frame.turn, frame.addressed = 0, frame.degree
    if info.elaborate and frame.kind == DATA:
        _address(world, piece, frame)
    if status.payloads:
        trace_payload(world, piece, start, rows + info.addressed_rows * frame.degree)
    world.transmit(world, index)


def _address(world: World, piece: Slice, frame: Any) -> None:
    """Add the bytes of the notes and of each neighbour's part. If those overfill a frame, they take turns."""
    info, start = piece.info[0], frame.offset + frame.header_rows
    frame.bytes += NOTE_BYTES * info.frame_notes
    each = info.addressed_rows * info.row_bytes + NOTE_BYTES * info.addressed_notes
    if world.status[0].changing:
        links = first_link(piece, start, frame.degree)
        for place in range(frame.degree):
            piece.cells[links + place] = link_to(world, frame.source, place)
    if not frame.broadcast:
        frame.bytes += each
    elif info.addressed_rows:
        room = max(1, (info.frame_limit - frame.bytes) // (ID_BYTES + each))
        if room < frame.degree:
            member = piece.members[frame.source]
            frame.turn, frame.addressed = member.turn % frame.degree, room
            member.turn = frame.turn + room
        frame.bytes += frame.addressed * (ID_BYTES + each)
    else:  # a neighbour whose notes are all zero is left out
        notes = first_note(piece, start, frame.degree) + info.frame_notes
        for place in range(frame.degree):
            named = False
            for note in part(piece.cells, notes + place * info.addressed_notes, info.addressed_notes):
                named |= note != 0
            frame.bytes += named * (ID_BYTES + each)
