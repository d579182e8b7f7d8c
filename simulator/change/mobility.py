"""Random-waypoint mobility."""

from dataclasses import replace
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.base.errors import BadKey
from simulator.change.keys import Mobility
from simulator.network.layout import Layout
from simulator.network.network import Network

MOST_NODES = 1000


def link_all_pairs(layout: Layout) -> Layout:
    """Links are a fixed set, so moving nodes need one for every pair."""
    if layout.range is None and layout.channel is None:
        raise BadKey((), "needs a network with a range: `geometric` or `positions`")
    if layout.size > MOST_NODES:
        raise BadKey((), f"serves at most {MOST_NODES:,} nodes (found {layout.size:,}). Use fewer.")
    pairs = Layout.two_way(layout.size, np.column_stack(np.triu_indices(layout.size, 1)))
    return replace(layout, source=pairs.source, target=pairs.target, quality=pairs.quality, gain=None)


class Waypoints:
    def __init__(self, keys: Mobility, network: Network, rng: np.random.Generator) -> None:
        self._keys, self._network, self._rng = keys, network, rng
        self.until = keys.until  # when the nodes stand still, if ever
        start: Any = network.positions
        self._box = start.min(axis=0), start.max(axis=0)
        self._from, self._to = start.copy(), start.copy()
        self._departs, self._arrives = np.full((2, network.size), -keys.pause)
        if network.channel:
            users = network.kept[network.row]
            self._fading = network.channel.fading(users[network.source], users[network.target])

    def positions(self, time: float) -> Floats:
        """In the user's order, for times that never go back."""
        keys = self._keys
        while len(done := np.flatnonzero(self._arrives + keys.pause <= time)):
            self._from[done], self._departs[done] = self._to[done], self._arrives[done] + keys.pause
            self._to[done] = self._rng.uniform(*self._box, self._to[done].shape)
            seconds = np.linalg.norm(self._to[done] - self._from[done], axis=1) / keys.speed
            self._arrives[done] = self._departs[done] + np.maximum(seconds, keys.step / 100)
        share = np.minimum((time - self._departs) / (self._arrives - self._departs), 1)
        return self._from + share[:, None] * (self._to - self._from)

    def strengths(self, lengths: Floats) -> tuple[Floats | None, Floats]:
        """Each link's gain, if there is path loss, and its quality."""
        if channel := self._network.channel:
            return channel.strengths(lengths, self._fading)
        return None, (lengths <= (self._network.range or 0.0) * (1 + 1e-12)).astype(float)
