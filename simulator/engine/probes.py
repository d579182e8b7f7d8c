"""How nodes find that a neighbour has gone, where nothing but a flat battery can change the network.

Regular beacons would drain the batteries that are under study, so a node that is silent spends nothing.
One that has sent many frames without hearing a neighbour *probes*: it sends beacons that name that
neighbour, which answers with beacons of its own. Any frame counts as a sign of life.
"""

import math
from typing import Any

from simulator.engine.beacons import REMEMBERED, post_beacon, relink, schedule_beacon
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import BEACON, LOSE, World

FRAMES, INTERVALS = 32, 4  # a node looks for silent neighbours after so many of both
ANSWERS = 2.0  # that cross the link, on average
ROUND_TRIP = 2  # times the patience, since both a probe and its answer may be lost


def note_traffic(world: World, frame: Any, spent: bool) -> None:
    """For each of a frame's events."""
    status, vigil = world.status[0], world.vigils[frame.source]
    for link in part(world.heard, 0, status.heard):
        world.peers[world.back[link]].heard_at = status.now
    vigil.frames += spent and frame.kind != BEACON
    rested = status.now - vigil.looked_at >= INTERVALS * status.beacon_interval
    if vigil.frames >= FRAMES and rested and not vigil.probing:
        vigil.silent_since, vigil.looked_at, vigil.frames = vigil.looked_at, status.now, 0
        vigil.probing = True
        _keep_watch(world, frame.source)


def hear_probe(world: World, frame: Any, link: int) -> None:
    age, node = world.motes[frame.source].beacons - frame.beacon, world.targets[link]
    if age < REMEMBERED and (world.peers[link].listed >> age) & 1:
        answers = math.ceil(ANSWERS / max(world.quality[world.back[link]], 0.01))
        world.vigils[node].answers = max(world.vigils[node].answers, answers)
        _keep_watch(world, node)


@rare
def _keep_watch(world: World, node: int) -> None:
    if not world.vigils[node].scheduled:
        world.vigils[node].scheduled = True
        schedule_beacon(world, node)


def send_probe(world: World, node: int) -> None:
    status, mote, vigil, first = (
        world.status[0],
        world.motes[node],
        world.vigils[node],
        world.nodes[node].first,
    )
    vigil.scheduled = False
    if mote.down:
        return
    named = 0
    for link in range(first, first + mote.links):
        peer = world.peers[link]
        silent = (
            vigil.probing and world.entries[world.back[link]] >= 0 and peer.heard_at <= vigil.silent_since
        )
        if silent and (status.now - vigil.looked_at) * mote.rate > ROUND_TRIP * status.patience:
            relink(world, LOSE, node, link)
            silent = False
        peer.listed = (peer.listed << 1 | int(silent)) & (2**REMEMBERED - 1)
        named += int(silent)
    vigil.probing = named > 0
    if named or vigil.answers:
        vigil.answers = max(vigil.answers - 1, 0)
        post_beacon(world, node, named)
        _keep_watch(world, node)
