"""Making parcels, and freeing each when its last holder lets go."""

import math

from simulator.base.arrays import NONE
from simulator.engine.events import watch_room
from simulator.engine.state import World
from simulator.engine.steps.state import MOST_PARTS, Steps


def new_parcel(world: World, steps: Steps, node: int, degree: int) -> int:
    """The node's present value, held by the node alone."""
    common, me = steps.common[0], steps.walkers[node]
    index = common.spare_parcel
    if index == NONE:
        index = common.parcels
        common.parcels += 1
        watch_room(world, len(steps.parcels) - common.parcels, world.status[0].reserve)
    else:
        common.spare_parcel = steps.parcels[index].next_spare
    parcel, row, value = steps.parcels[index], steps.rows[index], steps.values[node]
    parcel.holders, parcel.step, parcel.width, parcel.degree = 1, me.number, me.width, degree
    parcel.bytes, parcel.parts = me.bytes, min(max(me.bytes - 1, 0) // common.part_bytes + 1, MOST_PARTS)
    if me.bits == 64:
        for k in range(me.width):
            row[k] = value[k]
    else:
        for k in range(me.width):
            row[k] = shortened(value[k], me.bits)
    return index


def shortened(value: float, bits: int) -> float:
    """The nearest IEEE 754 float of 32 or 16 bits. numba has no type for the latter."""
    digits, least, most = (24, -149, 128) if bits == 32 else (11, -24, 16)
    if not math.isfinite(value):
        return value
    unit = math.ldexp(1.0, max(math.frexp(value)[1] - digits, least))
    rounded = round(value / unit) * unit
    if abs(rounded) >= math.ldexp(1.0, most):
        raise OverflowError("a value is too large for `bits`. Scale it, or send more bits.")
    return rounded


def all_parts(steps: Steps, parcel: int) -> int:
    return (1 << int(steps.parcels[parcel].parts)) - 1


def hold(steps: Steps, parcel: int) -> None:
    steps.parcels[parcel].holders += 1


def let_go(steps: Steps, index: int) -> None:
    if index != NONE:
        parcel, common = steps.parcels[index], steps.common[0]
        parcel.holders -= 1
        if parcel.holders == 0:
            parcel.next_spare, common.spare_parcel = common.spare_parcel, index
