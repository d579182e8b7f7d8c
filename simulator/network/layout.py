"""What every kind of network provides."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simulator.errors import BadKey
from simulator.scenario.settings import MAX_NODES, Component

MAX_LINKS = 100_000_000
Indices = NDArray[np.integer]


@dataclass
class Layout:
    """Nodes in the user's order, and distinct one-way links between different ones."""

    size: int
    source: Indices
    target: Indices
    quality: NDArray[np.float64]
    ids: list[str] | None = None  # None numbers the nodes from 0, and lets a data file rename them
    positions: NDArray[np.float64] | None = None
    surveyed: bool = False

    @classmethod
    def two_way(
        cls,
        size: int,
        pairs: Indices,
        ids: list[str] | None = None,
        positions: NDArray[np.float64] | None = None,
    ) -> "Layout":
        """Perfect links, both ways, between distinct `pairs`."""
        return cls(size, pairs.T.ravel(), pairs.T[::-1].ravel(), np.ones(pairs.size), ids, positions)


class Topology(Component):
    keep: Literal["all", "largest"] = Field("all", description="Simulate every group, or only the largest.")
    min_quality: float = Field(0.1, ge=0, lt=1, description="Neighbours are linked above this, both ways.")

    @abstractmethod
    def lay_out(self, rng: np.random.Generator) -> Layout: ...


class Sized(Topology):
    size: int = Field(ge=1, le=MAX_NODES, description="Number of nodes.")


def check_links(count: float, key: str) -> None:
    if count > MAX_LINKS:
        raise BadKey(key, f"that makes {count:,.0f} links, and the limit is {MAX_LINKS:,}. Lower it.")
