"""The estimators, from the averages Z = avg(C'y) and G = avg(C'C). A `penalty` is gamma over a size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve, lapack

from nodes.field.basis import Basis, inside
from nodes.field.kernels import Kernel, expand
from nodes.shared import unpack_normal_equations
from simulator import Floats


def shrink(eigenvalues: Floats, penalty: float | Floats, z: Floats) -> Floats:
    """The distributed estimator (2.53), which takes G to be the identity."""
    return eigenvalues * z / (eigenvalues + penalty)


def reduced(eigenvalues: Floats, penalty: float, gram: Floats, z: Floats) -> Floats:
    """(penalty / eigenvalues + G)^-1 Z (2.52), for one Z or a stack, with no division by an eigenvalue."""
    roots = np.sqrt(eigenvalues)
    matrix = roots[:, None] * gram * roots
    matrix.flat[:: len(roots) + 1] += penalty
    _, solved, indefinite = lapack.dposv(matrix, (roots * z).T)  # as unfinished consensus may leave it
    return solved.T * (math.nan if indefinite else roots)


@dataclass(frozen=True)
class FittedField:
    """The nodes' field. Call it with points of the domain, one to a row."""

    basis: Basis
    coefficients: Floats
    mean: float = 0.0

    def __call__(self, points: ArrayLike) -> Floats:
        rows = _as_rows(points, len(self.basis.domain))
        if not inside(self.basis.domain, rows).all():
            raise ValueError(f"the field is known only on the domain {self.basis.domain.tolist()}")
        return self.mean + self.basis(rows) @ self.coefficients


def field_from_sums(basis: Basis, penalty: float, sums: Floats, mean: float = 0.0) -> FittedField:
    """The matrix method's field. `sums` is the agreed average of `pack_normal_equations([C, y - mean])`."""
    gram, z = unpack_normal_equations(sums, len(basis))
    return FittedField(basis, reduced(basis.eigenvalues, penalty, gram, z), mean)


class CentralizedField:
    """Kernel ridge regression on all the readings (2.18, 2.20)."""

    def __init__(
        self, kernel: Kernel, gamma: float, sites: Floats, values: Floats, mean: float = 0.0
    ) -> None:
        self.kernel, self.gamma, self.sites, self.mean = kernel, gamma, sites, mean
        self.coefficients = cho_solve(self._factor(), values - mean)

    def __call__(self, points: ArrayLike) -> Floats:
        rows = _as_rows(points, self.sites.shape[1])
        return self.mean + expand(self.kernel, rows, self.sites, self.coefficients)

    def left_out_errors(self) -> Floats:
        """Each reading less its prediction from the others."""
        return self.coefficients / lapack.dpotri(*self._factor())[0].diagonal()

    def _factor(self) -> tuple[Floats, bool]:
        matrix = self.kernel(self.sites, self.sites)
        matrix.flat[:: len(matrix) + 1] += self.gamma
        return cho_factor(matrix, overwrite_a=True)


def _as_rows(points: ArrayLike, axes: int) -> Floats:
    if np.ndim(points) > 1 and axes > 1 and np.shape(points)[-1] != axes:
        raise ValueError(f"the field has {axes} dimensions, so each point needs {axes} coordinates")
    return np.reshape(points, (-1, axes))


def consistency_bound(
    size: int,
    delta: float,
    largest_reading: float,
    largest_kernel: float,
    coefficients: Floats,
    eigenvalues: Floats,
    truncation: float = 0.0,
) -> tuple[float, float]:
    """Proposition 30: a gamma, and the reduced estimator's distance to the truth with chance 1 - delta.

    `coefficients` are the true field's, and `truncation` the norm of what they leave out.
    """
    logarithm = math.log(4 / delta)
    roughness = math.sqrt(largest_kernel * np.sum(coefficients**2 / eigenvalues))
    bound = math.sqrt(2 * logarithm) * size**-0.25 * (3 * largest_reading + 2 * roughness) + truncation
    return 8 * largest_kernel * logarithm * math.sqrt(size), bound
