"""A sensor's received messages, and the `receive` events that wait for them."""

from collections import deque
from typing import Any, NamedTuple

from simpy import Event
from simpy.events import Condition

from simulator.sensor.clock import Clock, resume_at_once

CROWDED = 8  # receives, from which those that were given up are weeded out


class Message(NamedTuple):
    sender: str
    value: Any
    time: float  # of arrival

    @property
    def strength(self) -> float | None:
        """In dBm, if the radio has path loss. It is no part of the tuple."""
        return getattr(self, "decibels", None)


class MeasuredMessage(Message):
    decibels: float


class Mailbox:
    """A message goes only to a `receive` that a process is waiting on, so an abandoned one loses nothing."""

    __slots__ = ("clock", "messages", "waiting")

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.messages: deque[Message] = deque()
        self.waiting: list[Event] = []  # oldest first

    def receive(self, timeout: float | None) -> Event:
        event = self.clock.new_event()
        self.waiting.append(event)
        if self.messages or len(self.waiting) > CROWDED:
            self.clock.chores.append(self.match)
        if timeout is not None:
            self.clock.after(timeout, lambda _: self._time_out(event))
        return event

    def put(self, message: Message, is_next: bool) -> None:
        """`is_next` says that nothing else is due at this instant, so a process need not queue to wake."""
        waiting = self.waiting
        if is_next and len(waiting) == 1 and not self.messages:
            if resume_at_once(event := waiting.pop(), message):
                return
            waiting.append(event)
        self.messages.append(message)
        if waiting:
            self.match()

    def match(self) -> None:
        waiting, self.waiting = self.waiting, []
        for event in waiting:
            if not _is_awaited(event):
                event.callbacks = watchers = _Watchers(event.callbacks)
                watchers.mailbox, watchers.event = self, event
            elif self.messages:
                event.succeed(self.messages.popleft())
            else:
                self.waiting.append(event)

    def _time_out(self, event: Event) -> None:
        if not event.triggered:
            if event in self.waiting:
                self.waiting.remove(event)
            event.succeed(None)


class _Watchers(list[Any]):
    """The callbacks of a `receive` that was set aside. SimPy adds one if a process waits on it after all."""

    __slots__ = ("event", "mailbox")
    mailbox: Mailbox
    event: Event

    def append(self, callback: Any) -> None:
        super().append(callback)
        if not self.event.triggered and self.event not in self.mailbox.waiting:
            self.mailbox.waiting.append(self.event)
            self.mailbox.clock.chores.append(self.mailbox.match)


def _is_awaited(event: Event) -> bool:
    for callback in event.callbacks:
        owner = getattr(callback, "__self__", None)
        if not isinstance(owner, Condition) or (
            owner is not event and not owner.triggered and _is_awaited(owner)
        ):
            return True
    return False
