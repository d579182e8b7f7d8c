"""Bounds on the relative distance to the reduced and to the centralized estimate."""

import math
from typing import NamedTuple

import numpy as np

from nodes.field.basis import Basis
from nodes.field.estimators import reduced
from simulator import Floats


class Sizes(NamedTuple):
    """Numbers of measurements: S_min, S_g and S_max."""

    low: float
    guess: float
    high: float


def distance_terms(
    eigenvalues: Floats,
    gamma: float,
    sizes: Sizes,
    gram: Floats,
    b: Floats,
    mismatch: Floats,
    residual: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The two terms of d_i (2.69), for a stack of estimates b, from the F'F of one virtual scenario.

    `mismatch` bounds how far each estimate's penalty is from gamma / S. The residual of the normal
    equations is U_i b, unless it was measured.
    """
    residual = b - b @ gram / sizes.low if residual is None else residual
    solved = reduced(
        eigenvalues, gamma / sizes.high, gram / sizes.high, np.vstack([b / eigenvalues, residual])
    )
    norms = np.linalg.norm(solved, axis=1).reshape(2, -1) / np.linalg.norm(b, axis=1)
    return mismatch * norms[0], norms[1]


def spread_bound(mean: Floats, mean_square: Floats, deviations: float) -> Floats:
    return mean + deviations * np.sqrt(np.maximum(mean_square - mean**2, 0))


def cantelli(confidence: float) -> float:
    """The k of 2.74."""
    return math.sqrt(confidence / (1 - confidence))


def matrix_certificate(eigenvalues: Floats, gamma: float, sizes: Sizes, gram: Floats, z: Floats) -> float:
    """Under matrix consensus only the size is uncertain, so try both its limits."""
    low, used, high = (reduced(eigenvalues, gamma / size, gram, z) for size in sizes)
    return float(np.linalg.norm([low - used, high - used], axis=1).max() / (np.linalg.norm(used) or 1))


def to_centralized(basis: Basis, gamma: float, sizes: Sizes, misfit: float, to_reduced: float) -> float:
    """Equation 2.75, where `misfit` is r_ave. It rests on step 2.97, which is not true in general."""
    gamma_a, gamma_b = (tail / gamma for tail in basis.tails)
    return gamma_a * sizes.high * misfit + (1 + gamma_b * sizes.high) * to_reduced
