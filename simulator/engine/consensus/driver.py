"""Runs a phase around its protocol's handlers: screens the frames they hear, sends theirs, and stops them."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import NOT_ADDRESSED, NOT_NEIGHBOUR, NOT_STARTED, STALE
from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.attempts import ATTEMPT_BYTES, begin_attempt, is_spoilt, note_speaker
from simulator.engine.consensus.packing import first_link, first_note, link_to, place_in_frame, rows_for
from simulator.engine.consensus.stopping import (
    EVERY_ROUND,
    begin_rounds,
    consult_oracle,
    estimate,
    finish,
    finish_as_is,
    header_rows,
    is_average,
    may_adopt,
    merge_header,
    tell_if_all_within,
    try_next_round,
)
from simulator.engine.events import next_due, schedule, start_ticking, stop_ticking
from simulator.engine.frames import (
    ID_BYTES,
    NOTE_BYTES,
    ROUND_BYTES,
    VALUE_BYTES,
    count_dropped,
    count_received,
    free_rows,
    new_frame,
    take_rows,
)
from simulator.engine.jit.indexing import part
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_ORACLE,
    BY_PROTOCOL,
    BY_ROUNDS,
    CONSULT,
    CUT,
    DATA,
    ENTER,
    FINAL,
    QUIT,
    REPLY,
    RUNNING,
    SERVING,
    SNAPSHOT,
    START,
    STOPPED,
    TICK,
    TIMER,
    Slice,
    World,
)
from simulator.engine.tracing import trace_estimate, trace_payload
from simulator.plugins.protocol import ANY_NEIGHBOUR, BARE, BROADCAST, DELAY, DONE, SILENT


def control(world: World, piece: Slice, now: float, request: int, node: int) -> float:
    """Python's requests. Returns the time of the loop's next event."""
    world.status[0].now, info = now, piece.info[0]
    if request == SNAPSHOT:
        for each in range(len(piece.members)):
            if piece.members[each].stage == RUNNING:
                estimate(piece, each, piece.values[each])
    elif request == ENTER:
        piece.members[node].stage, piece.members[node].outside = RUNNING, True
        info.running += 1
        if info.starts_again:
            copy(piece.values[node], piece.inputs[node])
        if info.ticks:
            start_ticking(world, piece, node)
        piece.handle_node(world, piece, START, node, 0)
        if info.stop == BY_ROUNDS:
            begin_rounds(world, piece, node)
        elif info.stop == BY_PROTOCOL and world.nodes[node].degree == 0:
            world.requests[DONE] = 1
        _grant(world, piece, node)
    elif request == CONSULT:
        consult_oracle(world, piece, node)
        tell_if_all_within(world, piece, node)
    elif request == QUIT:
        info.running -= piece.members[node].stage == RUNNING
        member = piece.members[node]
        member.stage, member.attempt, member.speakers, member.relinked = ABSENT, 0, 0, False
        stop_ticking(world, piece, node)
    elif piece.members[node].stage != ABSENT:
        if piece.members[node].stage == RUNNING:
            estimate(piece, node, piece.values[node])
        finish(world, piece, node, STOPPED)
    return next_due(world)


def act(world: World, piece: Slice, request: int, node: int) -> None:
    """A node's tick or timer."""
    info, header = piece.info[0], 0
    if info.starts_again and _start_again_if_spoilt(world, piece, node):
        return
    if info.stop == BY_ROUNDS:
        member = piece.members[node]
        if request == TICK and member.stage <= SERVING:
            try_next_round(world, piece, node)
        if member.stage > SERVING:
            _send_final(world, piece, node)
            member.announcements -= 1
            if member.announcements <= 0:
                stop_ticking(world, piece, node)
            return
        header = header_rows(world, piece, node)
    degree = world.nodes[node].degree
    if degree == 0 and request == TICK and not world.status[0].changing:  # else it has losses to work in
        return
    rows = rows_for(world, piece, header, degree)
    offset = take_rows(world, piece, rows)
    to = piece.handle_node(world, piece, request, node, offset + header)
    if to == SILENT or degree == 0:
        free_rows(piece, offset, rows)
    else:
        if to == ANY_NEIGHBOUR:
            to = int(world.protocol_rng.random() * degree)
        index = _new_frame(world, piece, DATA, node, NONE if to == BROADCAST else link_to(world, node, to))
        frame = world.frames[index]
        frame.offset, frame.rows, frame.header_rows, frame.degree = offset, rows, header, degree
        _send(world, piece, index)
    _grant(world, piece, node)
    if info.stop == BY_ORACLE:
        consult_oracle(world, piece, node)
        tell_if_all_within(world, piece, node)
    if world.status[0].estimates:
        trace_estimate(world, piece, node, NONE)


def _start_again_if_spoilt(world: World, piece: Slice, node: int) -> bool:
    member = piece.members[node]
    spoilt = member.relinked and member.stage == RUNNING and is_spoilt(world, piece, node)
    if spoilt:
        begin_attempt(world, piece, node, member.attempt + 1)
        _grant(world, piece, node)
    return spoilt


def deliver(world: World, piece: Slice, index: int) -> None:
    status, info, frame = world.status[0], piece.info[0], world.frames[index]
    if info.screened or status.tracing or info.running < len(piece.members):
        _screen(world, piece, frame)
    else:
        status.receptions += status.heard
    position = 0
    while position < status.heard:
        stopped = piece.handle_frame(world, piece, index, position)
        position = (stopped >> 1) + 1
        if position <= status.heard:
            link = world.heard[position - 1]
            _grant(world, piece, world.targets[link])
            if stopped & 1:
                _reply(world, piece, link)
    if status.heard and (info.stop == BY_ORACLE or status.estimates):
        for link in part(world.heard, 0, status.heard):
            consult_oracle(world, piece, world.targets[link])
            if status.estimates:
                trace_estimate(world, piece, world.targets[link], frame.message)
        tell_if_all_within(world, piece, frame.source)


def _screen(world: World, piece: Slice, frame: Any) -> None:
    """Count each copy, serve the rounds rule, and leave in `world.heard` those that are for the protocol."""
    info, kept = piece.info[0], 0
    for link in part(world.heard, 0, world.status[0].heard):
        node, entry = world.targets[link], world.entries[link]
        stage = piece.members[node].stage
        cause = _reason_to_refuse(world, piece, frame, link, stage)
        if cause != NONE:
            count_dropped(world, frame, link, cause)
            continue
        count_received(world, frame, link)
        if info.newest_only or world.status[0].changing:
            if frame.kind <= REPLY:
                piece.hearing[entry].newest = frame.message
            if info.starts_again and RUNNING <= stage <= SERVING:
                _hear_attempt(world, piece, node, entry, frame)
        if info.stop == BY_ROUNDS and stage != ABSENT:
            _hear_round(world, piece, node, entry, frame)
        for_handlers = stage <= SERVING and frame.kind <= REPLY
        world.heard[kept] = link
        kept += for_handlers
    world.status[0].heard = kept


def _reason_to_refuse(world: World, piece: Slice, frame: Any, link: int, stage: int) -> int:
    """The cause for which the receiver, at this `stage`, drops a copy that reached it, or NONE."""
    info, entry = piece.info[0], world.entries[link]
    if entry == NONE:
        return NOT_NEIGHBOUR
    addresses_some = frame.kind == DATA and (world.status[0].changing or frame.addressed < frame.degree)
    if addresses_some and not _is_addressed(world, piece, frame, link):
        return NOT_ADDRESSED
    if stage == ABSENT and not info.listens_early:
        return NOT_STARTED
    if info.newest_only and frame.message < piece.hearing[entry].newest:
        return STALE
    if info.starts_again and frame.kind <= REPLY and stage <= SERVING:
        return STALE if frame.attempt < piece.members[world.targets[link]].attempt else NONE
    return NONE


def _is_addressed(world: World, piece: Slice, frame: Any, link: int) -> bool:
    if piece.info[0].addressed_rows + piece.info[0].addressed_notes == 0:
        return True
    place = place_in_frame(world, piece, frame, link)
    return place != NONE and (place - frame.turn) % frame.degree < frame.addressed


def _grant(world: World, piece: Slice, node: int) -> None:
    """What the handler that has just run asked for."""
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


def _reply(world: World, piece: Slice, link: int) -> None:
    node, info = world.targets[link], piece.info[0]
    if piece.members[node].stage != ABSENT:
        header = header_rows(world, piece, node) if info.stop == BY_ROUNDS else 0
        index = _new_frame(world, piece, REPLY, node, world.back[link])
        frame = world.frames[index]
        frame.rows, frame.header_rows = header + info.frame_rows, header
        frame.offset = take_rows(world, piece, frame.rows)
        copy(piece.scratch, part(piece.payload, frame.offset + header, info.frame_rows))
        _send(world, piece, index)


def _hear_attempt(world: World, piece: Slice, node: int, entry: int, frame: Any) -> None:
    if frame.kind <= REPLY and frame.attempt > piece.members[node].attempt:
        begin_attempt(world, piece, node, frame.attempt)
        _grant(world, piece, node)
    note_speaker(piece, node, entry)


def _hear_round(world: World, piece: Slice, node: int, entry: int, frame: Any) -> None:
    stage = piece.members[node].stage
    if stage > SERVING:
        if frame.kind <= REPLY:
            _send_final(world, piece, node)
    elif frame.kind == FINAL and stage == RUNNING and may_adopt(world, piece, node, entry):
        copy(piece.payload[frame.offset], piece.values[node])
        finish(world, piece, node, AGREED)
    else:
        their_round = frame.round_number if frame.kind <= REPLY else EVERY_ROUND
        piece.hearing[entry].round_number = max(piece.hearing[entry].round_number, their_round)
        if frame.header_rows:
            merge_header(
                world, piece, node, their_round, part(piece.payload, frame.offset, frame.header_rows)
            )


def _send_final(world: World, piece: Slice, node: int) -> None:
    agreed = piece.members[node].stage == AGREED
    index = _new_frame(world, piece, FINAL if agreed else CUT, node, NONE)
    frame = world.frames[index]
    frame.offset, frame.rows, frame.header_rows = take_rows(world, piece, 1), 1, 0
    if agreed:
        frame.bytes += piece.info[0].row_bytes - VALUE_BYTES * is_average(piece)
        copy(piece.values[node], piece.payload[frame.offset])
        if world.status[0].payloads:
            trace_payload(world, piece, frame.offset, 1)
    world.transmit(world, index)


def _new_frame(world: World, piece: Slice, kind: int, node: int, link: int) -> int:
    index = new_frame(world, kind, node, link, 0)
    frame = world.frames[index]
    frame.slot, frame.phase, frame.degree = piece.info[0].slot, piece.info[0].number, 0
    return index


def _send(world: World, piece: Slice, index: int) -> None:
    """Finish a frame whose rows a handler has filled."""
    status, info, frame = world.status[0], piece.info[0], world.frames[index]
    start, rows = frame.offset + frame.header_rows, info.frame_rows
    if info.stop == BY_ROUNDS:
        copy(piece.spread[frame.source], part(piece.payload, frame.offset, frame.header_rows))
        frame.round_number = piece.members[frame.source].round_number
        frame.bytes += ROUND_BYTES + VALUE_BYTES * frame.header_rows * info.entries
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
