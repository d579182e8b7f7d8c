"""SimPy's environment, with the few additions that sharing time with the loop needs."""

import math
from collections import deque
from collections.abc import Callable

import simpy


class Clock(simpy.Environment):
    def __init__(self, limit: float, renewable: bool) -> None:
        super().__init__(0.0)
        self.deadline = limit
        self.expired = False  # past the deadline, sensors may report but start nothing
        self.chores: deque[Callable[[], None]] = deque()  # done as soon as the current event is over
        self._allowance = limit if renewable else None

    def move_to(self, time: float) -> None:
        """Follow the loop. SimPy has no event before `time`."""
        self._now = time

    def note_progress(self, lasting: float = 0.0) -> None:
        """The automatic time limit counts from the latest new phase or step."""
        if self._allowance is not None:
            self.deadline = max(self.deadline, self._now + lasting + self._allowance)

    def after(self, seconds: float, action: Callable[[simpy.Event], None] | None = None) -> simpy.Timeout:
        if not 0 <= seconds < math.inf:
            raise ValueError(f"a wait must be a finite number of seconds, zero or more (found {seconds})")
        timeout = simpy.Timeout(self, float(seconds))
        if action is not None:
            timeout.callbacks.append(action)
        return timeout
