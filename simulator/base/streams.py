"""Random streams, keyed by purpose so that changing one part of a scenario leaves the others' draws alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random.bit_generator import ISeedSequence

PURPOSES = (
    "topology",
    "data",
    "clocks",
    "channel",
    "protocols",
    "behaviours",
    "changes",
    "hardware",
    "globals",
    "roles",
)


class Streams(NamedTuple):
    seed: int
    run: int

    def generator(self, purpose: str, index: int = 0) -> np.random.Generator:
        key = (self.run, PURPOSES.index(purpose), index)
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))


class SensorSeeds(ISeedSequence):
    """Streams for each sensor, seeded from its row of one table, in a third of a `SeedSequence`'s time."""

    def __init__(self, streams: Streams, size: int) -> None:
        self._table = streams.generator("behaviours").integers(2**64, size=(size, 3), dtype=np.uint64)
        self._row = 0

    def generate_state(self, n_words: int, dtype: Any = np.uint64) -> Any:
        return self._table[self._row]

    def generator(self, row: int) -> np.random.Generator:
        """A new one on each call. SFC64 mixes its seed, so seeds one apart give unrelated streams."""
        self._row = row
        self._table[row, :1] += np.uint64(1)
        return np.random.Generator(np.random.SFC64(self))  # type: ignore[arg-type]
