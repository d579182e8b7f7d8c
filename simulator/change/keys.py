"""The scenario keys of changes, mobility, beacons and clocks."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from simulator.base.arrays import Floats
from simulator.base.errors import BadKey
from simulator.base.settings import Duration, InputFile, Settings, duration_or, expecting
from simulator.network.network import Network
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD, Radio

ACTIONS = ("crash", "restart", "join", "cut", "mend")
FALSE_EVICTION = 1e-9  # the chance that a live neighbour stays unheard for the automatic patience
BEACON_SHARE = 0.5  # at most, of the frames that a sleeping radio can carry
TAIL = 3.0  # standard deviations at which drift is cut off

_Share = Annotated[str, Field(pattern=r"^(all|(100(\.0*)?|\d?\d(\.\d*)?) ?%)$")]
_Count = Annotated[int, Field(ge=1)]
Nodes = Annotated[
    _Count | _Share | list[str], expecting("a list of ids, a count, a share such as 10%, or `all`")
]
Links = Annotated[
    _Count | _Share | list[tuple[str, str]],
    expecting("a list of pairs of ids, a count, a share such as 10%, or `all`"),
]
_AUTO = duration_or("auto")


def how_many(count: int | str, total: int) -> int:
    """A count as it is, or a share or `all` of the total."""
    if isinstance(count, str):
        return round(total * (1.0 if count == "all" else float(count[:-1]) / 100))
    return count


class Change(Settings):
    """One action, `at` a set time or `every` so often. Counts and shares are drawn at random."""

    at: Duration | None = Field(None, description="When it happens or, with `every`, may first happen.")
    every: Duration | None = Field(None, ge=1e-3, description="Mean of the exponential gaps between repeats.")
    until: Duration | None = Field(None, description="When the repeats end.")
    crash: Nodes | None = Field(
        None, description="Nodes that stop: a list of ids, a count, a share or `all`."
    )
    restart: Nodes | None = Field(None, description="Crashed nodes that start afresh.")
    join: Nodes | None = Field(None, description="Nodes that are off until now.")
    cut: Links | None = Field(
        None, description="Links that fail both ways: pairs of ids, a count or a share."
    )
    mend: Links | None = Field(None, description="Cut links that work again.")
    lasting: Duration | None = Field(None, gt=0, description="Undo a `crash` or `cut` after so long.")

    @property
    def action(self) -> str:
        return next(name for name in ACTIONS if getattr(self, name) is not None)

    @property
    def brings_nodes(self) -> bool:
        return self.action in ("join", "restart") or bool(self.crash and self.lasting)

    @property
    def endless(self) -> bool:
        return self.every is not None and self.until is None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, name) is not None for name in ACTIONS) != 1:
            raise ValueError(f"give exactly one of {', '.join(ACTIONS)}")
        if self.at is None and self.every is None:
            raise BadKey("at", "say when: give `at`, or `every` for random times.")
        if self.every is None and self.until is not None:
            raise BadKey("until", "is for a change that repeats. Add `every`, or use `lasting`.")
        if self.every is not None and self.join is not None:
            raise BadKey("every", "nodes join at a set time. Give `at` alone, or use `restart`.")
        if self.lasting is not None and self.action not in ("crash", "cut"):
            raise BadKey("lasting", "is for `crash` and `cut`. Remove it.")
        return self


class Mobility(Settings):
    """Each node heads for a uniform point in the network's bounding box, pauses, and picks another."""

    file: InputFile | None = Field(
        None,
        description="Recorded paths in place of random ones: from ns-2's `setdest`, BonnMotion or Cooja.",
    )
    speed: float = Field(1.0, gt=0, le=1000, description="In metres a second.")
    pause: Duration = Field(0.0, description="The wait at each waypoint.")
    step: Duration = Field(1.0, ge=1e-3, description="How often the links are brought up to date.")
    until: Duration | None = Field(None, description="When the nodes stand still.")

    @property
    def endless(self) -> bool:
        return self.until is None and self.file is None


def _not_too_short(interval: str | float) -> str | float:
    if isinstance(interval, float) and interval < 1e-3:
        raise ValueError(f"must be at least 1 ms (found {interval:g} s)")
    return interval


class Beacons(Settings):
    """They are sent only if the network changes, or with `discover`."""

    discover: bool = Field(False, description="Nodes start without neighbours, in place of being given them.")
    interval: Annotated[Literal["auto"] | float, _AUTO[0], _AUTO[1], AfterValidator(_not_too_short)] = Field(
        "auto",
        description="Mean time between a node's beacons. `auto` is 1 s, or more on a radio that sleeps.",
    )
    patience: Annotated[Literal["auto"] | float, _AUTO[0], _AUTO[1]] = Field(
        "auto", description="The silence after which a neighbour is forgotten; `auto` suits the radio's loss."
    )

    def seconds_between(self, radio: Radio, network: Network) -> float:
        if self.interval != "auto":
            return self.interval
        return max(
            1.0, radio.sleeps * radio.least_period(1, FRAME_PAYLOAD + FRAME_OVERHEAD, network) / BEACON_SHARE
        )

    def seconds_of_patience(self, interval: float, delivery: float, radio: Radio) -> float:
        if self.patience != "auto":
            return self.patience
        misses = math.log(FALSE_EVICTION) / math.log1p(-min(max(delivery, 0.01), 0.9))
        return interval * (misses + 2) + 2 * radio.latency() - radio.outage() * math.log(FALSE_EVICTION)


class Clocks(Settings):
    drift: float = Field(
        0.0,
        ge=0,
        le=100_000,
        description="Standard deviation of the clocks' rates, in ppm. Crystals have 30.",
    )
    late: Duration = Field(0.0, description="Each behaviour starts after a wait that is uniform up to this.")

    def draw(self, network: Network, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """By node, its clock's rate and the wait before its behaviour starts."""
        rates = 1 + 1e-6 * self.drift * np.clip(rng.standard_normal(network.size), -TAIL, TAIL)
        return rates[network.row], (self.late * rng.random(network.size))[network.row]
