"""One run: the sensors' SimPy processes and the compiled loop, kept in step.

At equal times the loop goes first: frames and protocol timers in the order they were scheduled, then
a tick. SimPy's events follow, in SimPy's order. Sensors start at time 0 in the user's order.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from simulator.behaviour import Setup
from simulator.change.director import Director
from simulator.change.live import Live
from simulator.engine.kernel import Kernel
from simulator.engine.state import ALL_WITHIN, FINISHED, HEARD
from simulator.errors import PluginError
from simulator.history import History
from simulator.network.network import Network
from simulator.scenario.model import Scenario
from simulator.sensor.clock import Clock
from simulator.sensor.crew import Crew
from simulator.sensor.mailbox import Message
from simulator.sensor.payload import snapshot
from simulator.sensor.phases import Phases
from simulator.sensor.reports import Reports
from simulator.sensor.sensor import Sensor
from simulator.sensor.steps import Step
from simulator.streams import Streams
from simulator.trace.keys import TraceKeys
from simulator.trace.recorder import Recorder, Write, as_text
from simulator.trace.sampler import Sampler

DAY = 86_400.0
_new_tuple = tuple.__new__  # twice as fast as a named tuple's own


@contextmanager
def _explaining_yields() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "Invalid yield value" not in str(error):
            raise
        raise PluginError(
            f"{str(error).strip()}\nYield only what waits: send, broadcast and report do not."
        ) from error


class Simulation:
    def __init__(
        self, scenario: Scenario, network: Network, setup: Setup, write_trace: Write | None, sampled: bool
    ) -> None:
        self.scenario, self.network, self.setup = scenario, network, setup
        self.streams = Streams(scenario.seed, scenario.run)
        ids = network.ids
        self.ids = [ids[row] for row in network.row.tolist()]  # by node
        self.worst_delivery = scenario.radio.delivery() * network.quality[network.mutual].min(initial=1.0)
        if network.timeline or (scenario.mobility and network.channel):
            self.worst_delivery = scenario.radio.delivery() * network.min_quality
        limit = scenario.time_limit
        self.clock = Clock(self._time_allowance(), True) if limit == "auto" else Clock(limit, False)
        self.kernel = Kernel(network, scenario.radio, self.streams, scenario.changing)
        self.kernel.status.patience = scenario.beacons.seconds_of_patience(
            self.worst_delivery, scenario.radio
        )
        self.kernel.status.late = scenario.clocks.late
        self.live = Live(network, self.kernel.world)
        sampler = Sampler(self.live) if sampled else None
        self.recorder = Recorder(self.kernel, scenario.trace or TraceKeys(), write_trace, sampler)
        self.reports = Reports(network.size)
        self.log: list[tuple[float, int, str]] = []
        self.phases = Phases(self)
        self.history = History(self)
        self.crew = Crew(self)
        self._in_flight: dict[int, tuple[str, Any, bool, Step | None]] = {}  # by frame, until that is reused

    def _time_allowance(self) -> float:
        """How long one phase may take before the automatic limit ends the run.

        A random walk mixes within about diameter x links steps, and no protocol here is slower. Loss
        stretches each step, and 20 + log(1 / tolerance) such spans are ample to get within the tolerance.
        """
        network, radio, consensus = self.network, self.scenario.radio, self.scenario.consensus
        links = np.bincount(network.group[network.source[network.listens]], minlength=len(network.diameter))
        step = (consensus.period_seconds + 2 * radio.latency()) / (self.worst_delivery or math.inf)
        mixing = float(((network.diameter + 1) * links).max()) * (step + radio.outage())
        fixed = consensus.stop if isinstance(consensus.stop, float) else 0.0
        return max(DAY, mixing * (20 - math.log(consensus.tolerance))) + fixed + self.scenario.clocks.late

    @_explaining_yields()
    def begin(self) -> None:
        """Start every sensor, and run it up to its first wait."""
        if self.scenario.changing:
            self.crew.listening = Director(self).listening
        if self.scenario.consensus.diameter:
            self.kernel.world.diameter[:] = self.scenario.consensus.diameter
        self.crew.start_all()
        while self.clock.starting():
            self.clock.step()

    @_explaining_yields()
    def run(self, show_progress: Callable[["Simulation"], None]) -> None:
        """Until every sensor's process has returned, nothing is left to happen, or time is up."""
        clock, kernel, history, crew = self.clock, self.kernel, self.history, self.crew
        chores, agenda, step, advance, never = clock.chores, clock.agenda, clock.step, self._advance, math.inf
        while crew.awaited:
            while chores:
                chores.popleft()()
            next_step = agenda[0][0] if agenda else never
            if next_step <= history.due and next_step <= clock.deadline:
                if kernel.due <= next_step:
                    advance(next_step)
                else:
                    step()
            elif kernel.due <= (pause := min(history.due, clock.deadline)):
                advance(pause)
            elif next_step == kernel.due == never:
                clock.move_to(max(clock.now, kernel.time[0]))
                break
            elif pause == clock.deadline:
                clock.move_to(pause)
                clock.expired = True
                break
            else:
                clock.move_to(pause)
                history.sample(pause)
                show_progress(self)
        kernel.flush_trace()

    @_explaining_yields()
    def end(self) -> None:
        """At the time limit, hand waiting sensors their present estimates, so that they can report."""
        if self.clock.expired:
            self.phases.stop_all()
            self._advance(-math.inf)
            while self.clock.peek() <= self.clock.now:
                self.clock.step()
        self.history.close(self.clock.now)
        self.kernel.flush_trace()

    def release(self) -> None:
        """Free what the results do not need. Its cycles would otherwise wait for the collector."""
        vars(self.crew).clear()
        vars(self.phases).clear()
        vars(self.kernel).clear()
        vars(self).clear()

    def _advance(self, until: float) -> None:
        kernel, clock = self.kernel, self.clock
        if not (wakes := kernel.advance(until)):
            return
        clock._now = now = kernel.time[0]
        for kind, node, subject in wakes:
            sensor = self.crew.sensors[node]
            if kind == HEARD:
                sender, value, changeable, step = self._in_flight[subject]
                value = snapshot(value)[0] if changeable else value
                if step is None:
                    is_next = len(wakes) == 1 and now < until and now < kernel.due
                    message = _new_tuple(Message, (sender, value, now * sensor._rate))
                    (sensor._mailbox or sensor._inbox()).put(message, is_next)
                else:
                    sensor._stepper().hear(sender, value, step, sensor.id)
            elif kind == FINISHED:
                if finished := self.phases.finish(subject, node):
                    run, sensor.cut_short, sensor.unanimous = finished
                    if not run.unfinished:
                        self.history.phase_ended(now, run)
            elif kind == ALL_WITHIN:
                self.phases.stop_group(subject, node)
            else:
                sensor._relinked()

    def collect_news(self) -> None:
        """What the loop has yet to tell, without moving on."""
        self._advance(-math.inf)

    def post(self, sensor: Sensor, link: int, value: Any, step: Step | None) -> None:
        copy, size = snapshot(value)
        if not self.clock.expired:
            now = self.clock._now
            if self.recorder.payloads:
                self.recorder.note(now, None, sensor._node, as_text(copy))
            frame = self.kernel.post(now, sensor._node, link, size + step.bytes if step else size)
            self._in_flight[frame] = sensor.id, copy, copy is not value, step
