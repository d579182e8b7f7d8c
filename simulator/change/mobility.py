"""Moving nodes: between random waypoints, or along recorded paths."""

from dataclasses import replace
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.base.errors import BadKey
from simulator.change.keys import Mobility
from simulator.network.layout import Layout, Topology, quality_within
from simulator.network.measured import Positions, unlinked
from simulator.network.movement import Paths, read_paths
from simulator.network.network import Network

MOST_NODES = 1000


class _Starts(Positions):
    """The nodes of a file of movement, where they start."""

    paths: Any

    def _sites(self) -> tuple[Layout, Floats]:
        return unlinked(list(map(str, self.paths.nodes.tolist())), self.paths.starts), self.paths.starts


def recorded_paths(keys: Mobility | None) -> Paths | None:
    if keys is None or keys.file is None:
        return None
    for key in ("speed", "pause"):
        if getattr(keys, key) != Mobility.model_fields[key].default:
            raise BadKey(key, "is for random waypoints, and `file` records its own. Remove it.")
    return read_paths(keys.file)


def with_nodes_of(paths: Paths | None, topology: Topology) -> Topology:
    """`positions` without a file takes its nodes from the recorded paths."""
    if paths is None or not isinstance(topology, Positions) or topology.file is not None:
        return topology
    return _Starts.model_construct(**dict(topology), paths=paths)


def link_all_pairs(layout: Layout, paths: Paths | None) -> Layout:
    """Links are a fixed set, so moving nodes need one for every pair."""
    if layout.range is None and layout.channel is None:
        raise BadKey((), "needs a network with a range: `geometric`, `positions` or `cooja`")
    if layout.size > MOST_NODES:
        raise BadKey((), f"serves at most {MOST_NODES:,} nodes (found {layout.size:,}). Use fewer.")
    if paths is not None:
        positions: Any = layout.positions
        places = paths.places_among(layout.ids or list(map(str, range(layout.size))))
        positions = np.pad(positions, ((0, 0), (0, max(paths.points.shape[1] - positions.shape[1], 0))))
        placed = (paths.times[paths.first[:-1]] <= 0) | (not paths.jumps)
        positions[places[placed], : paths.points.shape[1]] = paths.starts[placed]
        layout = replace(layout, positions=positions)
    pairs = Layout.two_way(layout.size, np.column_stack(np.triu_indices(layout.size, 1)))
    return replace(layout, source=pairs.source, target=pairs.target, quality=pairs.quality, gain=None)


class _Random:
    def __init__(self, keys: Mobility, start: Floats, rng: np.random.Generator) -> None:
        self._keys, self._rng = keys, rng
        self._box = start.min(axis=0), start.max(axis=0)
        self._from, self._to = start.copy(), start.copy()
        self._departs, self._arrives = np.full((2, len(start)), -keys.pause)

    def positions(self, time: float) -> Floats:
        keys = self._keys
        while len(done := np.flatnonzero(self._arrives + keys.pause <= time)):
            self._from[done], self._departs[done] = self._to[done], self._arrives[done] + keys.pause
            self._to[done] = self._rng.uniform(*self._box, self._to[done].shape)
            seconds = np.linalg.norm(self._to[done] - self._from[done], axis=1) / keys.speed
            self._arrives[done] = self._departs[done] + np.maximum(seconds, keys.step / 100)
        share = np.minimum((time - self._departs) / (self._arrives - self._departs), 1)
        return self._from + share[:, None] * (self._to - self._from)


class _Recorded:
    def __init__(self, paths: Paths, start: Floats, ids: list[str]) -> None:
        self._paths, self._start, self._places = paths, start, paths.places_among(ids)
        self._passed, self._last = paths.first[:-1].copy(), paths.first[1:] - 1  # waypoints, by node

    def positions(self, time: float) -> Floats:
        times, points, passed = self._paths.times, self._paths.points, self._passed
        while (
            due := (times[ahead := np.minimum(passed + 1, self._last)] <= time) & (passed < self._last)
        ).any():
            passed[due] += 1
        seconds, begun = times[ahead] - times[passed], times[passed] <= time
        share = np.divide(time - times[passed], seconds, out=np.zeros(len(passed)), where=seconds > 0)
        moved = points[passed] + share[:, None] * (points[ahead] - points[passed])
        positions = self._start.copy()
        positions[self._places[begun], : points.shape[1]] = moved[begun]
        return positions


class Waypoints:
    def __init__(self, keys: Mobility, network: Network, rng: np.random.Generator) -> None:
        self._network, self.until = network, keys.until  # when the nodes stand still, if ever
        start: Any = network.positions
        paths = recorded_paths(keys)
        self._route = _Random(keys, start, rng) if paths is None else _Recorded(paths, start, network.ids)
        if paths is not None:
            end = (np.ceil(paths.times.max() / keys.step) + 1.5) * keys.step  # safely past the last waypoint
            self.until = min(end, np.inf if keys.until is None else keys.until)
        if network.channel:
            users = network.kept[network.row]
            self._fading = network.channel.fading(users[network.source], users[network.target])

    def positions(self, time: float) -> Floats:
        """In the user's order, for times that never go back."""
        return self._route.positions(time)

    def strengths(self, lengths: Floats) -> tuple[Floats | None, Floats]:
        """Each link's gain, if there is path loss, and its quality."""
        network = self._network
        if network.channel:
            return network.channel.strengths(lengths, self._fading)
        return None, quality_within(lengths, network.range or np.inf, network.success)
