"""How a node follows the sums behind a least-squares fit, of which only a part changes with each reading.

The *moving* sums are tracked all the time. The *fixed* ones, with the count of nodes, are a second track
that falls silent once it is agreed. Both carry a random *mark*, which a node draws anew whenever its
fixed sums change. So after a crash, a join or a gap the two means of the marks differ, at every node,
until the fixed sums are agreed again.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from nodes.shared import Steps
from simulator import Deployment, Floats, Process, Sensor, Series

EXACT = 1e-12  # the least tolerance, since under `stop: oracle` even a maximum ends within its tolerance
REVIEW = 30  # periods between a node's looks at the fixed sums
CALM_REVIEWS = 3  # in a row, since a mark that swings may pass its goal
AGREED, NEARLY = 1e-8, 1e-4  # distances between the marks
STEADY = 0.05  # the relative change of the count, between reviews, below which it is believed
LEAST_SHARE = 1e-6  # below 1 / size, and above what a lost leader leaves behind
LEADS, TICKET, MARK = -3, -2, -1  # after the fixed sums


class Terms(Protocol):
    """What one node adds to the sums, given the facts that all share."""

    def __call__(self, reading: Floats) -> tuple[Floats, Floats]:
        """Its moving and its fixed sums. They are zero in a gap, and their lengths never change."""


class Sums:
    """One node's view. All are means over the nodes, relays too, and `size` counts those."""

    def __init__(
        self, sensor: Sensor, facts: Floats, terms_for: Callable[[Floats], Terms], leads: bool
    ) -> None:
        self._sensor, self._facts, self._terms_for, self._leads = sensor, facts, terms_for, leads
        self._ticket, self._mark = sensor.rng.random(2)
        self.terms = terms_for(facts)
        self._own_moving, self._own_fixed = self.terms(sensor.measure())
        self._moving = sensor.track(np.append(self._own_moving, self._mark))
        self._fixed = sensor.track(self._fixed_input())
        self.size = math.nan  # until the fixed sums are first nearly agreed
        self._resting: Floats | None = None
        self._share, self._calm, self._leaderless = math.nan, 0, 0

    @property
    def moving(self) -> Floats:
        return self._moving.value[:-1]

    @property
    def fixed(self) -> Floats:
        """The very same array for as long as their track is silent."""
        return self._fixed.value[:LEADS] if self._resting is None else self._resting

    def read(self) -> None:
        self._own_moving, fixed = self.terms(self._sensor.measure())
        if fixed is not self._own_fixed and not np.array_equal(fixed, self._own_fixed):
            self._own_fixed = fixed
            self._announce()
        else:
            self._moving.update(np.append(self._own_moving, self._mark))

    def _fixed_input(self) -> Floats:
        return np.append(self._own_fixed, [self._leads, self._leads * self._ticket, self._mark])

    def _announce(self) -> None:
        self._mark = self._sensor.rng.random()
        self._moving.update(np.append(self._own_moving, self._mark))
        self._fixed.update(self._fixed_input())
        self._wake()

    def _wake(self) -> None:
        self._calm, self._resting = 0, None
        self._fixed.resume()

    def keep_agreeing(self, compares_facts: bool) -> Process:
        while True:
            yield self._sensor.sleep(REVIEW * self._fixed.period)
            fixed = self._fixed.value
            distance = abs(fixed[MARK] - self._moving.value[-1])
            self._calm += 1
            if not distance < AGREED:
                self._wake()
            self._count(fixed[LEADS], fixed[TICKET], distance < NEARLY)
            if self._calm >= CALM_REVIEWS and self._resting is None and not self._leaderless:
                self._resting = fixed[:LEADS]
                self._fixed.pause()
            if compares_facts:
                self._compare_facts()

    def _count(self, share: float, tickets: float, settled: bool) -> None:
        """One leader adds a 1, which gives 1 / size. Of several, the lower tickets resign."""
        steady = share > LEAST_SHARE and abs(share - self._share) < STEADY * share
        self._share, leads = share, self._leads
        self._leaderless = self._leaderless + 1 if settled and abs(share) <= LEAST_SHARE else 0
        if steady:
            self.size = max(round(1 / share), 1)
            leads = leads and tickets / share < self._ticket + 1e-6
        elif self._leaderless > 1:  # a few stand, and more if none did
            leads = self._sensor.rng.random() * np.nan_to_num(self.size, nan=100) < 2 ** (
                self._leaderless - 2
            )
        if leads != self._leads:
            self._leads = leads
            self._announce()

    def _compare_facts(self) -> None:
        """Nodes that began apart hold different facts. They pass them on, and keep the largest of each."""
        sensor, facts, checks = self._sensor, self._facts.copy(), set()
        for message in sensor.unread():
            if isinstance(message.value, int):
                checks.add(message.value)
            else:
                start, piece = int(message.value[0]), message.value[1:]
                facts[start : start + len(piece)] = np.fmax(facts[start : start + len(piece)], piece)
        if _check(facts) != _check(self._facts):
            self._facts, self.terms = facts, self._terms_for(facts)
            self._own_moving, self._own_fixed = self.terms(sensor.measure())
            self._announce()
        sensor.broadcast(check := _check(facts))
        length = max(min(sensor.frame_bytes // 8 - 2, len(facts)), 1)
        for start in range(0, len(facts), length) if checks - {check} else ():
            sensor.broadcast(np.append(start, facts[start : start + length]))


def _check(facts: Floats) -> int:
    return zlib.crc32((np.nan_to_num(facts, nan=-math.inf) + 0.0).tobytes())


def given_for_sums(series: Series, deployment: Deployment) -> dict[str, Any]:
    """Loggers seldom begin at the same instant, so nodes are told by when the first readings are in."""
    late = np.flatnonzero(np.isnan(series.at(0.0).reshape(series.size, -1)[:, 0])).tolist()
    times = [time for node in late if (time := series.next_time(node, 0.0)) < series.interval]
    given = {"first_readings_by": max(times, default=0), "changing_network": deployment.changing}
    return {name: value for name, value in given.items() if value}


def follow_sums(
    sensor: Sensor, facts_of: Callable[[Floats], Floats], terms_for: Callable[[Floats], Terms]
) -> Steps:
    """For `yield from`, until the readings end. Leaves the node's `Sums` in its memory.

    The nodes first agree on the maximum of the *facts* of their first readings, in which NaN is no value.
    """
    reading = sensor.measure()
    if not sensor.has_reading and (wait := sensor.given.get("first_readings_by", 0) - sensor.now) > 0:
        yield sensor.next_reading() | sensor.sleep(wait)
        reading = sensor.measure()
    draw, facts = sensor.rng.random(), facts_of(reading)
    highest = yield sensor.maximum(np.append(np.where(np.isnan(facts), -math.inf, facts), draw), 1, EXACT)
    sensor.memory = sums = Sums(sensor, highest[:-1], terms_for, highest[-1] == draw)
    sensor.spawn(sums.keep_agreeing("changing_network" in sensor.given or not sensor.unanimous))
    while (yield sensor.next_reading()):
        sums.read()
