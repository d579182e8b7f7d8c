"""The event loop. It knows protocols and the radio only as function pointers, so it compiles once."""

from typing import Any

from simulator.engine.events import remove_first, wake, wind_clock
from simulator.engine.frames import count_received, free_frame, free_rows, new_frame
from simulator.engine.indexing import part, prefetch
from simulator.engine.state import BY_ROUNDS, FIRE, HEARD, LOOKAHEAD, MESSAGE, SPENT, TIMER, World, as_phase

BATCH = 8192  # events between looks at Ctrl-C


def advance(world: World, until: float) -> float:
    """Handle events up to and including time `until`, or fewer if Python is needed.

    Returns the time of the next event. At equal times, queued events precede a tick.
    """
    status = world.status[0]
    for _ in range(BATCH):
        if status.halt or min(status.next_tick, world.queue[0].time) > until:
            break
        if status.next_tick < world.queue[0].time:
            _tick(world)
        else:
            _pop(world)
    return min(status.next_tick, world.queue[0].time)


def _tick(world: World) -> None:
    status = world.status[0]
    status.now = status.next_tick
    ticker = _coming_ticker(world, 0)
    for place in range(LOOKAHEAD - 1):
        world.coming[place] = world.coming[place + 1]
    world.coming[LOOKAHEAD - 1] = world.clock_rng.random()
    if status.large:
        _fetch_coming(world)
    wind_clock(world)
    phase = as_phase(world.phases[ticker.slot])
    phase.tick(world, phase, int(ticker.node))


def _coming_ticker(world: World, place: int) -> Any:
    return world.tickers[int(world.coming[place] * world.status[0].ticking)]


def _fetch_coming(world: World) -> None:
    """Hide memory's latency: each hint follows a pointer that an earlier tick's hint has brought in."""
    prefetch(world.tickers, int(world.coming[3] * world.status[0].ticking))
    ticker = _coming_ticker(world, 2)
    phase = as_phase(world.phases[ticker.slot])
    prefetch(world.nodes, ticker.node)
    prefetch(phase.members, ticker.node)
    prefetch(phase.state, ticker.node)
    ticker = _coming_ticker(world, 1)
    phase, me = as_phase(world.phases[ticker.slot]), world.nodes[ticker.node]
    for link in range(me.first, me.first + me.degree + 1, 2):
        prefetch(world.links, link)
    if phase.info[0].stop == BY_ROUNDS:
        prefetch(phase.spread, ticker.node)
        for link in range(me.first, me.first + me.degree + 1, 2):
            prefetch(phase.hearing, link)
            prefetch(phase.link_state, link)


def _pop(world: World) -> None:
    status, event = world.status[0], world.queue[0]
    time, order, kind, subject, slot = event.time, event.order, event.kind, event.subject, event.slot
    remove_first(world)
    if kind == TIMER:
        phase = as_phase(world.phases[slot])
        if phase.members[subject].timer == order:  # else it was cancelled or set anew
            status.now = time
            phase.control(world, phase, FIRE, subject)
        phase.info[0].pending -= 1
    else:
        status.now = time
        status.heard = 0
        _arrive(world, subject, world.occur(world, kind, subject))


def _arrive(world: World, index: int, spent: bool) -> None:
    frame = world.frames[index]
    if frame.kind == MESSAGE:
        for link in part(world.heard, 0, world.status[0].heard):
            count_received(world, frame, link)
            wake(world, HEARD, world.links[link].target, index)
        if spent:
            wake(world, SPENT, frame.source, index)
    else:
        phase = as_phase(world.phases[frame.slot])
        if world.status[0].heard:
            phase.deliver(world, phase, index)
        if spent:
            free_rows(phase, frame.offset, frame.rows)
    if spent:
        free_frame(world, index)


def post(world: World, now: float, source: int, link: int, size: int) -> int:
    """Send a behaviour's message, whose content stays in Python under the returned frame index."""
    world.status[0].now = now
    index = new_frame(world, MESSAGE, source, link, size)
    world.transmit(world, index)
    return index
