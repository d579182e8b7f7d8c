"""What each sensor knows without the radio: its reading, what it is given, and its random numbers."""

import copy
import math
from types import MappingProxyType
from typing import Any

import numpy as np

from simulator.base.arrays import Array
from simulator.base.streams import SensorSeeds, Streams
from simulator.engine.live import Live
from simulator.plugins.behaviour import Setup


class Knowledge:
    """Hands out copies or read-only views, so that nothing here is a channel between nodes."""

    def __init__(self, setup: Setup, live: Live, streams: Streams, tolerance: float) -> None:
        self._live, network = live, live.network
        self.positions_read = False  # then the results list them as given
        self.tolerance = tolerance
        self.given = MappingProxyType({name: _read_only(value) for name, value in setup.given.items()})
        self.has_reading = _present(setup.readings, network.size)  # in the user's order
        self._readings, self._local, self._row = setup.readings, setup.local, network.row
        self._seeds = SensorSeeds(streams, network.size)
        self._generators: dict[int, np.random.Generator] = {}

    def readings(self) -> list[Any]:
        """A copy of each node's, by node."""
        if self._readings is None:
            return [None] * len(self._row)
        readings = copy.deepcopy(self._readings)
        if isinstance(readings, np.ndarray) and readings.ndim == 1:
            return readings[self._row].tolist()
        return [readings[row] for row in self._row.tolist()]

    def reading(self, node: int) -> Any:
        return None if self._readings is None else copy.deepcopy(self._readings[self._row[node]])

    def local(self, node: int) -> Any:
        return None if self._local is None else copy.deepcopy(self._local[self._row[node]])

    def position(self, node: int) -> Array | None:
        if self._live.positions is None:
            return None
        self.positions_read = True
        return self._live.positions[self._row[node]].copy()

    def generator(self, node: int) -> np.random.Generator:
        if (generator := self._generators.get(node)) is None:
            self._generators[node] = generator = self._seeds.generator(self._row[node])
        return generator

    def drop_generator(self, node: int) -> None:
        """A generator outweighs the rest of a waiting sensor. The next one is a fresh stream."""
        self._generators.pop(node, None)


def _read_only(value: Any) -> Any:
    """What all nodes share must not become a channel between them."""
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    elif isinstance(value, dict):
        return MappingProxyType({key: _read_only(item) for key, item in value.items()})
    elif isinstance(value, list):
        return tuple(map(_read_only, value))
    return frozenset(value) if isinstance(value, set) else value


def _present(readings: Any, size: int) -> Array:
    if readings is None:
        return np.zeros(size, bool)
    if isinstance(readings, np.ndarray) and readings.dtype.kind == "f":
        return np.asarray(~np.isnan(readings).reshape(size, -1).all(axis=1))
    return np.array(
        [not (item is None or (isinstance(item, float) and math.isnan(item))) for item in readings]
    )
