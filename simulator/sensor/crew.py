"""The sensors and their processes: starting them, seeing them end, and killing those that crash."""

import copy
import math
from collections import defaultdict
from collections.abc import Generator
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import simpy

from simulator.behaviour import Process
from simulator.engine.state import Array
from simulator.errors import MotesimError, blame
from simulator.sensor.sensor import Sensor
from simulator.streams import SensorSeeds

if TYPE_CHECKING:
    from simulator.simulation import Simulation

TAIL = 3.0  # standard deviations at which drift is cut off


class Crew:
    def __init__(self, simulation: "Simulation") -> None:
        self._simulation, self._clock = simulation, simulation.clock
        network, setup, clocks = simulation.network, simulation.setup, simulation.scenario.clocks
        self.given = MappingProxyType({name: _read_only(value) for name, value in setup.given.items()})
        self.has_reading = _present(setup.readings, network.size)  # in the user's order
        self.finished_at = np.full(network.size, math.nan)
        self.awaited = 0  # sensors whose process has yet to return, and changes that will bring more
        self.listening = 0.0  # how long a node without neighbours waits for beacons before it starts
        self._processes: defaultdict[int, list[simpy.Process]] = defaultdict(list)  # if nodes can crash
        self.seeds = SensorSeeds(simulation.streams, network.size)
        self._on_end = self._ended  # bound once for all
        rng = simulation.streams.generator("hardware")
        rates = 1 + 1e-6 * clocks.drift * np.clip(rng.standard_normal(network.size), -TAIL, TAIL)
        simulation.kernel.world.motes["rate"] = rates[network.row]
        self._late = (clocks.late * rng.random(network.size))[network.row]
        readings = [None] * network.size if setup.readings is None else copy.deepcopy(setup.readings)
        if isinstance(readings, np.ndarray) and readings.ndim == 1:
            readings = readings.tolist()
        present, speeds = self.has_reading.tolist(), rates.tolist() if clocks.drift else [1.0] * network.size
        self.sensors = [
            Sensor(simulation, node, readings[row], present[row], speeds[row])
            for node, row in enumerate(network.row.tolist())
        ]

    def start_all(self) -> None:
        network, up = self._simulation.network, self._simulation.live.up
        waits = self._late + self.listening * self._simulation.scenario.beacons.discover
        nodes = network.node_at[up[network.node_at]]
        for node, wait in zip(nodes.tolist(), waits[nodes].tolist(), strict=True):
            self._start(self.sensors[node], wait)

    def boot(self, node: int) -> None:
        """A node joins or restarts, with its reading and nothing else."""
        simulation, old = self._simulation, self.sensors[node]
        simulation.live.set_up(node, True, self._clock.now)
        simulation.recorder.note(self._clock.now, "join", node)
        readings, row = simulation.setup.readings, simulation.network.row[node]
        reading = None if readings is None else copy.deepcopy(readings[row])
        self.sensors[node] = sensor = Sensor(simulation, node, reading, old.has_reading, old._rate)
        sensor.newcomer = True
        self._start(sensor, self.listening)

    def crash(self, nodes: list[int], cause: str | None = None) -> None:
        simulation = self._simulation
        simulation.collect_news()
        for node in nodes:
            simulation.live.set_up(node, False, self._clock.now)
        for node in nodes:
            simulation.recorder.note(self._clock.now, "crash", node, cause)
            for process in self._processes.pop(node, ()):
                self._clock.freeze(process)
            self.sensors[node]._fall_silent()
            simulation.phases.forget(node)
            simulation.reports.forget(node)
            self.awaited -= math.isnan(self.finished_at[node])
            self.finished_at[node] = math.nan

    def _start(self, sensor: Sensor, wait: float) -> None:
        self.awaited += 1
        self.spawn(sensor, self._after(wait, sensor) if wait else self._behave(sensor), main=True)

    def _behave(self, sensor: Sensor) -> Process:
        try:
            process = self._simulation.scenario.nodes.run(sensor)
        except Exception as error:
            raise self._blame(error, sensor) from error
        return process if isinstance(process, Generator) else _nothing()

    def _after(self, wait: float, sensor: Sensor) -> Process:
        yield self._clock.after(wait)
        yield from self._behave(sensor)

    def spawn(self, sensor: Sensor, process: Process, main: bool = False) -> simpy.Process:
        started = _Owned(self._clock, process)
        started.sensor, started.main, started.callbacks = sensor, main, [self._on_end]
        if self._simulation.live.changing:
            self._processes[sensor._node] = [
                *(old for old in self._processes[sensor._node] if old.is_alive),
                started,
            ]
        return started

    def _blame(self, error: BaseException, sensor: Sensor) -> BaseException:
        if isinstance(error, MotesimError | MemoryError) or not isinstance(error, Exception):
            return error
        return blame(error, f"node {sensor.id}, at {self._clock.now:g} s")

    def _ended(self, process: Any) -> None:
        sensor = process.sensor
        if not process.ok:
            raise self._blame(process.value, sensor) from process.value
        if process.main and not self._clock.expired and not sensor._silent:
            self.awaited -= 1
            self.finished_at[sensor._node] = self._clock.now
            if not sensor._spawned:
                self._simulation.phases.retire(sensor._node, sensor._phases)


class _Owned(simpy.Process):
    sensor: Sensor
    main: bool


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


def _present(readings: Any, size: int) -> Array:
    if readings is None:
        return np.zeros(size, bool)
    if isinstance(readings, np.ndarray) and readings.dtype.kind == "f":
        return np.asarray(~np.isnan(readings).reshape(size, -1).all(axis=1))
    return np.array(
        [not (item is None or (isinstance(item, float) and math.isnan(item))) for item in readings]
    )
