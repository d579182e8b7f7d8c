"""Estimates of the size S from the statistic T.

T is a sum of independent Gamma(shape, S - j) variables, for j below `kept`. With M columns of draws, `shape`
is M/2 for averages (3.4-3.7) and M for extremes (3.23-3.26); `kept` is the number K of order statistics
that a column holds (3.59-3.64).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainccinv, gammaincinv

from simulator import Floats

_GRID = 20_000  # sizes at which a posterior without a closed form is evaluated
_TAIL = 1e-14


class Posterior(NamedTuple):
    map: float
    mmse: float
    credible_lower: float
    credible_upper: float


def maximum_likelihood(statistic: float, shape: float, kept: int = 1) -> float:
    """The root above K - 1 of sum 1 / (S - j) = T / shape (3.61)."""
    mean = statistic / shape
    if kept == 1:
        return 1 / mean
    low, high = max(kept / mean, kept - 1 + 1 / mean), kept - 1 + kept / mean
    return brentq(lambda size: (1 / (size - np.arange(kept))).sum() - mean, low, high, rtol=1e-14)


def integer(statistic: float, shape: float, kept: int = 1) -> int:
    """The likeliest whole number, which is not the nearest to the real-valued estimate."""
    return math.floor(kept / -math.expm1(-statistic / shape))


def unbiased(statistic: float, shape: float) -> float:
    """For K = 1 and a shape above 1. Its variance is S^2 / (shape - 2)."""
    return (shape - 1) / statistic


def unbiased_from_gaps(gaps: Floats, kept: int) -> float:
    """For K > 1: each column's gap 1 - (hi - lo) is Beta(K, S - K + 1), so (K - 1) / gap has mean S."""
    return float(np.mean((kept - 1) / gaps))


def posterior(
    statistic: float, shape: float, kept: int, prior_shape: float, prior_rate: float, confidence: float
) -> Posterior:
    """Under a Gamma prior on S (3.65). Table 3.1 lists the reciprocals of estimates of 1/S instead."""
    total, rate = prior_shape + kept * shape, prior_rate + statistic
    tails = np.array([1 - confidence, 1 + confidence]) / 2
    if kept == 1:
        return Posterior(max(total - 1, 0) / rate, total / rate, *gammaincinv(total, tails) / rate)

    def log_density(sizes: Floats) -> Floats:
        likelihood = shape * np.log(sizes[:, None] - np.arange(kept)).sum(axis=1)
        return likelihood + (prior_shape - 1) * np.log(sizes) - rate * sizes

    low = max(kept, math.floor(gammaincinv(total, _TAIL) / rate))
    high = kept + math.ceil(gammainccinv(total + 1, _TAIL) / rate)
    stride = 1 + (high - low) // _GRID
    sizes = np.arange(low, high + 1, stride, dtype=float)
    density = log_density(sizes)
    mass = np.exp(density - density.max())
    mass /= mass.sum()
    near = np.maximum(sizes[mass.argmax()] + np.arange(-stride, stride + 1), kept)
    return Posterior(
        near[log_density(near).argmax()], mass @ sizes, *sizes[mass.cumsum().searchsorted(tails)]
    )
