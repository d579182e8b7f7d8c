"""Network size from the maxima of random draws. Equations are those of Varagnolo (2011), chapter 3.

Each of S nodes draws M uniforms, and f is a column's maximum. Then T = -sum(log f) has the Gamma law
with shape M and rate S (3.23-3.26).
"""

from functools import cache

from scipy.special import gammaincinv


def maximum_likelihood(statistic: float, shape: float) -> float:
    """M / T (3.26). Its mean is S M / (M - 1)."""
    return shape / statistic


def interval(statistic: float, shape: float, confidence: float) -> tuple[float, float]:
    """Exact and equal-tailed, since S T has the Gamma law of rate 1 whatever S is."""
    low, high = _quantiles(shape, confidence)
    return low / statistic, high / statistic


@cache
def _quantiles(shape: float, confidence: float) -> tuple[float, float]:
    return float(gammaincinv(shape, (1 - confidence) / 2)), float(gammaincinv(shape, (1 + confidence) / 2))
