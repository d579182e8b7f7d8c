"""The event loop. It knows protocols and the radio only as function pointers, so it compiles once."""

from simulator.engine.events import remove_first, wake, wind_clock
from simulator.engine.frames import count_received, free_frame, free_rows, new_frame
from simulator.engine.state import FIRE, HEARD, MESSAGE, SPENT, TIMER, World, as_phase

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
    ticker = world.tickers[int(world.clock_rng.random() * status.ticking)]
    wind_clock(world)
    phase = as_phase(world.phases[ticker.slot])
    phase.tick(world, phase, int(ticker.node))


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
        for link in world.heard[: world.status[0].heard]:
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
