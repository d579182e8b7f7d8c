"""Screens the frames of a phase, serves the rounds rule, and hands the rest to the protocol."""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import NOT_ADDRESSED, NOT_NEIGHBOUR, NOT_STARTED, STALE
from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.agreement import EVERY_MARK, HEADER_ROWS, INPUTS, merge_header
from simulator.engine.consensus.attempts import begin_attempt, note_speaker
from simulator.engine.consensus.packing import place_in_frame
from simulator.engine.consensus.sending import answer, grant, reply
from simulator.engine.consensus.stopping import (
    EVERY_ROUND,
    consult_oracle,
    finish,
    may_adopt,
    tell_if_all_within,
)
from simulator.engine.frames import (
    count_dropped,
    count_received,
)
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    ABSENT,
    AGREED,
    BY_ORACLE,
    BY_ROUNDS,
    DATA,
    FINAL,
    REPLY,
    RUNNING,
    SERVING,
    Slice,
    World,
)
from simulator.engine.tracing import trace_estimate


def deliver(world: World, piece: Slice, index: int) -> None:
    status, info, frame = world.status[0], piece.info[0], world.frames[index]
    if _may_be_refused(world, piece, frame):
        _screen(world, piece, frame)
    else:
        status.receptions += status.heard
        if info.stop == BY_ROUNDS:
            _hear_rounds(world, piece, frame)
    position = 0
    while position < status.heard:
        stopped = piece.handle_frame(world, piece, index, position)
        position = (stopped >> 1) + 1
        if position <= status.heard:
            link = world.heard[position - 1]
            grant(world, piece, world.targets[link])
            if stopped & 1:
                reply(world, piece, link)
    if status.heard and (info.stop == BY_ORACLE or status.estimates):
        _watch_receivers(world, piece, frame)


@rare
def _watch_receivers(world: World, piece: Slice, frame: Any) -> None:
    for link in part(world.heard, 0, world.status[0].heard):
        consult_oracle(world, piece, world.targets[link])
        if world.status[0].estimates:
            trace_estimate(world, piece, world.targets[link], frame.message)
    tell_if_all_within(world, piece, frame.source)


def _may_be_refused(world: World, piece: Slice, frame: Any) -> bool:
    """Most frames are taken by all whom they reach, and need no look at each copy."""
    info, overtaking = piece.info[0], False
    if info.newest_only:
        sender = piece.members[frame.source]
        overtaking = sender.flying > 1 or frame.message < sender.delivered
        sender.delivered = max(sender.delivered, frame.message)
    if overtaking or info.screened or world.status[0].tracing:
        return True
    return info.running < len(piece.members) and piece.resting[world.nodes[frame.source].group] > 0


def _hear_rounds(world: World, piece: Slice, frame: Any) -> None:
    """As `_hear_round`, where all are running."""
    links, header = (
        part(world.heard, 0, world.status[0].heard),
        part(piece.payload, frame.offset, HEADER_ROWS),
    )
    if piece.info[0].counts_rounds:
        for link in links:
            heard = piece.hearing[world.entries[link]]
            heard.round_number = max(heard.round_number, frame.round_number)
    if frame.mark:
        for link in links:
            merge_header(piece, world.targets[link], world.entries[link], frame.mark, header)


@rare
def _screen(world: World, piece: Slice, frame: Any) -> None:
    """Count each copy, serve the rounds rule, and leave in `world.heard` those that are for the protocol."""
    info, kept = piece.info[0], 0
    for link in part(world.heard, 0, world.status[0].heard):
        node, entry = world.targets[link], world.entries[link]
        stage = piece.members[node].stage
        cause = _reason_to_refuse(world, piece, frame, link, stage)
        if cause == NOT_ADDRESSED and info.header_rows and frame.mark == INPUTS and stage == RUNNING:
            count_received(world, frame, link)  # few frames carry these, so none can wait for its turn
            merge_header(piece, node, entry, INPUTS, part(piece.payload, frame.offset, HEADER_ROWS))
            continue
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


def _hear_attempt(world: World, piece: Slice, node: int, entry: int, frame: Any) -> None:
    if frame.kind <= REPLY and frame.attempt > piece.members[node].attempt:
        begin_attempt(world, piece, node, frame.attempt)
        grant(world, piece, node)
    note_speaker(piece, node, entry)


def _hear_round(world: World, piece: Slice, node: int, entry: int, frame: Any) -> None:
    stage = piece.members[node].stage
    if stage > SERVING:
        if frame.kind <= REPLY:
            answer(world, piece, node)
    elif frame.kind == FINAL and stage == RUNNING and may_adopt(world, piece, node, entry):
        copy(piece.payload[frame.offset], piece.values[node])
        finish(world, piece, node, AGREED)
    else:
        their_round = frame.round_number if frame.kind <= REPLY else EVERY_ROUND
        piece.hearing[entry].round_number = max(piece.hearing[entry].round_number, their_round)
        if frame.kind > REPLY and len(piece.marks):
            piece.marks[entry] = EVERY_MARK
        elif frame.kind <= REPLY and frame.mark:
            merge_header(piece, node, entry, frame.mark, part(piece.payload, frame.offset, HEADER_ROWS))
