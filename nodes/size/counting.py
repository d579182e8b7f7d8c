"""One count of the nodes: its scenario keys, its consensus phase, and the estimates from the result."""

import math
from collections.abc import Generator
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from nodes.shared import Shared
from nodes.size import codes, estimators, law
from simulator import MAX_ENTRIES, BadKey, Floats, Sensor, Settings

MOST_KEPT = 100
MOST_ORDER_STATISTICS = 100_000  # the cost of the exact interval grows with them

Scheme = Literal["average", "max", "min", "range", "order"]
_SIDES = {"average": (0, 0), "max": (0, 1), "min": (1, 0), "range": (1, 1)}
_shared = Shared()


class SizePrior(Settings):
    """A Gamma prior on the size, of mean `shape` / `rate`."""

    shape: float = Field(gt=0, description="Its shape, alpha.")
    rate: float = Field(gt=0, description="Its rate, beta.")


class Evidence(NamedTuple):
    statistic: float  # T
    unbiased: float | None = None
    size: int | None = None  # the exact size, if there were too few nodes to fill a column


class Counting(Settings):
    """How the nodes count themselves."""

    scheme: Scheme = Field("max", description="The consensus that the random draws go through.")
    samples: int = Field(100, ge=1, le=MAX_ENTRIES, description="Draws by each node.")
    smallest: int = Field(
        0, ge=0, le=MOST_KEPT, description="For `order`: smallest values kept of each draw."
    )
    largest: int = Field(0, ge=0, le=MOST_KEPT, description="For `order`: largest values kept of each draw.")
    estimator: Literal["ml", "unbiased", "integer", "map", "mmse"] = Field(
        "ml",
        description="Which is the `estimate`: maximum likelihood, or another. The last two need `prior`.",
    )
    prior: SizePrior | None = Field(None, description="What is known of the size beforehand.")
    confidence: float = Field(0.95, gt=0, lt=1, description="Level of the intervals.")
    bits: Literal[12, 64] = Field(64, description="Of each value on air. 12 is for `max` and `min`.")
    rounds: int | None = Field(None, ge=1, description="Cut the consensus short after so many rounds.")

    @cached_property
    def sides(self) -> tuple[int, int]:
        """How many of the smallest and of the largest draws a column keeps."""
        return _SIDES.get(self.scheme, (self.smallest, self.largest))

    @cached_property
    def kept(self) -> int:
        return max(sum(self.sides), 1)

    @cached_property
    def shape(self) -> float:
        return self.samples / 2 if self.scheme == "average" else self.samples

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scheme == "order" and not self.smallest + self.largest:
            raise BadKey(
                "scheme", "`order` needs the number of values to keep. Set smallest, largest or both."
            )
        if self.scheme != "order" and self.smallest + self.largest:
            raise BadKey("smallest" if self.smallest else "largest", "is for `scheme: order`. Set that.")
        if self.kept > 1 and self.kept * self.samples > MOST_ORDER_STATISTICS:
            raise BadKey("samples", f"may be at most {MOST_ORDER_STATISTICS // self.kept:,} for this scheme")
        if self.bits == codes.BITS and sum(self.sides) != 1:
            raise BadKey("bits", "12 bits serve only the schemes max and min. Use one of those, or 64 bits.")
        if self.estimator in ("map", "mmse") and self.prior is None:
            raise BadKey(
                "estimator", f"{self.estimator} needs a prior. Add `prior: {{shape: ..., rate: ...}}`."
            )
        # The shape of T must exceed this for the estimator to exist.
        least = {"unbiased": self.kept == 1, "map": 1 - self.prior.shape if self.prior else 0}
        if self.shape <= least.get(self.estimator, 0):
            needed = math.floor(least[self.estimator] * self.samples / self.shape) + 1
            raise BadKey("samples", f"too few for the {self.estimator} estimator. Use at least {needed}.")
        return self

    def count(self, sensor: Sensor, counted: bool = True) -> Generator[Any, Any, dict[str, float]]:
        """Run the phase, for `yield from`. A node that is not `counted` relays."""
        evidence = _shared(self.evidence, (yield self._begin(sensor, counted)))
        return self.estimates(evidence, sensor.cut_short)

    def _begin(self, sensor: Sensor, counted: bool) -> Any:
        if self.scheme == "average":
            return sensor.average(sensor.rng.standard_normal(self.samples), counted, rounds=self.rounds)
        # Maxima travel as the minima of 1 - u, which keep their digits near the end of the range.
        draws = sensor.rng.random((self.samples, 1))
        ends = np.hstack([draws, 1 - draws]) if all(self.sides) else draws if self.sides[0] else 1 - draws
        keep = tuple(filter(None, self.sides)) if self.scheme == "order" else None
        bits = codes.BITS if self.bits == codes.BITS else None
        return sensor.minimum(
            codes.encode(ends) if bits else ends, counted, rounds=self.rounds, keep=keep, bits=bits
        )

    def evidence(self, result: Floats) -> Evidence:
        if self.scheme == "average":
            return Evidence(float(result @ result) / 2)
        result = codes.decode(result) if self.bits == codes.BITS else result
        if self.kept == 1:
            return Evidence(-float(np.log1p(-result).sum()))
        sets = result.reshape(self.samples, result.shape[1], -1)
        if all(self.sides):
            seen = {*sets[0, 0].tolist(), *(1 - sets[0, 1]).tolist()}
        else:
            seen = set(sets[0, 0].tolist())
        if (count := sum(not math.isnan(value) for value in seen)) < self.kept:  # Remark 42, corrected
            return Evidence(math.nan, size=count)
        gaps = np.sum([sets[:, side, kept - 1] for side, kept in enumerate(filter(None, self.sides))], axis=0)
        with np.errstate(divide="ignore"):  # a slice that has heard no one yet leaves a gap of 1
            return Evidence(-float(np.log1p(-gaps).sum()), estimators.unbiased_from_gaps(gaps, self.kept))

    def estimates(self, evidence: Evidence, cut_short: bool = False) -> dict[str, float]:
        """Every estimate and limit, NaN where there is none. Unfinished consensus gives no upper limits."""
        return dict(_estimates(self, evidence, cut_short))


@lru_cache(maxsize=64)  # all nodes of a group ask the same
def _estimates(counting: Counting, evidence: Evidence, cut_short: bool) -> dict[str, float]:
    names = [
        "lower",
        "upper",
        "ml",
        "unbiased",
        "integer",
        *estimators.Posterior._fields * bool(counting.prior),
    ]
    found = dict.fromkeys(names, evidence.size or math.nan)
    if 0 < evidence.statistic < math.inf:
        law_of_t = evidence.statistic, counting.shape, counting.kept
        found["lower"], found["upper"] = law.interval(*law_of_t, counting.confidence)
        found["ml"], found["integer"] = (
            estimators.maximum_likelihood(*law_of_t),
            estimators.integer(*law_of_t),
        )
        if evidence.unbiased or counting.shape > 1:
            found["unbiased"] = evidence.unbiased or estimators.unbiased(evidence.statistic, counting.shape)
        if prior := counting.prior:
            found |= estimators.posterior(*law_of_t, prior.shape, prior.rate, counting.confidence)._asdict()
        if counting.estimator == "integer":
            found["lower"], found["upper"] = math.floor(found["lower"]), math.ceil(found["upper"])
    if cut_short:
        found |= {name: math.nan for name in found if name.endswith("upper")}
    return {name: float(value) for name, value in {"estimate": found[counting.estimator], **found}.items()}
