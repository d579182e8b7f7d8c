"""The estimators, from the averages Z = avg(C'y) and G = avg(C'C). A `penalty` is gamma over a size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from nodes.field.basis import Basis
from nodes.field.kernels import Kernel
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
        rows = np.reshape(points, (-1, len(self.basis.domain)))
        if not self.basis.contains(rows).all():
            raise ValueError(f"the field is known only on the domain {self.basis.domain.tolist()}")
        return self.mean + self.basis(rows) @ self.coefficients


class CentralizedField:
    """Kernel ridge regression on all the readings (2.18, 2.20)."""

    def __init__(
        self, kernel: Kernel, gamma: float, sites: Floats, values: Floats, mean: float = 0.0
    ) -> None:
        self._kernel, self._sites, self._mean = kernel, sites, mean
        self._weights = np.linalg.solve(kernel(sites, sites) + gamma * np.eye(len(sites)), values - mean)

    def __call__(self, points: ArrayLike) -> Floats:
        rows = np.reshape(points, (-1, self._sites.shape[1]))
        pieces = np.array_split(rows, 1 + len(rows) // 2000)
        return self._mean + np.concatenate(
            [self._kernel(piece, self._sites) @ self._weights for piece in pieces]
        )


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
