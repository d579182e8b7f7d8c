"""One node's rounds of ADMM, on its own clock. The test for stopping runs beside them, as a vote."""

import math
from typing import Any, NamedTuple

from nodes.delay import kernels
from nodes.delay.admm import Bridged, Coupling, Relaxed, slices_of
from nodes.delay.agreement import Fitting
from nodes.delay.fitting import misfit_of
from nodes.delay.keys import DelayKeys
from nodes.delay.votes import Votes
from nodes.shared import Steps
from simulator import Floats, Sensor

ROUNDS_BETWEEN_TESTS = 20
MOST_OVERDUE = 40  # rounds, after which a node pauses until its test has ended
MOST_LAG = 1.5  # rounds that a message may be under way. With more, the bridges' iteration swings
PARTNERS = 16  # that a node commonly writes to in a round, counting repeats
TRIES = 2  # for which a round leaves each message room
STILL = 1e-3  # of the length for shifts, and of the fitted values


class Progress(NamedTuple):
    """One node's since its last test, or the largest of each over the nodes."""

    later: float  # the shift's change, in lengths
    earlier: float  # minus that
    moved: float  # the fit's change, or its distance from a partner's if that is more
    rounds: float
    reference_shift: float
    lag: float  # of its messages, in seconds


class Rounds:
    def __init__(self, keys: DelayKeys, sensor: Sensor, fitting: Fitting, bridges: list[str] | None) -> None:
        self._keys, self._sensor, self._fitting, choices = keys, sensor, fitting, fitting.choices
        self._misfit = fitting.record and misfit_of([fitting.record], choices.basis, [fitting.shift])
        self._tested: tuple[float, Floats] | None = None  # the shift and fitted values at the last test
        frames = PARTNERS * len(slices_of(sensor, len(choices.penalty)))
        self._interval = self._least_interval = keys.interval or max(1.0, sensor.pace(frames))
        if bridges:
            self._couple(Bridged(sensor, fitting.digest, choices.penalty, keys.theta or 0.5, bridges))
        else:
            self._relax(None)
        self._measure()

    def _couple(self, coupling: Coupling) -> None:
        choices, self._coupling, self._tested = self._fitting.choices, coupling, None
        self._stiffness = len(coupling.partners) * choices.penalty
        self._diagonal = self._stiffness + 2 / (choices.size_guess * choices.basis.eigenvalues)
        if self._keys.method == "bridges":
            self._sensor.report(bridge=isinstance(coupling, Bridged) and self._sensor.id in coupling.partners)
        if self._fitting.coefficients is not None:
            coupling.begin(self._fitting.coefficients)

    def _relax(self, old: Coupling | None) -> None:
        fitting, theta = self._fitting, self._keys.theta or 0.8
        self._couple(Relaxed(self._sensor, fitting.digest, fitting.choices.penalty, theta, old))

    def run(self, votes: Votes) -> Steps:
        """Returns the last test's `Progress`."""
        sensor, fitting, most = self._sensor, self._fitting, self._keys.max_rounds
        yield sensor.sleep(self._interval * sensor.rng.random())
        test: Any = None
        due = min(ROUNDS_BETWEEN_TESTS, most)
        while True:
            # A test that waits for a crashed or new neighbour must not use up the rounds.
            if fitting.rounds < (most if test is None else min(most, due + MOST_OVERDUE)):
                yield from self._coupling.wait(self._interval)
                self._round()
            elif test is not None:
                yield test
            if test is not None and test.triggered:
                progress, test = Progress(*votes.read(test.value)[: len(Progress._fields)].tolist()), None
                if self._is_still(progress) or progress.rounds >= most:
                    return progress
                self._interval = self._keys.interval or max(self._least_interval, progress.lag / MOST_LAG)
                if progress.rounds > fitting.rounds + ROUNDS_BETWEEN_TESTS / 2:
                    # A newcomer is reading old results, while the others wait for it in a later test.
                    fitting.rounds, due, self._tested = int(progress.rounds), 0, None
            if test is None and fitting.rounds >= due:
                test, due = votes.cast(self._measure()), min(fitting.rounds + ROUNDS_BETWEEN_TESTS, most)

    def _is_still(self, progress: Progress) -> bool:
        """Only a basis with a fixed onset cares for a common drift. NaN means that no record is left."""
        anchored = self._fitting.choices.basis.anchored
        drift = max(progress.later, progress.earlier) if anchored else progress.later + progress.earlier
        return not (drift >= STILL or progress.moved >= STILL)

    def _round(self) -> None:
        fitting, coupling, misfit = self._fitting, self._coupling, self._misfit
        coupling.listen()
        fitting.rounds += 1
        fitting.path.append(fitting.shift)
        # A change may leave a link without a bridge. The relaxed method needs none, and spreads from there.
        if self._sensor.neighbours != coupling.neighbours or (
            coupling.heard_relaxed and type(coupling) is Bridged
        ):
            self._relax(coupling)
        elif fitting.coefficients is None:
            if coupling.rumour is not None:
                fitting.coefficients = coupling.rumour.copy()
                coupling.begin(fitting.coefficients)
        elif misfit is None:
            fitting.coefficients = coupling.pull() / self._stiffness
            coupling.speak(fitting.coefficients)
        else:
            curvature, pull = misfit.normal_equations()
            pull += coupling.pull()
            fitting.coefficients = kernels.improve(curvature, self._diagonal, pull, fitting.coefficients)
            misfit.slide(fitting.coefficients)
            fitting.shift = misfit.shifts.item()
            coupling.speak(fitting.coefficients)
            self._sensor.report(estimate=fitting.shift)

    def _measure(self) -> Progress:
        fitting, basis, before = self._fitting, self._fitting.choices.basis, self._tested
        reference_shift = fitting.shift if fitting.is_reference else math.nan
        heard_all, lag = self._coupling.review()
        needed = self._sensor.pace(TRIES * self._coupling.messages)  # in a shorter round its queue would fill
        lag = max(lag, MOST_LAG * needed)
        news = fitting.rounds, reference_shift, lag
        if self._misfit is None or fitting.record is None or fitting.coefficients is None:
            return Progress(math.nan, math.nan, math.nan, *news)
        fitted = basis.curve(fitting.coefficients)(fitting.record.times - fitting.shift)
        self._tested = fitting.shift, fitted
        if before is None or not heard_all:
            return Progress(1.0, 1.0, 1.0, *news)
        gaps, weight = self._coupling.disagreement, 2 * (fitting.record.gain / fitting.record.noise) ** 2
        apart = (gaps @ self._misfit.normal_equations()[0] * gaps).sum(axis=1).max() / weight
        moved = math.sqrt(max(apart, (fitted - before[1]) @ (fitted - before[1])) / (fitted @ fitted or 1))
        step = (fitting.shift - before[0]) / basis.length
        return Progress(step, -step, moved, *news)
