"""The schedule `own-cells`: a cell for each node, in a slot that no node within two hops shares."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simulator.base.arrays import Indices
from simulator.network.network import Network


class Cells(NamedTuple):
    length: int  # of the slotframe
    slot: Indices  # by node
    rank: Indices  # the node's place among those that share its slot


_found: WeakKeyDictionary[Network, dict[tuple[int, int], Cells]] = WeakKeyDictionary()


def own_cells(network: Network, slots: int, channels: int) -> Cells:
    """The slotframe has `slots`, or more if the network needs them."""
    known = _found.setdefault(network, {})
    if (slots, channels) not in known:
        known[slots, channels] = _colour(network, slots, channels)
    return known[slots, channels]


def _colour(network: Network, length: int, channels: int) -> Cells:
    """Greedily. Each node looks first at the slot after the last one's, which keeps a slot's users apart."""
    linked = network.listens | network.listens[network.back]
    ends = np.r_[0, np.cumsum(np.bincount(network.source[linked], minlength=network.size))].tolist()
    targets, slots, slot = network.target[linked], [], -1
    near = [0] * network.size  # as bits, the slots of each node and its neighbours
    for node in range(network.size):
        around, taken = [node, *targets[ends[node] : ends[node + 1]].tolist()], 0
        for other in around:
            taken |= near[other]
        if (1 << length) - 1 == taken:
            length += 1
        slot = (slot + 1) % length
        while taken >> slot & 1:
            slot = (slot + 1) % length
        for other in around:
            near[other] |= 1 << slot
        slots.append(slot)
    while math.gcd(length, channels) > 1:
        length += 1
    order, rank = np.argsort(slots, kind="stable"), np.empty(network.size, np.int64)
    in_order = np.array(slots)[order]
    rank[order] = np.arange(network.size) - in_order.searchsorted(in_order)
    return Cells(length, np.array(slots), rank)
