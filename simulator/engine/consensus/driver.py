"""Runs a phase around its protocol's handlers: Python's requests, and the nodes' ticks and timers."""

import math

from simulator.base.arrays import NONE
from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.agreement import (
    begin_agreement,
    check_agreement,
)
from simulator.engine.consensus.attempts import begin_attempt, is_spoilt
from simulator.engine.consensus.packing import link_to, rows_for
from simulator.engine.consensus.sending import grant, new_phase_frame, send, send_final
from simulator.engine.consensus.stopping import (
    consult_oracle,
    count_running,
    estimate,
    finish,
    finish_as_is,
    is_average,
    tell_if_all_within,
    try_next_round,
)
from simulator.engine.events import next_due, start_ticking, stop_ticking
from simulator.engine.frames import (
    free_rows,
    take_rows,
)
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_ORACLE,
    BY_PROTOCOL,
    BY_ROUNDS,
    CONSULT,
    DATA,
    ENTER,
    QUIT,
    RUNNING,
    SERVING,
    SNAPSHOT,
    START,
    STOPPED,
    TICK,
    Slice,
    World,
)
from simulator.engine.tracing import trace_estimate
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
        count_running(world, piece, node, 1)
        if info.starts_again:
            copy(piece.values[node], piece.inputs[node])
        if info.ticks:
            start_ticking(world, piece, node)
        piece.handle_node(world, piece, START, node, 0)
        if info.stop == BY_ROUNDS:
            _begin_rounds(world, piece, node)
        elif info.stop == BY_PROTOCOL and world.nodes[node].degree == 0:
            world.requests[DONE] = 1
        grant(world, piece, node)
    elif request == CONSULT:
        consult_oracle(world, piece, node)
        tell_if_all_within(world, piece, node)
    elif request == QUIT:
        count_running(world, piece, node, -int(piece.members[node].stage == RUNNING))
        member = piece.members[node]
        member.stage, member.attempt, member.speakers, member.relinked = ABSENT, 0, 0, False
        stop_ticking(world, piece, node)
    elif piece.members[node].stage != ABSENT:
        if piece.members[node].stage == RUNNING:
            estimate(piece, node, piece.values[node])
        finish(world, piece, node, STOPPED)
    return next_due(world)


def _begin_rounds(world: World, piece: Slice, node: int) -> None:
    piece.members[node].round_number = 1
    if world.nodes[node].degree == 0:
        finish_as_is(world, piece, node, AGREED)
    elif is_average(piece):
        begin_agreement(piece, node)


def act(world: World, piece: Slice, request: int, node: int) -> None:
    """A node's tick or timer."""
    info, member, degree = piece.info[0], piece.members[node], world.nodes[node].degree
    if info.starts_again and _start_again_if_spoilt(world, piece, node):
        return
    if info.stop == BY_ROUNDS and member.stage > SERVING:
        _announce(world, piece, node)
        return
    if degree == 0 and request == TICK and not world.status[0].changing:  # else it has losses to work in
        return
    rows = rows_for(world, piece, info.header_rows, degree)
    offset = take_rows(world, piece, rows)
    to = piece.handle_node(world, piece, request, node, offset + info.header_rows)
    if info.stop == BY_ROUNDS:
        if request == TICK and info.header_rows and member.stage == RUNNING:
            check_agreement(world, piece, node)
        if request == TICK and info.counts_rounds and member.stage <= SERVING:
            try_next_round(world, piece, node)
        if member.stage > SERVING:
            to, world.requests[BARE], world.requests[DELAY] = SILENT, 0, math.nan
            _announce(world, piece, node)
    if to == SILENT or degree == 0:
        free_rows(piece, offset, rows)
    else:
        if to == ANY_NEIGHBOUR:
            to = int(world.protocol_rng.random() * degree)
        index = new_phase_frame(
            world, piece, DATA, node, NONE if to == BROADCAST else link_to(world, node, to)
        )
        frame = world.frames[index]
        frame.offset, frame.rows, frame.header_rows, frame.degree = offset, rows, info.header_rows, degree
        send(world, piece, index)
    grant(world, piece, node)
    if info.stop == BY_ORACLE:
        consult_oracle(world, piece, node)
        tell_if_all_within(world, piece, node)
    if world.status[0].estimates:
        trace_estimate(world, piece, node, NONE)


@rare
def _announce(world: World, piece: Slice, node: int) -> None:
    member = piece.members[node]
    send_final(world, piece, node)
    member.announcements, member.timer = max(member.announcements - 1, 0), 0
    if member.announcements == 0:
        stop_ticking(world, piece, node)


@rare
def _start_again_if_spoilt(world: World, piece: Slice, node: int) -> bool:
    member = piece.members[node]
    spoilt = member.relinked and member.stage == RUNNING and is_spoilt(world, piece, node)
    if spoilt:
        begin_attempt(world, piece, node, member.attempt + 1)
        grant(world, piece, node)
    return spoilt
