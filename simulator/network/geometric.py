"""Random geometric networks."""

import math

import numpy as np
from pydantic import Field
from scipy.spatial import cKDTree

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey
from simulator.network.channel import Channel
from simulator.network.layout import Layout, Sized, check_links
from simulator.network.network import label_groups

PATIENCE = 30  # redraws in a row that may fail to shrink the stragglers by a tenth


class Geometric(Sized):
    """Nodes uniform in a square, linked within `range`. The square is sized to give the mean `degree`."""

    degree: float = Field(
        12.0, gt=0, description="Mean number of neighbours; at most `size` - 1 are possible."
    )
    range: float = Field(
        50.0,
        gt=0,
        description="Radio range in metres, unless the radio has path loss. It scales the positions.",
    )
    connected: bool = Field(
        True, description="Redraw the nodes outside the largest group until there are none."
    )

    def leaves_links_to_radio(self) -> bool:
        return True

    def lay_out(self, rng: np.random.Generator) -> Layout:
        points, pairs = self._draw(rng, None)
        return Layout.two_way(self.size, pairs, None, points * self.range, self.range)

    def lay_out_in(self, channel: Channel, rng: np.random.Generator) -> Layout:
        points, pairs = self._draw(rng, channel)
        return channel.link(Layout.two_way(self.size, pairs, None, points * channel.reach(self.min_quality)))

    def _draw(self, rng: np.random.Generator, channel: Channel | None) -> tuple[Floats, Indices]:
        """Positions in units of the radio's reach, and the pairs of neighbours."""
        count = round(self.size * min(self.degree, self.size - 1) / 2)
        check_links(2 * count * (channel.crowding(self.min_quality) if channel else 1), "degree", self.size)
        points = rng.random((self.size, 2))
        fewest, stalled = math.inf, 0
        while stalled < PATIENCE + 20_000 // self.size:
            pairs, radius = _closest_pairs(points, count, channel)
            strays = np.flatnonzero(label_groups(self.size, pairs[:, 0], pairs[:, 1]))
            if not (self.connected and len(strays)):
                return points / radius, pairs
            if count < self.size - 1:
                break
            fewest, stalled = (len(strays), 0) if len(strays) < 0.9 * fewest else (fewest, stalled + 1)
            points[strays] = rng.random((len(strays), 2))
        problem = f"{self.degree:g} is too low to connect {self.size} nodes"
        raise BadKey("degree", f"{problem}. Raise it, or set `connected: false`.")


def _closest_pairs(points: Floats, count: int, channel: Channel | None) -> tuple[Indices, float]:
    """The `count` closest pairs, and a radius that takes in exactly those. Fading stretches distances."""
    tree, slack = cKDTree(points), channel.most_stretch if channel else 1.0
    radius = 1.03 * math.sqrt(2 * (count + 1) / math.pi) / len(points)
    while True:
        pairs = tree.query_pairs(radius * slack, output_type="ndarray")
        distance = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
        distance *= channel.stretch(*pairs.T) if channel else 1.0
        if np.count_nonzero(distance < radius) > count:
            break
        if np.count_nonzero(distance < radius) == count == math.comb(len(points), 2):
            return pairs, radius
        radius *= 1.2
    ranked = np.partition(distance, count)
    radius = (ranked[:count].max(initial=0.0) + ranked[count]) / 2
    return pairs[distance < radius], radius
