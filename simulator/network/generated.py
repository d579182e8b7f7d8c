"""Networks of a fixed pattern."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey
from simulator.base.settings import MAX_NODES
from simulator.network.layout import Layout, Sized, Topology, check_links

SPACING = 50.0  # metres


def circle(size: int) -> Floats:
    angle = 2 * np.pi * np.arange(size) / size
    return SPACING / (2 * math.sin(math.pi / max(size, 2))) * np.column_stack([np.cos(angle), np.sin(angle)])


def ring_pairs(size: int) -> Indices:
    nodes = np.arange(size if size > 2 else size - 1)
    return np.column_stack([nodes, (nodes + 1) % size])


def _lattice(size: int, columns: int) -> Layout:
    check_links(2 * size * (1 + (columns < size)), "size", size)
    nodes = np.arange(size)
    left, upper = nodes[:-1][nodes[1:] % columns > 0], nodes[: max(size - columns, 0)]
    pairs = np.column_stack([np.r_[left, upper], np.r_[left + 1, upper + columns]])
    places = np.column_stack([nodes % columns, nodes // columns]) * np.float64(SPACING)
    return Layout.two_way(size, pairs, positions=places)


class Line(Sized):
    """Each node hears the one before and the one after."""

    def lay_out(self, rng: np.random.Generator) -> Layout:
        return _lattice(self.size, self.size)


class Ring(Sized):
    """A line whose ends are joined."""

    def lay_out(self, rng: np.random.Generator) -> Layout:
        return Layout.two_way(self.size, ring_pairs(self.size), positions=circle(self.size))


class Complete(Sized):
    """Every node hears every other."""

    def lay_out(self, rng: np.random.Generator) -> Layout:
        check_links(self.size * (self.size - 1), "size", self.size)
        return Layout.two_way(
            self.size, np.column_stack(np.triu_indices(self.size, 1)), None, circle(self.size)
        )


class Grid(Topology):
    """Rows of nodes, each linked to the four around it. Give `size`, or `rows` and `columns`."""

    size: int | None = Field(
        None, ge=1, le=MAX_NODES, description="Number of nodes; the last row may be short."
    )
    rows: int | None = Field(None, ge=1, description="Number of rows.")
    columns: int | None = Field(None, ge=1, description="Nodes in a row. Default: as square as can be.")

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.rows is None and self.size is None:
            raise BadKey("size", "give size, or rows and columns")
        if self.rows is not None and (self.columns is None or self.size is not None):
            raise BadKey("rows", "give rows together with columns, and without size")
        if (self.rows or 1) * (self.columns or 1) > MAX_NODES:
            raise BadKey("columns", f"a network may have at most {MAX_NODES:,} nodes")
        return self

    def lay_out(self, rng: np.random.Generator) -> Layout:
        size = self.size or (self.rows or 1) * (self.columns or 1)
        return _lattice(size, self.columns or math.isqrt(size - 1) + 1)
