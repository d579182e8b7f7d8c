"""The check of the measure: is the mean of C(x) over the real sites what the measure predicts?

The readings play no part. The estimate leans towards the sites that it came from, so a check that
used it would take that lean for a wrong measure wherever modes are many beside the sensors.
"""

from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from nodes.field.basis import Basis
from nodes.field.certificates import Sizes
from nodes.field.keys import FieldKeys
from nodes.field.measures import draw_sites
from simulator import Floats

FALSE_RATE = 0.01
WALKERS = 2000


def alarm(keys: FieldKeys, basis: Basis, gamma: float, sensors: Sizes, sizes: Sizes, seen: Floats) -> bool:
    """Whether `seen`, the real mean, is too far off. Each mode counts as much as the estimate keeps of it."""
    if keys.walk:
        covariance = _walker_covariance(basis, keys.reading_range, keys.walk) / sensors.low
    else:
        covariance = (np.eye(len(basis)) - np.outer(basis.means, basis.means)) / sizes.low
    damping = basis.eigenvalues / (basis.eigenvalues + gamma / sizes.low)
    distance = np.sum((damping * (seen - basis.means)) ** 2)
    return bool(distance > _limit(damping[:, None] * covariance * damping))


def _limit(covariance: Floats) -> float:
    """Of a normal vector's squared length, from the chi-square law with the same three moments."""
    square = covariance @ covariance
    first, second, third = np.trace(covariance), np.trace(square), np.sum(square * covariance)
    if not third > 0:
        return np.inf
    freedom = second**3 / third**2
    return first + (chdtri(freedom, FALSE_RATE) - freedom) * np.sqrt(second / freedom)


@lru_cache(maxsize=16)
def _walker_covariance(basis: Basis, readings: tuple[int, int], walk: float) -> Floats:
    """Of one sensor's share in the mean. The sites of one walk are not independent."""
    rng, batch = np.random.default_rng(0), max(1, 20_000 // readings[1])
    shares = []
    for _ in range(0, WALKERS, batch):
        owners, sites = draw_sites(readings, walk, basis.measure, basis.domain, rng, min(batch, WALKERS))
        shares.append(np.add.reduceat(basis(sites) - basis.means, np.unique(owners, return_index=True)[1]))
    stacked = np.vstack(shares) / np.mean(readings)
    return stacked.T @ stacked / len(stacked)
