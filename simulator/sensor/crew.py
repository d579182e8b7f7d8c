"""The sensors of a run: starting their behaviour, seeing it end, and crashing and booting them."""

import math
from collections.abc import Callable, Generator
from types import GeneratorType

import numpy as np

from simulator.base.arrays import Floats
from simulator.base.events import CRASH, JOIN
from simulator.engine.live import Live
from simulator.engine.remarks import Remarks
from simulator.plugins.behaviour import Process
from simulator.sensor.cast import Cast
from simulator.sensor.sensor import Sensor
from simulator.sensor.services import Services


class Crew:
    """Builds each `Sensor` on the parts that serve it, and knows whom the run still waits for."""

    def __init__(self, cast: Cast, live: Live, remarks: Remarks, services: Services) -> None:
        self._cast, self._live, self._remarks, self._services = cast, live, remarks, services
        self._clock, self._processes = services.clock, services.processes
        network, knowledge = live.network, services.knowledge
        self._on_return: Callable[[int], None] = self._returned  # bound once for all
        self.finished_at = np.full(network.size, math.nan)
        self.awaited = 0  # sensors whose process has yet to return, and changes that will bring more
        present = knowledge.has_reading[network.row].tolist()
        self.sensors = [
            self._new_sensor(node, reading, present[node], False)
            for node, reading in enumerate(knowledge.readings())
        ]

    def _new_sensor(self, node: int, reading: object, has_reading: bool, newcomer: bool) -> Sensor:
        name, rate = self._live.network.id_of[node], self._live.rates[node]
        return Sensor(
            node, name, reading, has_reading, newcomer, self._cast.name_of(node), rate, self._services
        )

    def start_all(self, waits: Floats) -> None:
        """Start each node that is up, in the user's order, after its wait."""
        order = self._live.network.node_at
        nodes = order[self._live.up[order]]
        for node, wait in zip(nodes.tolist(), waits[nodes].tolist(), strict=True):
            self._processes.start_at_once(node, self._main(node, wait), self._on_return)

    def expect(self, changes: int) -> None:
        """Keep the run going for so many more changes that bring nodes, or with -1 for one fewer."""
        self.awaited += changes

    def boot(self, node: int, wait: float) -> None:
        """A node joins or restarts, with its reading and nothing else."""
        self._live.set_up(node, True, self._clock.now)
        self._remarks.add(self._clock.now, JOIN, node)
        reading, has_reading = self._services.knowledge.reading(node), self.sensors[node].has_reading
        self.sensors[node] = self._new_sensor(node, reading, has_reading, True)
        self.sensors[node].measure()
        self._processes.start(node, self._main(node, wait), self._on_return)

    def crash(self, nodes: list[int], cause: str | None = None) -> None:
        for node in nodes:
            self._live.set_up(node, False, self._clock.now)
        for node in nodes:
            self._remarks.add(self._clock.now, CRASH, node, cause)
            self._processes.freeze(node)
            self._services.knowledge.drop_generator(node)
            self._services.post.forget(node)
            self._services.steps.forget(node)
            self._services.phases.forget(node)
            self._services.tracks.forget(node)
            self._services.journal.reports.forget(node)
            self.awaited -= math.isnan(self.finished_at[node])
            self.finished_at[node] = math.nan

    def _main(self, node: int, wait: float) -> Process:
        self.awaited += 1
        return self._after(wait, node) if wait else self._behave(node)

    def _behave(self, node: int) -> Process:
        try:
            process = self._cast.behaviour_of(node).run(self.sensors[node])
        except Exception as error:
            raise self._processes.blame(error, node) from error
        return process if type(process) is GeneratorType or isinstance(process, Generator) else _nothing()

    def _after(self, wait: float, node: int) -> Process:
        yield self._clock.after(wait)
        yield from self._behave(node)

    def _returned(self, node: int) -> None:
        if not self._clock.expired:
            self.awaited -= 1
            self.finished_at[node] = self._clock.now
            if node not in self._processes.spawners:
                self._services.phases.retire(node)


def _nothing() -> Process:
    yield from ()
