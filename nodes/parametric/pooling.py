"""Least squares from averages that are only as accurate as consensus.

Sums of raw squares would lose the answer to cancellation. So the nodes average in *stages*: each takes its
residuals from the fit so far, in coordinates that the last averages made orthonormal. The last stage moves
the fit by next to nothing, and its sum of squared residuals is accurate as it stands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from simulator import Floats

MOST_STAGES = 12
DEPENDENT = 5e-14  # of their sizes: a combination of columns that is smaller is only their rounding
WELL_CONDITIONED = 0.01  # the least eigenvalue of a correlation matrix that is safe to invert
SETTLED = 1e-4  # the share of the squared residuals that the last stage may still explain
ROUNDING = 4 * np.finfo(float).eps


class Pooled(NamedTuple):
    """What all rows together say, as means over the sensors. Rows are weighted by 1 / noise, if given."""

    solution: Floats  # one that has the least squared residuals
    spread: Floats  # F, with F' (mean J) F = I: a column for each direction that the rows determine
    free: Floats  # a column for each direction that they do not
    undetermined: Floats  # whether each entry of b has a part in those
    squares: Floats  # of a sensor's residuals: one sum, or one for each entry if each is a mean of its own
    rounding: Floats  # the root of `squares` that rounding alone could cause
    rows: float  # of a sensor, behind each sum
    precision: float  # the sum of their weights, or 1 / variance if C is shared
    settled: bool  # whether another stage would be no more accurate


@cache
def _upper(count: int) -> tuple[Floats, ...]:
    return np.triu_indices(count)


@dataclass(frozen=True, eq=False)
class OwnRows:
    """A stage for sensors that each hold rows [C y 1/noise]."""

    enough: ClassVar[int] = 6  # stages, for nodes that cannot agree on when to stop

    centre: Floats  # taken from each row of [C y]
    uncentre: Floats  # turns coefficients of the centred columns into b
    offset: Floats  # b, when those coefficients are 0
    sizes: Floats  # the largest magnitude in each column of C
    spans: Floats  # that in each centred column of [C y]
    axes: Floats
    free: Floats
    solution: Floats

    @staticmethod
    def extremes(rows: Floats) -> Floats:
        """What nodes take the maximum of, for `first`."""
        return np.concatenate([rows[:, :-1].max(axis=0), -rows[:, :-1].min(axis=0)])

    @classmethod
    def first(cls, extremes: Floats) -> Self:
        """Columns can be centred only if one of them is constant, and so takes up the difference."""
        high, low = extremes.reshape(2, -1) * [[1], [-1]]
        count = len(high) - 1
        centre, uncentre, offset = np.zeros(count + 1), np.eye(count), np.zeros(count)
        for constant in np.flatnonzero((high == low)[:-1] & (high[:-1] != 0))[:1]:
            centre = (high + low) / 2
            centre[constant] = 0
            uncentre[constant] -= centre[:-1] / high[constant]
            offset[constant] = centre[-1] / high[constant]
        sizes, spans = np.maximum(high, -low)[:-1], np.maximum(high - centre, centre - low)
        sizes = np.where(sizes > 0, sizes, 1.0)
        axes = np.diag(1 / np.where(spans[:-1] > 0, spans[:-1], sizes))
        return cls(centre, uncentre, offset, sizes, spans, axes, np.zeros((count, 0)), np.zeros(count))

    @cached_property
    def _change(self) -> Floats:
        """Free directions leave columns of zeros, so that every stage sends as many numbers."""
        change = np.eye(len(self.centre))
        change[:-1] = np.column_stack([self.axes, 0 * self.free, -self.solution])
        return change

    def payload(self, rows: Floats) -> Floats:
        weights = rows[:, -1]
        changed = (rows[:, :-1] - self.centre) @ self._change * weights[:, None]
        return np.append((changed.T @ changed)[_upper(len(self.centre))], [weights @ weights, len(rows)])

    def advance(self, average: Floats, tolerance: float) -> tuple[Pooled, Self]:
        """What the average of the payloads says, and the next stage."""
        gram = np.zeros_like(self._change)
        gram[_upper(len(gram))] = average[:-2]
        gram += np.triu(gram, 1).T
        weight, rows = np.abs(average[-2:])
        norms = np.sqrt(np.abs(gram.diagonal()[: self.axes.shape[1]]))
        dependent = norms <= DEPENDENT * weight**0.5 * np.linalg.norm(self._relative(self.axes), axis=0)
        kept = np.flatnonzero(~dependent)
        free, norms = np.hstack([self.free, self.axes[:, dependent]]), norms[kept]

        # Unfinished consensus can leave the matrix indefinite, and no eigenvalue is known below the error.
        values, vectors = np.linalg.eigh(gram[np.ix_(kept, kept)] / np.outer(norms, norms))
        roots = np.sqrt(np.maximum(values, min(tolerance, WELL_CONDITIONED / 100)))
        whitening = vectors / roots @ vectors.T / norms[:, None]
        spread, safe = self.axes[:, kept] @ whitening, bool((values >= WELL_CONDITIONED).all())
        step = whitening.T @ gram[kept, -1] * safe
        solution, explained, squares = self.solution + spread @ step, step @ step, gram[-1, -1]
        rounding = ROUNDING * weight**0.5 * (self.spans @ np.append(np.abs(solution), 1))

        # Turned so that a direction on its way to being found free has an axis to itself.
        axes = spread @ np.linalg.svd(self._relative(spread), full_matrices=False).Vh.T
        directions = np.abs(self._relative(free)) / np.linalg.norm(self._relative(free), axis=0)
        doubt = 10 * DEPENDENT * weight**0.5 * np.linalg.norm(self._relative(spread), axis=1)
        pooled = Pooled(
            self.offset + self.uncentre @ solution,
            self.uncentre @ spread,
            self.uncentre @ free,
            (directions > np.clip(doubt, DEPENDENT, 0.01)[:, None]).any(axis=1),
            np.maximum([squares - explained], 0),
            np.array([rounding]),
            rows,
            weight,
            safe and explained <= max(SETTLED * squares, rounding**2),
        )
        return pooled, replace(self, axes=axes, free=free, solution=solution)

    def _relative(self, directions: Floats) -> Floats:
        """As changes of b, with each entry in units of its column's size."""
        return self.sizes[:, None] * (self.uncentre @ directions)


@dataclass(frozen=True, eq=False)
class SharedRows:
    """A stage for sensors that share C, and each hold (y, noise variance)."""

    enough: ClassVar[int] = 2

    matrix: Floats
    design: Pooled  # of C alone
    separate: bool  # whether each entry of y measures one of b, in a unit and with a noise of its own
    informs: bool  # the information form
    sizes: Floats  # the largest magnitude of each entry of y
    solution: Floats

    @staticmethod
    def extremes(reading: Floats) -> Floats:
        return np.concatenate([reading[:-1], -reading[:-1]])

    @classmethod
    def first(cls, extremes: Floats, matrix: Floats, informs: bool) -> Self:
        high, low = extremes.reshape(2, -1) * [[1], [-1]]
        rows = np.column_stack([matrix, (high + low) / 2, np.ones(len(matrix))])
        design = pool_exactly(OwnRows.first(OwnRows.extremes(rows)), [rows])
        if separate := np.array_equal(matrix, np.eye(len(matrix))):
            design = design._replace(spread=matrix, solution=rows[:, -2])
        return cls(matrix, design, separate, informs, np.maximum(high, -low), design.solution)

    @cached_property
    def _basis(self) -> Floats:
        return self.matrix @ self.design.spread

    def _sums(self, squares: Floats) -> Floats:
        return squares if self.separate else squares.sum(keepdims=True)

    def payload(self, reading: Floats) -> Floats:
        residuals = reading[:-1] - self.matrix @ self.solution
        sent = residuals @ self._basis if self.informs else residuals
        return np.concatenate([sent, self._sums(residuals**2), [1]]) / reading[-1]

    def advance(self, average: Floats, tolerance: float) -> tuple[Pooled, Self]:
        weight, count = abs(average[-1]), len(self.matrix) if self.separate else 1
        sent, squares = average[: -1 - count] / weight, average[-1 - count : -1]
        step = sent if self.informs else sent @ self._basis
        solution, explained = self.solution + self.design.spread @ step, weight * self._sums(step**2)
        terms = self.sizes + np.abs(self.matrix) @ np.abs(solution)
        rounding = ROUNDING * np.sqrt(weight * self._sums(terms**2))
        pooled = self.design._replace(
            solution=solution,
            spread=self.design.spread / weight**0.5,
            squares=np.maximum(squares - explained, 0),
            rounding=rounding,
            rows=len(self.matrix) / count,
            precision=weight,
            settled=bool((explained <= np.maximum(SETTLED * squares, rounding**2)).all()),
        )
        return pooled, replace(self, solution=solution)


Stage = OwnRows | SharedRows


def pool_exactly(stage: Stage, readings: Sequence[Floats]) -> Pooled:
    """What the stages come to under exact consensus."""
    for _ in range(MOST_STAGES):
        total = np.asarray(sum(map(stage.payload, readings)))
        pooled, stage = stage.advance(total / len(readings), 1e-12)
        if pooled.settled:
            break
    return pooled
