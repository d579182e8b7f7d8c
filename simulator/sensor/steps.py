"""Synchronous steps on top of single messages: `sensor.exchange`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from simpy import Event

from simulator.engine.frames import ID_BYTES, ROUND_BYTES
from simulator.sensor.clock import Clock
from simulator.sensor.payload import snapshot


class Step(NamedTuple):
    """The header of a step's message."""

    number: int
    missing: tuple[str, ...] = ()  # these neighbours are asked to send theirs again

    @property
    def bytes(self) -> int:
        return ROUND_BYTES + ID_BYTES * len(self.missing)


class Steps:
    """One node's count of steps, and the values that it has sent and heard."""

    def __init__(
        self,
        clock: Clock,
        neighbours: tuple[str, ...],
        send: Callable[[str | None, Any, Step], None],
        retry: float,
        scatter: Callable[[], float] | None,
    ) -> None:
        self._clock, self._neighbours, self._send, self._retry = clock, neighbours, send, retry
        self._scatter = scatter
        self._known = frozenset(neighbours)
        self._companions = neighbours  # those that have been there from the first step
        self._number = 0
        self._latest_heard = 0
        self._mine: dict[int, Any] = {}  # a waiting neighbour is at most one step behind
        self._theirs: dict[int, dict[str, Any]] = {}
        self._open: Event | None = None
        self._timed = False

    def exchange(self, value: Any, timeout: float | None) -> Event:
        self._close(self._open)
        self._number += 1
        self._mine[self._number] = snapshot(value)[0]
        self._mine.pop(self._number - 2, None)
        self._theirs.setdefault(self._number, {})
        self._open = event = Event(self._clock)
        self._timed = timeout is not None
        if timeout is None:
            self._ask_later(event)
        else:
            self._clock.after(timeout, lambda _: self._close(event))
        self._clock.note_progress(timeout or 0.0)
        self._send(None, value, Step(self._number))
        self._check()
        return event

    def hear(self, sender: str, value: Any, step: Step, me: str) -> None:
        if sender not in self._known:
            return
        if me in step.missing and step.number in self._mine:
            again = self._mine[step.number]
            self._clock.chores.append(lambda: self._send(sender, again, Step(step.number)))
        if step.number > self._number or step.number in self._theirs:
            self._theirs.setdefault(step.number, {})[sender] = value
            self._latest_heard = max(self._latest_heard, step.number)
            self._check()

    def relink(self, neighbours: tuple[str, ...]) -> None:
        """A step without a timeout does not wait for a new neighbour, whose count of steps may differ."""
        self._neighbours, self._known = neighbours, frozenset(neighbours)
        self._companions = tuple(name for name in self._companions if name in self._known)
        self._check()

    def _check(self) -> None:
        """A timed step never ends early for being complete: a lucky node would run ahead of its
        neighbours and miss their values from then on. It does end early to catch up with one.
        """
        if self._open is not None:
            heard = self._theirs[self._number]
            complete = len(heard) >= len(self._companions) and all(name in heard for name in self._companions)
            if self._latest_heard > self._number if self._timed else complete:
                self._close(self._open)

    def _close(self, event: Event | None) -> None:
        if event is not None and event is self._open:
            heard = self._theirs.pop(self._number)
            event.succeed({name: heard[name] for name in self._neighbours if name in heard})
            self._open = None

    def _ask_later(self, event: Event) -> None:
        wait = self._retry * (0.5 + 2 * self._scatter() if self._scatter else 1)
        self._clock.after(wait, lambda _: self._ask_again(event))

    def _ask_again(self, event: Event) -> None:
        if event is self._open:
            missing = tuple(name for name in self._companions if name not in self._theirs[self._number])
            self._send(None, self._mine[self._number], Step(self._number, missing))
            self._ask_later(event)
