"""The bounded sample behind the report's replay: a patch of the network, and bursts of its traffic."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from simulator.base.arrays import Array
from simulator.engine.live import Live
from simulator.network.network import adjacency

MOST_NODES = 10_000
MOST_BURSTS = 300  # beyond which every other one goes
BURST = 400  # rows of the trace, for each MOST_NODES of the network


@dataclass
class Burst:
    """The first rows after `time`, and where the nodes were then."""

    time: float
    wanted: int
    positions: Array | None
    end: float = math.inf
    whole_until: float = math.inf  # from then on, rows may be missing
    rows: list[bytes] = field(default_factory=list)


class Sampler:
    def __init__(self, live: Live) -> None:
        self._live, network = live, live.network
        self.nodes = network.node_at  # those shown, in the user's order
        if network.size > MOST_NODES:
            patch = breadth_first_order(
                adjacency(network.size, network.source[network.mutual], network.target[network.mutual]),
                network.group_sizes[0] // 2,
                return_predecessors=False,
            )
            patch = np.r_[patch, np.setdiff1d(np.arange(MOST_NODES), patch)][:MOST_NODES]
            self.nodes = network.node_at[np.sort(network.row[patch])]
        self.place = np.full(network.size, -1, np.int16)
        self.place[self.nodes] = np.arange(len(self.nodes))
        self.bursts: list[Burst] = []
        self._open: list[Burst] = []

    @property
    def wanted(self) -> int:
        return self._open[-1].wanted if self._open else 0

    def begin_burst(self, time: float) -> None:
        live, network = self._live, self._live.network
        if self.bursts:
            self.bursts[-1].end = time
        if len(self.bursts) >= MOST_BURSTS:
            self.bursts = self.bursts[::2]
        moved = None if live.positions is None or live.positions is network.positions else live.positions
        places = network.row[self.nodes]
        wanted = BURST * math.ceil(network.size / MOST_NODES)
        self.bursts.append(Burst(time, wanted, None if moved is None else moved[places, :2]))
        self._open.append(self.bursts[-1])

    def take(self, rows: Array) -> None:
        """It keeps the same rows whether it is shown all of them, or only those it wanted."""
        times = np.ascontiguousarray(rows["time"] if self._open else [])
        for burst in self._open:
            window = rows[slice(*times.searchsorted([burst.time, burst.end], "right"))]
            window = window[: burst.wanted]
            burst.wanted -= len(window)
            if len(window) and not burst.wanted:
                burst.whole_until = float(window["time"][-1])
            if len(self.nodes) < len(self.place):
                window = window[self.place[window["source"]] >= 0]
            burst.rows.append(window.tobytes())
        self._open = [burst for burst in self._open[-1:] if burst.wanted]
