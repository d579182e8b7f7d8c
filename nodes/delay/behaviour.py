"""Time delay estimation as a sensor's process."""

import math

from nodes.delay.agreement import Fitting, set_up
from nodes.delay.bridges import find_bridges, greedy_bridges, uncovered_link
from nodes.delay.keys import DelayKeys
from nodes.delay.rounds import Rounds
from nodes.delay.scoring import compare
from nodes.delay.screening import Screened, screen
from nodes.delay.votes import UNTIL_AGREED, Abandoned, OutOfStep, Votes
from simulator import BadKey, Deployment, Group, Process, Score, Sensor, Setup

PATIENCE = 3  # times as long as the set-up took, for a neighbour to answer


class TimeDelay(DelayKeys):
    """Sensors record shifted copies of one unknown signal, and together find the signal and the delays."""

    def generate(self, deployment: Deployment) -> Setup:
        (readings, delays), noise = self.recording(deployment), self.known_noise
        if noise and not any((own := screen(rows, noise)) and own.lively for rows in readings):
            problem = "no record has a sample that stands out from this much noise"
            raise BadKey("noise", f"{problem}. Lower it{', or leave it out' * bool(self.data)}.")
        given = ({"noise": noise} if noise else {}) | (self.given_size() if self.size_guess != 1 else {})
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

    def run(self, sensor: Sensor) -> Process:
        own = screen(sensor.reading if sensor.has_reading else None, self.known_noise)
        guess = self.size_guess
        if guess == "estimate":
            counting = self.counting.model_copy(update={"rounds": self.counting.rounds or UNTIL_AGREED})
            guess = max(1.0, (yield from counting.count(sensor, bool(own and own.lively)))["estimate"])
        votes, undisturbed = Votes(sensor), not sensor.newcomer
        while True:
            try:
                yield from self._estimate(sensor, votes, own, float(guess), undisturbed)
                return
            except OutOfStep:
                sensor.memory, undisturbed = None, False
                sensor.report(estimate=math.nan)
            except Abandoned:
                return

    def _estimate(
        self, sensor: Sensor, votes: Votes, own: Screened | None, size_guess: float, undisturbed: bool
    ) -> Process:
        began = sensor.now
        fitting: Fitting | None = yield from set_up(self, sensor, votes, own, size_guess)
        placed, lively = bool(fitting and fitting.record), bool(own and own.lively)
        sensor.memory = fitting
        sensor.report(silent=not (placed or lively), unmatched=lively and not placed, ambiguous=False)
        if fitting is None:
            return
        placement, bridges = fitting.placement, None
        if placed:
            sensor.report(
                estimate=fitting.shift,
                ambiguous=not placement.clear,
                lobe_margin=placement.margin,
                gain=placement.gain,
                offset=placement.offset,
                outliers=fitting.outliers,
            )
        if self.method == "bridges" and undisturbed:
            bridges = yield from find_bridges(
                sensor, self.bridges == "elected", PATIENCE * (sensor.now - began + 1)
            )
        progress = yield from Rounds(self, sensor, fitting, bridges).run(votes)
        sensor.report(rounds=fitting.rounds)
        # The margin speaks only for the lobe that the search found.
        if abs(fitting.shift - progress.reference_shift - fitting.matched_shift) > placement.reach:
            sensor.report(ambiguous=True)

    def score(self, group: Group) -> Score:
        return compare(self, group)
