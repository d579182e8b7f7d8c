"""When a node stops: the rounds rule, written once for every protocol, and the oracle.

A node moves to the next round once it has heard its own round, or a later one, from every neighbour.
News thus travels at least a hop a round whatever the loss, and diameter + 1 rounds reach everyone.
Extremes are final then. For averages, see agreement.py.
"""

import math

from simulator.base.arrays import NONE, Array
from simulator.engine.events import stop_ticking, wake
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import (
    AGREED,
    ALL_WITHIN,
    FINISHED,
    LINGERING,
    RUNNING,
    SERVING,
    STOPPED,
    Slice,
    World,
)

ROUND_MASK = 2**26 - 1  # the part of a mark that is a round
EVERY_ROUND = 2**31 - 1
ANNOUNCEMENTS = 200  # of the result, by a node whose listeners cannot all ask for it
LEAST_WEIGHT = 1e-290  # below it a ratio has lost digits to underflow


def is_average(piece: Slice) -> bool:
    return piece.values.shape[1] > piece.info[0].entries


def estimate(piece: Slice, node: int, out: Array) -> None:
    """The node's present estimate: row 0 of its state, for an average divided by the weight there."""
    state, entries = piece.state[node, 0], piece.info[0].entries
    divisor = 1.0
    if is_average(piece):
        divisor = state[entries] if abs(state[entries]) > LEAST_WEIGHT else math.nan
    for k in range(entries):
        out[k] = state[k] / divisor


def count_running(world: World, piece: Slice, node: int, change: int) -> None:
    piece.info[0].running += change
    piece.resting[world.nodes[node].group] -= change


@rare
def finish(world: World, piece: Slice, node: int, stage: int) -> None:
    """Hand `piece.values[node]` to the behaviour, unless it has it already, and move to `stage`."""
    member = piece.members[node]
    if member.stage == RUNNING:
        wake(world, FINISHED, node, piece.info[0].slot)
        count_running(world, piece, node, -1)
    member.stage = stage
    if stage == AGREED and world.status[0].one_way:
        member.announcements = ANNOUNCEMENTS
    elif stage > SERVING:
        member.announcements = 0
        stop_ticking(world, piece, node)


def finish_as_is(world: World, piece: Slice, node: int, stage: int) -> None:
    estimate(piece, node, piece.values[node])
    finish(world, piece, node, stage)


def epoch_length(world: World, node: int) -> int:
    return world.diameter[world.nodes[node].group] + 1


def spoil_epoch(world: World, piece: Slice, node: int) -> None:
    """The node has gained or lost a neighbour, so none may stop at what it has said so far."""
    member, me = piece.members[node], world.nodes[node]
    member.relinked = piece.info[0].starts_again
    member.mark &= ~ROUND_MASK
    for entry in range(me.first, me.first + me.degree * (len(piece.marks) > 0)):
        piece.marks[entry] = 0


def try_next_round(world: World, piece: Slice, node: int) -> None:
    member, me = piece.members[node], world.nodes[node]
    for heard in part(piece.hearing, me.first, me.degree):
        if heard.round_number < member.round_number:
            return
    member.round_number += 1
    if member.stage == LINGERING:
        finish(world, piece, node, STOPPED)
    elif not is_average(piece) and member.round_number > epoch_length(world, node):
        finish_as_is(world, piece, node, AGREED)
    elif member.round_number > piece.info[0].last_round:
        finish_as_is(world, piece, node, LINGERING)


def may_adopt(world: World, piece: Slice, node: int, entry: int) -> bool:
    """A stranger's result may be that of a few cut-off nodes, so nodes that are under way ignore it."""
    me, companions = world.nodes[node], 0
    if world.status[0].changing and piece.hearing[entry].newest == 0:
        for heard in part(piece.hearing, me.first, me.degree):
            companions += 1 < heard.round_number < EVERY_ROUND
    return companions == 0


@rare
def consult_oracle(world: World, piece: Slice, node: int) -> None:
    """The oracle: keep count of the nodes that are outside the tolerance."""
    member, group = piece.members[node], world.nodes[node].group
    if piece.outside[group] == NONE:
        return
    value, bounds = piece.values[node], piece.bounds[group]
    estimate(piece, node, value)
    outside = False
    for k in range(piece.info[0].entries):
        outside |= not (bounds[0, k] <= value[k] <= bounds[1, k] or math.isnan(bounds[0, k]))
    piece.outside[group] += int(outside) - int(member.outside)
    member.outside = outside


def tell_if_all_within(world: World, piece: Slice, node: int) -> None:
    group = world.nodes[node].group
    if piece.outside[group] == 0:
        piece.outside[group] = NONE
        wake(world, ALL_WITHIN, node, piece.info[0].slot)
