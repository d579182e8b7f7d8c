"""Hints that bring what the next few events will touch into the processor's cache. They change no result."""

import math
from typing import Any

from simulator.engine.events import coming_place
from simulator.engine.indexing import prefetch
from simulator.engine.state import LOSS, MESSAGE, World, as_phase

ARRIVALS_AHEAD = 4


def fetch_for_ticks(world: World) -> None:
    """Each hint follows a pointer that an earlier tick's hint has brought in."""
    prefetch(world.tickers, coming_place(world, 6))
    ticker = world.tickers[coming_place(world, 4)]
    phase = as_phase(world.phases[ticker.slot])
    prefetch(world.nodes, ticker.node)
    _fetch_row(phase.state, ticker.node)
    ticker = world.tickers[coming_place(world, 2)]
    phase, me = as_phase(world.phases[ticker.slot]), world.nodes[ticker.node]
    prefetch(world.targets, me.first)
    prefetch(world.targets, me.first + me.degree)
    if phase.info[0].screened:
        prefetch(world.entries, me.first)
        prefetch(world.entries, me.first + me.degree)
        prefetch(phase.members, ticker.node)
        for link in range(me.first, me.first + me.degree + 3, 4):
            prefetch(phase.hearing, link)
        if phase.spread.shape[1]:
            _fetch_row(phase.spread, ticker.node)
        for link in range(me.first, me.first + (me.degree + 1) * (phase.link_state.shape[1] > 0), 2):
            prefetch(phase.link_state, link)


def fetch_for_arrivals(world: World) -> None:
    event = world.lane[(world.status[0].lane_start + ARRIVALS_AHEAD) & (len(world.lane) - 1)]
    frame = world.frames[event.subject]
    if event.time == math.inf or frame.kind >= MESSAGE:
        return
    phase = as_phase(world.phases[frame.slot])
    prefetch(world.drops[LOSS], frame.first)
    if frame.broadcast:
        prefetch(world.drops[LOSS], frame.first + 8)
        prefetch(world.drops[LOSS], frame.last - 1)
    else:
        prefetch(world.unicasts, frame.first)
    if phase.info[0].screened:
        for link in range(frame.first, frame.last):
            node, entry = world.targets[link], world.entries[link]
            prefetch(phase.members, node)
            prefetch(phase.hearing, entry)
            if phase.spread.shape[1]:
                prefetch(world.nodes, node)
                _fetch_row(phase.spread, node)
            if phase.link_state.shape[1]:
                prefetch(phase.link_state, entry)
            else:
                _fetch_row(phase.state, node)
    elif phase.payload.shape[1] > 1:
        for link in range(frame.first, frame.last):
            _fetch_row(phase.state, world.targets[link])
    else:  # nodes that are numbered alike lie close, so the first and the last cover most
        prefetch(phase.state, world.targets[frame.first])
        prefetch(phase.state, world.targets[frame.last - 1])


def _fetch_row(rows: Any, index: int) -> None:
    for cell in range(0, min(rows.shape[2], 32), 8):
        prefetch(rows[index, 0], cell)
