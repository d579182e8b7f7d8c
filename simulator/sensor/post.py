"""Carries the messages that behaviours send themselves, between the sensors and the loop."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.errors import listed
from simulator.engine.consensus.slicing import least_period
from simulator.engine.frames import HEADER_BYTES, ID_BYTES
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.engine.remarks import Remarks, as_json_text
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD
from simulator.sensor.clock import Clock
from simulator.sensor.mailbox import Mailbox, MeasuredMessage, Message
from simulator.sensor.payload import Copier, snapshot

_new_tuple = tuple.__new__  # twice as fast as a named tuple's own


class Post:
    """A message's content stays here while a frame of its size crosses the radio.

    What it keeps for a node is made on first use: most behaviours need little, and networks may be large.
    """

    def __init__(self, kernel: Kernel, clock: Clock, live: Live, remarks: Remarks) -> None:
        self._kernel, self._clock, self._live, self._remarks = kernel, clock, live, remarks
        self._ids, self._rates = live.network.id_of, kernel.rates
        self._power = kernel.radio.sent_power() if live.network.channel else None  # in dBm
        self.frame_bytes = kernel.radio.frame_limit - HEADER_BYTES - ID_BYTES
        self._in_flight: dict[int, tuple[int, Any, Copier | None]] = {}  # by frame, until that is reused
        self._neighbours: dict[int, tuple[str, ...]] = {}
        self._links: dict[int, dict[str, int]] = {}
        self._mailboxes: dict[int, Mailbox] = {}

    def pace(self, frames: float) -> float:
        size = frames * (FRAME_PAYLOAD + FRAME_OVERHEAD)
        return least_period(size, self._kernel.radio, self._live.network)

    def neighbours(self, node: int) -> tuple[str, ...]:
        if (names := self._neighbours.get(node)) is None:
            self._neighbours[node] = names = tuple(self._ids[other] for other in self._live.neighbours(node))
        return names

    def mailbox(self, node: int) -> Mailbox:
        if (mailbox := self._mailboxes.get(node)) is None:
            self._mailboxes[node] = mailbox = Mailbox(self._clock)
        return mailbox

    def send(self, node: int, to: str | None, value: Any) -> None:
        """To one node, or with None to all in earshot."""
        link = NONE if to is None else (self._links.get(node) or self._find_links(node)).get(to)
        if link is None:
            known = listed(map(repr, self.neighbours(node))) or "none"
            raise ValueError(f"node {self._ids[node]} has no link with {to!r}. Its neighbours are: {known}.")
        copy, size, copier = snapshot(value)
        if not self._clock.expired:
            now = self._clock.now
            if self._remarks.payloads:
                self._remarks.add(now, NONE, node, as_json_text(copy))
            frame = self._kernel.post(now, node, link, size)
            self._in_flight[frame] = node, copy, copier

    def deliver(self, now: float, node: int, frame: int, is_next: bool) -> None:
        """`is_next` says that nothing else is due at this instant."""
        sender, value, copier = self._in_flight[frame]
        fields = self._ids[sender], copier(value) if copier else value, now * self._rates[node]
        message = _new_tuple(Message, fields) if self._power is None else self._measured(fields, sender, node)
        (self._mailboxes.get(node) or self.mailbox(node)).put(message, is_next)

    def _measured(self, fields: tuple[str, Any, float], sender: int, node: int) -> Message:
        message = MeasuredMessage(*fields)
        if gain := self._kernel.world.gain[
            (self._links.get(sender) or self._find_links(sender))[self._ids[node]]
        ]:
            message.decibels = (self._power or 0.0) + 10 * math.log10(gain)
        return message

    def relink(self, node: int) -> None:
        """The node's neighbours have changed."""
        self._neighbours.pop(node, None)

    def forget(self, node: int) -> None:
        """The node has crashed."""
        self.relink(node)
        self._mailboxes.pop(node, None)

    def _find_links(self, node: int) -> dict[str, int]:
        network = self._live.network
        first, last = network.first[node : node + 2].tolist()
        targets = network.target[first:last].tolist()
        self._links[node] = {self._ids[target]: link for link, target in enumerate(targets, first)}
        return self._links[node]
