"""SimPy's environment, with the few additions that sharing time with the loop needs.

Every use of SimPy's internals is here.
"""

import math
from collections import deque
from collections.abc import Callable
from heapq import heappush
from operator import attrgetter
from types import MethodType, SimpleNamespace
from typing import Any

import simpy
from simpy.events import NORMAL, URGENT

_new = object.__new__
_RESUME = simpy.Process._resume
_STARTED = SimpleNamespace(_ok=True, _value=None)


class Clock(simpy.Environment):
    """Time, SimPy's queue of events, and the time limit. A `renewable` limit moves on with progress."""

    now = property(attrgetter("_now"))  # as SimPy's own, without a call into Python

    def __init__(self, limit: float, renewable: bool) -> None:
        super().__init__(0.0)
        self.deadline = limit
        self.expired = False  # past the deadline, sensors may report but start nothing
        self.chores: deque[Callable[[], None]] = deque()  # done as soon as the current event is over
        self.agenda = self._queue  # SimPy's heap of (time, priority, ...)
        self._allowance = limit if renewable else None

    def move_to(self, time: float) -> None:
        """Follow the loop. SimPy has no event before `time`."""
        self._now = time

    def start_queued(self) -> None:
        """Run each process that has yet to start up to its first wait."""
        while self.agenda and self.agenda[0][1] == URGENT:
            self.step()

    def freeze(self, process: simpy.Process) -> None:
        """Never resume it. An interrupt would not do, since the process could catch it and go on."""
        if process.is_alive and process._resume in (callbacks := process.target.callbacks or []):
            callbacks.remove(process._resume)

    def note_progress(self, lasting: float = 0.0, stretch: float = 1.0) -> None:
        """The automatic time limit counts from the latest new phase or step."""
        if self._allowance is not None:
            self.deadline = max(self.deadline, self._now + lasting + stretch * self._allowance)

    def end_by(self, time: float) -> None:
        """In place of an automatic limit, or of a later one."""
        self.deadline = time if self._allowance is not None else min(self.deadline, time)
        self._allowance = None

    def after(self, seconds: float, action: Callable[[simpy.Event], None] | None = None) -> simpy.Timeout:
        if not 0 <= seconds < math.inf:
            raise ValueError(f"a wait must be a finite number of seconds, zero or more (found {seconds})")
        # As `simpy.Timeout(self, seconds)` does, in half the time.
        timeout = _new(simpy.Timeout)
        timeout.env, timeout._value, timeout._delay, timeout._ok = self, None, seconds, True
        timeout.callbacks = [] if action is None else [action]
        heappush(self.agenda, (self._now + float(seconds), NORMAL, next(self._eid), timeout))
        return timeout

    def schedule(self, event: Any, priority: Any = NORMAL, delay: float = 0) -> None:
        """SimPy would queue a process that Ctrl-C has ended like any other, and run the rest first."""
        if isinstance(event._value, KeyboardInterrupt):
            raise event._value
        heappush(self.agenda, (self._now + delay, priority, next(self._eid), event))

    def run_at_once(self, process: Any, generator: Any) -> None:
        """Set up a bare `Process`, and run it up to its first wait without queueing its start."""
        process.env, process._generator = self, generator
        process._resume(_STARTED)

    def new_event(self) -> simpy.Event:
        """As `simpy.Event(self)` does, in half the time."""
        event = _new(simpy.Event)
        event.env, event.callbacks = self, []
        return event


def resume_at_once(event: Any, value: Any) -> bool:
    """If one process alone waits on the event, hand it `value` without queueing. Returns whether it did."""
    callbacks = event.callbacks
    if (
        len(callbacks) != 1
        or type(resume := callbacks[0]) is not MethodType
        or resume.__func__ is not _RESUME
    ):
        return False
    event._ok, event._value, event.callbacks = True, value, None
    resume(event)
    return True
