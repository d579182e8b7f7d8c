"""What a node computes from the averages, and how much that magnifies their errors.

With regressors such as years, a consensus error of 1e-7 can grow to percents in the estimate. A node
can see this coming. If so, the averages only fix a centre and a scale, and the nodes average again in
those coordinates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nodes.shared import pack_normal_equations, unpack_normal_equations
from simulator import Floats

MAGNIFICATION = 100  # the estimate's tolerance, over that of consensus
LEAST_SCALE = 1e-3  # of an entry's standard deviation: the scale of its error when it is near zero


class Fit(NamedTuple):
    estimate: Floats
    covariance: Floats  # of its error, were the guess right
    magnified: bool


def _fit(estimate: Floats, spread: Floats, sensitivity: Floats) -> Fit:
    """`sensitivity` bounds each entry's change for a unit relative error in the averages."""
    covariance = spread @ spread.T
    scale = np.maximum(np.abs(estimate), LEAST_SCALE * np.sqrt(covariance.diagonal()))
    return Fit(estimate, covariance, bool((sensitivity > MAGNIFICATION * scale).any()))


class SharedMatrix:
    """Cases I and II, where only the readings need averaging."""

    def __init__(self, root: Floats, mean: Floats, matrix: Floats, information_form: bool) -> None:
        # The information vector C'y holds the same as Q'y, where C = QR, and that is well scaled.
        self.projection = np.linalg.qr(matrix).Q.T if information_form else np.eye(len(matrix))
        self.root, self.mean = root, mean
        self._matrix = self.projection @ matrix
        self.expected = self._matrix @ mean

    def solve(self, centre: Floats, average: Floats, precision: float) -> Fit:
        """Equation 1.68, for the weighted mean reading `centre` + `average` and a guessed precision sum."""
        rows = len(self._matrix)
        basis, triangle = np.linalg.qr(
            np.vstack([precision**0.5 * self._matrix @ self.root, np.eye(len(self.root))])
        )
        spread = self.root @ np.linalg.inv(triangle)
        gain = precision**0.5 * spread @ basis[:rows].T
        estimate = self.mean + gain @ (centre - self.expected + average)
        return _fit(estimate, spread, np.abs(gain) @ np.abs(average))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Case III, for the parameter b = mean + root (centre + scale theta)."""

    root: Floats
    mean: Floats
    centre: Floats
    scale: Floats

    @cached_property
    def _change(self) -> Floats:
        origin, axes = self.mean + self.root @ self.centre, self.root @ self.scale
        return np.block([[axes, -origin[:, None]], [np.zeros(len(origin)), 1]])

    def payload(self, rows: Floats) -> Floats:
        """The sensor's J and z for theta."""
        return pack_normal_equations(rows @ self._change)

    def solve(self, average: Floats, guess: float, tolerance: float) -> tuple[Fit, "Coordinates"]:
        """Equation 1.114, and coordinates that bring its matrix near I and its solution near 0."""
        information, pull = unpack_normal_equations(average, len(self.root))
        matrix = information + self.scale.T @ self.scale / guess
        vector = pull - self.scale.T @ self.centre / guess
        # Unfinished consensus can leave the matrix indefinite, and no eigenvalue is known below the error.
        norms = np.sqrt(np.abs(matrix.diagonal()))
        values, vectors = np.linalg.eigh(matrix / np.outer(norms, norms))
        whitening = vectors / norms[:, None] / np.sqrt(np.maximum(values, min(tolerance, 1 / MAGNIFICATION)))
        inverse = whitening @ whitening.T
        step, axes = inverse @ vector, self.root @ self.scale
        better = Coordinates(self.root, self.mean, self.centre + self.scale @ step, self.scale @ whitening)
        sensitivity = np.abs(axes @ inverse) @ norms * (norms @ np.abs(step))
        fit = _fit(self.mean + self.root @ better.centre, axes @ whitening / guess**0.5, sensitivity)
        return fit._replace(magnified=fit.magnified or values[0] < 1 / MAGNIFICATION), better
