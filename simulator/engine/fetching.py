"""Hints that bring what the next few events will touch into the processor's cache. They change no result."""

import math
from typing import Any

from simulator.base.events import LOSS, NODE_DOWN
from simulator.engine.events import coming_place
from simulator.engine.jit.indexing import prefetch
from simulator.engine.jit.inlining import rare
from simulator.engine.state import BEACON, BEACON_DUE, BY_ROUNDS, MESSAGE, Slice, World, as_slice

ARRIVALS_AHEAD = 4
MOST_COPIES = 64  # moving nodes have a link to every other, and the processor follows those by itself


def fetch_for_ticks(world: World) -> None:
    """Each hint follows a pointer that an earlier tick's hint has brought in."""
    prefetch(world.tickers, coming_place(world, 6))
    ticker = world.tickers[coming_place(world, 4)]
    piece = as_slice(world.slices[ticker.slot])
    prefetch(world.nodes, ticker.node)
    _fetch_row(piece.state, ticker.node)
    ticker = world.tickers[coming_place(world, 2)]
    piece, me = as_slice(world.slices[ticker.slot]), world.nodes[ticker.node]
    prefetch(world.targets, me.first)
    prefetch(world.targets, me.first + me.degree)
    if world.status[0].changing:
        prefetch(world.neighbours, me.first)
        prefetch(world.neighbours, me.first + me.degree)
    if _keeps_links(piece):
        prefetch(world.entries, me.first)
        prefetch(world.entries, me.first + me.degree)
        prefetch(piece.members, ticker.node)
        if piece.info[0].stop == BY_ROUNDS and piece.info[0].counts_rounds:
            for link in range(me.first, me.first + me.degree + 3, 4):
                prefetch(piece.hearing, link)
        if len(piece.marks):
            _fetch_spread(piece, ticker.node)
            prefetch(piece.marks, me.first)
            prefetch(piece.marks, me.first + me.degree - 1)
        if piece.link_state.shape[1]:
            for link in range(me.first, me.first + me.degree + 1, 2):
                prefetch(piece.link_state, link)


def _keeps_links(piece: Slice) -> bool:
    return piece.link_state.shape[1] > 0 or piece.info[0].stop == BY_ROUNDS or piece.info[0].screened


def fetch_for_arrivals(world: World) -> None:
    status, mask = world.status[0], len(world.lane) - 1
    place = status.lane_start + ARRIVALS_AHEAD
    prefetch(world.frames, world.lane[(place + 4) & mask].subject)
    later = world.frames[world.lane[(place + 2) & mask].subject]
    prefetch(world.targets, later.first)
    prefetch(world.entries, later.first)
    if status.changing:
        prefetch(world.back, later.first)
    event = world.lane[place & mask]
    frame = world.frames[event.subject]
    if event.time < math.inf:
        if status.changing:
            _fetch_for_changes(world, frame)
        if frame.kind < MESSAGE:
            _fetch_for_protocol(world, as_slice(world.slices[frame.slot]), frame)


@rare
def _fetch_for_changes(world: World, frame: Any) -> None:
    if frame.last - frame.first > MOST_COPIES:
        return
    prefetch(world.motes, frame.source)
    for link in range(frame.first, frame.last):
        prefetch(world.quality, link)
        prefetch(world.drops[LOSS], link)
        prefetch(world.drops[NODE_DOWN], link)
        prefetch(world.motes, world.targets[link])
        if frame.kind == BEACON:
            prefetch(world.peers, link)
            prefetch(world.peers, world.back[link])


def fetch_for_beacons(world: World) -> None:
    """The heap holds little else. Its first entry is next, and then one of the two below that."""
    for place in range(1, 3):
        prefetch(world.nodes, world.heap[place].subject)
        prefetch(world.motes, world.heap[place].subject)
    if world.heap[0].kind == BEACON_DUE:
        first = world.nodes[world.heap[0].subject].first
        prefetch(world.back, first)
        for link in range(first, first + 12, 2):
            prefetch(world.peers, link)


def _fetch_for_protocol(world: World, piece: Slice, frame: Any) -> None:
    prefetch(world.drops[LOSS], frame.first)
    if frame.broadcast:
        prefetch(world.drops[LOSS], frame.first + 8)
        prefetch(world.drops[LOSS], frame.last - 1)
    else:
        prefetch(world.unicasts, frame.first)
    if _keeps_links(piece):
        info = piece.info[0]
        prefetch(piece.members, frame.source)
        counted = info.screened or (info.stop == BY_ROUNDS and info.counts_rounds)
        for link in range(frame.first, frame.last):
            node, entry = world.targets[link], world.entries[link]
            if counted:
                prefetch(piece.hearing, entry)
            if info.screened:
                prefetch(piece.members, node)
            if info.header_rows and frame.mark:
                prefetch(piece.members, node)
                _fetch_spread(piece, node)
                if frame.mark > 0:
                    prefetch(piece.marks, entry)
            if piece.link_state.shape[1]:
                prefetch(world.nodes, node)
                prefetch(piece.link_state, entry)
            else:
                _fetch_row(piece.state, node)
    elif piece.payload.shape[1] > 1:
        for link in range(frame.first, frame.last):
            _fetch_row(piece.state, world.targets[link])
    else:  # nodes that are numbered alike lie close, so the first and the last cover most
        prefetch(piece.state, world.targets[frame.first])
        prefetch(piece.state, world.targets[frame.last - 1])


def _fetch_row(rows: Any, index: int) -> None:
    for cell in range(0, min(rows.shape[2], 32), 8):
        prefetch(rows[index, 0], cell)


def _fetch_spread(piece: Slice, node: int) -> None:
    prefetch(piece.spread[node], 0)
    prefetch(piece.spread[node], piece.spread.shape[1] - 1)
