"""Which guesses of the size S make the distributed estimate beat a sensor's own.

"Beats" means that its error covariance is no larger in any direction. An interval is (lowest, highest).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from nodes.parametric.model import Model, largest_square
from simulator import Floats

Interval = tuple[Any, Any]  # of numbers, or of arrays with one for each sensor


class DistanceBounds(NamedTuple):
    weighted: float  # in the norm of P, of J or of P + J
    euclidean: float


def g1(size: float, weight: ArrayLike) -> Interval:
    """For any prior, given the sensor's relative weight eta (Theorem 11, Corollary 16)."""
    eta = np.asarray(weight, float)
    highest = size + np.sqrt(size * (size - eta))
    return size * eta / highest, highest


def g1_all(size: float, weights: ArrayLike) -> Interval:
    """Every sensor gains (Corollaries 13, 17)."""
    return g1(size, np.max(weights))


def g1_mean(size: float) -> Interval:
    """The mean of the local covariances is beaten, though the best sensor may lose (Theorem 14)."""
    return g1(size, 1.0)


def g2(size: float, weight: ArrayLike, weakest_mode: float) -> Interval:
    """For a known prior: the roots 1.76, which correct Corollary 6. Exact if all sensors share one C."""
    share = np.asarray(weight, float) / size
    if weakest_mode == np.inf:
        return 0 * share, np.inf + share
    root = np.sqrt((1 - share) * (1 + share * weakest_mode))
    with np.errstate(divide="ignore"):
        return size * share / (1 + root), size * (1 + root) / np.maximum(1 - (1 - share) * weakest_mode, 0)


def variance_ratios(model: Model, guess: float) -> Floats:
    """For each sensor, the largest ratio mu of distributed to local variance. At most 1 is a gain."""
    local = np.linalg.inv(np.linalg.cholesky(model.local()[1]))
    return largest_square(local @ np.linalg.cholesky(model.distributed(guess)[1]))


def g3(model: Model) -> Interval:
    """The exact interval for each sensor, in every case.

    With rho = S / guess, sensor i gains when U_i diag(t) U_i' <= I, where U_i is its share of the modes
    and t = (rho^2 + lambda) / (2 rho + lambda - 1) is positive. Unlike mu, that does not stick at 1 when
    a direction goes unobserved. t falls with lambda, so G2 of the extreme modes brackets each end.
    """
    (strengths, shares), size = model.modes, model.size

    def slack(guess: Floats, sensors: Any) -> Floats:
        ratio = size / guess[:, None]
        stretch = (ratio**2 + strengths) / np.maximum(2 * ratio + strengths - 1, 1e-100)
        return 1 / np.maximum(largest_square(shares[sensors] * np.sqrt(stretch)[:, None]), 1e-100) - 1

    inner = g2(size, model.relative_weights, model.weakest_mode)
    if len(strengths) == 0:
        return inner
    outer = g2(size, model.relative_weights, strengths[0])
    # Past this guess, the weakest mode is estimated worse than by the prior alone.
    ceiling = g2(size, 0.0, model.weakest_mode)[1]
    lowest = _boundary(slack, inner[0], outer[0])
    return lowest, _boundary(slack, inner[1], np.minimum(outer[1], ceiling))


def _boundary(slack: Any, safe: Floats, furthest: Floats) -> Floats:
    """Where `slack` changes sign between these guesses, for all sensors at once."""
    ends = safe.copy()
    sensors = np.flatnonzero(safe != furthest)
    sensors = sensors[slack(safe[sensors], sensors) > 1e-12]
    ends[sensors] = furthest[sensors]
    sensors = sensors[slack(furthest[sensors], sensors) < 0]
    if len(sensors):
        bracket = np.sort([1 / safe[sensors], 1 / furthest[sensors]], axis=0)  # finite, unlike the guesses
        with np.errstate(divide="ignore"):
            found = find_root(
                lambda inverse, which: slack(1 / inverse, which),
                bracket,
                args=(sensors,),
                tolerances={"xrtol": 1e-9},
            )
        ends[sensors] = 1 / found.x
    return ends


def g4(model: Model, guess: float) -> DistanceBounds:
    """Bounds on |b_d - b_c| / |b_d - prior mean|, for any data.

    Theorems 8 and 19 lack the factor in the prior's condition number, which the Euclidean norm needs.
    """
    mismatch, skew = abs(model.size / guess - 1), np.linalg.cond(model.root)
    return DistanceBounds(mismatch / (1 + model.weakest_mode), mismatch * (skew + 1 / skew) / 2)
