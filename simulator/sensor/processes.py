"""The sensors' SimPy processes: starting them, blaming their errors, and freezing those of a crashed node."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import simpy

from simulator.base.errors import MotesimError, blame
from simulator.plugins.behaviour import Process
from simulator.sensor.clock import Clock


class _Owned(simpy.Process):
    node: int
    on_return: Callable[[int], None] | None


class Processes:
    """Each belongs to one node. Only if nodes are `mortal` is a list of them kept."""

    def __init__(self, clock: Clock, ids: list[str], mortal: bool) -> None:
        self._clock, self._ids, self._mortal = clock, ids, mortal
        self._by_node: defaultdict[int, list[_Owned]] = defaultdict(list)
        self._on_end = self._ended  # bound once for all
        self.spawners: set[int] = set()  # the nodes that have more than their behaviour's one

    def start(self, node: int, process: Process, on_return: Callable[[int], None]) -> None:
        self._own(_Owned(self._clock, process), node, on_return)

    def start_at_once(self, node: int, process: Process, on_return: Callable[[int], None]) -> None:
        """From outside any process. Queueing a large network's starts would cost more than running them."""
        self._clock.run_at_once(self._own(object.__new__(_Owned), node, on_return), process)

    def _own(self, started: _Owned, node: int, on_return: Callable[[int], None] | None) -> simpy.Process:
        started.node, started.on_return, started.callbacks = node, on_return, [self._on_end]
        if self._mortal:
            self._by_node[node] = [*(old for old in self._by_node[node] if old.is_alive), started]
        return started

    def spawn(self, node: int, process: Process) -> simpy.Process:
        self.spawners.add(node)
        return self._own(_Owned(self._clock, process), node, None)

    def freeze(self, node: int) -> None:
        self.spawners.discard(node)
        for process in self._by_node.pop(node, ()):
            process.on_return = None
            self._clock.freeze(process)

    def blame(self, error: BaseException, node: int) -> BaseException:
        if isinstance(error, MotesimError | MemoryError) or not isinstance(error, Exception):
            return error
        return blame(error, f"node {self._ids[node]}, at {self._clock.now:g} s")

    def _ended(self, process: Any) -> None:
        if not process.ok:
            raise self.blame(process.value, process.node) from process.value
        if process.on_return:
            process.on_return(process.node)
