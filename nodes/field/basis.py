"""A kernel's eigenfunctions under a measure, tabulated once for all nodes so that their signs agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, lapack

from nodes.field.kernels import Kernel
from nodes.field.measures import Measure
from simulator import Floats

DEAD = 1e-12  # of the largest eigenvalue: below it, double precision gives noise
LINE, PLANE, PLANE_TABLE = 1001, 41, 121  # points along each axis
_LOW_RANK = 300


def lattice(domain: Floats, count: int) -> Floats:
    axes = np.meshgrid(*(np.linspace(low, high, count) for low, high in domain), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(domain))


def quadrature(measure: Measure, domain: Floats) -> tuple[Floats, Floats]:
    """Points, and the measure of the cell around each."""
    count = LINE if len(domain) == 1 else PLANE
    weights = np.diff(measure.cdf((np.arange(count + 1) - 0.5) / (count - 1)))
    return lattice(domain, count), reduce(np.outer, [weights] * len(domain)).ravel()


@dataclass(frozen=True, eq=False)
class Basis:
    kernel: Kernel
    measure: Measure
    domain: Floats  # a row (low, high) for each axis
    eigenvalues: Floats
    tables: tuple[Floats, ...]  # [point, mode] for each axis, to be multiplied; or one [point, point, mode]

    def __len__(self) -> int:
        return len(self.eigenvalues)

    def __call__(self, points: ArrayLike) -> Floats:
        """The row C(x) of each point in the domain, by linear interpolation."""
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

    def first(self, count: int) -> "Basis":
        return _first(self, min(count, len(self)))

    def contains(self, points: Floats) -> Floats:
        return np.all((self.domain[:, 0] <= points) & (points <= self.domain[:, 1]), axis=-1)

    @cached_property
    def quadrature(self) -> tuple[Floats, Floats]:
        return quadrature(self.measure, self.domain)

    @cached_property
    def tails(self) -> tuple[float, float]:
        """gamma times the constants gamma_a and gamma_b (2.60, 2.61): what the dropped modes can add."""
        points, weights = self.quadrature
        rows = self(points)
        rest = self.kernel(points, points) - (rows * self.eigenvalues) @ rows.T
        tail = np.sqrt(np.square(rest, out=rest) @ weights)
        return float(tail.max()), float((tail * np.linalg.norm(rows, axis=1)).max())


@lru_cache(maxsize=16)
def _first(basis: Basis, count: int) -> Basis:
    tables = tuple(np.ascontiguousarray(table[..., :count]) for table in basis.tables)
    return replace(basis, eigenvalues=basis.eigenvalues[:count], tables=tables)


def eigenbasis(kernel: Kernel, measure: Measure, domain: ArrayLike, most: int) -> Basis:
    """At most `most` modes, without the numerically dead ones."""
    return _eigenbasis(kernel, measure, tuple(np.ravel(domain).astype(float).tolist()), most)


@lru_cache(maxsize=4)
def _eigenbasis(kernel: Kernel, measure: Measure, bounds: tuple[float, ...], most: int) -> Basis:
    domain = np.reshape(bounds, (-1, 2))
    if len(domain) == 1 or not kernel.separable:
        values, table = _tabulate(kernel, measure, domain, most)
        return Basis(kernel, measure, domain, values, (table,))
    (across, first), (along, second) = (_tabulate(kernel, measure, axis[None], most) for axis in domain)
    products = np.outer(across, along).ravel()
    order = np.argsort(-products, kind="stable")[: min(most, np.count_nonzero(products > DEAD * products[0]))]
    one, other = np.divmod(order, len(along))
    return Basis(kernel, measure, domain, products[order], (first[:, one], second[:, other]))


def _tabulate(kernel: Kernel, measure: Measure, domain: Floats, most: int) -> tuple[Floats, Floats]:
    points, weights = quadrature(measure, domain)
    if len(domain) == 1:
        return nystrom(kernel, points, weights, most)
    values, table = nystrom(kernel, points, weights, most, lattice(domain, PLANE_TABLE))
    return values, table.reshape(PLANE_TABLE, PLANE_TABLE, -1)


def nystrom(
    kernel: Callable[[Floats, Floats], Floats],
    points: Floats,
    weights: Floats,
    most: int,
    at: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Live eigenvalues, and eigenfunctions `at` these points, also where the measure vanishes."""
    roots, gram = np.sqrt(weights), kernel(points, points)
    values, vectors = _largest_eigenpairs(roots[:, None] * gram * roots, most)
    alive = values > DEAD * values[0]
    values, spread = values[alive], roots[:, None] * vectors[:, alive] / values[alive]
    strips = (
        [gram] if at is None else (kernel(strip, points) for strip in np.array_split(at, 1 + len(at) // 500))
    )
    table = np.vstack([strip @ spread for strip in strips])
    leading = (np.abs(table) > 1e-6 * np.abs(table).max(axis=0)).argmax(axis=0)
    return values, table * np.sign(table[leading, np.arange(len(values))])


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
