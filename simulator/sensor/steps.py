"""Synchronous steps as behaviours see them: `sensor.exchange` and `sensor.iterate`."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from simpy import Event

from simulator.base.arrays import NONE, Floats
from simulator.base.errors import PluginError
from simulator.engine.kernel import Kernel
from simulator.engine.remarks import Remarks, as_json_text
from simulator.engine.steps.program import StepFunction, StepFunctions
from simulator.engine.steps.state import BEGIN, CLOSE, FORGET, GATHER, GO_ON, RELINK, TRANSMIT
from simulator.engine.steps.stepper import Stepper
from simulator.sensor.clock import Clock
from simulator.sensor.payload import Copier, snapshot

MOST_STEPS = 10**9


class _Iteration(NamedTuple):
    event: Event
    function: StepFunction
    content: tuple[Floats, tuple[Any, ...]]  # of its box: the record, and `own`
    box: Any  # kept alive for the loop


class StepCalls:
    """Starts each node's steps in the loop, and wakes the node with what came of them."""

    def __init__(self, kernel: Kernel, clock: Clock, remarks: Remarks, period: float) -> None:
        self._kernel, self._clock, self._remarks, self._period = kernel, clock, remarks, period
        self._ids, self._first = kernel.network.id_of, kernel.network.first
        self._functions = StepFunctions(kernel.network.size)
        self._exchanges: dict[int, Event] = {}
        self._iterations: dict[int, _Iteration] = {}
        self._contents: dict[int, tuple[Any, Copier | None]] = {}  # by parcel, until that is reused
        self._in_use = False
        self.records: defaultdict[int, list[Floats]] = defaultdict(
            list
        )  # by node: rows of a value and its time

    @cached_property
    def _stepper(self) -> Stepper:
        """Made on first use, since most behaviours take no steps."""
        self._in_use = True
        self._kernel.when_failed(self._blame)
        return Stepper(self._kernel, self._period)

    def exchange(self, node: int, value: Any, timeout: float | None) -> Event:
        copy, size, copier = snapshot(value)
        event = self._clock.new_event()
        if not self._clock.expired:
            me = self._begin(node, timeout, steps=1, width=0, bits=64, size=size)
            self._stepper.control(BEGIN, node, self._clock.now)
            self._contents[int(self._stepper.steps.outboxes["parcel"][node, me.number & 1])] = copy, copier
            self._exchanges[node] = event
        return event

    def iterate(
        self,
        node: int,
        step: Callable[..., Any],
        value: Any,
        steps: int,
        own: tuple[Any, ...],
        timeout: float | None,
        record: int | None,
        bits: int,
        compiled: bool,
    ) -> Event:
        vector = _checked(value, steps, own, record, bits)
        event, width = self._clock.new_event(), len(vector)
        if self._clock.expired:
            return event
        content = np.full((steps // record if record else 0, width + 1), math.nan), own
        function, stepper = self._functions.find(step, content, compiled), self._stepper
        me = self._begin(node, timeout, steps, width, bits, width * bits // 8)
        stepper.widen(width)
        stepper.steps.values[node, :width], me.every, box = vector, record or 0, None
        if function.program:
            box, function.program.boxes[node] = function.pack(content)
            stepper.steps.programs[node] = function.program.handle
        if record:
            self.records[node].append(content[0])
        self._iterations[node] = _Iteration(event, function, content, box)
        stepper.control(BEGIN, node, self._clock.now)
        return event

    def _begin(self, node: int, timeout: float | None, steps: int, width: int, bits: int, size: int) -> Any:
        if timeout is not None and not 0 <= timeout < math.inf:
            raise ValueError(f"a timeout must be a finite number of seconds, zero or more (found {timeout})")
        if node in self._iterations:
            raise ValueError("this node is still iterating. Yield that call before it takes another step.")
        if node in self._exchanges:
            self._stepper.control(CLOSE, node, self._clock.now)
            self._hand_over(node)
        self._stepper.steps.programs[node], me = 0, self._stepper.steps.walkers[node]
        me.timeout = math.inf if timeout is None else timeout
        me.done, me.steps, me.width, me.bits, me.bytes, me.speaks = 0, steps, width, bits, size, True
        return me

    def stepped(self, node: int, number: int) -> None:
        """The node's step of this number has closed, and it is Python's turn."""
        stepper = self._stepper
        if stepper.steps.walkers["number"][node] != number:  # it has begun another meanwhile
            return
        if node in self._exchanges:
            self._hand_over(node)
        elif iteration := self._iterations.get(node):
            stepper.control(GATHER, node, self._clock.now)
            try:
                iteration.function.apply_in_python(stepper.steps, node, iteration.content)
            except Exception as error:
                raise self._blame(error) or error from error
            stepper.control(GO_ON, node, self._clock.now)

    def _hand_over(self, node: int) -> None:
        steps, first, heard = self._stepper.steps, self._first[node], {}
        for sender, parcel in steps.heard[first : first + steps.walkers["heard"][node]].tolist():
            value, copier = self._contents[parcel]
            heard[self._ids[sender]] = copier(value) if copier else value
        self._exchanges.pop(node).succeed(heard)

    def iterated(self, node: int) -> None:
        """Wake the node with its present value."""
        if iteration := self._iterations.pop(node, None):
            steps = self._stepper.steps
            iteration.event.succeed(steps.values[node, : steps.walkers["width"][node]].copy())

    def stop_all(self) -> None:
        for node in list(self._iterations):
            self.iterated(node)

    def send_traced(self, node: int, parcel: int) -> None:
        self._remarks.add(self._clock.now, NONE, node, as_json_text(self._contents[parcel][0]))
        self._stepper.control(TRANSMIT, node, self._clock.now)

    def relink(self, node: int, link: int) -> None:
        if self._in_use:
            self._stepper.control(RELINK, node, self._clock.now, link)

    def forget(self, node: int) -> None:
        """The node has crashed."""
        if self._in_use:
            self._stepper.control(FORGET, node, self._clock.now)
            for calls in (self._exchanges, self._iterations, self.records):
                calls.pop(node, None)

    def renew_limit(self) -> bool:
        """Count the automatic time limit from the latest step. Returns whether that has moved it."""
        deadline = self._clock.deadline
        if self._in_use:
            self._clock.note_progress(self._stepper.common.busy_until - self._clock.now)
        return self._clock.deadline > deadline * (1 + 1e-9)

    def _blame(self, error: Exception) -> PluginError | None:
        steps = self._stepper.steps
        if (node := int(self._stepper.common.stepping_node)) == NONE:
            ours = isinstance(error, OverflowError) or "different lengths" in str(error)
            return PluginError(f"{error} (at {self._kernel.time[0]:g} s)") if ours else None
        _, function, content, _ = self._iterations[node]
        context = f"node {self._ids[node]}, in step {steps.walkers['done'][node]}"
        return function.at_source(error, context, partial(function.apply_in_python, steps, node, content))


def _checked(value: Any, steps: Any, own: Any, record: Any, bits: Any) -> Floats:
    vector = np.asarray(value)
    if vector.dtype.kind not in "biuf" or vector.ndim != 1 or vector.size == 0:
        raise TypeError(f"iterate takes a vector of real numbers, such as np.array([x]) (found {value!r})")
    if not isinstance(steps, int | np.integer) or not 0 <= steps <= MOST_STEPS:
        raise ValueError(f"steps must be a whole number from 0 to {MOST_STEPS:,} (found {steps!r})")
    if record is not None and not (isinstance(record, int | np.integer) and 1 <= record <= MOST_STEPS):
        raise ValueError(f"record must be a whole number of steps, from 1 (found {record!r})")
    if bits not in (16, 32, 64):
        raise ValueError(f"bits must be 64, 32 or 16 (found {bits!r})")
    if not isinstance(own, tuple):
        raise TypeError(f"own must be a tuple, such as (data,) (found a {type(own).__name__})")
    return vector
