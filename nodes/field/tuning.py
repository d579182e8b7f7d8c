"""Chooses the kernel's length and gamma under which the readings are likeliest."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nodes.field.kernels import Kernel
from simulator import Floats

USUAL_GAMMA = 0.3
GAMMAS = np.geomspace(1e-10, 1e3, 13 * 20 + 1)
LONGEST = 30  # sides of the box around the sites. A field that is nearly a plane wants a long kernel
STRIDE, HALVINGS = 1.6, 4  # the lengths first tried are this factor apart
BLOCK = 400  # sites. The cost is cubic, so more are split into blocks that count as independent
PULL = 1e-3  # towards the usual values, which thus win where the readings cannot tell


class _Sites(NamedTuple):
    """Readings at one site tell of the field by their mean, and of the noise by their scatter."""

    points: Floats
    counts: Floats
    means: Floats
    scatter: float  # the sum of squares about the means


def choose(
    kernel: Kernel, gamma: float | None, side: float, sites: Floats, values: Floats
) -> tuple[Kernel, float]:
    """Whatever is not given. The field's variance is at its likeliest too, so the unit does not matter."""
    usual, free = kernel.scaled_to(side), kernel.lacks_length
    if not (free or gamma is None) or len(values) < 3 or np.ptp(values) == 0:
        return usual, gamma or USUAL_GAMMA
    merged = _merged(sites, values / np.abs(values).max())
    gammas = GAMMAS if gamma is None else np.array([gamma])
    blocks = _blocks(merged.points, np.arange(len(merged.points)))

    def trial(candidate: Kernel) -> tuple[float, Kernel, float]:
        costs = _deviance(candidate, gammas, merged, blocks) + PULL * np.log(gammas / USUAL_GAMMA) ** 2
        pull = PULL * math.log((candidate.length or 1) / (usual.length or 1)) ** 2
        return costs.min() + pull, candidate, gamma or _rounded(gammas[costs.argmin()])

    def best_of(lengths: Floats, *others: tuple[float, Kernel, float]) -> tuple[float, Kernel, float]:
        trials = [trial(kernel.model_copy(update={"length": _rounded(length)})) for length in lengths]
        return min([*others, *trials], key=lambda found: found[0])

    if not free or len(merged.points) == 1:
        return trial(usual)[1:]
    gaps = KDTree(merged.points).query(merged.points, k=2)[0][:, 1]
    longest = LONGEST * np.ptp(merged.points, axis=0).max()
    shortest = max(np.quantile(gaps, 0.1) / 2, 1e-12 * longest)
    best = best_of(shortest * STRIDE ** np.arange(math.log(longest / shortest, STRIDE) + 1))
    for halving in range(1, HALVINGS + 1):
        best = best_of(best[1].length * STRIDE ** (np.array([-1, 1]) / 2**halving), best)
    return best[1:]


def _deviance(kernel: Kernel, gammas: Floats, sites: _Sites, blocks: list[Floats]) -> Floats:
    """Minus twice the logarithm of the likelihood, up to a constant, for each gamma."""
    count = sites.counts.sum()
    squares, log_determinant = sites.scatter / gammas, (count - len(sites.points)) * np.log(gammas)
    for block in blocks:
        points, roots = sites.points[block], np.sqrt(sites.counts[block])
        eigenvalues, vectors = np.linalg.eigh(roots[:, None] * kernel(points, points) * roots)
        variances = np.maximum(eigenvalues, 0) + gammas[:, None]
        squares += (((roots * sites.means[block]) @ vectors) ** 2 / variances).sum(axis=1)
        log_determinant += np.log(variances).sum(axis=1)
    return count * np.log(squares) + log_determinant


def _merged(sites: Floats, values: Floats) -> _Sites:
    points, first, place, counts = np.unique(
        sites, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if (values == values[first][place]).all():  # rows that are mere copies are no proof of no noise
        return _Sites(points, np.ones(len(points)), values[first], 0.0)
    means = np.bincount(place, values) / counts
    return _Sites(points, counts, means, float(np.sum((values - means[place]) ** 2)))


def _blocks(points: Floats, members: Floats) -> list[Floats]:
    """Halves the sites across their widest axis until each part is small enough."""
    if len(members) <= BLOCK:
        return [members]
    order = np.argsort(points[members, points[members].std(axis=0).argmax()], kind="stable")
    return [block for half in np.array_split(members[order], 2) for block in _blocks(points, half)]


def _rounded(value: float) -> float:
    """To three digits, so that a user who types the value in gets the very same field."""
    return float(f"{value:.3g}")
