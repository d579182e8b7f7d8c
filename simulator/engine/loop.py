"""The event loop. It knows protocols, steps and the radio only as function pointers, so it compiles once."""

from simulator.base.arrays import NONE
from simulator.engine.consensus.driver import act
from simulator.engine.consensus.receiving import deliver
from simulator.engine.consensus.sending import release
from simulator.engine.cues import take_cue
from simulator.engine.events import life_of, next_draw, next_due, take_first, wake
from simulator.engine.fetching import fetch_for_arrivals, fetch_for_ticks
from simulator.engine.frames import count_received, free_frame, new_frame
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    ALARM,
    ALARM_KINDS,
    ARRIVED,
    BEACON_DUE,
    CUE_DUE,
    FIRE,
    HEARD,
    MESSAGE,
    RADIO,
    STEP_DUE,
    STEP_VALUE,
    TICK,
    TIMER,
    World,
    as_slice,
)
from simulator.engine.steps.state import FRAME_HEARD, FRAME_SPENT, as_steps

BATCH = 8192  # events between looks at Ctrl-C


def advance(world: World, until: float) -> float:
    """Handle events up to and including time `until`, or fewer if Python is needed.

    Returns the time of the next event. At equal times, queued events precede a tick.
    """
    status = world.status[0]
    for _ in range(BATCH):
        if status.halt or next_due(world) > until:
            break
        request, slot, node = _tick(world) if status.next_tick < status.next_event else _pop(world)
        if slot != NONE:
            act(world, as_slice(world.slices[slot]), request, node)
    status.told, status.woken, status.halt = status.woken, 0, False
    return next_due(world)


def _tick(world: World) -> tuple[int, int, int]:
    """What to ask of the protocol, the slice's slot and the node whose turn it is."""
    status = world.status[0]
    status.now = status.next_tick
    slot, node = status.next_slot, status.next_node
    next_draw(world)
    if status.large:
        fetch_for_ticks(world)
    if status.thinned:  # a slower Poisson clock is a faster one that skips ticks at random
        period = as_slice(world.slices[slot]).info[0].period / world.motes[node].rate
        if world.clock_rng.random() * period >= status.period:
            return NONE, NONE, NONE
    return TICK, int(slot), int(node)


def _pop(world: World) -> tuple[int, int, int]:
    """Handle the first queued event. For a protocol's timer or a cue, return what `_tick` does."""
    status = world.status[0]
    time, order, kind, subject, slot = take_first(world)
    if kind < RADIO:
        return _take_other(world, time, order, kind, subject, slot)
    status.now, status.heard = time, 0
    if status.large:
        fetch_for_arrivals(world)
    _arrive(world, subject, world.occur(world, kind, subject))
    return NONE, NONE, NONE


@rare
def _take_other(
    world: World, time: float, order: int, kind: int, subject: int, slot: int
) -> tuple[int, int, int]:
    status = world.status[0]
    if kind == TIMER:
        piece = as_slice(world.slices[slot])
        piece.info[0].pending -= 1
        if piece.members[subject].timer != order:  # it was cancelled or set anew
            return NONE, NONE, NONE
        status.now = time
        return FIRE, int(slot), int(subject)
    status.now = time
    if kind == STEP_DUE:
        _serve_steps(world, slot, subject, order)
    elif kind == CUE_DUE:
        return TICK, take_cue(world, subject), int(subject)
    elif kind == ALARM:
        if slot // ALARM_KINDS == life_of(world, subject):
            world.attend(world, slot % ALARM_KINDS, subject)
    else:
        world.tend(world, BEACON_DUE, subject, slot)
    return NONE, NONE, NONE


def _arrive(world: World, index: int, spent: bool) -> None:
    status, frame = world.status[0], world.frames[index]
    if frame.live and (spent or status.heard):
        frame.live = False
        if not frame.broadcast:  # counted only now, when the count has had time to reach the cache
            world.unicasts[frame.first] += 1
    if status.changing:
        world.tend(world, ARRIVED, index, int(spent))
    if status.heard:
        if frame.kind < MESSAGE:
            deliver(world, as_slice(world.slices[frame.slot]), index)
        else:
            _hand_to_behaviours(world, index)
    if spent:
        if frame.kind < MESSAGE:
            release(as_slice(world.slices[frame.slot]), frame)
        elif frame.kind == STEP_VALUE:
            _serve_steps(world, FRAME_SPENT, index, NONE)
        free_frame(world, index)


@rare
def _hand_to_behaviours(world: World, index: int) -> None:
    frame = world.frames[index]
    for link in part(world.heard, 0, world.status[0].heard):
        count_received(world, frame, link)
        if frame.kind == MESSAGE:
            wake(world, HEARD, world.targets[link], index)
    if frame.kind >= STEP_VALUE:
        _serve_steps(world, FRAME_HEARD, index, NONE)


def _serve_steps(world: World, request: int, subject: int, order: int) -> None:
    steps = as_steps(world.steps[0])
    steps.serve(world, steps, int(request), int(subject), order)


def post(world: World, now: float, source: int, link: int, size: int) -> int:
    """Send a behaviour's message, whose content stays in Python under the returned frame index."""
    world.status[0].now = now
    index = new_frame(world, MESSAGE, source, link, size)
    world.transmit(world, index)
    world.status[0].due = next_due(world)
    return index
