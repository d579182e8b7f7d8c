"""What the loop does only in a network that can change. A run on a fixed one need not compile it."""

from functools import cache
from typing import Any

from simulator.base.events import LINK_DOWN
from simulator.engine.beacons import hear_beacon, send_beacon, start_beacons
from simulator.engine.events import next_due
from simulator.engine.fetching import fetch_for_beacons
from simulator.engine.frames import count_dropped, count_received, is_broken
from simulator.engine.jit import compiler
from simulator.engine.jit.indexing import part
from simulator.engine.probes import hear_probe, note_traffic, send_probe
from simulator.engine.state import ARRIVED, BEACON, BEACON_DUE, TEND, World


@cache
def tender(changing: bool) -> compiler.Built:
    """The function behind `World.tend`."""
    if changing:
        return compiler.build({_tend: TEND}, "the engine for networks that change")[0]
    return compiler.build({_stand_still: TEND}, "the engine")[0]


def _stand_still(world: World, kind: int, subject: int, detail: int) -> float:
    return next_due(world)


def _tend(world: World, kind: int, subject: int, detail: int) -> float:
    """A frame's event, a node's turn to send a beacon, or its start. Returns the time of the next event.

    The `detail` is whether the radio is done with the frame, or how often the node has started.
    """
    if kind == ARRIVED:
        _hear(world, world.frames[subject], detail != 0)
    elif kind != BEACON_DUE:
        start_beacons(world, subject)
    elif world.status[0].probing:
        send_probe(world, subject)
    else:
        send_beacon(world, subject, detail)
        if world.status[0].large:
            fetch_for_beacons(world)
    return next_due(world)


def _hear(world: World, frame: Any, spent: bool) -> None:
    """Leave in `world.heard` the copies that are for protocols and behaviours."""
    status = world.status[0]
    _drop_broken(world, frame)
    if status.probing:
        note_traffic(world, frame, spent)
    if frame.kind == BEACON:
        for link in part(world.heard, 0, status.heard):
            count_received(world, frame, link)
            if status.probing:
                hear_probe(world, frame, link)
            else:
                hear_beacon(world, frame, link)
        status.heard = 0


def _drop_broken(world: World, frame: Any) -> None:
    kept = 0
    for link in part(world.heard, 0, world.status[0].heard):
        if is_broken(world, link):
            count_dropped(world, frame, link, LINK_DOWN)
        else:
            world.heard[kept] = link
            kept += 1
    world.status[0].heard = kept
