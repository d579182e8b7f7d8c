"""Links from physics: log-distance path loss, shadowing, and the error curve of 2.4 GHz O-QPSK."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial import cKDTree
from scipy.special import comb, ndtri

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, suggest
from simulator.base.settings import Settings
from simulator.network.layout import Layout, check_links

FULL_FRAME = 127  # bytes
LOCK = -5.0  # dB of signal over noise and interference, above which a receiver follows a frame
FAINTEST = -10.0  # dB over the noise: weaker frames do not count even as interference
TAIL = 3.0  # standard deviations at which fading is cut off, which keeps the search for links local
PRESETS = {
    "default": {},
    "football-field": {"at_1m": 55.4, "exponent": 4.7, "shadowing": 3.2},
    "aisle": {"at_1m": 52.1, "exponent": 3.3, "shadowing": 5.5},
    "ns-3": {"at_1m": 46.6777, "exponent": 3.0, "shadowing": 0.0, "asymmetry": 0.0},
}
# Covariance of a mote's noise floor and output power, in dB squared.
HARDWARE = {"ideal": [[0, 0], [0, 0]], "low": [[0.9, -0.7], [-0.7, 1.2]], "high": [[3.7, -3.3], [-3.3, 6.0]]}


def bit_error_rate(sinr: Any) -> Floats:
    """For a linear ratio of signal to noise and interference."""
    total = sum((-1) ** k * comb(16, k) * np.exp(20 * np.asarray(sinr) * (1 / k - 1)) for k in range(2, 17))
    return np.clip(total / 30, 0, 0.5)


def reception_rate(decibels: Any, size: int = FULL_FRAME) -> Floats:
    return np.exp(8 * size * np.log1p(-bit_error_rate(10 ** (np.asarray(decibels) / 10))))


def decibels_for(quality: float) -> float:
    """Over the noise, at which this share of full frames gets through."""
    decibels = np.linspace(LOCK, 4, 9001)
    return float(np.interp(quality, reception_rate(decibels), decibels))


class PathLoss(Settings):
    """Loss in dB = `at_1m` + 10 `exponent` log10(metres) + fading. A preset's name stands for a block."""

    at_1m: float = Field(55.0, ge=0, le=200, description="Loss at one metre and below, in dB.")
    exponent: float = Field(2.4, ge=1, le=10, description="How fast it grows with distance.")
    shadowing: float = Field(4.0, ge=0, le=15, description="Standard deviation in dB, drawn for each pair.")
    asymmetry: float = Field(1.0, ge=0, le=15, description="That of the difference between its directions.")
    hardware: Literal["ideal", "low", "high"] = Field(
        "ideal", description="How much motes differ in noise floor and output power."
    )

    @model_validator(mode="before")
    @classmethod
    def _preset(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in PRESETS:
            raise ValueError(f"there is no preset {given!r}. {suggest(given, ['auto', 'none', *PRESETS])}")
        return PRESETS[given] if isinstance(given, str) else given


class Channel:
    """One draw of the fading. It is a function of a pair's numbers, so no table of all pairs is needed."""

    def __init__(
        self, path: PathLoss, headroom: float, rng: np.random.Generator, floor: float = LOCK
    ) -> None:
        """In dB over the noise: `headroom` is the sent power, and `floor` the least that a node receives."""
        self._path, self._headroom, self._floor = path, headroom, max(floor, LOCK)
        self._keys = rng.integers(2**64, size=4, dtype=np.uint64)
        self._hardware = np.array(HARDWARE[path.hardware])
        self._deepest = TAIL * math.sqrt(path.shadowing**2 + path.asymmetry**2 / 4 + self._hardware.trace())
        self.most_stretch = self._in_distance(self._deepest)

    def _in_distance(self, decibels: Any) -> Any:
        return 10 ** (decibels / (10 * self._path.exponent))

    def _normal(self, stream: int, counter: Indices) -> Floats:
        """By SplitMix64, a generator that can jump to any of its draws."""
        bits = self._keys[stream] + counter.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
        return ndtri(((bits >> np.uint64(12)) + 0.5) / 2**52)

    def fading(self, source: Indices, target: Indices) -> Floats:
        pair = np.minimum(source, target).astype(np.int64) << 32 | np.maximum(source, target)
        loss = self._path.shadowing * self._normal(0, pair)
        loss += self._path.asymmetry / 2 * np.sign(source - target) * self._normal(1, pair)
        if self._hardware.any():
            root = np.linalg.cholesky(self._hardware)
            loss += root[0, 0] * self._normal(2, target)
            loss -= root[1, 0] * self._normal(2, source) + root[1, 1] * self._normal(3, source)
        return np.clip(loss, -self._deepest, self._deepest)

    def stretch(self, one: Indices, other: Indices) -> Floats:
        """By what factor fading makes the pair's worse direction seem longer."""
        return self._in_distance(np.maximum(self.fading(one, other), self.fading(other, one)))

    def reach(self, quality: float) -> float:
        """The distance at which, without fading, so many full frames get through."""
        least = max(decibels_for(quality), self._floor)
        return float(self._in_distance(self._headroom - self._path.at_1m - least))

    def _horizon(self) -> float:
        return self._in_distance(self._headroom - self._path.at_1m - FAINTEST) * self.most_stretch

    def crowding(self, quality: float) -> float:
        """Pairs to look at for each pair of neighbours."""
        return (self._horizon() / self.reach(quality)) ** 2

    def strengths(self, lengths: Floats, fading: Floats) -> tuple[Floats, Floats]:
        """Each link's gain, and its quality: a full frame's chance without interference."""
        loss = self._path.at_1m + 10 * self._path.exponent * np.log10(np.maximum(lengths, 1)) + fading
        decibels, quality = self._headroom - loss, np.zeros(len(loss))
        quality[decibels > self._floor] = reception_rate(decibels[decibels > self._floor])
        return np.where(decibels > FAINTEST, 10 ** (-loss / 10), 0.0), quality

    def link(self, layout: Layout) -> Layout:
        if (points := layout.positions) is None:
            raise BadKey(
                "kind", "this network has no positions, so radio.path_loss must be `auto` or `none`."
            )
        both = Layout.two_way(layout.size, pairs_within(points, self._horizon(), "kind"))
        lengths = np.linalg.norm(points[both.source] - points[both.target], axis=1)
        gain, quality = self.strengths(lengths, self.fading(both.source, both.target))
        heard = gain > 0
        links = {"source": both.source, "target": both.target, "quality": quality, "gain": gain}
        kept: dict[str, Any] = {name: np.asarray(column)[heard] for name, column in links.items()}
        return replace(layout, **kept, channel=self, range=None)


def pairs_within(points: Floats, distance: float, key: str) -> Indices:
    tree = cKDTree(points)
    check_links(tree.count_neighbors(tree, distance) - len(points), key, len(points))
    return tree.query_pairs(distance, output_type="ndarray")
