"""All that a behaviour can do and know."""

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import simpy
from numpy.typing import ArrayLike

from simulator.behaviour import Process
from simulator.engine.call import checked_call
from simulator.engine.frames import HEADER_BYTES, ID_BYTES
from simulator.engine.slicing import least_period
from simulator.engine.state import NONE
from simulator.errors import listed
from simulator.radios.base import FRAME_OVERHEAD, FRAME_PAYLOAD
from simulator.sensor.mailbox import Mailbox, Message
from simulator.sensor.steps import Step, Steps
from simulator.trace.recorder import as_text

if TYPE_CHECKING:
    from simulator.simulation import Simulation


class Sensor:
    """One mote. Whatever waits returns a SimPy event, to `yield` alone or combined with `|` and `&`."""

    __slots__ = (
        "_links",
        "_mailbox",
        "_neighbours",
        "_node",
        "_phases",
        "_rate",
        "_rng",
        "_silent",
        "_simulation",
        "_spawned",
        "_steps",
        "cut_short",
        "has_reading",
        "id",
        "memory",
        "newcomer",
        "reading",
        "unanimous",
    )

    def __init__(
        self, simulation: "Simulation", node: int, reading: Any, has_reading: bool, rate: float
    ) -> None:
        self.id = simulation.ids[node]
        self.reading = reading
        self.has_reading = has_reading
        self.memory: Any = None  # anything that `score` should find after the run
        self.cut_short = False  # whether `rounds`, a fixed duration or the time limit ended the latest phase
        self.unanimous = False  # whether every node of the group got the very same result from it
        self.newcomer = False  # whether it joined or restarted during the run
        self._simulation, self._node, self._rate = simulation, node, rate
        self._phases = 0
        self._spawned = self._silent = False
        # Made on first use, since most behaviours need few of them and networks may be large.
        self._rng: np.random.Generator | None = None
        self._neighbours: tuple[str, ...] | None = None
        self._links: dict[str, int] | None = None
        self._mailbox: Mailbox | None = None
        self._steps: Steps | None = None

    @property
    def now(self) -> float:
        """By its own clock."""
        return self._simulation.clock.now * self._rate

    @property
    def given(self) -> Mapping[str, Any]:
        return self._simulation.crew.given

    @property
    def local(self) -> Any:
        simulation = self._simulation
        local = simulation.setup.local
        return None if local is None else copy.deepcopy(local[simulation.network.row[self._node]])

    @property
    def tolerance(self) -> float:
        return self._simulation.scenario.consensus.tolerance

    @property
    def rng(self) -> np.random.Generator:
        if self._rng is None:
            self._rng = self._simulation.crew.seeds.generator(self._simulation.network.row[self._node])
        return self._rng

    @property
    def neighbours(self) -> tuple[str, ...]:
        if self._neighbours is None:
            simulation, node = self._simulation, self._node
            network, world = simulation.network, simulation.kernel.world
            targets = network.target[network.first[node] :][: network.degree[node]]
            if simulation.live.changing:
                targets = network.target[
                    world.neighbours[network.first[node] :][: world.nodes["degree"][node]]
                ]
            self._neighbours = tuple(simulation.ids[target] for target in targets.tolist())
        return self._neighbours

    @property
    def frame_bytes(self) -> int:
        """The longest message that goes in one frame. A longer one arrives only if all its fragments do."""
        return self._simulation.scenario.radio.frame_limit - HEADER_BYTES - ID_BYTES

    def pace(self, frames: float) -> float:
        """The seconds that the channel needs for so many full frames from each node; 0 without a limit."""
        simulation = self._simulation
        return least_period(
            frames * (FRAME_PAYLOAD + FRAME_OVERHEAD), simulation.scenario.radio, simulation.network
        )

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

    def exchange(self, value: Any, timeout: float | None = None) -> simpy.Event:
        """Broadcast `value`, and collect this step's values in a dict by neighbour.

        With a timeout the step lasts that long, and lost values are absent. Without one it lasts until
        all have arrived, asking again for lost ones.
        """
        return self._stepper().exchange(value, timeout and timeout / self._rate)

    def send(self, to: str, value: Any) -> None:
        """Send once to a neighbour, or to any node that this one can hear."""
        if self._links and to in self._links:
            self._simulation.post(self, self._links[to], value, None)
        else:
            self._send(to, value, None)

    def broadcast(self, value: Any) -> None:
        self._send(None, value, None)

    def receive(self, timeout: float | None = None) -> simpy.Event:
        """The oldest unread `Message`, or None once `timeout` seconds have passed."""
        return (self._mailbox or self._inbox()).receive(timeout and timeout / self._rate)

    def unread(self) -> list[Message]:
        """Take all the messages that have arrived, without waiting."""
        messages = self._inbox().messages
        return [messages.popleft() for _ in range(len(messages))]

    def sleep(self, seconds: float) -> simpy.Event:
        return self._simulation.clock.after(seconds / self._rate)

    def spawn(self, process: Process) -> simpy.Event:
        """Run a second generator on this sensor. It does not keep the run going."""
        self._spawned = True
        return self._simulation.crew.spawn(self, process)

    def report(self, **values: Any) -> None:
        """Record numbers, arrays or text. The latest of each name becomes a column of nodes.csv."""
        simulation = self._simulation
        simulation.reports.add(simulation.clock.now, self._node, values)
        if simulation.recorder.tracing:
            simulation.recorder.note(simulation.clock.now, "report", self._node, as_text(values))

    def log(self, *words: object) -> None:
        """Add a line to log.csv."""
        simulation, text = self._simulation, " ".join(map(str, words))
        simulation.log.append((simulation.clock.now, self._node, text))
        simulation.recorder.note(simulation.clock.now, "log", self._node, text)

    def skip_phases(self, count: int) -> None:
        """For a `newcomer`: stay out of the next phases, which the others began without it."""
        if not self.newcomer or count < 0:
            raise ValueError("only a newcomer may skip phases, and only forwards")
        self._phases += count
        self._simulation.phases.skip(self._node, self._phases)

    def _agree(self, operation: str, x: ArrayLike, weight: float, *options: Any) -> simpy.Event:
        if self._simulation.clock.expired:
            return simpy.Event(self._simulation.clock)
        if not 0 <= weight < math.inf:
            raise ValueError(f"a weight must be a finite number, zero or more (found {weight})")
        value = np.asarray(x)
        if value.dtype.kind not in "biuf" or value.size == 0:
            raise TypeError(f"{operation} takes a real number or a non-empty array of them (found {x!r})")
        call = checked_call(operation, value.shape, *options)
        row = call.encode(value if weight else None)
        self._phases += 1
        self._rng = None  # a generator outweighs the rest of a waiting sensor
        return self._simulation.phases.enter(
            self._node, self._phases - 1, call, row, float(weight), self._rate
        )

    def _link_to(self) -> dict[str, int]:
        if self._links is None:
            network, ids = self._simulation.network, self._simulation.ids
            first, last = network.first[self._node : self._node + 2].tolist()
            targets = network.target[first:last].tolist()
            self._links = {ids[target]: link for link, target in enumerate(targets, first)}
        return self._links

    def _send(self, to: str | None, value: Any, step: Step | None) -> None:
        link = NONE if to is None else (self._links or self._link_to()).get(to)
        if link is None:
            known = listed(map(repr, self.neighbours)) or "none"
            raise ValueError(f"node {self.id} has no link with {to!r}. Its neighbours are: {known}.")
        self._simulation.post(self, link, value, step)

    def _inbox(self) -> Mailbox:
        if self._mailbox is None:
            self._mailbox = Mailbox(self._simulation.clock)
        return self._mailbox

    def _stepper(self) -> Steps:
        if self._steps is None:
            simulation = self._simulation
            retry = simulation.scenario.consensus.period_seconds + 2 * simulation.scenario.radio.latency()
            # On a shared medium, nodes that all ask at once would collide each time.
            scatter = self.rng.random if simulation.scenario.radio.shares_medium else None
            self._steps = Steps(simulation.clock, self.neighbours, self._send, retry, scatter)
        return self._steps

    def _relinked(self) -> None:
        self._neighbours = None
        if self._steps:
            self._steps.relink(self.neighbours)

    def _fall_silent(self) -> None:
        self._silent, self._neighbours = True, None
        if self._steps:
            self._steps.relink(())
