"""The network as it is now: which nodes are up, how good each link is, and the groups that this makes."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from simulator.engine.state import NONE, Array, World
from simulator.network.network import Network, adjacency, label_groups


class Live:
    def __init__(self, network: Network, world: World) -> None:
        self.network, self._world = network, world
        self.changing = bool(world.status[0].changing)
        self.up = np.ones(network.size, bool)
        self.positions = network.positions
        self.quality = world.quality
        self.cut = np.zeros(len(network.target) * self.changing, bool)
        self._quality = world.quality.copy() if self.changing else world.quality  # as if none were cut
        self._gain = world.gain.copy() if self.changing else world.gain
        self._up_since, self._earlier_uptime = np.zeros((2, network.size))

    def set_up(self, node: int, up: bool, now: float) -> None:
        self._earlier_uptime[node] += 0.0 if up else now - self._up_since[node]
        self.up[node], self._up_since[node] = up, now
        self._world.motes["down"][node] = not up
        if not up:
            self._forget_neighbours(node)
        self._changed()

    def _forget_neighbours(self, node: int) -> None:
        world, links = self._world, slice(*self.network.first[node : node + 2])
        world.nodes["degree"][node], world.entries[world.back[links]] = 0, NONE
        world.peers["heard_at"][links] = -math.inf
        world.motes["boots"][node] += 1

    def set_links(
        self, links: Array | slice, quality: Array | None = None, gain: Array | None = None
    ) -> None:
        """Call it also after changing `cut`. Without a gain, any quality means full power."""
        if quality is not None:
            self._quality[links] = quality
        self.quality[links] = self._quality[links] * ~self.cut[links]
        if len(self._gain):
            if quality is not None:
                self._gain[links] = quality > 0 if gain is None else gain
            self._world.gain[links] = self._gain[links] * ~self.cut[links]
        self._changed()

    def _changed(self) -> None:
        for name in ("usable", "labels", "groups", "groups_within", "adjacency"):
            vars(self).pop(name, None)

    def uptime(self, now: float, nodes: Array | slice | int = slice(None)) -> Array:
        return self._earlier_uptime[nodes] + self.up[nodes] * (now - self._up_since[nodes])

    @cached_property
    def usable(self) -> Array:
        """For each link, whether its ends could be neighbours."""
        if not self.changing:
            return self.network.mutual
        good = (self.quality > self.network.min_quality) & self.up[self.network.source]
        return good & good[self.network.back]

    @cached_property
    def labels(self) -> Array:
        """Each node's group, numbered from the largest; NONE if it is down."""
        network = self.network
        if not self.changing:
            return network.group
        labels = np.full(network.size, NONE)
        found = label_groups(network.size, network.source[self.usable], network.target[self.usable])
        labels[self.up] = np.unique(found[self.up], return_inverse=True)[1]
        return labels

    @cached_property
    def groups(self) -> list[Array]:
        order = np.argsort(self.labels, kind="stable")
        return np.split(order, self.labels[order].searchsorted(np.arange(self.labels.max() + 1)))[1:]

    @cached_property
    def groups_within(self) -> dict[int, list[Array]]:
        """By the group that all the network's possible links would make."""
        within = defaultdict(list)
        for nodes in self.groups:
            within[int(self.network.group[nodes[0]])].append(nodes)
        return within

    @cached_property
    def adjacency(self) -> csr_array:
        return adjacency(
            self.network.size, self.network.source[self.usable], self.network.target[self.usable]
        )
