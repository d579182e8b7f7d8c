"""Runs a phase around its protocol's handlers: screens the frames they hear, sends theirs, and stops them."""

import math
from typing import Any

from simulator.engine.adapter import copy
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
from simulator.engine.indexing import part
from simulator.engine.packing import first_link, first_note, link_to, place_in_frame, rows_for
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_ORACLE,
    BY_PROTOCOL,
    BY_ROUNDS,
    CUT,
    DATA,
    ENTER,
    FINAL,
    JUDGE,
    NONE,
    NOT_ADDRESSED,
    NOT_NEIGHBOUR,
    NOT_STARTED,
    QUIT,
    REPLY,
    RUNNING,
    SERVING,
    SNAPSHOT,
    STALE,
    START,
    STOPPED,
    TICK,
    TIMER,
    Phase,
    World,
)
from simulator.engine.stopping import (
    EVERY_ROUND,
    begin_rounds,
    estimate,
    finish,
    finish_as_is,
    header_rows,
    is_average,
    judge,
    may_adopt,
    merge_header,
    tell_if_all_within,
    try_next_round,
)
from simulator.engine.tracing import trace_estimate, trace_payload
from simulator.protocol import ANY_NEIGHBOUR, BARE, BROADCAST, DELAY, DONE, SILENT


def control(world: World, phase: Phase, now: float, request: int, node: int) -> float:
    """Python's requests. Returns the time of the loop's next event."""
    world.status[0].now, info = now, phase.info[0]
    if request == SNAPSHOT:
        for member in range(len(phase.members)):
            if phase.members[member].stage == RUNNING:
                estimate(phase, member, phase.values[member])
    elif request == ENTER:
        phase.members[node].stage, phase.members[node].outside = RUNNING, True
        info.running += 1
        if info.ticks:
            start_ticking(world, phase, node)
        phase.handle_node(world, phase, START, node, 0)
        if info.stop == BY_ROUNDS:
            begin_rounds(world, phase, node)
        elif info.stop == BY_PROTOCOL and world.nodes[node].degree == 0:
            world.requests[DONE] = 1
        _grant(world, phase, node)
    elif request == JUDGE:
        judge(world, phase, node)
        tell_if_all_within(world, phase, node)
    elif request == QUIT:
        info.running -= phase.members[node].stage == RUNNING
        phase.members[node].stage = ABSENT
        stop_ticking(world, phase, node)
    elif phase.members[node].stage != ABSENT:
        if phase.members[node].stage == RUNNING:
            estimate(phase, node, phase.values[node])
        finish(world, phase, node, STOPPED)
    return next_due(world)


def act(world: World, phase: Phase, request: int, node: int) -> None:
    """A node's tick or timer."""
    info, header = phase.info[0], 0
    if info.stop == BY_ROUNDS:
        member = phase.members[node]
        if request == TICK and member.stage <= SERVING:
            try_next_round(world, phase, node)
        if member.stage > SERVING:
            _send_final(world, phase, node)
            member.turn -= 1
            if member.turn <= 0:
                stop_ticking(world, phase, node)
            return
        header = header_rows(world, phase, node)
    degree = world.nodes[node].degree
    if degree == 0 and request == TICK and not world.status[0].changing:  # else it has losses to work in
        return
    rows = rows_for(world, phase, header, degree)
    offset = take_rows(world, phase, rows)
    to = phase.handle_node(world, phase, request, node, offset + header)
    if to == SILENT or degree == 0:
        free_rows(phase, offset, rows)
    else:
        if to == ANY_NEIGHBOUR:
            to = int(world.protocol_rng.random() * degree)
        index = _new_frame(world, phase, DATA, node, NONE if to == BROADCAST else link_to(world, node, to))
        frame = world.frames[index]
        frame.offset, frame.rows, frame.header_rows, frame.degree = offset, rows, header, degree
        _send(world, phase, index)
    _grant(world, phase, node)
    if info.stop == BY_ORACLE:
        judge(world, phase, node)
        tell_if_all_within(world, phase, node)
    if world.status[0].estimates:
        trace_estimate(world, phase, node, NONE)


def deliver(world: World, phase: Phase, index: int) -> None:
    status, info, frame = world.status[0], phase.info[0], world.frames[index]
    if info.screened or status.tracing or info.running < len(phase.members):
        _screen(world, phase, frame)
    else:
        status.receptions += status.heard
    position = 0
    while position < status.heard:
        stopped = phase.handle_frame(world, phase, index, position)
        position = (stopped >> 1) + 1
        if position <= status.heard:
            link = world.heard[position - 1]
            _grant(world, phase, world.targets[link])
            if stopped & 1:
                _reply(world, phase, link)
    if status.heard and (info.stop == BY_ORACLE or status.estimates):
        for link in part(world.heard, 0, status.heard):
            judge(world, phase, world.targets[link])
            if status.estimates:
                trace_estimate(world, phase, world.targets[link], frame.message)
        tell_if_all_within(world, phase, frame.source)


def _screen(world: World, phase: Phase, frame: Any) -> None:
    """Count each copy, serve the rounds rule, and leave in `world.heard` those that are for the protocol."""
    info, kept = phase.info[0], 0
    selective = frame.kind == DATA and (world.status[0].changing or frame.addressed < frame.degree)
    for link in part(world.heard, 0, world.status[0].heard):
        node, entry = world.targets[link], world.entries[link]
        stage = phase.members[node].stage
        if entry == NONE:
            count_dropped(world, frame, link, NOT_NEIGHBOUR)
        elif selective and not _is_addressed(world, phase, frame, link):
            count_dropped(world, frame, link, NOT_ADDRESSED)
        elif stage == ABSENT and not info.listens_early:
            count_dropped(world, frame, link, NOT_STARTED)
        elif info.newest_only and frame.message < phase.hearing[entry].newest:
            count_dropped(world, frame, link, STALE)
        else:
            count_received(world, frame, link)
            if info.newest_only:
                phase.hearing[entry].newest = frame.message
            if info.stop == BY_ROUNDS and stage != ABSENT:
                _hear_round(world, phase, node, entry, frame)
            world.heard[kept] = link
            kept += stage <= SERVING and frame.kind <= REPLY
    world.status[0].heard = kept


def _is_addressed(world: World, phase: Phase, frame: Any, link: int) -> bool:
    if phase.info[0].addressed_rows + phase.info[0].addressed_notes == 0:
        return True
    place = place_in_frame(world, phase, frame, link)
    return place != NONE and (place - frame.turn) % frame.degree < frame.addressed


def _grant(world: World, phase: Phase, node: int) -> None:
    """What the handler that has just run asked for."""
    requests, member = world.requests, phase.members[node]
    if not math.isnan(requests[DELAY]):
        member.timer = 0
        if requests[DELAY] < math.inf:
            delay = requests[DELAY] / world.motes[node].rate
            member.timer = schedule(world, delay, TIMER, node, phase.info[0].slot)
            phase.info[0].pending += 1
        requests[DELAY] = math.nan
    if requests[DONE]:
        if phase.info[0].stop == BY_PROTOCOL and member.stage == RUNNING:
            finish_as_is(world, phase, node, SERVING)
        requests[DONE] = 0


def _reply(world: World, phase: Phase, link: int) -> None:
    node, info = world.targets[link], phase.info[0]
    if phase.members[node].stage != ABSENT:
        header = header_rows(world, phase, node) if info.stop == BY_ROUNDS else 0
        index = _new_frame(world, phase, REPLY, node, world.back[link])
        frame = world.frames[index]
        frame.rows, frame.header_rows = header + info.frame_rows, header
        frame.offset = take_rows(world, phase, frame.rows)
        copy(phase.scratch, part(phase.payload, frame.offset + header, info.frame_rows))
        _send(world, phase, index)


def _hear_round(world: World, phase: Phase, node: int, entry: int, frame: Any) -> None:
    stage = phase.members[node].stage
    if stage > SERVING:
        if frame.kind <= REPLY:
            _send_final(world, phase, node)
    elif frame.kind == FINAL and stage == RUNNING and may_adopt(world, phase, node, entry):
        copy(phase.payload[frame.offset], phase.values[node])
        finish(world, phase, node, AGREED)
    else:
        their_round = frame.round_number if frame.kind <= REPLY else EVERY_ROUND
        phase.hearing[entry].round_number = max(phase.hearing[entry].round_number, their_round)
        if frame.header_rows:
            merge_header(
                world, phase, node, their_round, part(phase.payload, frame.offset, frame.header_rows)
            )


def _send_final(world: World, phase: Phase, node: int) -> None:
    agreed = phase.members[node].stage == AGREED
    index = _new_frame(world, phase, FINAL if agreed else CUT, node, NONE)
    frame = world.frames[index]
    frame.offset, frame.rows, frame.header_rows = take_rows(world, phase, 1), 1, 0
    if agreed:
        frame.bytes += phase.info[0].row_bytes - VALUE_BYTES * is_average(phase)
        copy(phase.values[node], phase.payload[frame.offset])
        if world.status[0].payloads:
            trace_payload(world, phase, frame.offset, 1)
    world.transmit(world, index)


def _new_frame(world: World, phase: Phase, kind: int, node: int, link: int) -> int:
    index = new_frame(world, kind, node, link, 0)
    frame = world.frames[index]
    frame.slot, frame.phase, frame.degree = phase.info[0].slot, phase.info[0].number, 0
    return index


def _send(world: World, phase: Phase, index: int) -> None:
    """Finish a frame whose rows a handler has filled."""
    status, info, frame = world.status[0], phase.info[0], world.frames[index]
    start, rows = frame.offset + frame.header_rows, info.frame_rows
    if info.stop == BY_ROUNDS:
        copy(phase.spread[frame.source], part(phase.payload, frame.offset, frame.header_rows))
        frame.round_number = phase.members[frame.source].round_number
        frame.bytes += ROUND_BYTES + VALUE_BYTES * frame.header_rows * info.entries
    if world.requests[BARE]:
        world.requests[BARE], rows = 0, 0
        part(phase.payload, start, info.frame_rows)[:] = math.nan
    frame.bytes += rows * info.row_bytes
    frame.turn, frame.addressed = 0, frame.degree
    if info.elaborate and frame.kind == DATA:
        _address(world, phase, frame)
    if status.payloads:
        trace_payload(world, phase, start, rows + info.addressed_rows * frame.degree)
    world.transmit(world, index)


def _address(world: World, phase: Phase, frame: Any) -> None:
    """Add the bytes of the notes and of each neighbour's part. If those overfill a frame, they take turns."""
    info, start = phase.info[0], frame.offset + frame.header_rows
    frame.bytes += NOTE_BYTES * info.frame_notes
    each = info.addressed_rows * info.row_bytes + NOTE_BYTES * info.addressed_notes
    if world.status[0].changing:
        links = first_link(phase, start, frame.degree)
        for place in range(frame.degree):
            phase.cells[links + place] = link_to(world, frame.source, place)
    if not frame.broadcast:
        frame.bytes += each
    elif info.addressed_rows:
        room = max(1, (info.frame_limit - frame.bytes) // (ID_BYTES + each))
        if room < frame.degree:
            member = phase.members[frame.source]
            frame.turn, frame.addressed = member.turn % frame.degree, room
            member.turn = frame.turn + room
        frame.bytes += frame.addressed * (ID_BYTES + each)
    else:  # a neighbour whose notes are all zero is left out
        notes = first_note(phase, start, frame.degree) + info.frame_notes
        for place in range(frame.degree):
            named = False
            for note in part(phase.cells, notes + place * info.addressed_notes, info.addressed_notes):
                named |= note != 0
            frame.bytes += named * (ID_BYTES + each)
