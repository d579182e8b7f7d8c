"""One run: the sensors' SimPy processes and the compiled loop, kept in step.

At equal times the loop goes first: frames and protocol timers in the order they were scheduled, then
a tick. SimPy's events follow, in SimPy's order. Sensors start at time 0 in the user's order.
"""

import copy
import math
from collections.abc import Callable, Generator
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
import simpy

from simulator.behaviour import Process, Setup
from simulator.engine import state
from simulator.engine.kernel import Kernel
from simulator.errors import MotesimError, PluginError, blame
from simulator.history import History
from simulator.network.network import Network
from simulator.scenario.model import Scenario
from simulator.sensor.clock import Clock
from simulator.sensor.mailbox import Message
from simulator.sensor.payload import snapshot
from simulator.sensor.phases import Phases
from simulator.sensor.reports import Reports
from simulator.sensor.sensor import Sensor
from simulator.sensor.steps import Step
from simulator.streams import Streams

DAY = 86_400.0


def time_allowance(scenario: Scenario, network: Network) -> float:
    """How long one phase may take before the automatic limit ends the run.

    A random walk mixes within about diameter x links steps, and no protocol here is slower. Loss
    stretches each step, and 20 + log(1 / tolerance) such spans are ample to get within the tolerance.
    """
    links = np.bincount(network.group, network.degree)
    delivery = scenario.radio.delivery() * network.quality[network.mutual].min(initial=1.0)
    step = (scenario.consensus.period_seconds + 2 * scenario.radio.latency()) / (delivery or math.inf)
    mixing = float(((network.diameter + 1) * links).max()) * step
    fixed = scenario.consensus.stop if isinstance(scenario.consensus.stop, float) else 0.0
    return max(DAY, mixing * (20 - math.log(scenario.consensus.tolerance))) + fixed


class Simulation:
    def __init__(
        self,
        scenario: Scenario,
        network: Network,
        setup: Setup,
        write_trace: Callable[[state.Array], None] | None,
    ) -> None:
        self.scenario, self.network, self.setup = scenario, network, setup
        self.streams = Streams(scenario.seed, scenario.run)
        ids = network.ids
        self.ids = [ids[row] for row in network.row.tolist()]  # by node
        self.given = MappingProxyType({name: _read_only(value) for name, value in setup.given.items()})
        limit, period = scenario.time_limit, scenario.consensus.period_seconds
        self.clock = (
            Clock(time_allowance(scenario, network), True) if limit == "auto" else Clock(limit, False)
        )
        self.round_trip = period + 2 * scenario.radio.latency()
        self.kernel = Kernel(network, scenario.radio, period, self.streams, write_trace)
        self.phases = Phases(self.kernel, self.clock, scenario.consensus, self.ids)
        self.history = History(self.kernel, self.phases, scenario, self.clock.deadline)
        self.reports = Reports()
        self.log: list[tuple[float, int, str]] = []
        self.finished_at = np.full(network.size, math.nan)
        self.alive = network.size
        self._in_flight: dict[int, tuple[int, Any, Step | None]] = {}  # by frame

        self.has_reading = _present(setup.readings, network.size)  # in the user's order
        readings = [None] * network.size if setup.readings is None else copy.deepcopy(setup.readings)
        if isinstance(readings, np.ndarray) and readings.ndim == 1:
            readings = readings.tolist()
        present = self.has_reading.tolist()
        self.sensors = [
            Sensor(self, node, readings[row], present[row]) for node, row in enumerate(network.row)
        ]

    def begin(self) -> None:
        """Start every sensor, and run it up to its first wait."""
        for node in self.network.node_at.tolist():
            sensor = self.sensors[node]
            try:
                process = self.scenario.nodes.run(sensor)
            except Exception as error:
                raise self._blame(error, sensor) from error
            self.start(sensor, process if isinstance(process, Generator) else _nothing(), main=True)
        for _ in range(self.network.size):
            self._step()

    def start(self, sensor: Sensor, process: Process, main: bool = False) -> simpy.Process:
        started = simpy.Process(self.clock, process)
        started.callbacks.append(partial(self._ended, sensor, main))
        return started

    def _ended(self, sensor: Sensor, main: bool, process: simpy.Event) -> None:
        if not process.ok:
            error: Any = process.value
            raise self._blame(error, sensor) from error
        if main and not self.clock.expired:
            self.alive -= 1
            self.finished_at[sensor._node] = self.clock.now
            if not sensor._spawned:
                self.phases.retire(sensor._node, sensor._phases)

    def _blame(self, error: BaseException, sensor: Sensor) -> BaseException:
        if isinstance(error, MotesimError) or not isinstance(error, Exception):
            return error
        return blame(error, f"node {sensor.id}, at {self.clock.now:g} s")

    def run(self, show_progress: Callable[["Simulation"], None]) -> None:
        """Until every sensor's process has returned, nothing is left to happen, or time is up."""
        clock, kernel, history = self.clock, self.kernel, self.history
        while self.alive:
            while clock.chores:
                clock.chores.popleft()()
            next_step = clock.peek()
            horizon = min(next_step, history.due, clock.deadline)
            if kernel.due <= horizon:
                self._advance(horizon)
            elif next_step == horizon:
                self._step()
            elif next_step == kernel.due == math.inf:
                clock.move_to(max(clock.now, kernel.now))
                break
            elif horizon == clock.deadline:
                clock.move_to(horizon)
                clock.expired = True
                break
            else:
                clock.move_to(horizon)
                history.sample(horizon)
                show_progress(self)
        kernel.flush_trace()

    def end(self) -> None:
        """At the time limit, hand waiting sensors their present estimates, so that they can report."""
        if self.clock.expired:
            self.phases.stop_all()
            self._advance(-math.inf)
            while self.clock.peek() <= self.clock.now:
                self._step()
        self.history.close(self.clock.now)

    def _step(self) -> None:
        try:
            self.clock.step()
        except RuntimeError as error:
            if "Invalid yield value" not in str(error):
                raise
            place = str(error).strip()
            raise PluginError(
                f"{place}\nYield only what waits: send, broadcast and report do not."
            ) from error

    def _advance(self, until: float) -> None:
        for kind, node, subject in self.kernel.advance(until):
            self.clock.move_to(self.kernel.now)
            if kind == state.HEARD:
                self._hear(self.sensors[node], *self._in_flight[subject])
            elif kind == state.SPENT:
                del self._in_flight[subject]
            elif kind == state.ALL_WITHIN:
                self.phases.stop_group(subject, node)
            else:
                sensor = self.sensors[node]
                sensor.cut_short, sensor.unanimous = self.phases.finish(subject, node)
                if not (run := self.phases.runs[subject]).unfinished_groups:
                    self.history.phase_ended(self.clock.now, run)

    def post(self, node: int, link: int, value: Any, step: Step | None) -> None:
        value, size = snapshot(value)
        if not self.clock.expired:
            frame = self.kernel.post(self.clock.now, node, link, size + (step.bytes if step else 0))
            self._in_flight[frame] = node, value, step

    def _hear(self, sensor: Sensor, source: int, value: Any, step: Step | None) -> None:
        own_copy = snapshot(value)[0]
        if step is None:
            sensor._inbox().put(Message(self.ids[source], own_copy, self.clock.now))
        else:
            sensor._stepper().hear(self.ids[source], own_copy, step, sensor.id)


def _nothing() -> Process:
    yield from ()


def _read_only(value: Any) -> Any:
    """What all nodes share must not become a channel between them."""
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    elif isinstance(value, dict):
        return MappingProxyType({key: _read_only(item) for key, item in value.items()})
    elif isinstance(value, list):
        return tuple(map(_read_only, value))
    return frozenset(value) if isinstance(value, set) else value


def _present(readings: Any, size: int) -> state.Array:
    if readings is None:
        return np.zeros(size, bool)
    if isinstance(readings, np.ndarray) and readings.dtype.kind == "f":
        return np.asarray(~np.isnan(readings).reshape(size, -1).all(axis=1))
    return np.array(
        [not (item is None or (isinstance(item, float) and math.isnan(item))) for item in readings]
    )
