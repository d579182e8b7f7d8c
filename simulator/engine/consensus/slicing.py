"""Fits a consensus to a radio's frames and airtime, and says how much memory it takes.

A vector that is too long for a frame travels in slices, each an independent consensus with its own
ticks, rounds and weight. A lost frame then costs only its own entries.
"""

import math
from bisect import bisect_right
from functools import partial

import numpy as np

from simulator.engine.consensus.attempts import ATTEMPT_BYTES
from simulator.engine.consensus.call import Call
from simulator.engine.frames import HEADER_BYTES, ID_BYTES, NOTE_BYTES, ROUND_BYTES, VALUE_BYTES
from simulator.network.network import Network
from simulator.plugins.protocol import Protocol
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD, Radio

ROWS_BESIDE_STATE = 4  # inputs, results, and the temporaries of scoring


def _frame_bytes(call: Call, protocol: Protocol, rounds: bool, neighbours: int, entries: int) -> int:
    """At most."""
    row = call.row_bytes(entries)
    size = HEADER_BYTES + ID_BYTES + protocol.frame_rows * row + NOTE_BYTES * protocol.frame_notes
    size += ATTEMPT_BYTES * (call.operation != "average")
    size += rounds * (ROUND_BYTES + (ROUND_BYTES + 2 * VALUE_BYTES * entries) * (call.operation == "average"))
    if protocol.addressed_rows:
        size += neighbours * (
            ID_BYTES + protocol.addressed_rows * row + NOTE_BYTES * protocol.addressed_notes
        )
    elif protocol.addressed_notes:  # few neighbours are named at a time
        size += min(neighbours, 4) * (ID_BYTES + NOTE_BYTES * protocol.addressed_notes)
    return size


def fit(
    call: Call, protocol: Protocol, rounds: bool, radio: Radio, network: Network
) -> tuple[list[slice], float]:
    """The slices, and the shortest period: what the channel can carry, or else the radio's delay."""
    size = partial(_frame_bytes, call, protocol, rounds, int(network.degree.max()))
    most = max(1, bisect_right(range(1, call.entries + 1), radio.frame_limit, key=size))
    slices = call.split(most)
    sizes = (size(part.stop - part.start) for part in slices)
    if protocol.addressed_rows:  # neighbours take turns in a full frame
        sizes = (min(each, radio.frame_limit) for each in sizes)
    period = radio.least_period(len(slices), sum(each + FRAME_OVERHEAD for each in sizes), network)
    if protocol.replies and radio.turns(network):  # the most asked node must fit its replies into its turns
        asked = np.bincount(
            network.target[network.mutual], 1 / network.degree[network.source[network.mutual]]
        )
        period *= 1 + math.ceil(asked.max(initial=0))
    return slices, period or radio.latency()


def least_period(size: float, radio: Radio, network: Network) -> float:
    """At which every node can put so many bytes on air."""
    return radio.least_period(math.ceil(size / (FRAME_PAYLOAD + FRAME_OVERHEAD)), size, network)


def phase_memory(nodes: float, links: float, entries: int, protocol: Protocol, averages: bool) -> float:
    """In bytes. An average has a weight beside its entries, and five rows for the rounds rule."""
    rows = nodes * (protocol.state_rows + ROWS_BESIDE_STATE + 5 * averages) + links * protocol.link_rows
    return 8 * (
        rows * (entries + averages) + nodes * protocol.notes + links * (protocol.link_notes + 2 + averages)
    )
