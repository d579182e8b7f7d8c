"""The event loop. It knows protocols, steps and the radio only as function pointers, so it compiles once."""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import LINK_DOWN
from simulator.engine.beacons import hear_beacon, send_beacon
from simulator.engine.consensus.driver import act
from simulator.engine.consensus.receiving import deliver
from simulator.engine.consensus.sending import release
from simulator.engine.cues import take_cue
from simulator.engine.events import life_of, next_draw, next_due, take_first, wake
from simulator.engine.fetching import fetch_for_arrivals, fetch_for_ticks
from simulator.engine.frames import count_dropped, count_received, free_frame, is_broken, new_frame
from simulator.engine.jit.indexing import part
from simulator.engine.probes import hear_probe, note_traffic, send_probe
from simulator.engine.state import (
    ALARM,
    ALARM_KINDS,
    BEACON,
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
    if kind == TIMER:
        piece = as_slice(world.slices[slot])
        piece.info[0].pending -= 1
        if piece.members[subject].timer != order:  # it was cancelled or set anew
            return NONE, NONE, NONE
        status.now = time
        return FIRE, int(slot), int(subject)
    status.now = time
    if kind >= RADIO:
        status.heard = 0
        if status.large:
            fetch_for_arrivals(world)
        _arrive(world, subject, world.occur(world, kind, subject))
    elif kind == STEP_DUE:
        _serve_steps(world, slot, subject, order)
    elif kind == CUE_DUE:
        return TICK, take_cue(world, subject), int(subject)
    elif kind == ALARM:
        if slot // ALARM_KINDS == life_of(world, subject):
            world.attend(world, slot % ALARM_KINDS, subject)
    elif status.probing:
        send_probe(world, subject)
    else:
        send_beacon(world, subject, slot)
    return NONE, NONE, NONE


def _arrive(world: World, index: int, spent: bool) -> None:
    status, frame = world.status[0], world.frames[index]
    if frame.live and (spent or status.heard):
        frame.live = False
        if not frame.broadcast:  # counted only now, when the count has had time to reach the cache
            world.unicasts[frame.first] += 1
    if status.changing:
        _drop_broken(world, frame)
        if status.probing:
            note_traffic(world, frame, spent)
    if status.heard:
        if frame.kind < MESSAGE:
            deliver(world, as_slice(world.slices[frame.slot]), index)
        else:
            for link in part(world.heard, 0, status.heard):
                count_received(world, frame, link)
                if frame.kind == BEACON and status.probing:
                    hear_probe(world, frame, link)
                elif frame.kind == BEACON:
                    hear_beacon(world, frame, link)
                elif frame.kind == MESSAGE:
                    wake(world, HEARD, world.targets[link], index)
            if frame.kind >= STEP_VALUE:
                _serve_steps(world, FRAME_HEARD, index, NONE)
    if spent:
        if frame.kind < MESSAGE:
            release(as_slice(world.slices[frame.slot]), frame)
        elif frame.kind == STEP_VALUE:
            _serve_steps(world, FRAME_SPENT, index, NONE)
        free_frame(world, index)


def _serve_steps(world: World, request: int, subject: int, order: int) -> None:
    steps = as_steps(world.steps[0])
    steps.serve(world, steps, int(request), int(subject), order)


def _drop_broken(world: World, frame: Any) -> None:
    kept = 0
    for link in part(world.heard, 0, world.status[0].heard):
        if is_broken(world, link):
            count_dropped(world, frame, link, LINK_DOWN)
        else:
            world.heard[kept] = link
            kept += 1
    world.status[0].heard = kept


def post(world: World, now: float, source: int, link: int, size: int) -> int:
    """Send a behaviour's message, whose content stays in Python under the returned frame index."""
    world.status[0].now = now
    index = new_frame(world, MESSAGE, source, link, size)
    world.transmit(world, index)
    world.status[0].due = next_due(world)
    return index
