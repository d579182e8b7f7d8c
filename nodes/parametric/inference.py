"""From pooled rows to an estimate, its noise and its error, with or without a prior."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc, stdtrit

from nodes.parametric.model import upper_triangle
from nodes.parametric.pooling import Pooled
from simulator import Floats

CONFIDENCE = 0.95
IMPLAUSIBLE = 1e-4  # a chance below which the data contradict a given prior or noise
NOISE_FACTOR = 1.5  # many rows can prove a smaller mistake in the noise, which does little harm


class Prior(NamedTuple):
    root: Floats | None  # L, with L L' its covariance; None if there is no prior
    mean: Floats


class Inference(NamedTuple):
    estimate: Floats
    covariance: Floats  # NaN if the noise is unknown; infinite on the diagonal for an undetermined entry
    noise: Floats  # in units of the given noise, if there is one
    freedom: float  # the degrees of freedom of that noise

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def margin(self) -> Floats:
        """Half the interval's width, by Student's t."""
        return stdtrit(self.freedom, (1 + CONFIDENCE) / 2) * self.standard_error


def residual_noise(pooled: Pooled, size: float) -> tuple[Floats, float]:
    """The noise that the residuals of `size` sensors show, and its degrees of freedom."""
    freedom = size * pooled.rows - pooled.spread.shape[1] / len(pooled.squares)
    if not freedom > 0.5:  # the count of rows is an average, and so not quite whole
        return np.full_like(pooled.squares, np.nan), 0.0
    return np.sqrt(size * pooled.squares / freedom), freedom


def infer(pooled: Pooled, size: float, prior: Prior, noise_given: bool) -> Inference:
    """Without a prior, of all least-squares solutions the one nearest to `prior.mean`."""
    noise, freedom = (np.ones(1), np.inf) if noise_given else residual_noise(pooled, size)
    spread = pooled.spread * np.nan_to_num(noise) / size**0.5
    if prior.root is not None:
        estimate, spread, _ = _with_prior(pooled, spread, prior.root, prior.mean)
        unbounded = np.zeros(len(estimate), bool)
    else:
        unbounded = pooled.undetermined
        free = pooled.free / np.linalg.norm(pooled.free, axis=0)
        excess = np.linalg.lstsq(free[unbounded], (pooled.solution - prior.mean)[unbounded])[0]
        estimate = pooled.solution - free @ excess
    covariance = spread @ spread.T if freedom else np.full((len(estimate),) * 2, np.nan)
    covariance[unbounded] = covariance[:, unbounded] = np.nan
    covariance[unbounded, unbounded] = np.inf
    return Inference(estimate, covariance, noise, freedom)


def _with_prior(pooled: Pooled, spread: Floats, root: Floats, mean: Floats) -> tuple[Floats, Floats, float]:
    """The posterior mean, a root of its covariance, and the chi-squared distance of data from prior.

    With b = solution + [spread free] theta, the rows say that the first entries of theta are N(0, I).
    """
    axes, count = np.hstack([spread, pooled.free]), len(mean)
    believed = np.linalg.solve(root, np.column_stack([axes, mean - pooled.solution]))
    rows = np.vstack([believed, np.eye(spread.shape[1], count + 1), np.zeros(count + 1)])
    # Householder's method keeps the digits of light rows if the heavy ones come first.
    triangle = upper_triangle(rows[np.argsort(-np.abs(rows[:, :-1]).max(axis=1))])
    posterior = axes @ np.linalg.inv(triangle[:count, :count])
    return pooled.solution + posterior @ triangle[:count, count], posterior, triangle[count, count] ** 2


def contradictions(pooled: Pooled, size: int, prior: Prior, noise_given: bool) -> dict[str, str]:
    """Sentences for the summary, about a given prior or noise that the rows rule out."""
    found = {}
    noise, freedom = residual_noise(pooled, size)
    if noise_given and freedom:
        statistic = freedom * noise**2
        rare = np.minimum(chdtr(freedom, statistic), chdtrc(freedom, statistic)) < IMPLAUSIBLE / 2
        wrong = noise[rare & ((noise > NOISE_FACTOR) | (noise < 1 / NOISE_FACTOR))]
        if len(wrong):
            found["noise_conflict"] = (
                f"the data contradict `noise`: the residuals are {wrong.max():.3g} times as large, so the "
                "covariance is wrong. Remove the key to have the noise estimated."
            )
    # A noise that was given too low is no fault of the prior.
    noise = np.fmax(noise, 1) if noise_given else noise
    rank = pooled.spread.shape[1]
    if prior.root is not None and rank and not np.isnan(noise).any():
        distance = _with_prior(pooled, pooled.spread * noise / size**0.5, prior.root, prior.mean)[2]
        if chdtrc(rank, distance) < IMPLAUSIBLE:
            found["prior_conflict"] = (
                f"the data contradict `prior`: least squares lies {distance**0.5:.3g} standard deviations "
                "from `prior_mean`. Widen the prior, or remove it."
            )
    return found
