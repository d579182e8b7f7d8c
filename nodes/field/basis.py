"""A kernel's eigenfunctions under a measure, worked out once for all nodes so that their signs agree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, lapack

from nodes.field.kernels import Covariance, Kernel, expand
from nodes.field.measures import Measure, SiteMeasure
from simulator import Floats

DEAD = 1e-12  # of the largest eigenvalue: below it, double precision gives noise
LINE = 1001
POINTS = {1: LINE, 2: 41, 3: 12}  # along each axis of a quadrature, by dimension
PLANE_TABLE = 121
_LOW_RANK = 300


def lattice(domain: Floats, count: int) -> Floats:
    axes = np.meshgrid(*(np.linspace(low, high, count) for low, high in domain), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(domain))


def quadrature(measure: Measure | SiteMeasure, domain: Floats) -> tuple[Floats, Floats]:
    """Points, and the measure of the cell around each."""
    if isinstance(measure, SiteMeasure):
        points, counts = np.unique(measure.sites, axis=0, return_counts=True)
        return points, counts / counts.sum()
    count = POINTS[len(domain)]
    weights = np.diff(measure.cdf((np.arange(count + 1) - 0.5) / (count - 1)))
    return lattice(domain, count), reduce(np.outer, [weights] * len(domain)).ravel()


@dataclass(frozen=True, eq=False)
class Basis(ABC):
    kernel: Kernel
    measure: Measure | SiteMeasure
    domain: Floats  # a row (low, high) for each axis
    eigenvalues: Floats
    tables: tuple[Floats, ...]  # the last axis of each is the mode

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @abstractmethod
    def __call__(self, points: ArrayLike) -> Floats:
        """The row C(x) of each point in the domain."""

    def first(self, count: int) -> "Basis":
        return _first(self, min(count, len(self)))

    @cached_property
    def quadrature(self) -> tuple[Floats, Floats]:
        return quadrature(self.measure, self.domain)

    @cached_property
    def means(self) -> Floats:
        """Of each mode, under the measure."""
        points, weights = self.quadrature
        return weights @ self(points)

    @cached_property
    def tails(self) -> tuple[float, float]:
        """gamma times the constants gamma_a and gamma_b (2.60, 2.61): what the dropped modes can add."""
        points, weights = self.quadrature
        rows = self(points)
        rest = self.kernel(points, points) - (rows * self.eigenvalues) @ rows.T
        tail = np.sqrt(np.square(rest, out=rest) @ weights)
        return float(tail.max()), float((tail * np.linalg.norm(rows, axis=1)).max())


class _Expanded(Basis):
    """By Nystrom's formula. Its one table is [quadrature point, mode]."""

    def __call__(self, points: ArrayLike) -> Floats:
        rows = np.reshape(points, (-1, len(self.domain)))
        return expand(self.kernel, rows, self.quadrature[0], self.tables[0])


class _Tabulated(Basis):
    """Tables [point, mode] for each axis, to be multiplied, or one [point, point, mode]."""

    def __call__(self, points: ArrayLike) -> Floats:
        low, high = self.domain.T
        last = len(self.tables[0]) - 1
        place = (np.reshape(points, (-1, len(low))) - low) * (last / (high - low))
        cell = np.minimum(place.astype(np.intp), last - 1)
        past = place - cell
        if self.tables[0].ndim == 3:
            table, (i, j), (u, v) = self.tables[0], cell.T, past.T[..., None]
            near, far = ((1 - v) * table[row, j] + v * table[row, j + 1] for row in (i, i + 1))
            return (1 - u) * near + u * far
        factors = []
        for axis, (table, slope) in enumerate(zip(self.tables, self._slopes, strict=True)):
            factors.append(slope.take(cell[:, axis], axis=0))
            factors[-1] *= past[:, axis, None]
            factors[-1] += table.take(cell[:, axis], axis=0)
        return reduce(np.multiply, factors)

    @cached_property
    def _slopes(self) -> list[Floats]:
        return [np.diff(table, axis=0) for table in self.tables]

    @cached_property
    def means(self) -> Floats:
        if len(self.tables) == 1:
            return super().means
        weights = quadrature(self.measure, self.domain[:1])[1]  # finer than the whole domain's
        return reduce(np.multiply, [weights @ table for table in self.tables])


@lru_cache(maxsize=16)
def _first(basis: Basis, count: int) -> Basis:
    tables = tuple(np.ascontiguousarray(table[..., :count]) for table in basis.tables)
    return replace(basis, eigenvalues=basis.eigenvalues[:count], tables=tables)


def eigenbasis(kernel: Kernel, measure: Measure | SiteMeasure, domain: ArrayLike, most: int) -> Basis:
    """At most `most` modes, without the numerically dead ones."""
    return _eigenbasis(kernel, measure, tuple(np.ravel(domain).astype(float).tolist()), most)


@lru_cache(maxsize=4)
def _eigenbasis(
    kernel: Kernel, measure: Measure | SiteMeasure, bounds: tuple[float, ...], most: int
) -> Basis:
    domain = np.reshape(bounds, (-1, 2))
    if isinstance(measure, SiteMeasure) or (len(domain) == 3 and not kernel.separable):
        values, spread = _expansion(kernel, *quadrature(measure, domain), most)
        return _Expanded(kernel, measure, domain, values, (spread,))
    if len(domain) == 1 or not kernel.separable:
        values, table = _tabulate(kernel, measure, domain, most)
        return _Tabulated(kernel, measure, domain, values, (table,))
    factors, tables = zip(*(_tabulate(kernel, measure, axis[None], most) for axis in domain), strict=True)
    products = reduce(np.outer, factors).ravel()
    order = np.argsort(-products, kind="stable")[: min(most, np.count_nonzero(products > DEAD * products[0]))]
    modes = np.unravel_index(order, [len(values) for values in factors])
    chosen = tuple(table[:, mode] for table, mode in zip(tables, modes, strict=True))
    return _Tabulated(kernel, measure, domain, products[order], chosen)


def _tabulate(kernel: Kernel, measure: Measure, domain: Floats, most: int) -> tuple[Floats, Floats]:
    points, weights = quadrature(measure, domain)
    if len(domain) == 1:
        return nystrom(kernel, points, weights, most, points)
    values, table = nystrom(kernel, points, weights, most, lattice(domain, PLANE_TABLE))
    return values, table.reshape(PLANE_TABLE, PLANE_TABLE, -1)


def nystrom(
    kernel: Covariance, points: Floats, weights: Floats, most: int, at: Floats
) -> tuple[Floats, Floats]:
    """Live eigenvalues, and eigenfunctions `at` these points, also where the measure vanishes."""
    values, spread = _expansion(kernel, points, weights, most)
    table = expand(kernel, at, points, spread)
    leading = (np.abs(table) > 1e-6 * np.abs(table).max(axis=0)).argmax(axis=0)
    return values, table * np.sign(table[leading, np.arange(len(values))])


def _expansion(kernel: Covariance, points: Floats, weights: Floats, most: int) -> tuple[Floats, Floats]:
    """Live eigenvalues, and each eigenfunction as a sum of kernels centred on the points."""
    roots = np.sqrt(weights)
    values, vectors = _largest_eigenpairs(roots[:, None] * kernel(points, points) * roots, most)
    alive = values > DEAD * values[0]
    return values[alive], roots[:, None] * vectors[:, alive] / values[alive]


def _largest_eigenpairs(matrix: Floats, most: int) -> tuple[Floats, Floats]:
    """A smooth kernel's matrix has low rank, which a pivoted Cholesky factor finds far faster than `eigh`."""
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, lower=1, tol=1e-15 * matrix.diagonal().max())
    if rank <= _LOW_RANK:
        vectors, singular, _ = np.linalg.svd(
            np.tril(factor[:, :rank])[np.argsort(pivots)], full_matrices=False
        )
        return singular[:most] ** 2, vectors[:, :most]
    values, vectors = eigh(matrix, subset_by_index=(max(len(matrix) - most, 0), len(matrix) - 1))
    return values[::-1], vectors[:, ::-1]


def inside(domain: Floats, points: Floats) -> Floats:
    return np.all((domain[:, 0] <= points) & (points <= domain[:, 1]), axis=-1)
