"""The rounds rule for averages: how nodes find out that their estimates agree.

A node whose estimate still moves takes no part. Once it is still, it opens an *epoch*, which floods the
highest and the lowest estimate that nodes held when they joined it. Whoever finds that pair too wide, or
its own estimate too far from it, opens the next epoch at once, and whoever hears of a later one joins it.
After as many rounds as the diameter, an epoch has reached everyone, and all stop at its pair's midpoint.

A *mark* is an epoch and a round within it, as one number that only grows.
"""

import math

from simulator.base.accuracy import FLOOR_SHARE
from simulator.base.arrays import NONE, Array
from simulator.engine.consensus.stopping import ROUND_MASK, estimate, finish
from simulator.engine.jit.indexing import part
from simulator.engine.state import AGREED, Slice, World

# Rows of `Slice.spread`: the epoch's pair, the extreme inputs known so far, and the latest tick's estimate.
HIGH, LOW, TOP, BOTTOM, LATEST = range(5)
SPREAD_ROWS, HEADER_ROWS = 5, 2
EVERY_MARK = 2**63 - 1
INPUTS = NONE  # in place of a frame's mark: it carries the extreme inputs. With 0 it carries no pair
MARGIN = 4.0  # agreement is tighter than the tolerance, since all may agree slightly off the truth
ROUNDING = 1e-14  # of the largest input: floats may never agree more closely
# The extreme inputs travel in a node's first frames, and then in one of so many.
OPENING_TICKS, MOVING_TICKS, STILL_TICKS = 2, 4, 16
GOLDEN = (math.sqrt(5) - 1) / 2


def _epoch_rounds(world: World, node: int) -> int:
    return max(world.diameter[world.nodes[node].group], 1)


def begin_agreement(piece: Slice, node: int) -> None:
    member, spread = piece.members[node], piece.spread[node]
    member.mark, member.ticks = 0, 0
    estimate(piece, node, spread[LATEST])
    for k in range(piece.info[0].entries):
        known = math.isfinite(spread[LATEST, k])
        spread[TOP, k] = spread[LATEST, k] if known else -math.inf
        spread[BOTTOM, k] = spread[LATEST, k] if known else math.inf


def check_agreement(world: World, piece: Slice, node: int) -> None:
    """After a tick has renewed the node's estimate."""
    member = piece.members[node]
    member.ticks += 1
    moving, wide = _compare(world, piece, node)
    if moving:
        member.mark &= ~ROUND_MASK
    elif wide or member.mark & ROUND_MASK == 0:
        _join_epoch(piece, node, member.mark + ROUND_MASK + 1)
    else:
        me, spread = world.nodes[node], piece.spread[node]
        for mark in part(piece.marks, me.first, me.degree):
            if mark < member.mark:
                return
        member.mark += 1
        if member.mark & ROUND_MASK > _epoch_rounds(world, node):
            for k in range(piece.info[0].entries):  # NaN if no node has an input
                piece.values[node, k] = spread[LOW, k] + (spread[HIGH, k] - spread[LOW, k]) / 2
            finish(world, piece, node, AGREED)


def _compare(world: World, piece: Slice, node: int) -> tuple[bool, bool]:
    """Whether the estimate has moved since the last tick, and whether it lies too far from the pair.

    Under a protocol with inertia, neighbours agree long before their common value has drifted to the
    truth. An epoch sees only its own length of that drift, so it must see that much less.
    """
    info, spread, present = piece.info[0], piece.spread[node], piece.scratch[0]
    share = info.tolerance / max(MARGIN, info.inertia * world.nodes[node].degree / _epoch_rounds(world, node))
    rounding = ROUNDING * (1 + info.wear * piece.members[node].ticks)
    moving, wide, in_epoch = False, False, piece.members[node].mark & ROUND_MASK > 0
    estimate(piece, node, present)
    for k in range(info.entries):
        top, bottom, value = spread[TOP, k], spread[BOTTOM, k], present[k]
        if top < bottom or math.isnan(value):  # it knows of no input, or holds no share of one
            moving |= math.isfinite(value) or (in_epoch and spread[HIGH, k] >= spread[LOW, k])
            spread[LATEST, k] = value
            continue
        largest, half = max(abs(top), abs(bottom)), (top - bottom) / 2
        if half <= ROUNDING / 4 * largest:  # equal inputs are their own average, without the protocol's noise
            value = bottom + half
        narrow = max(share * min(max(abs(value), FLOOR_SHARE * largest), half), rounding * largest)
        moving |= not abs(value - spread[LATEST, k]) <= narrow
        wide |= max(spread[HIGH, k], value) - min(spread[LOW, k], value) > narrow
        spread[LATEST, k] = value
    return moving, wide


def _join_epoch(piece: Slice, node: int, mark: int) -> None:
    piece.members[node].mark, spread = (mark & ~ROUND_MASK) + 1, piece.spread[node]
    for k in range(piece.info[0].entries):
        known = math.isfinite(spread[LATEST, k])
        spread[HIGH, k] = spread[LATEST, k] if known else -math.inf
        spread[LOW, k] = spread[LATEST, k] if known else math.inf


def write_header(piece: Slice, node: int, header: Array) -> int:
    """Returns the frame's mark."""
    member, spread = piece.members[node], piece.spread[node]
    still = member.mark & ROUND_MASK > 0
    # At no fixed stride, which could keep step with the neighbours' turns in a full frame and miss some.
    chosen = member.ticks * GOLDEN % 1 * (STILL_TICKS if still else MOVING_TICKS) < 1
    inputs = member.ticks <= OPENING_TICKS or chosen
    if not (inputs or still):
        return 0
    row = TOP if inputs else HIGH
    for k in range(piece.info[0].entries):
        header[0, k], header[1, k] = spread[row, k], spread[row + 1, k]
    return INPUTS if inputs else member.mark


def merge_header(piece: Slice, node: int, entry: int, mark: int, header: Array) -> None:
    row = TOP
    if mark != INPUTS:
        own, row = piece.members[node].mark, HIGH
        if own & ROUND_MASK == 0 or mark | ROUND_MASK < own:
            return
        if mark > own | ROUND_MASK:
            _join_epoch(piece, node, mark)
        piece.marks[entry] = max(piece.marks[entry], mark)
    high, low = piece.spread[node, row], piece.spread[node, row + 1]
    for k in range(piece.info[0].entries):
        high[k] = header[0, k] if header[0, k] > high[k] else high[k]
        low[k] = header[1, k] if header[1, k] < low[k] else low[k]
