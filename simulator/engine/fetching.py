"""Hints that bring what the next few events will touch into the processor's cache. They change no result."""

import math
from typing import Any

from simulator.base.events import LOSS
from simulator.engine.events import coming_place
from simulator.engine.jit.indexing import prefetch
from simulator.engine.state import BY_ROUNDS, MESSAGE, Slice, World, as_slice

ARRIVALS_AHEAD = 4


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
    place, mask = world.status[0].lane_start + ARRIVALS_AHEAD, len(world.lane) - 1
    prefetch(world.frames, world.lane[(place + 4) & mask].subject)
    later = world.frames[world.lane[(place + 2) & mask].subject]
    prefetch(world.targets, later.first)
    prefetch(world.entries, later.first)
    event = world.lane[place & mask]
    frame = world.frames[event.subject]
    if event.time == math.inf or frame.kind >= MESSAGE:
        return
    piece = as_slice(world.slices[frame.slot])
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
