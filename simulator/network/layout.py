"""What every kind of network provides."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simulator.base import memory
from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey
from simulator.base.settings import MAX_NODES, Component

if TYPE_CHECKING:
    from simulator.network.channel import Channel

MAX_LINKS = 100_000_000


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
    range: float | None = None  # if the links are those no longer than this
    channel: "Channel | None" = None  # if they follow from its path loss
    gain: NDArray[np.float64] | None = None  # ... and then each one's received over sent power
    # If quality changes: (time, links, their new quality) in time order, and `quality` is each one's best.
    timeline: list[tuple[float, Indices, NDArray[np.float64]]] = field(default_factory=list)
    # The same for each channel: rows of (time, channel, source, target, quality). The first are at -inf.
    by_channel: NDArray[np.float64] | None = None
    success: tuple[float, float] = (1.0, 1.0)  # within `range`, the quality at no distance and at the edge
    left_out: dict[str, int] = field(default_factory=dict)  # ids that a table skipped, and their rows

    @classmethod
    def two_way(
        cls,
        size: int,
        pairs: Indices,
        ids: list[str] | None = None,
        positions: NDArray[np.float64] | None = None,
        range: float | None = None,
    ) -> "Layout":
        """Perfect links, both ways, between distinct `pairs`."""
        ends = pairs.T.ravel(), pairs.T[::-1].ravel()
        return cls(size, *ends, np.ones(pairs.size), ids, positions, range=range)


class Topology(Component):
    """Subclass this for a kind of network. Annotated fields become the keys under `network`."""

    changes: ClassVar[bool] = False  # its layout has a timeline

    keep: Literal["all", "largest"] = Field("all", description="Simulate every group, or only the largest.")
    min_quality: float = Field(0.1, ge=0, lt=1, description="Neighbours are linked above this, both ways.")

    @abstractmethod
    def lay_out(self, rng: np.random.Generator) -> Layout: ...

    def lay_out_in(self, channel: "Channel", rng: np.random.Generator) -> Layout:
        """The same nodes, linked as a radio's path loss has it."""
        return channel.link(self.lay_out(rng))

    def leaves_links_to_radio(self) -> bool:
        return False


class Sized(Topology):
    size: int = Field(ge=1, le=MAX_NODES, description="Number of nodes.")


def quality_within(lengths: Floats, range: float, success: tuple[float, float]) -> Floats:
    """It falls with the square of the length, as in Cooja's unit disk model, and is 0 beyond `range`."""
    near, far = success
    share = np.minimum(lengths / range, 1) ** 2
    return (lengths <= range * (1 + 1e-12)) * (near + share * (far - near))


def check_links(count: float, key: str, size: int) -> None:
    count = min(count, size * (size - 1))
    if count > MAX_LINKS:
        raise BadKey(key, f"that makes {count:,.0f} links, and the limit is {MAX_LINKS:,}. Lower it.")
    memory.require(memory.of_network(size, count), key)
