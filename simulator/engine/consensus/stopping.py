"""When a node stops: the rounds rule, written once for every protocol, and the oracle.

A node moves to the next round once it has heard its own round, or a later one, from every neighbour.
News thus travels at least a hop a round whatever the loss, and an *epoch* of diameter + 1 rounds
reaches everyone. Extremes are final after one epoch. For averages, each epoch floods the highest and
lowest estimate; every node ends it with the same pair, and all stop at its midpoint once it is narrow.
"""

import math

from simulator.base.accuracy import FLOOR_SHARE
from simulator.base.arrays import NONE, Array
from simulator.engine.events import stop_ticking, wake
from simulator.engine.jit.indexing import part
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

HIGH, LOW, LAST_HIGH, LAST_LOW, FLOOR = range(5)
SPREAD_ROWS = 5
MARGIN = 10.0  # agreement is tighter than the tolerance, since all may agree slightly off the truth
ROUNDING = 1e-14  # of the largest input: floats may never agree more closely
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


def finish(world: World, piece: Slice, node: int, stage: int) -> None:
    """Hand `piece.values[node]` to the behaviour, unless it has it already, and move to `stage`."""
    member = piece.members[node]
    if member.stage == RUNNING:
        wake(world, FINISHED, node, piece.info[0].slot)
        piece.info[0].running -= 1
    member.stage = stage
    if stage == AGREED and world.status[0].one_way:
        member.announcements = ANNOUNCEMENTS
    elif stage > SERVING:
        member.announcements = 0
        stop_ticking(world, piece, node)


def finish_as_is(world: World, piece: Slice, node: int, stage: int) -> None:
    estimate(piece, node, piece.values[node])
    finish(world, piece, node, stage)


def _epoch_length(world: World, node: int) -> int:
    return world.diameter[world.nodes[node].group] + 1


def _in_first_epoch(world: World, piece: Slice, node: int) -> bool:
    return piece.members[node].epoch_end == 1 + _epoch_length(world, node)


def spoil_epoch(world: World, piece: Slice, node: int) -> None:
    """The estimates that began this epoch are out of date. The flood tells everyone not to stop at them."""
    piece.members[node].relinked = piece.info[0].starts_again
    if piece.spread.shape[1] and not _in_first_epoch(world, piece, node):
        for k in range(piece.info[0].entries):
            piece.spread[node, HIGH, k] = math.inf


def open_rounds(world: World, piece: Slice, node: int) -> None:
    member = piece.members[node]
    member.round_number, member.epoch_end = 1, 1 + _epoch_length(world, node)


def begin_rounds(world: World, piece: Slice, node: int) -> None:
    """The first epoch floods the inputs' extremes, which set the floor of the scale."""
    open_rounds(world, piece, node)
    if world.nodes[node].degree == 0:
        finish_as_is(world, piece, node, AGREED)
    elif is_average(piece):
        _begin_epoch(piece, node, -math.inf)


def _begin_epoch(piece: Slice, node: int, high_if_unknown: float) -> None:
    spread = piece.spread[node]
    estimate(piece, node, spread[HIGH])
    for k in range(piece.info[0].entries):
        known = math.isfinite(spread[HIGH, k])
        spread[LOW, k] = spread[HIGH, k] if known else math.inf
        spread[HIGH, k] = spread[HIGH, k] if known else high_if_unknown


def try_next_round(world: World, piece: Slice, node: int) -> None:
    member, me = piece.members[node], world.nodes[node]
    for heard in part(piece.hearing, me.first, me.degree):
        if heard.round_number < member.round_number:
            return
    member.round_number += 1
    if member.stage == LINGERING:
        finish(world, piece, node, STOPPED)
    elif member.round_number == member.epoch_end:
        if is_average(piece):
            _end_epoch(world, piece, node)
        else:
            finish_as_is(world, piece, node, AGREED)
    if member.stage == RUNNING and member.round_number > piece.info[0].last_round:
        finish_as_is(world, piece, node, LINGERING)


def _end_epoch(world: World, piece: Slice, node: int) -> None:
    info, member, spread = piece.info[0], piece.members[node], piece.spread[node]
    first = _in_first_epoch(world, piece, node)
    agreed = True
    for k in range(info.entries):
        high, low = spread[HIGH, k], spread[LOW, k]
        spread[LAST_HIGH, k], spread[LAST_LOW, k] = high, low
        if low == math.inf:  # no node has an estimate, and waiting will not bring one
            piece.values[node, k] = math.nan
            continue
        if first:
            spread[FLOOR, k] = FLOOR_SHARE * max(abs(high), abs(low))
        scale = max(min(abs(high), abs(low)), spread[FLOOR, k])
        narrow = max(info.tolerance / MARGIN * scale, ROUNDING / FLOOR_SHARE * spread[FLOOR, k])
        agreed &= not first and high - low <= narrow
        piece.values[node, k] = low + (high - low) / 2
    if agreed:
        finish(world, piece, node, AGREED)
    else:
        member.epoch_end += _epoch_length(world, node)
        _begin_epoch(piece, node, math.inf)


def may_adopt(world: World, piece: Slice, node: int, entry: int) -> bool:
    """A stranger's result may be that of a few cut-off nodes, so nodes that are under way ignore it."""
    me, companions = world.nodes[node], 0
    if world.status[0].changing and piece.hearing[entry].newest == 0:
        for heard in part(piece.hearing, me.first, me.degree):
            companions += 1 < heard.round_number < EVERY_ROUND
    return companions == 0


def header_rows(world: World, piece: Slice, node: int) -> int:
    """Two-way neighbours lag by a round at most, so the last epoch's pair travels only in the first."""
    member = piece.members[node]
    if not is_average(piece):
        return 0
    opening = member.round_number > 1 and member.round_number == member.epoch_end - _epoch_length(world, node)
    return 4 if opening or world.status[0].one_way else 2


def merge_header(world: World, piece: Slice, node: int, their_round: int, header: Array) -> None:
    member, spread = piece.members[node], piece.spread[node]
    if their_round < member.epoch_end - _epoch_length(world, node):
        return
    row = LAST_HIGH if their_round >= member.epoch_end else HIGH
    if row >= len(header) or their_round >= member.epoch_end + _epoch_length(world, node):
        spoil_epoch(world, piece, node)  # a newcomer, still catching up
        return
    high, low, their_high, their_low = spread[HIGH], spread[LOW], header[row], header[row + 1]
    for k in range(piece.info[0].entries):
        high[k] = their_high[k] if their_high[k] > high[k] else high[k]
        low[k] = their_low[k] if their_low[k] < low[k] else low[k]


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
