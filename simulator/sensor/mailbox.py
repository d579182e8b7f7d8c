"""A sensor's received messages, and the `receive` events that wait for them."""

from collections import deque
from typing import Any, NamedTuple

from simpy import Event
from simpy.events import Condition

from simulator.sensor.clock import Clock


class Message(NamedTuple):
    sender: str
    value: Any
    time: float  # of arrival


class Mailbox:
    """A message goes only to a `receive` that a process is waiting on, so an abandoned one loses nothing."""

    __slots__ = ("clock", "messages", "waiting")

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.messages: deque[Message] = deque()
        self.waiting: dict[Event, None] = {}  # oldest first

    def receive(self, timeout: float | None) -> Event:
        event = Event(self.clock)
        event.callbacks = watchers = _Watchers()
        watchers.mailbox, watchers.event = self, event
        if timeout is not None:
            self.clock.after(timeout, lambda _: self._give(event, None))
        return event

    def put(self, message: Message) -> None:
        self.messages.append(message)
        self.match()

    def match(self) -> None:
        for event in list(self.waiting):
            if self.messages and _is_awaited(event):
                self._give(event, self.messages.popleft())

    def _give(self, event: Event, message: Message | None) -> None:
        self.waiting.pop(event, None)
        if not event.triggered:
            event.succeed(message)


class _Watchers(list[Any]):
    """The callbacks of a `receive`. SimPy adds one when a process starts to wait, and removes it after."""

    __slots__ = ("event", "mailbox")
    mailbox: Mailbox
    event: Event

    def append(self, callback: Any) -> None:
        super().append(callback)
        if not self.event.triggered:
            self.mailbox.waiting[self.event] = None
            if self.mailbox.messages:
                self.mailbox.clock.chores.append(self.mailbox.match)

    def remove(self, callback: Any) -> None:
        super().remove(callback)
        if not self:
            self.mailbox.waiting.pop(self.event, None)


def _is_awaited(event: Event) -> bool:
    for callback in event.callbacks:
        owner = getattr(callback, "__self__", None)
        if not isinstance(owner, Condition) or (
            owner is not event and not owner.triggered and _is_awaited(owner)
        ):
            return True
    return False
