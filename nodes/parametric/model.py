"""The local, centralized and distributed estimators under exact consensus, with their error covariances.

Everything is computed from whitened rows by orthogonal factorizations, never from normal equations, so
that badly scaled regressors cost no accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator import Floats


class Modes(NamedTuple):
    strengths: Floats  # the nonzero eigenvalues of L' J L, falling
    shares: Floats  # [sensor, row, mode]: each sensor's part of the orthonormal left singular vectors


def whiten(matrix: ArrayLike, noise: ArrayLike, reading: ArrayLike) -> Floats:
    """R^(-1/2) [C y] for one sensor, given a noise variance or covariance matrix."""
    rows = np.column_stack([np.atleast_2d(matrix), np.atleast_1d(reading)]).astype(float)
    noise = np.asarray(noise, float)
    return np.linalg.solve(np.linalg.cholesky(noise), rows) if noise.ndim else rows / np.sqrt(noise)


def upper_triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def stack(sensors: Sequence[Floats]) -> Floats:
    """One array from whitened sensors of any lengths. Rotating rows, or adding zero ones, changes nothing."""
    columns = sensors[0].shape[1]
    rows = np.zeros((len(sensors), min(max(map(len, sensors)), columns - 1), columns))
    for index, sensor in enumerate(sensors):
        short = upper_triangle(sensor)[: columns - 1] if len(sensor) >= columns else sensor
        rows[index, : len(short)] = short
    return rows


@dataclass
class Model:
    root: Floats  # L, with L L' the prior covariance
    mean: Floats  # of the prior
    rows: Floats  # [sensor, row, column]: whitened, with the reading in the last column

    @classmethod
    def of(
        cls,
        prior: ArrayLike,
        matrices: Sequence[ArrayLike],
        noises: Sequence[ArrayLike],
        readings: Sequence[ArrayLike] | None = None,
        mean: ArrayLike = 0.0,
    ) -> "Model":
        """From the prior covariance, and each sensor's C, noise variance or covariance, and reading."""
        root = np.linalg.cholesky(np.atleast_2d(np.asarray(prior, float)))
        if readings is None:
            readings = [np.zeros(len(np.atleast_2d(matrix))) for matrix in matrices]
        sensors = [whiten(*sensor) for sensor in zip(matrices, noises, readings, strict=True)]
        return cls(root, np.full(len(root), mean, float), stack(sensors))

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def _standard(self) -> Floats:
        """The rows for a parameter whose prior is N(0, I)."""
        matrices, readings = self.rows[..., :-1], self.rows[..., -1]
        return np.dstack([matrices @ self.root, readings - matrices @ self.mean])

    @cached_property
    def _pooled(self) -> Floats:
        return upper_triangle(self._standard.reshape(-1, len(self.root) + 1))

    @cached_property
    def modes(self) -> Modes:
        matrix = self._standard[..., :-1].reshape(-1, len(self.root))
        left, singular, _ = np.linalg.svd(matrix, full_matrices=False)
        alive = singular > 1e-14 * singular[0]
        return Modes(singular[alive] ** 2, left[:, alive].reshape(*self.rows.shape[:2], alive.sum()))

    @property
    def weakest_mode(self) -> float:
        """The smallest nonzero eigenvalue of L' J L, or infinity if nothing is observed."""
        return float(self.modes.strengths.min(initial=np.inf))

    @cached_property
    def relative_weights(self) -> Floats:
        """Each sensor's eta: the largest eigenvalue of pinv(mean J) J_i."""
        return self.size * np.minimum(largest_square(self.modes.shares), 1)

    def local(self) -> tuple[Floats, Floats]:
        """Each sensor's estimate and error covariance when it goes alone (1.19)."""
        estimates, factor = self._solve(self._standard, 1.0)
        spread = self.root @ factor
        return estimates, spread @ spread.mT

    def centralized(self) -> tuple[Floats, Floats]:
        return self.distributed(self.size)

    def distributed(self, guess: float) -> tuple[Floats, Floats]:
        """The estimate and its error covariance, when the nodes take their number to be `guess` (1.114)."""
        ratio = self.size / guess
        estimate, factor = self._solve(self._pooled, ratio)
        observed = np.vstack([self._pooled[:, :-1] @ factor, ratio * factor])
        spread = self.root @ factor @ observed.T
        return estimate, spread @ spread.T

    def unfinished(self, weights: ArrayLike, guess: float) -> tuple[Floats, Floats]:
        """The same at a node whose averages give the sensors these weights, which sum to 1."""
        weight = np.asarray(weights, float)[:, None, None]
        columns = len(self.root) + 1
        estimate, factor = self._solve((np.sqrt(weight) * self._standard).reshape(-1, columns), 1 / guess)
        observed = np.vstack(
            [(weight * self._standard).reshape(-1, columns)[:, :-1] @ factor, factor / guess]
        )
        spread = self.root @ factor @ observed.T
        return estimate, spread @ spread.T

    def _solve(self, rows: Floats, penalty: float) -> tuple[Floats, Floats]:
        """Ridge regression on `rows`, or on a stack of them. Also F, with F F' = (penalty I + A'A)^-1."""
        count = len(self.root)
        ridge = np.broadcast_to(
            np.sqrt(penalty) * np.eye(count, count + 1), (*rows.shape[:-2], count, count + 1)
        )
        triangle = upper_triangle(np.concatenate([rows, ridge], axis=-2))[..., :count, :]
        factor = np.linalg.inv(triangle[..., :count])
        return self.mean + (self.root @ factor @ triangle[..., count:])[..., 0], factor


def largest_square(matrices: Floats) -> Floats:
    """The square of the largest singular value, for each in a stack."""
    if min(matrices.shape[-2:]) <= 1:
        return np.square(matrices).sum(axis=(-2, -1))
    gram = matrices @ matrices.mT if matrices.shape[-2] < matrices.shape[-1] else matrices.mT @ matrices
    return np.linalg.eigvalsh(gram)[..., -1]
