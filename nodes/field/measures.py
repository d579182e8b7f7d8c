"""Laws of the sensors' sites: on a box, the same on each axis, or that of the real sites themselves."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import betainc, ndtr, ndtri

from nodes.field.kernels import Kind
from simulator import BadKey, Floats

_KEYS = {
    "uniform": ("low", "high"),
    "beta": ("a", "b"),
    "normal": ("mean", "deviation"),
    "histogram": ("weights",),
}


class Measure(Kind):
    """A law along each axis. Its numbers are fractions of the domain's side."""

    kind: Literal["uniform", "beta", "normal", "histogram"] = Field("uniform", description="Its family.")
    low: float = Field(0.0, ge=0, le=1, description="`uniform`: its start.")
    high: float = Field(1.0, ge=0, le=1, description="`uniform`: its end.")
    a: float = Field(2.0, gt=0, description="`beta`: the first shape.")
    b: float = Field(2.0, gt=0, description="`beta`: the second shape.")
    mean: float = Field(0.5, ge=0, le=1, description="`normal`, cut off at the domain's ends: its mean.")
    deviation: float = Field(0.1, gt=0, description="`normal`: its standard deviation.")
    weights: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        (1.0,), description="`histogram`: of equal bins."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, keys in _KEYS.items():
            for key in keys:
                if kind != self.kind and getattr(self, key) != type(self).model_fields[key].default:
                    raise BadKey(key, f"belongs to `kind: {kind}`. Set that, or remove it.")
        if self.low >= self.high:
            raise BadKey("low", "must be below high")
        if not sum(self.weights) > 0:
            raise BadKey("weights", "need at least one above zero")
        return self

    def cdf(self, fractions: Floats) -> Floats:
        fractions = np.clip(fractions, 0, 1)
        if self.kind == "beta":
            return betainc(self.a, self.b, fractions)
        if self.kind == "normal":
            low, high = self._normal_ends()
            return (ndtr((fractions - self.mean) / self.deviation) - low) / (high - low)
        return np.interp(fractions, *self._knots())

    def draw(self, rng: np.random.Generator, domain: Floats, count: int) -> Floats:
        """Independent points in a domain, which has a row (low, high) for each axis."""
        shape = (count, len(domain))
        if self.kind == "uniform":
            fractions = rng.uniform(self.low, self.high, shape)
        elif self.kind == "beta":
            fractions = rng.beta(self.a, self.b, shape)
        elif self.kind == "normal":
            fractions = self.mean + self.deviation * ndtri(rng.uniform(*self._normal_ends(), shape))
        else:
            fractions = np.interp(rng.random(shape), *self._knots()[::-1])
        return domain[:, 0] + fractions * (domain[:, 1] - domain[:, 0])

    def walk(self, rng: np.random.Generator, domain: Floats, count: int, steps: int, stride: float) -> Floats:
        """Metropolis walks that keep this law (Remark 35), as [walker, step, axis]."""
        path = [self.draw(rng, domain, count)]
        for _ in range(steps - 1):
            proposed = path[-1] + stride * rng.standard_normal(path[-1].shape)
            accepted = rng.random(count) * self._density(path[-1], domain) < self._density(proposed, domain)
            path.append(np.where(accepted[:, None], proposed, path[-1]))
        return np.stack(path, axis=1)

    def _density(self, points: Floats, domain: Floats) -> Floats:
        """Up to a constant."""
        fractions = (points - domain[:, 0]) / (domain[:, 1] - domain[:, 0])
        inside = (fractions >= 0) & (fractions <= 1)
        return np.prod(inside * (self.cdf(fractions + 1e-6) - self.cdf(fractions - 1e-6)), axis=1)

    def _normal_ends(self) -> tuple[float, float]:
        return ndtr(-self.mean / self.deviation), ndtr((1 - self.mean) / self.deviation)

    def _knots(self) -> tuple[Floats, Floats]:
        edges = np.linspace(self.low, self.high, len(self.weights) + 1)
        return edges, np.cumsum([0, *self.weights]) / sum(self.weights)


@dataclass(frozen=True, eq=False)
class SiteMeasure:
    """Equal weight on each of these sites, so that the modes go where the sensors are."""

    sites: Floats

    def draw(self, rng: np.random.Generator, domain: Floats, count: int) -> Floats:
        return self.sites[rng.integers(len(self.sites), size=count)]


def draw_sites(
    readings: tuple[int, int],
    walk: float | None,
    law: Measure | SiteMeasure,
    domain: Floats,
    rng: np.random.Generator,
    sensors: int,
) -> tuple[Floats, Floats]:
    """The sensor and the site of each measurement, for the fewest and the most `readings` of a sensor."""
    fewest, most = readings
    counts = rng.integers(fewest, most + 1, sensors)
    nodes = np.repeat(np.arange(sensors), counts)
    if walk is None or isinstance(law, SiteMeasure):
        return nodes, law.draw(rng, domain, len(nodes))
    return nodes, law.walk(rng, domain, sensors, most, walk)[np.arange(most) < counts[:, None]]
