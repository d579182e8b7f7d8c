"""The network as it is now: which nodes are up, how good each link is, and the groups that this makes."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from simulator.base.arrays import NONE, Array
from simulator.engine.arrays import set_neighbours
from simulator.engine.kernel import Kernel
from simulator.network.layout import Layout
from simulator.network.network import Network, adjacency, label_groups
from simulator.plugins.radio import Radio, RadioState


class Live:
    """Every change to the network goes through here, so that the loop and the truth see the same one."""

    def __init__(self, kernel: Kernel) -> None:
        self.network, self._world = network, world = kernel.network, kernel.world
        self._kernel, self._radio, self.rates = kernel, kernel.radio, kernel.rates
        self.changing = bool(world.status[0].changing)
        self.up, self._started = np.ones(network.size, bool), False
        self.positions = network.positions
        self.quality = world.quality
        self.cut = np.zeros(len(network.target) * self.changing, bool)
        self._quality = world.quality.copy() if self.changing else world.quality  # as if none were cut
        self._gain = world.gain.copy() if self.changing else world.gain
        self._up_since, self._earlier_uptime = np.zeros((2, network.size))

    def neighbours(self, node: int) -> list[int]:
        """Those that the node itself counts as such, in its own order."""
        network, world, first = self.network, self._world, self.network.first[node]
        if self.changing:
            return network.target[world.neighbours[first:][: world.nodes["degree"][node]]].tolist()
        return network.target[first:][: network.degree[node]].tolist()

    def introduce(self, discover: bool) -> None:
        """Before changes begin, give nodes their first neighbours, unless they must `discover` them."""
        world, network, usable = self._world, self.network, self.usable
        given = usable & (not discover)
        set_neighbours(world, network, given)
        world.peers["heard_at"] = np.where(given, 0.0, -math.inf)
        # A crash or a move can lengthen the paths, as cutting a ring doubles them.
        ends = network.source[usable], network.target[usable]
        now = Network(Layout(network.size, *ends, np.ones(len(ends[0]))), 0.0).diameter.max()
        world.diameter[:] = np.minimum(2 * np.maximum(network.diameter, now), network.group_sizes - 1)

    def start_radios(self) -> None:
        """Of the nodes that are up at time 0."""
        self._started = True
        if type(self._radio).start is not Radio.start:
            for node in self.network.node_at[self.up[self.network.node_at]].tolist():
                self._kernel.tell_radio(node, True, 0.0)

    def bound_diameter(self, hops: int) -> None:
        self._world.diameter[:] = hops

    def move(self, positions: Array, lengths: Array, quality: Array, gain: Array | None) -> None:
        self.positions, world = positions, self._world
        self.set_links(slice(None), quality, gain)
        self._radio.moved(
            RadioState(world.radio, world.radio_nodes, world.radio_links), self.network, lengths
        )

    def set_cut(self, links: Array, cut: bool) -> None:
        """Both ways."""
        links = np.r_[links, self.network.back[links]]
        self.cut[links] = cut
        self.set_links(links)

    def set_up(self, node: int, up: bool, now: float) -> None:
        self._earlier_uptime[node] += 0.0 if up else now - self._up_since[node]
        self.up[node], self._up_since[node] = up, now
        self._world.motes["down"][node] = not up
        if not up:
            self._forget_neighbours(node)
        if self._started:
            self._kernel.tell_radio(node, up, now)
        self._changed()

    def _forget_neighbours(self, node: int) -> None:
        world, links = self._world, slice(*self.network.first[node : node + 2])
        world.nodes["degree"][node], world.entries[world.back[links]] = 0, NONE
        world.peers["heard_at"][links] = -math.inf
        world.motes["boots"][node] += 1

    def set_links(
        self, links: Array | slice, quality: Array | None = None, gain: Array | None = None
    ) -> None:
        """Without a gain, any quality means full power."""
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
