"""How nodes find and forget neighbours when the network changes.

A beacon names the nodes whose beacons its sender has heard lately. Two nodes are neighbours while each
hears the other name it. Only beacons over a link above `min_quality` count, as a mote can tell from
their strength.
"""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import NEIGHBOUR_GAINED, NEIGHBOUR_LOST
from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.stopping import spoil_epoch
from simulator.engine.events import schedule, wake
from simulator.engine.frames import ID_BYTES, SEQUENCE_BYTES, new_frame
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    BEACON,
    BEACON_DUE,
    GAIN,
    LOSE,
    RELINKED,
    RUNNING,
    SERVING,
    Slice,
    World,
    as_slice,
)
from simulator.engine.tracing import trace_row
from simulator.plugins.protocol import BARE, DELAY, DONE

REMEMBERED = 60  # a sender's latest beacons; an older one that is still in flight is ignored


def start_beacons(world: World, node: int) -> None:
    delay = world.status[0].beacon_interval * world.clock_rng.random()
    schedule(world, delay, BEACON_DUE, node, world.motes[node].boots)


def send_beacon(world: World, node: int, boots: int) -> None:
    status, mote, first = world.status[0], world.motes[node], world.nodes[node].first
    if mote.down or mote.boots != boots:
        return
    named = 0
    for link in range(first, first + mote.links):
        peer = world.peers[link]
        recent = int((status.now - peer.heard_at) * mote.rate <= status.patience)
        peer.listed = (peer.listed << 1 | recent) & (2**REMEMBERED - 1)
        named += recent
        if not recent and world.entries[world.back[link]] != NONE:
            relink(world, LOSE, node, link)
    post_beacon(world, node, named)
    schedule_beacon(world, node)


@rare
def post_beacon(world: World, node: int, named: int) -> None:
    mote = world.motes[node]
    mote.beacons += 1
    index = new_frame(world, BEACON, node, NONE, SEQUENCE_BYTES + ID_BYTES * named)
    world.frames[index].beacon, world.frames[index].boots = mote.beacons, mote.boots
    world.transmit(world, index)


def schedule_beacon(world: World, node: int) -> None:
    delay = world.status[0].beacon_interval * (0.5 + world.clock_rng.random()) / world.motes[node].rate
    schedule(world, delay, BEACON_DUE, node, world.motes[node].boots)


def hear_beacon(world: World, frame: Any, link: int) -> None:
    age = world.motes[frame.source].beacons - frame.beacon
    if world.quality[link] <= world.status[0].min_quality or age >= REMEMBERED:
        return
    peer, known = world.peers[world.back[link]], world.entries[link] != NONE
    # A neighbour that has restarted has forgotten all, so what is kept about it must go too.
    wanted = (world.peers[link].listed >> age) & 1 == 1 and not (known and peer.boots != frame.boots)
    peer.heard_at, peer.boots = world.status[0].now, frame.boots
    if wanted != known:
        relink(world, GAIN if wanted else LOSE, world.targets[link], world.back[link])


@rare
def relink(world: World, change: int, node: int, link: int) -> None:
    """Add the link's target to the end of the node's neighbours, or move the last one into its place."""
    me, incoming = world.nodes[node], world.back[link]
    if change == GAIN:
        world.entries[incoming], world.neighbours[me.first + me.degree] = me.first + me.degree, link
        me.degree += 1
    entry, last = world.entries[incoming], me.first + me.degree - 1
    for handle in world.slices:
        if handle != 0:
            piece = as_slice(handle)
            if RUNNING <= piece.members[node].stage <= SERVING:
                piece.handle_node(world, piece, change, node, int(entry - me.first))
                world.requests[DELAY], world.requests[DONE], world.requests[BARE] = math.nan, 0, 0
                spoil_epoch(world, piece, node)
            if change == LOSE:
                _move_entry(piece, last, entry)
    if change == LOSE:
        world.neighbours[entry] = moved = world.neighbours[last]
        world.entries[world.back[moved]] = entry
        world.entries[incoming] = NONE
        me.degree -= 1
    wake(world, RELINKED, node, link)
    if world.status[0].tracing:
        trace_row(world, NEIGHBOUR_GAINED if change == GAIN else NEIGHBOUR_LOST, node, world.targets[link])


def _move_entry(piece: Slice, old: int, new: int) -> None:
    copy(piece.link_state[old], piece.link_state[new])
    copy(piece.link_notes[old], piece.link_notes[new])
    piece.hearing[new] = piece.hearing[old]
    piece.link_state[old][:] = 0.0
    piece.link_notes[old][:] = 0.0
    piece.hearing[old].newest, piece.hearing[old].round_number = 0, 0
