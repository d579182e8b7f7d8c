"""What every kind of network provides."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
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
        pairs = np.reshape(pairs, (-1, 2))
        ends = pairs.T.ravel(), pairs.T[::-1].ravel()
        return cls(size, *ends, np.ones(pairs.size), ids, positions, range=range)

    def checked(self) -> "Layout":
        """With arrays in place of lists. Raises ValueError for what would spoil a run."""
        source, target, quality = (
            np.asarray(self.source),
            np.asarray(self.target),
            np.asarray(self.quality, float),
        )
        if not isinstance(self.size, int | np.integer) or not 1 <= self.size <= MAX_NODES:
            raise ValueError(f"a Layout's size must be a whole number from 1 to {MAX_NODES:,}")
        if not (source.ndim == 1 and source.shape == target.shape == quality.shape):
            raise ValueError("a Layout's source, target and quality must each have one entry for each link")
        if not all(((ends >= 0) & (ends < self.size) & (ends % 1 == 0)).all() for ends in (source, target)):
            raise ValueError(f"a Layout's links must join nodes numbered from 0 to {self.size - 1}")
        source, target = source.astype(np.int64), target.astype(np.int64)
        if (source == target).any() or (np.diff(np.sort(source * self.size + target)) == 0).any():
            raise ValueError("a Layout may not repeat a link, or link a node to itself")
        if not ((quality >= 0) & (quality <= 1)).all():
            raise ValueError("a Layout's qualities must lie between 0 and 1")
        ids = None if self.ids is None else list(map(str, self.ids))
        if ids is not None and not len(set(ids)) == len(ids) == self.size:
            raise ValueError("a Layout needs a different id for each node")
        points = None if self.positions is None else np.asarray(self.positions, float)
        if points is not None and not (
            points.shape in ((self.size, 2), (self.size, 3)) and np.isfinite(points).all()
        ):
            raise ValueError("a Layout's positions must have a row of 2 or 3 finite numbers for each node")
        return replace(self, source=source, target=target, quality=quality, ids=ids, positions=points)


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
