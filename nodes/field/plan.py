"""The sizes that nodes settle before the first average, and the diagonal method's virtual scenarios."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nodes.field.basis import Basis
from nodes.field.certificates import Sizes, distance_terms
from nodes.field.estimators import shrink
from nodes.field.keys import FieldKeys
from nodes.field.measures import draw_sites
from simulator import Floats

_TUNING = 10 ** np.linspace(-2, 2, 17)
POOLED_FROM, USUAL_POOL = 2000, 200


def sensor_counts(keys: FieldKeys, count: Mapping[str, float]) -> Sizes:
    """The given limits and guess, completed from the count. Without its upper limit, `high` is NaN."""
    guess = count["estimate"] if keys.size_guess == "estimate" else keys.size_guess
    guess = min(max(guess, keys.size_min or 1), keys.size_max or math.inf)
    low = keys.size_min or max(1, min(count["lower"], guess))
    return Sizes(low, guess, keys.size_max or max(count["upper"], guess))


@dataclass(frozen=True, eq=False)
class Candidates:
    """The diagonal estimates that await a certificate: one, or one for each gamma that tuning tries."""

    keys: FieldKeys
    basis: Basis
    gamma: float
    sensors: Sizes
    sizes: Sizes
    z: Floats
    refined: tuple[Floats, Floats] | None = None  # an estimate, and the measured residual of its equations

    @cached_property
    def gammas(self) -> Floats:
        return self.gamma * (_TUNING if self.keys.tune else np.ones(1))

    @cached_property
    def estimates(self) -> Floats:
        if self.refined:
            return self.refined[0][None]
        return shrink(self.basis.eigenvalues, self.gammas[:, None] / self.sizes.guess, self.z)

    @cached_property
    def norms(self) -> Floats:
        return np.linalg.norm(self.estimates, axis=1)

    @cached_property
    def certifiable(self) -> bool:
        """False for a field of zero, and when the count gave no upper limit."""
        return bool(self.norms[0] > 0 and self.sizes.high > 0)

    @cached_property
    def _mismatch(self) -> Floats:
        penalties = self.gamma / np.array([[self.sizes.low], [self.sizes.high]])
        if self.keys.tune:
            return np.abs(self.gammas / self.sizes.guess - penalties).max(axis=0)
        return penalties[0] - penalties[1]

    @cached_property
    def pool(self) -> int:
        if self.keys.virtual_pool == "auto":
            return USUAL_POOL * (self.sizes.low >= POOLED_FROM)
        return 0 if self.keys.virtual_pool == "none" else self.keys.virtual_pool

    def virtual_moments(self, rng: np.random.Generator, pool_seed: int) -> Floats:
        """Over this node's virtual scenarios, the means of each d_i and of its square."""
        total: Floats = np.zeros((2, len(self.gammas)))
        for _ in range(self.keys.virtual_draws):
            terms = _pooled(self, pool_seed, int(rng.integers(self.pool))) if self.pool else self.virtual(rng)
            total += terms, terms**2
        return total / self.keys.virtual_draws

    def virtual(self, rng: np.random.Generator) -> Floats:
        """Equations 2.63 to 2.69. Virtual sensors move as the real ones do, or the certificate fails."""
        basis, keys = self.basis, self.keys
        if keys.walk:
            sites = draw_sites(
                keys.reading_range, keys.walk, basis.measure, basis.domain, rng, round(self.sensors.low)
            )[1]
        else:
            sites = basis.measure.draw(rng, basis.domain, round(self.sizes.low))
        rows = basis(sites)
        gram = rows.T @ rows * (self.sizes.low / len(rows))
        residual = self.refined[1] if self.refined else None
        terms = distance_terms(
            basis.eigenvalues,
            self.gamma,
            self.sizes,
            gram,
            self.estimates,
            self._mismatch,
            residual,
        )
        return terms[0] + terms[1]


@lru_cache(maxsize=10_000)
def _pooled(candidates: Candidates, seed: int, index: int) -> Floats:
    return candidates.virtual(np.random.default_rng([seed, index]))
