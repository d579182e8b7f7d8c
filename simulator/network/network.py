"""A layout arranged for the loop: flat link arrays, neighbours, groups and a bound on each diameter."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra, reverse_cuthill_mckee

from simulator.base.arrays import Array, Indices
from simulator.base.errors import BadKey, listed
from simulator.network.layout import Layout

# A node's links lie in this order: to neighbours, to those that it only listens to, weak ones, and dead ones.
MUTUAL, LISTENED_TO, WEAK, DEAD = range(4)
OUT = 2**31 - 1  # sorts the links of nodes that are not kept last
SEARCH_BUDGET = 2_000_000  # link visits spent on tightening the diameter bound


class Network:
    """Nodes are renumbered so that groups are contiguous, largest first, and neighbours close in memory.

    `row[node]` is a node's place in the user's order, and `node_at[row]` the reverse. `ids` and
    `positions` are in the user's order; every other array uses the new numbers.
    """

    def __init__(
        self, layout: Layout, min_quality: float, keep_largest: bool = False, one_way: bool = False
    ) -> None:
        """With `one_way`, nodes listen to all whom they hear well, and a group is strongly connected."""
        self.generated, self.surveyed = layout.ids is None, layout.surveyed
        self.range, self.channel, self.min_quality = layout.range, layout.channel, min_quality
        self.success, self.left_out = layout.success, layout.left_out
        self.all_ids = layout.ids or list(map(str, range(layout.size)))
        self.by_channel = layout.by_channel
        links = _Links.of(layout, min_quality)
        followed = links.hears if one_way else links.mutual
        graph = adjacency(layout.size, links.source[followed], links.target[followed])
        group = _by_size(connected_components(graph, connection="strong")[1])
        listens = links.hears & (group[links.source] == group[links.target]) if one_way else links.mutual
        self.one_way = bool((listens != links.mutual).any())
        self.kept = np.flatnonzero(group == 0) if keep_largest else np.arange(layout.size)
        self.size = len(self.kept)
        self.positions = None if layout.positions is None else layout.positions[self.kept]
        number = self._number_nodes(reverse_cuthill_mckee(graph, not one_way), group)
        self._arrange_links(layout, links, listens, number)
        heard = adjacency(self.size, self.source[self.listens], self.target[self.listens])
        bounds = _directed_bounds if self.one_way else _diameter_bounds
        self.diameter = bounds(heard, self.group, self.group_first[:-1])

    def _number_nodes(self, nearby: Indices, group: Indices) -> Indices:
        """Group by group, and within each in the order `nearby`. Returns each layout node's new number."""
        order = nearby[np.argsort(group[nearby], kind="stable")]
        number = _inverse(order)
        self.row = np.searchsorted(self.kept, order[: self.size])
        self.node_at = number[self.kept]
        self.group = group[order[: self.size]]
        self.group_sizes = np.bincount(self.group)
        self.group_first = np.r_[0, np.cumsum(self.group_sizes)]
        return number

    def _arrange_links(self, layout: Layout, links: "_Links", listens: Array, number: Indices) -> None:
        """Sort the links of the nodes that are kept by their source, and each node's by their tier."""
        source, target = number[links.source], number[links.target]
        tier = np.full(len(source), DEAD, np.int8)
        tier[links.quality > 0], tier[listens], tier[links.mutual] = WEAK, LISTENED_TO, MUTUAL
        kept = np.maximum(source, target) < self.size
        order = np.argsort(np.where(kept, (DEAD + 1) * source + tier, OUT), kind="stable")
        place, order = _inverse(order), order[: np.count_nonzero(kept)]
        self.source, self.target, self.back = source[order], target[order], place[links.back[order]]
        self.quality, self.mutual, self.listens = links.quality[order], links.mutual[order], listens[order]
        self.gain = None if layout.gain is None else np.r_[layout.gain, 0.0][links.origin[order]]
        self.timeline = _renumbered(layout, links.origin[order])
        self.first = np.searchsorted(self.source, np.arange(self.size + 1, dtype=np.int32))
        self.degree = np.bincount(self.source[self.mutual], minlength=self.size)
        self.audible = np.bincount(self.source[tier[order] < DEAD], minlength=self.size)

    def lengths(self, positions: Any) -> Any:
        """Of the links, for positions in the user's order."""
        axes = positions[self.row].T.copy()  # numpy gathers single numbers several times faster than rows
        return np.sqrt(sum((axis.take(self.source) - axis.take(self.target)) ** 2 for axis in axes))

    @cached_property
    def ids(self) -> list[str]:
        return [self.all_ids[index] for index in self.kept.tolist()]

    @cached_property
    def id_of(self) -> list[str]:
        """By node."""
        ids = self.ids
        return [ids[row] for row in self.row.tolist()]

    def rename(self, all_ids: list[str]) -> None:
        self.all_ids = all_ids
        for name in ("ids", "id_of"):
            vars(self).pop(name, None)

    def check_ids(self, names: list[str], key: str | tuple[str | int, ...]) -> None:
        for name in sorted(set(names).difference(self.ids if names else ())):
            raise BadKey(key, f"no node is called {name!r}. The ids are {listed(map(repr, self.ids))}.")

    def joined_one_way(self) -> bool:
        """Whether one-way links would make fewer groups, if they were used."""
        if len(self.group_sizes) == 1:
            return False
        good = self.quality > self.min_quality
        graph = adjacency(self.size, self.source[good], self.target[good])
        return connected_components(graph, connection="strong")[0] < len(self.group_sizes)

    def members(self, group: int) -> slice:
        return slice(self.group_first[group], self.group_first[group + 1])


def label_groups(size: int, source: Indices, target: Indices) -> Indices:
    """Each node's connected group, numbered from the largest."""
    return _by_size(connected_components(adjacency(size, source, target), directed=False)[1])


def _by_size(label: Indices) -> Indices:
    return _inverse(np.argsort(-np.bincount(label), kind="stable"))[label]


def _inverse(permutation: Indices) -> Indices:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def adjacency(size: int, source: Indices, target: Indices) -> csr_array:
    return csr_array((np.ones(len(source)), (source.astype(np.int32), target.astype(np.int32))), (size, size))


class _Links(NamedTuple):
    """A layout's links, and the reverse of each, sorted by their ends."""

    source: Indices
    target: Indices
    origin: Indices  # the index in the layout, or -1 for a reverse that was added
    back: Indices  # the index of the reverse
    quality: Array
    hears: Array  # the source hears the target well enough for a neighbour
    mutual: Array  # ... and the target the source

    @classmethod
    def of(cls, layout: Layout, min_quality: float) -> "_Links":
        # Sparse matrices do the sorting. A link's entry is twice its index from 1, and a reverse adds 1.
        ends, shape = (layout.source.astype(np.int32), layout.target.astype(np.int32)), (layout.size,) * 2
        given = csr_array((np.arange(2, 2 * len(ends[0]) + 1, 2, dtype=np.int32), ends), shape)
        both = given + given.T.tocsr().sign()
        origin = both.data // 2 - 1
        both.data = np.arange(both.nnz, dtype=np.int32)
        back = both.T.tocsr().data
        source = np.repeat(np.arange(layout.size, dtype=np.int32), np.diff(both.indptr))
        quality = np.r_[layout.quality, 0.0][origin]
        hears = quality[back] > min_quality
        return cls(source, both.indices, origin, back, quality, hears, hears & (quality > min_quality))


def _renumbered(layout: Layout, origin: Indices) -> list[tuple[float, Indices, Any]]:
    link_of = np.full(len(layout.source) + 1 if layout.timeline else 0, -1)
    if layout.timeline:
        link_of[origin] = np.arange(len(origin))
    steps = ((time, link_of[links], quality) for time, links, quality in layout.timeline)
    return [(time, links[links >= 0], quality[links >= 0]) for time, links, quality in steps]


def _directed_bounds(adjacency: csr_array, group: Indices, starts: Indices) -> Indices:
    """Any node can reach any other by way of its group's first."""
    ways = (dijkstra(graph, indices=starts, min_only=True) for graph in (adjacency, adjacency.T))
    return np.sum([np.maximum.reduceat(distance, starts) for distance in ways], axis=0, dtype=np.int64)


def _diameter_bounds(adjacency: csr_array, group: Indices, starts: Indices) -> Indices:
    """An upper bound for each group, exact unless the budget runs out, and never over twice too large.

    A search from s bounds the eccentricity of every v between max(d, e - d) and e + d, where d is the
    distance from s to v and e the eccentricity of s. Searches alternate between rim and centre.
    """
    size = len(group)
    lower, upper, nodes = np.zeros(size), np.full(size, np.inf), np.arange(size)
    for search in range(max(6, SEARCH_BUDGET // (adjacency.nnz + 1000))):
        appeal = np.where(lower == upper, -np.inf, -lower if search % 3 == 2 else upper)
        best = appeal == np.maximum.reduceat(appeal, starts)[group]
        origins = np.minimum.reduceat(np.where(best, nodes, size), starts)
        distance = dijkstra(adjacency, indices=origins, min_only=True)
        eccentricity = np.maximum.reduceat(distance, starts)[group]
        lower = np.maximum(lower, np.maximum(distance, eccentricity - distance))
        upper = np.minimum(upper, eccentricity + distance)
        if np.array_equal(np.maximum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)):
            break
    return np.maximum.reduceat(upper, starts).astype(np.int64)
