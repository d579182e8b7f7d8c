"""Ticks under a radio that gives each node a turn of its own to send, once in each cycle.

Poisson ticks would waste some turns and queue up for others. So a node ticks as its turn comes, in one
of its slices after another, unless it has a frame waiting already.
"""

from simulator.base.arrays import NONE
from simulator.engine.events import schedule_cue
from simulator.engine.state import World, as_slice


def take_cue(world: World, node: int) -> int:
    """The slot of the slice in which the node ticks now, or NONE."""
    cue = world.cues[node]
    cue.scheduled = False
    if cue.tickers == 0:
        return NONE
    if cue.queued:
        schedule_cue(world, node, 1)
        return NONE
    while True:
        cue.slot = (cue.slot + 1) % len(world.slices)
        if world.slices[cue.slot] != 0 and as_slice(world.slices[cue.slot]).members[node].ticker != NONE:
            period = as_slice(world.slices[cue.slot]).info[0].period
            schedule_cue(world, node, max(1, round(period / cue.tickers / world.status[0].cycle)))
            return int(cue.slot)
