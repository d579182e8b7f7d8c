"""Time delay estimation as a sensor's process."""

import math
from typing import Any

import numpy as np

from nodes.delay import start
from nodes.delay.admm import Bridged, Coupling, Relaxed
from nodes.delay.agreement import UNTIL_AGREED, Abandoned, Fitting, find_bridges, set_up
from nodes.delay.bridges import greedy_bridges, uncovered_link
from nodes.delay.fitting import Record, normal_equations, shift_step, solve
from nodes.delay.keys import DelayKeys
from nodes.delay.scoring import compare
from simulator import BadKey, Deployment, Floats, Group, Process, Score, Sensor, Setup

ROUNDS_BETWEEN_TESTS = 20
PARTNERS = 16  # that a node commonly writes to in a round, counting repeats
STILL = 1e-3  # of the length for shifts, and of the fitted values


class TimeDelay(DelayKeys):
    """Sensors record shifted copies of one unknown signal, and together find the signal and the delays."""

    def generate(self, deployment: Deployment) -> Setup:
        readings, delays = self.recording(deployment)
        if not any(start.loudness(self._record(rows)) for rows in readings if rows is not None):
            raise BadKey("noise", "no record has a sample that stands out from this much noise. Lower it.")
        given = {"noise": self.noise} | (self.given_size() if self.size_guess != 1 else {})
        if self.bridges == "elected":
            return Setup(readings, delays, given)
        bridges = self._bridges(deployment.neighbours)
        is_bridge = [name in bridges for name in deployment.ids]
        return Setup(readings, delays, given | {"bridges": "each node's own role"}, local=is_bridge)

    def _bridges(self, neighbours: dict[str, list[str]]) -> set[str]:
        if self.bridges == "greedy":
            return greedy_bridges(neighbours)
        for index, name in enumerate(self.bridges):
            if name not in neighbours:
                raise BadKey(("bridges", index), f"no node is called {name!r}")
        if link := uncovered_link(neighbours, self.bridges):
            problem = f"no bridge covers the link between {link[0]} and {link[1]}"
            raise BadKey("bridges", f"{problem}. Add one of them, or a neighbour of both.")
        return set(self.bridges)

    def _record(self, rows: Floats) -> Record:
        return Record(rows[:, 0], rows[:, 1], self.noise)

    def run(self, sensor: Sensor) -> Process:
        loudness = start.loudness(self._record(sensor.reading)) if sensor.has_reading else 0.0
        sensor.report(silent=loudness == 0)
        guess = self.size_guess
        if guess == "estimate":
            counting = self.counting.model_copy(update={"rounds": self.counting.rounds or UNTIL_AGREED})
            guess = (yield from counting.count(sensor, loudness > 0))["estimate"]
        try:
            record = self._record(sensor.reading) if loudness else None
            sensor.memory = fitting = yield from set_up(self, sensor, record, loudness, float(guess))
        except Abandoned:
            return
        if self.method == "bridges":
            bridges = yield from find_bridges(self, sensor)
            sensor.report(bridge=sensor.id in bridges)
            coupling: Coupling = Bridged(sensor, fitting.choices.penalty, self.theta or 0.5, bridges)
        else:
            coupling = Relaxed(sensor, fitting.choices.penalty, self.theta or 0.8)
        yield from self._iterate(sensor, fitting, coupling)
        self._conclude(sensor, fitting)

    def _iterate(self, sensor: Sensor, fitting: Fitting, coupling: Coupling) -> Process:
        """Rounds on the node's own clock. The test for stopping runs beside them, as a consensus phase."""
        interval = self.interval or max(1.0, sensor.pace(PARTNERS * len(coupling.slices)))
        yield sensor.sleep(interval * sensor.rng.random())
        if fitting.coefficients is not None:
            coupling.begin(fitting.coefficients)
        test: Any = None
        tested_at, before = 0, _snapshot(fitting)
        while True:
            yield from coupling.wait(interval)
            coupling.listen()
            _round(fitting, coupling)
            if fitting.record:
                sensor.report(estimate=fitting.shift)
            if test is not None and test.triggered:
                if self._may_stop(fitting, *test.value):
                    return
                test = None
            if test is None and fitting.rounds >= tested_at + ROUNDS_BETWEEN_TESTS:
                now = _snapshot(fitting)
                changes = [*_changes(fitting, coupling, before, now), fitting.rounds]
                test = sensor.maximum(changes, rounds=UNTIL_AGREED)
                tested_at, before = fitting.rounds, now

    def _may_stop(self, fitting: Fitting, later: float, earlier: float, moved: float, rounds: float) -> bool:
        """From the network's largest changes. Only a basis with a fixed onset cares for a common drift."""
        drift = max(later, earlier) if fitting.choices.basis.anchored else later + earlier
        return max(drift, moved) < STILL or rounds >= self.max_rounds

    def _conclude(self, sensor: Sensor, fitting: Fitting) -> None:
        sensor.report(rounds=fitting.rounds)
        if fitting.record and fitting.coefficients is not None:
            basis, placement = fitting.choices.basis, fitting.placement
            curve = basis.curve(fitting.coefficients)
            margin = start.lobe_margin(
                fitting.record, curve, fitting.shift, basis.window, basis.length, self.calibrate
            )
            sensor.report(lobe_margin=margin, gain=placement.gain, offset=placement.offset)

    def score(self, group: Group) -> Score:
        return compare(self, group)


def _round(fitting: Fitting, coupling: Coupling) -> None:
    choices, record, count = fitting.choices, fitting.record, len(coupling.partners)
    fitting.path.append(fitting.shift)
    if fitting.coefficients is None:
        if coupling.rumour is not None:
            fitting.coefficients = coupling.rumour
            coupling.begin(coupling.rumour)
        return
    if record is None:
        fitting.coefficients = coupling.pull() / (count * choices.penalty)
    else:
        curvature, pull = normal_equations(record, choices.basis, fitting.shift, 1 / choices.size_guess)
        curvature.flat[:: len(pull) + 1] += count * choices.penalty
        fitting.coefficients = solve(curvature, pull + coupling.pull())
        curve = choices.basis.curve(fitting.coefficients)
        fitting.shift = shift_step(record, curve, fitting.shift, choices.basis.length)
    coupling.speak(fitting.coefficients)


def _snapshot(fitting: Fitting) -> tuple[float, Floats, Floats] | None:
    """The shift, the rows F_i, and the fitted values."""
    if fitting.record is None:
        return None
    rows = fitting.choices.basis(fitting.record.times - fitting.shift)
    return fitting.shift, rows, rows @ fitting.coefficients


def _changes(
    fitting: Fitting,
    coupling: Coupling,
    before: tuple[float, Floats, Floats] | None,
    now: tuple[float, Floats, Floats] | None,
) -> list[float]:
    """The shift's change, its negative, and the fit's change or distance from a partner if that is more."""
    if before is None or now is None:
        return [-math.inf] * 3
    shift, rows, fitted = now
    moves = np.vstack([fitted - before[2], coupling.disagreement @ rows.T])
    step = (shift - before[0]) / fitting.choices.basis.length
    return [step, -step, np.linalg.norm(moves, axis=1).max() / (np.linalg.norm(fitted) or 1)]
