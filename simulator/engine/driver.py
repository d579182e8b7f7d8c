"""Runs one protocol's handlers for the loop: builds their view of a node, stops them, sends their frames.

`tick`, `deliver` and `control` are compiled once for each protocol, with its handlers inlined.
"""

import math
from typing import Any

from simulator.engine.events import schedule, start_ticking
from simulator.engine.frames import (
    ID_BYTES,
    ROUND_BYTES,
    VALUE_BYTES,
    count_dropped,
    count_received,
    free_rows,
    new_frame,
    take_rows,
)
from simulator.engine.indexing import part, prefetch
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_ORACLE,
    BY_ROUNDS,
    CUT,
    DATA,
    DELIVER,
    ENTER,
    FINAL,
    FIRE,
    JUDGE,
    LINGERING,
    LOSS,
    NONE,
    NOT_NEIGHBOUR,
    NOT_STARTED,
    REPLY,
    RUNNING,
    SNAPSHOT,
    STALE,
    STOP,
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
    judge,
    merge_header,
    try_next_round,
)
from simulator.protocol import ANY_NEIGHBOUR, BROADCAST, SILENT, Frame, Node

protocol: Any = None  # the compiler binds the protocol's handlers and constants here


def tick(world: World, phase: Phase, node: int) -> None:
    _note(world, phase, TICK, node)
    if phase.info[0].stop == BY_ROUNDS:
        try_next_round(world, phase, node)
        if phase.members[node].stage > LINGERING:
            _send_final(world, phase, node)
            return
    _speak(world, phase, node, False)


def deliver(world: World, phase: Phase, index: int) -> None:
    _note(world, phase, DELIVER, index)
    frame = world.frames[index]
    sender = world.nodes[frame.source]
    for link in part(world.heard, 0, world.status[0].heard):
        node, back = world.links[link].target, world.links[link].back
        stage = phase.members[node].stage
        if link - sender.first >= sender.degree:
            count_dropped(world, frame, link, NOT_NEIGHBOUR)
        elif stage == ABSENT and not protocol.listens_early:
            count_dropped(world, frame, link, NOT_STARTED)
        elif protocol.newest_only and frame.message < phase.hearing[back].newest:
            count_dropped(world, frame, link, STALE)
        else:
            count_received(world, frame, link)
            if protocol.newest_only:
                phase.hearing[back].newest = frame.message
            if phase.info[0].stop == BY_ROUNDS and stage != ABSENT:
                _hear_round(world, phase, node, back, frame)
            if stage <= LINGERING and frame.kind <= REPLY:
                _take(world, phase, node, back, frame, link - sender.first)


def control(world: World, phase: Phase, request: int, node: int) -> None:
    _note(world, phase, request, node)
    if request == ENTER:
        phase.members[node].stage = RUNNING
        phase.members[node].outside = True
        start_ticking(world, phase, node)
        protocol.start(_view(world, phase, node), phase.values[node])
        _after_handler(world, phase, node)
        if phase.info[0].stop == BY_ROUNDS:
            begin_rounds(world, phase, node)
    elif request == FIRE:
        if protocol.has_timer:
            _speak(world, phase, node, True)
    elif request == SNAPSHOT:
        for member in range(len(phase.members)):
            if phase.members[member].stage == RUNNING:
                estimate(phase, member, phase.values[member])
    elif request == STOP:
        finish_as_is(world, phase, node, STOPPED)
    elif request == JUDGE:
        judge(world, phase, node)


def _note(world: World, phase: Phase, request: int, subject: int) -> None:
    """Compiled code has no traceback. This lets Python repeat a failed call to find the user's line."""
    if protocol.foreign:
        status = world.status[0]
        status.request, status.subject, status.slot = request, subject, phase.info[0].slot


def _view(world: World, phase: Phase, node: int) -> Node:
    me = world.nodes[node]
    return Node(
        phase.state[node],
        part(phase.link_state, me.first, me.degree),
        int(me.degree),
        protocol.settings(phase.settings),
        world.protocol_rng,
        world.status[0].now,
        world.alarm,
        phase.sets,
    )


def _after_handler(world: World, phase: Phase, node: int) -> None:
    if protocol.has_timer and not math.isnan(world.alarm[0]):
        phase.members[node].timer = 0
        if world.alarm[0] < math.inf:
            phase.members[node].timer = schedule(world, world.alarm[0], TIMER, node, phase.info[0].slot)
            phase.info[0].pending += 1
        world.alarm[0] = math.nan
    if phase.info[0].stop == BY_ORACLE:
        judge(world, phase, node)


def _speak(world: World, phase: Phase, node: int, by_timer: bool) -> None:
    me = world.nodes[node]
    if me.degree == 0:
        return
    header = _header_rows(world, phase, node)
    rows = header + protocol.frame_rows + protocol.addressed_rows * me.degree
    offset = take_rows(world, phase, rows)
    view, out = _view(world, phase, node), part(phase.payload, offset + header, rows - header)
    if protocol.foreign:
        out[:] = 0.0  # rows left unwritten must not leak another node's old frame
    to = protocol.timer(view, out) if protocol.has_timer and by_timer else protocol.tick(view, out)
    _after_handler(world, phase, node)
    if to == SILENT:
        free_rows(phase, offset, rows)
        return
    if to == ANY_NEIGHBOUR:
        to = int(world.protocol_rng.random() * me.degree)
    elif protocol.foreign and to != BROADCAST and not 0 <= to < me.degree:
        raise IndexError("return BROADCAST, ANY_NEIGHBOUR, SILENT or a neighbour's index below node.degree")
    row_bytes = phase.info[0].row_bytes
    size = (protocol.frame_rows + protocol.addressed_rows) * row_bytes
    if protocol.addressed_rows and to == BROADCAST:
        size = protocol.frame_rows * row_bytes + me.degree * (ID_BYTES + protocol.addressed_rows * row_bytes)
    _send(world, phase, DATA, node, NONE if to == BROADCAST else me.first + to, offset, rows, header, size)


def _take(world: World, phase: Phase, node: int, back: int, frame: Any, place: int) -> None:
    """Hand a frame to the protocol. `place` is the receiver's index among the sender's neighbours."""
    start = frame.offset + frame.header_rows
    mine = start + protocol.frame_rows + place * protocol.addressed_rows
    heard = Frame(
        part(phase.payload, start, protocol.frame_rows),
        part(phase.payload, mine, protocol.addressed_rows if frame.kind == DATA else 0),
        int(back - world.nodes[node].first),
        frame.kind == REPLY,
    )
    reply = part(phase.scratch, 0, protocol.frame_rows)
    if protocol.foreign:
        reply[:] = 0.0
        heard = _private_copy(heard, part(phase.scratch, protocol.frame_rows, protocol.frame_rows))
    answer = protocol.packet(_view(world, phase, node), heard, range(phase.payload.shape[1]), reply)
    _after_handler(world, phase, node)
    if answer and phase.members[node].stage != ABSENT:
        header = _header_rows(world, phase, node)
        rows = header + protocol.frame_rows
        offset = take_rows(world, phase, rows)
        _copy(reply, part(phase.payload, offset + header, rows - header))
        _send(world, phase, REPLY, node, back, offset, rows, header, len(reply) * phase.info[0].row_bytes)


def _private_copy(frame: Frame, room: Any) -> Frame:
    """A handler that wrote to a shared frame would reach later receivers without the radio."""
    _copy(frame.values, room)
    return Frame(room, frame.mine, frame.neighbour, frame.is_reply)


def _hear_round(world: World, phase: Phase, node: int, back: int, frame: Any) -> None:
    stage = phase.members[node].stage
    if stage > LINGERING:
        if frame.kind <= REPLY:
            _send_final(world, phase, node)
    elif frame.kind == FINAL and stage == RUNNING:
        _copy(phase.payload[frame.offset], phase.values[node])
        finish(world, phase, node, AGREED)
    else:
        their_round = frame.round_number if frame.kind <= REPLY else EVERY_ROUND
        phase.hearing[back].round_number = max(phase.hearing[back].round_number, their_round)
        if protocol.averages and frame.header_rows:
            header = part(phase.payload, frame.offset, frame.header_rows)
            merge_header(world, phase, node, their_round, header)


def _send_final(world: World, phase: Phase, node: int) -> None:
    offset = take_rows(world, phase, 1)
    kind, size = CUT, 0
    if phase.members[node].stage == AGREED:
        kind, size = FINAL, phase.info[0].row_bytes - VALUE_BYTES * protocol.averages
        _copy(phase.values[node], phase.payload[offset])
    _send(world, phase, kind, node, NONE, offset, 1, 0, size)


def _header_rows(world: World, phase: Phase, node: int) -> int:
    if protocol.averages and phase.info[0].stop == BY_ROUNDS:
        return header_rows(world, phase, node)
    return 0


def _send(
    world: World,
    phase: Phase,
    kind: int,
    node: int,
    link: int,
    offset: int,
    rows: int,
    header: int,
    size: int,
) -> None:
    info = phase.info[0]
    if header:
        _copy(phase.spread[node], part(phase.payload, offset, header))
    if info.stop == BY_ROUNDS and kind <= REPLY:
        size += ROUND_BYTES + VALUE_BYTES * header * info.entries
    index = new_frame(world, kind, node, link, size)
    frame = world.frames[index]
    frame.slot, frame.phase, frame.round_number = info.slot, info.number, phase.members[node].round_number
    frame.offset, frame.rows, frame.header_rows = offset, rows, header
    if world.status[0].large:
        _fetch_receivers(world, phase, frame)
    world.transmit(world, index)


def _fetch_receivers(world: World, phase: Phase, frame: Any) -> None:
    """What the frame will touch reaches the cache while it is in flight."""
    prefetch(world.drops[LOSS], frame.first)
    prefetch(world.drops[LOSS], frame.last - 1)
    for link in part(world.links, frame.first, frame.last - frame.first):
        prefetch(phase.members, link.target)
        prefetch(phase.state, link.target)
        if protocol.link_rows or phase.info[0].stop == BY_ROUNDS:
            prefetch(world.nodes, link.target)
            prefetch(phase.spread, link.target)
            prefetch(phase.hearing, link.back)
            prefetch(phase.link_state, link.back)


def _copy(source: Any, target: Any) -> None:
    for k in range(target.size):
        target.flat[k] = source.flat[k]
