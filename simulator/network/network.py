"""A layout arranged for the loop: flat link arrays, neighbours, groups and a bound on each diameter."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra, reverse_cuthill_mckee

from simulator.network.layout import Indices, Layout

SEARCH_BUDGET = 2_000_000  # link visits spent on tightening the diameter bound


class Network:
    """Nodes are renumbered so that groups are contiguous, largest first, and neighbours close in memory.

    `row[node]` is a node's place in the user's order, and `node_at[row]` the reverse. `ids` and
    `positions` are in the user's order; every other array uses the new numbers.
    """

    def __init__(self, layout: Layout, min_quality: float, keep_largest: bool = False) -> None:
        self.generated, self.surveyed = layout.ids is None, layout.surveyed
        self.all_ids = layout.ids or [str(node) for node in range(layout.size)]
        source, target, quality, back = _with_reverses(layout)
        mutual = (quality > min_quality) & (quality[back] > min_quality)
        group = label_groups(layout.size, source[mutual], target[mutual])
        self.kept = np.flatnonzero(group == 0) if keep_largest else np.arange(layout.size)
        self.size = len(self.kept)
        self.positions = None if layout.positions is None else layout.positions[self.kept]

        nearby = reverse_cuthill_mckee(_adjacency(layout.size, source[mutual], target[mutual]), True)
        order = nearby[np.argsort(group[nearby], kind="stable")]
        number = np.argsort(order)
        self.row = np.searchsorted(self.kept, order[: self.size])
        self.node_at = number[self.kept]
        self.group = group[order[: self.size]]
        self.group_sizes = np.bincount(self.group)
        self.group_first = np.r_[0, np.cumsum(self.group_sizes)]

        links = np.flatnonzero((number[source] < self.size) & (number[target] < self.size))
        tier = np.where(mutual, 0, np.where(quality > 0, 1, 2))
        links = links[np.argsort(3 * number[source[links]] + tier[links], kind="stable")]
        place = np.zeros(len(source), np.int64)
        place[links] = np.arange(len(links))
        self.source, self.target = number[source[links]], number[target[links]]
        self.quality, self.back, self.mutual = quality[links], place[back[links]], mutual[links]
        self.first = np.searchsorted(self.source, np.arange(self.size + 1))
        self.degree = np.bincount(self.source[self.mutual], minlength=self.size)
        self.audible = np.bincount(self.source[self.quality > 0], minlength=self.size)
        self.adjacency = _adjacency(self.size, self.source[self.mutual], self.target[self.mutual])
        self.diameter = _diameter_bounds(self.adjacency, self.group, self.group_first[:-1])

    @cached_property
    def ids(self) -> list[str]:
        return [self.all_ids[index] for index in self.kept.tolist()]

    def rename(self, all_ids: list[str]) -> None:
        self.all_ids = all_ids
        vars(self).pop("ids", None)

    def members(self, group: int) -> slice:
        return slice(self.group_first[group], self.group_first[group + 1])


def label_groups(size: int, source: Indices, target: Indices) -> Indices:
    """Each node's connected group, numbered from the largest."""
    _, label = connected_components(_adjacency(size, source, target), directed=False)
    return np.argsort(np.argsort(-np.bincount(label), kind="stable"))[label]


def _adjacency(size: int, source: Indices, target: Indices) -> csr_array:
    return csr_array((np.ones(len(source)), (source.astype(np.int32), target.astype(np.int32))), (size, size))


def _with_reverses(layout: Layout) -> tuple[Indices, Indices, np.ndarray, Indices]:
    """Sorted links, each with the index of its reverse. A one-way link gets a reverse of quality 0."""
    source, target = layout.source.astype(np.int64), layout.target.astype(np.int64)
    keys = np.r_[source * layout.size + target, target * layout.size + source]
    keys, first = np.unique(keys, return_index=True)
    quality = np.r_[layout.quality, np.zeros(len(source))][first]
    source, target = np.divmod(keys, layout.size)
    return source, target, quality, np.argsort(target * layout.size + source)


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
