"""Carries the messages that behaviours send themselves, between the sensors and the loop."""

from functools import partial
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
from simulator.sensor.knowledge import Knowledge
from simulator.sensor.mailbox import Mailbox, Message
from simulator.sensor.payload import snapshot
from simulator.sensor.steps import Step, Steps

_new_tuple = tuple.__new__  # twice as fast as a named tuple's own


class Post:
    """A message's content stays here while a frame of its size crosses the radio.

    What it keeps for a node is made on first use: most behaviours need little, and networks may be large.
    """

    def __init__(
        self, kernel: Kernel, clock: Clock, live: Live, remarks: Remarks, knowledge: Knowledge, period: float
    ) -> None:
        self._kernel, self._clock, self._live, self._remarks = kernel, clock, live, remarks
        self._knowledge, self._ids, self._rates = knowledge, live.network.id_of, kernel.rates
        self._retry = period + 2 * kernel.radio.latency()
        self.frame_bytes = kernel.radio.frame_limit - HEADER_BYTES - ID_BYTES
        self._in_flight: dict[int, tuple[str, Any, bool, Step | None]] = {}  # by frame, until that is reused
        self._neighbours: dict[int, tuple[str, ...]] = {}
        self._links: dict[int, dict[str, int]] = {}
        self._mailboxes: dict[int, Mailbox] = {}
        self._steps: dict[int, Steps] = {}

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

    def steps(self, node: int) -> Steps:
        if node not in self._steps:
            # On a shared medium, nodes that all ask at once would collide each time.
            scatter = self._knowledge.generator(node).random if self._kernel.radio.shares_medium else None
            send = partial(self.send, node)
            self._steps[node] = Steps(self._clock, self.neighbours(node), send, self._retry, scatter)
        return self._steps[node]

    def send(self, node: int, to: str | None, value: Any, step: Step | None = None) -> None:
        """To one node, or with None to all in earshot."""
        link = NONE if to is None else (self._links.get(node) or self._find_links(node)).get(to)
        if link is None:
            known = listed(map(repr, self.neighbours(node))) or "none"
            raise ValueError(f"node {self._ids[node]} has no link with {to!r}. Its neighbours are: {known}.")
        copy, size = snapshot(value)
        if not self._clock.expired:
            now = self._clock.now
            if self._remarks.payloads:
                self._remarks.add(now, NONE, node, as_json_text(copy))
            frame = self._kernel.post(now, node, link, size + step.bytes if step else size)
            self._in_flight[frame] = self._ids[node], copy, copy is not value, step

    def deliver(self, now: float, node: int, frame: int, is_next: bool) -> None:
        """`is_next` says that nothing else is due at this instant."""
        sender, value, changeable, step = self._in_flight[frame]
        value = snapshot(value)[0] if changeable else value
        if step is None:
            message = _new_tuple(Message, (sender, value, now * self._rates[node]))
            (self._mailboxes.get(node) or self.mailbox(node)).put(message, is_next)
        else:
            self.steps(node).hear(sender, value, step, self._ids[node])

    def relink(self, node: int) -> None:
        """The node's neighbours have changed."""
        self._neighbours.pop(node, None)
        if node in self._steps:
            self._steps[node].relink(self.neighbours(node))

    def forget(self, node: int) -> None:
        """The node has crashed."""
        self.relink(node)
        self._mailboxes.pop(node, None)
        self._steps.pop(node, None)

    def _find_links(self, node: int) -> dict[str, int]:
        network = self._live.network
        first, last = network.first[node : node + 2].tolist()
        targets = network.target[first:last].tolist()
        self._links[node] = {self._ids[target]: link for link, target in enumerate(targets, first)}
        return self._links[node]
