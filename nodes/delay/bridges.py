"""Bridges (Definition 37): for every link, some bridge is one of its ends or a neighbour of both."""

import heapq
from collections.abc import Collection, Mapping
from typing import Any

from nodes.shared import Steps
from simulator import Sensor

Neighbours = Mapping[str, Collection[str]]


def _rank(name: str) -> tuple[int, str]:
    """Lowest id first, with 9 before 10."""
    return len(name), name


def _around(neighbours: Neighbours, node: str) -> set[str]:
    return {node, *neighbours[node]}


def uncovered_link(neighbours: Neighbours, bridges: Collection[str]) -> tuple[str, str] | None:
    """A link that no bridge covers, or None if the bridges are valid."""
    chosen = set(bridges)
    near = {node: _around(neighbours, node) & chosen for node in neighbours}
    links = ((node, other) for node in neighbours for other in neighbours[node])
    return next((link for link in links if near[link[0]].isdisjoint(near[link[1]])), None)


def greedy_bridges(neighbours: Neighbours) -> set[str]:
    """Keep adding the node that covers the most links not yet covered."""
    bare = {node: set(others) for node, others in neighbours.items()}

    def entry(node: str) -> tuple[int, tuple[int, str]]:
        around = _around(neighbours, node)
        return -sum(len(bare[end] & around) for end in around), _rank(node)

    bridges, queue = set(), sorted(map(entry, neighbours))
    while queue:
        stale = heapq.heappop(queue)
        node = stale[1][1]
        if (fresh := entry(node)) != stale:  # gains only fall, so the others need no new look
            heapq.heappush(queue, fresh)
        elif fresh[0]:
            bridges.add(node)
            around = _around(neighbours, node)
            for end in around:
                bare[end] -= around
    return bridges


def nominees(node: str, neighbours: Neighbours) -> set[str]:
    """For each of the node's links, the covering node of highest degree. Its neighbours' lists suffice."""
    mine = _around(neighbours, node)
    return {
        min(mine & _around(neighbours, other), key=lambda name: (-len(neighbours[name]), _rank(name)))
        for other in neighbours[node]
    }


def local_bridges(neighbours: Neighbours) -> set[str]:
    return {bridge for node in neighbours for bridge in nominees(node, neighbours)}


def find_bridges(sensor: Sensor, elect: bool, patience: float) -> Steps:
    """The bridges among the node and its neighbours, or None if these change or do not answer in time."""
    neighbours, is_bridge = sensor.neighbours, sensor.local

    def ask(value: Any) -> Steps:
        step: Any = sensor.exchange(value)
        yield step | sensor.sleep(patience)
        if not step.triggered or None in step.value.values() or set(step.value) != set(neighbours):
            sensor.exchange(None, timeout=patience)  # ends the open step, and warns the neighbours
            raise TimeoutError
        return step.value

    try:
        if elect:
            mine = sorted(nominees(sensor.id, {sensor.id: neighbours, **(yield from ask(neighbours))}))
            is_bridge = any(sensor.id in named for named in (mine, *(yield from ask(mine)).values()))
        flags = {sensor.id: is_bridge or not neighbours, **(yield from ask(bool(is_bridge)))}
    except TimeoutError:
        return None
    return [name for name, flag in flags.items() if flag] or None
