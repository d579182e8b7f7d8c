"""The exact law of the statistic T, and what follows from it. `estimators` explains the arguments."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv

from simulator import Floats


class Moments(NamedTuple):
    mean: float
    variance: float
    mean_square_error: float


def cdf(statistic: float, size: float, shape: float, kept: int = 1) -> float:
    """P(T <= statistic), as a mixture of Gamma laws of rate S, in which nothing cancels.

    Gamma(shape, S - j) is Gamma(shape + n, S) with n negative binomial, of failure chance j / S.
    """
    if kept == 1:
        return float(gammainc(shape, size * statistic))
    failure = np.arange(1, kept) / size
    mean, variance = (shape * (failure / (1 - failure) ** power).sum() for power in (1, 2))
    length = fft.next_fast_len(math.ceil(mean + 10 * math.sqrt(variance) - 40 / math.log(failure[-1])) + 2)
    roots = np.exp(-2j * np.pi * np.arange(length // 2 + 1) / length)
    generating = np.exp(-shape * sum(np.log(1 + chance / (1 - chance) * (1 - roots)) for chance in failure))
    return float(fft.irfft(generating, length) @ gammainc(kept * shape + np.arange(length), size * statistic))


def limit(statistic: float, shape: float, kept: int, level: float) -> float:
    """The size at which P(T <= statistic) is `level`; for K > 1, at least K."""
    low = float(gammaincinv(kept * shape, level)) / statistic
    if kept == 1:
        return low
    # T lies between Gamma(K shape, S) and Gamma(K shape, S - K + 1), which brackets the root.
    low, high = max(low, kept), low + kept
    if cdf(statistic, low, shape, kept) >= level:
        return low
    return brentq(lambda size: cdf(statistic, size, shape, kept) - level, low, high, rtol=1e-12)


def interval(statistic: float, shape: float, kept: int = 1, confidence: float = 0.95) -> tuple[float, float]:
    """Exact and equal-tailed."""
    return limit(statistic, shape, kept, (1 - confidence) / 2), limit(
        statistic, shape, kept, (1 + confidence) / 2
    )


def moments(size: float, shape: float) -> Moments:
    """Of the maximum-likelihood estimate for K = 1, which is inverse-gamma (3.14-3.17, corrected)."""
    mean = size * shape / (shape - 1) if shape > 1 else math.inf
    variance = mean**2 / (shape - 2) if shape > 2 else math.inf
    return Moments(mean, variance, variance + (mean - size) ** 2)


def effective_size(weights: Floats) -> float:
    """The size that a node counts when its unfinished average gives the draws these weights."""
    return float(1 / np.square(weights).sum())
