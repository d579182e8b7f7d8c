"""All that a behaviour can do and know."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import simpy
from numpy.typing import ArrayLike

from simulator.base.arrays import Floats
from simulator.engine.consensus.call import call_with_row
from simulator.plugins.behaviour import Process
from simulator.sensor.cast import RELAY
from simulator.sensor.mailbox import Message
from simulator.sensor.services import Services
from simulator.sensor.tracks import Tracker


class Sensor:
    """One mote. Whatever waits returns a SimPy event, to `yield` alone or combined with `|` and `&`."""

    __slots__ = (
        "_node",
        "_rate",
        "_services",
        "cut_short",
        "has_reading",
        "id",
        "memory",
        "newcomer",
        "reading",
        "role",
        "unanimous",
    )

    def __init__(
        self,
        node: int,
        id: str,
        reading: Any,
        has_reading: bool,
        newcomer: bool,
        role: str | None,
        rate: float,
        services: Services,
    ) -> None:
        self.id = id
        self.role = role
        self.reading = reading
        self.has_reading = has_reading
        self.memory: Any = None  # anything that `score` should find after the run
        self.cut_short = False  # whether `rounds`, a fixed duration or the time limit ended the latest phase
        self.unanimous = False  # whether every node of the group got the very same result from it
        self.newcomer = newcomer  # whether it joined or restarted during the run
        self._node, self._rate, self._services = node, rate, services

    @property
    def next_phase(self) -> int:
        """The number of the phase that its next call will enter."""
        return self._services.phases.next_number(self._node)

    @property
    def now(self) -> float:
        """By its own clock."""
        return self._services.clock.now * self._rate

    @property
    def battery(self) -> float:
        """The joules that are left. Infinite on mains, and if the scenario has no batteries."""
        return self._services.battery(self._node, self._services.clock.now)

    @property
    def given(self) -> Mapping[str, Any]:
        return self._services.knowledge.given

    @property
    def local(self) -> Any:
        return self._services.knowledge.local(self._node)

    @property
    def position(self) -> Floats | None:
        """Where it is now, if the network has positions."""
        return self._services.knowledge.position(self._node)

    @property
    def tolerance(self) -> float:
        return self._services.knowledge.tolerance

    @property
    def rng(self) -> np.random.Generator:
        return self._services.knowledge.generator(self._node)

    @property
    def neighbours(self) -> tuple[str, ...]:
        return self._services.post.neighbours(self._node)

    @property
    def frame_bytes(self) -> int:
        """The longest message that goes in one frame. A longer one arrives only if all its fragments do."""
        return self._services.post.frame_bytes

    def pace(self, frames: float) -> float:
        """The seconds that the channel needs for so many full frames from each node; 0 without a limit."""
        return self._services.post.pace(frames)

    def average(
        self, x: ArrayLike, weight: float = 1, tolerance: float | None = None, rounds: int | None = None
    ) -> simpy.Event:
        """Agree on sum(weight * x) / sum(weight). With weight 0 the node relays; only x's shape counts."""
        return self._agree("average", x, weight, tolerance, rounds)

    def maximum(
        self,
        x: ArrayLike,
        weight: float = 1,
        tolerance: float | None = None,
        rounds: int | None = None,
        *,
        keep: int | tuple[int, ...] | None = None,
        bits: int | None = None,
    ) -> simpy.Event:
        """Agree on the largest x, entry by entry, among the nodes whose weight is not 0.

        With `keep`, on that many distinct values, along a new last axis. With `bits`, x holds whole
        numbers that take that many bits on air.
        """
        return self._agree("maximum", x, weight, tolerance, rounds, keep, bits)

    def minimum(
        self,
        x: ArrayLike,
        weight: float = 1,
        tolerance: float | None = None,
        rounds: int | None = None,
        *,
        keep: int | tuple[int, ...] | None = None,
        bits: int | None = None,
    ) -> simpy.Event:
        """As `maximum`, for the smallest."""
        return self._agree("minimum", x, weight, tolerance, rounds, keep, bits)

    def track(self, x: ArrayLike, weight: float = 1) -> Tracker:
        """Join an average that never ends. The result has `value`, and `update` for a new input."""
        return self._services.tracks.enter(self._node, x, weight, self.role == RELAY)

    def measure(self) -> Any:
        """Its reading now, NaN in a gap. `reading` and `has_reading` then hold the same."""
        if self._services.meter.series:
            self.reading, self.has_reading = self._services.meter.measure(self._node)
        return self.reading

    def next_reading(self) -> simpy.Event:
        """True when it has a new reading or a gap begins, and False when the run's readings are over."""
        return self._services.meter.next_reading(self._node)

    def exchange(self, value: Any, timeout: float | None = None) -> simpy.Event:
        """Broadcast `value`, and collect this step's values in a dict by neighbour.

        With a timeout the step lasts that long, and lost values are absent. Without one it lasts until
        all have arrived, asking again for lost ones.
        """
        return self._services.steps.exchange(self._node, value, timeout and timeout / self._rate)

    def iterate(
        self,
        step: Callable[..., Any],
        value: ArrayLike,
        steps: int,
        own: tuple[Any, ...] = (),
        timeout: float | None = None,
        record: int | None = None,
        *,
        bits: int = 64,
        compiled: bool = True,
    ) -> simpy.Event:
        """Again and again, exchange `value` and replace it by `step(value, theirs, weights, own, k)`.

        The steps run inside the loop. The event gives the last value. See docs/steps.md.
        """
        timeout = timeout and timeout / self._rate
        return self._services.steps.iterate(
            self._node, step, value, steps, own, timeout, record, bits, compiled
        )

    def send(self, to: str, value: Any) -> None:
        """Send once to a neighbour, or to any node that this one can hear."""
        self._services.post.send(self._node, to, value)

    def broadcast(self, value: Any) -> None:
        self._services.post.send(self._node, None, value)

    def receive(self, timeout: float | None = None) -> simpy.Event:
        """The oldest unread `Message`, or None once `timeout` seconds have passed."""
        return self._services.post.mailbox(self._node).receive(timeout and timeout / self._rate)

    def unread(self) -> list[Message]:
        """Take all the messages that have arrived, without waiting."""
        messages = list(queue := self._services.post.mailbox(self._node).messages)
        queue.clear()
        return messages

    def sleep(self, seconds: float) -> simpy.Event:
        return self._services.clock.after(seconds / self._rate)

    def spawn(self, process: Process) -> simpy.Event:
        """Run a second generator on this sensor. It does not keep the run going."""
        return self._services.processes.spawn(self._node, process)

    def report(self, **values: Any) -> None:
        """Record numbers, arrays or text. The latest of each name becomes a column of nodes.csv."""
        self._services.journal.report(self._services.clock.now, self._node, values)

    def log(self, *words: object) -> None:
        """Add a line to log.csv."""
        self._services.journal.log(self._services.clock.now, self._node, " ".join(map(str, words)))

    def skip_phases(self, count: int) -> None:
        """For a `newcomer`: stay out of the next phases, which the others began without it."""
        if not self.newcomer or count < 0:
            raise ValueError("only a newcomer may skip phases, and only forwards")
        self._services.phases.skip(self._node, count)

    def _agree(self, operation: str, x: ArrayLike, weight: float, *options: Any) -> simpy.Event:
        services = self._services
        if services.clock.expired:
            return simpy.Event(services.clock)
        if not 0 <= weight < math.inf:
            raise ValueError(f"a weight must be a finite number, zero or more (found {weight})")
        weight = 0.0 if self.role == RELAY else float(weight)
        call, row = call_with_row(operation, x, weight > 0, options)
        services.knowledge.drop_generator(self._node)
        return services.phases.enter(self._node, call, row, weight)
