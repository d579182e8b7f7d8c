"""Random streams, keyed by purpose so that changing one part of a scenario leaves the others' draws alone."""

from typing import NamedTuple

import numpy as np

PURPOSES = ("topology", "data", "clocks", "channel", "protocols", "behaviours", "changes", "hardware")


class Streams(NamedTuple):
    seed: int
    run: int

    def generator(self, purpose: str, index: int = 0) -> np.random.Generator:
        key = (self.run, PURPOSES.index(purpose), index)
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))
