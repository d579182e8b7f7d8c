"""The event queue, the nodes' Poisson clocks, and the calls back to Python."""

import math
from typing import Any

from simulator.engine.state import NONE, Phase, World, as_phase


def schedule(world: World, delay: float, kind: int, subject: int, slot: int = NONE) -> int:
    """Queue an event, and return its number. Events of equal time leave in the order they came."""
    status, queue = world.status[0], world.queue
    time = status.now + delay
    place = status.queued
    while place > 0 and queue[(place - 1) >> 1].time > time:
        queue[place] = queue[(place - 1) >> 1]
        place = (place - 1) >> 1
    status.queued += 1
    status.scheduled += 1
    event = queue[place]
    event.time, event.order = time, status.scheduled
    event.kind, event.subject, event.slot = kind, subject, slot
    watch_room(world, len(queue) - status.queued, status.reserve)
    return status.scheduled


def next_due(world: World) -> float:
    return min(world.status[0].next_tick, world.queue[0].time)


def remove_first(world: World) -> None:
    status, queue = world.status[0], world.queue
    status.queued -= 1
    size = status.queued
    place, child = 0, 1
    while child < size:
        child += _before(queue[child + 1], queue[child])  # at worst the moved entry itself
        if not _before(queue[child], queue[size]):
            break
        queue[place] = queue[child]
        place, child = child, 2 * child + 1
    queue[place] = queue[size]
    queue[size].time = math.inf


def _before(one: Any, other: Any) -> bool:
    return (one.time < other.time) | ((one.time == other.time) & (one.order < other.order))


def watch_room(world: World, room: int, reserve: int) -> None:
    """Have Python grow the pools before an event could overrun one."""
    if room <= reserve:
        world.status[0].short = True
        world.status[0].halt = True


def wake(world: World, kind: int, node: int, subject: int) -> None:
    status = world.status[0]
    entry = world.wakes[status.woken]
    entry.kind, entry.node, entry.subject = kind, node, subject
    status.woken += 1
    watch_room(world, len(world.wakes) - status.woken, status.reserve)
    status.halt = True


def wind_clock(world: World) -> None:
    """n Poisson clocks are one clock of n times the rate, whose ticks go to a uniformly chosen node."""
    status = world.status[0]
    if status.ticking == 0:
        status.next_tick = math.inf
    else:
        status.next_tick = status.now + world.clock_rng.standard_exponential() * (
            status.period / status.ticking
        )


def start_ticking(world: World, phase: Phase, node: int) -> None:
    status = world.status[0]
    ticker = world.tickers[status.ticking]
    ticker.slot, ticker.node = phase.info[0].slot, node
    phase.members[node].ticker = status.ticking
    phase.info[0].pending += 1
    status.ticking += 1
    watch_room(world, len(world.tickers) - status.ticking, 0)
    wind_clock(world)


def stop_ticking(world: World, phase: Phase, node: int) -> None:
    status, member = world.status[0], phase.members[node]
    member.timer = 0
    if member.ticker == NONE:
        return
    status.ticking -= 1
    last = world.tickers[status.ticking]
    as_phase(world.phases[last.slot]).members[last.node].ticker = member.ticker
    world.tickers[member.ticker] = last
    member.ticker = NONE
    phase.info[0].pending -= 1
    wind_clock(world)
