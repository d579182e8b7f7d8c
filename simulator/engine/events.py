"""The event queue, the nodes' Poisson clocks, and the calls back to Python."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.engine.jit.indexing import part, prefetch
from simulator.engine.jit.inlining import rare
from simulator.engine.state import ALARM, ALARM_KINDS, CUE_DUE, LOOKAHEAD, RADIO, Slice, World, as_slice

REACH = 48  # how far from the lane's end an event may be put in


def schedule(world: World, delay: float, kind: int, subject: int, slot: int = NONE) -> int:
    """Queue an event, and return its number. Events of equal time leave in the order they came.

    Frames mostly arrive in about the order they were sent, so they join a sorted ring, the *lane*, near
    its end. What would go deeper goes into a heap.
    """
    status, lane, heap, mask = world.status[0], world.lane, world.heap, len(world.lane) - 1
    time, place, length = status.now + delay, status.lane_end, status.lane_end - status.lane_start
    if kind >= RADIO and (length < REACH or (length < mask and lane[(place - REACH) & mask].time <= time)):
        while place > status.lane_start and lane[(place - 1) & mask].time > time:
            lane[place & mask] = lane[(place - 1) & mask]
            place -= 1
        status.lane_end += 1
        event = lane[place & mask]
    else:
        place = status.heaped
        while place > 0 and heap[(place - 1) >> 1].time > time:
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
        status.heaped += 1
        watch_room(world, len(heap) - status.heaped, status.reserve + status.allowance)
        event = heap[place]
    status.scheduled += 1
    status.next_event = min(status.next_event, time)
    event.time, event.order = time, status.scheduled
    event.kind, event.subject, event.slot = kind, subject, slot
    return status.scheduled


def set_alarm(world: World, delay: float, kind: int, node: int) -> None:
    """A radio's timer. It is void once the node has crashed."""
    schedule(world, delay, ALARM, node, life_of(world, node) * ALARM_KINDS + kind)


def life_of(world: World, node: int) -> int:
    """A number that changes with each crash, and fits an event's slot beside an alarm's kind."""
    return world.motes[node].boots % (2**31 // ALARM_KINDS)


def schedule_cue(world: World, node: int, cycles: int) -> None:
    """For the node's turn so many cycles after its latest."""
    status, cue = world.status[0], world.cues[node]
    if not cue.scheduled:
        cue.scheduled = True
        latest = math.floor((status.now - cue.offset) / status.cycle + 1e-4)  # a turn may be rounded early
        schedule(world, cue.offset + (latest + cycles) * status.cycle - status.now, CUE_DUE, node)


def next_due(world: World) -> float:
    return min(world.status[0].next_tick, world.status[0].next_event)


def take_first(world: World) -> tuple[float, int, int, int, int]:
    """Its time, number, kind, subject and slot. An unused entry of either array has an infinite time."""
    status, lane, mask = world.status[0], world.lane, len(world.lane) - 1
    from_heap = status.heaped > 0 and _before(world.heap[0], lane[status.lane_start & mask])
    event = world.heap[0] if from_heap else lane[status.lane_start & mask]
    first = event.time, event.order, event.kind, event.subject, event.slot
    if from_heap:
        _close_heap(world)
    else:
        event.time = math.inf
        status.lane_start += 1
    status.next_event = min(world.heap[0].time, lane[status.lane_start & mask].time)
    return first


def _close_heap(world: World) -> None:
    status, heap = world.status[0], world.heap
    status.heaped -= 1
    size = status.heaped
    place, child = 0, 1
    while child < size:
        for grandchild in range(4 * child + 3, 4 * child + 11, 2):
            prefetch(heap, grandchild)
        child += _before(heap[child + 1], heap[child])  # at worst the moved entry itself
        if not _before(heap[child], heap[size]):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = heap[size]
    heap[size].time = math.inf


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
    entry[0], entry[1], entry[2] = kind, node, subject
    status.woken += 1
    watch_room(world, len(world.wakes) - status.woken, status.reserve + status.allowance)
    status.halt = True


def next_draw(world: World) -> None:
    """Move on to the next pair of draws: a gap between ticks, and a uniform number to pick the ticker."""
    status, draws = world.status[0], world.draws
    status.drawn += 1
    if status.drawn + LOOKAHEAD > len(draws):
        _draw_more(world)
    status.next_tick = status.now + status.mean_gap * draws[status.drawn].gap
    ticker = world.tickers[coming_place(world, 0)]  # looked up now, while there is other work to overlap it
    status.next_slot, status.next_node = ticker.slot, ticker.node


@rare
def _draw_more(world: World) -> None:
    draws, rng = world.draws, world.clock_rng
    for place in range(LOOKAHEAD - 1):
        draws[place] = draws[world.status[0].drawn + place]
    for draw in part(draws, LOOKAHEAD - 1, len(draws) - LOOKAHEAD + 1):
        draw.gap, draw.pick = rng.standard_exponential(), rng.random()
    world.status[0].drawn = 0


def coming_place(world: World, ahead: int) -> int:
    """In `world.tickers`, of the one that ticks after so many others."""
    return int(world.draws[world.status[0].drawn + ahead].pick * world.status[0].ticking)


def wind_clock(world: World) -> None:
    """n Poisson clocks are one clock of n times the rate, whose ticks go to a uniformly chosen node."""
    status = world.status[0]
    status.mean_gap = status.period / status.ticking if status.ticking else math.inf
    next_draw(world)


def start_ticking(world: World, piece: Slice, node: int) -> None:
    status = world.status[0]
    piece.info[0].pending += 1
    if status.cycle:
        piece.members[node].ticker = 0
        world.cues[node].tickers += 1
        schedule_cue(world, node, 1)
        return
    ticker = world.tickers[status.ticking]
    ticker.slot, ticker.node = piece.info[0].slot, node
    piece.members[node].ticker = status.ticking
    status.ticking += 1
    watch_room(world, len(world.tickers) - status.ticking, 0)
    wind_clock(world)


@rare
def stop_ticking(world: World, piece: Slice, node: int) -> None:
    status, member = world.status[0], piece.members[node]
    member.timer = 0
    if member.ticker == NONE:
        return
    piece.info[0].pending -= 1
    if status.cycle:
        member.ticker = NONE
        world.cues[node].tickers -= 1
        return
    status.ticking -= 1
    last = world.tickers[status.ticking]
    as_slice(world.slices[last.slot]).members[last.node].ticker = member.ticker
    world.tickers[member.ticker] = last
    member.ticker = NONE
    wind_clock(world)
