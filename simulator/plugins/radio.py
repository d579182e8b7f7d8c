"""The interface of a radio. Its handlers run inside the loop."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simulator.base.arrays import Floats
from simulator.base.settings import Component
from simulator.network.layout import Layout, Topology

if TYPE_CHECKING:
    from simulator.engine.state import World
    from simulator.network.network import Network

# IEEE 802.15.4 wraps up to 116 bytes in 6 of PHY and 11 of MAC, and sends 250 kbit/s.
FRAME_PAYLOAD, PHY_BYTES, FRAME_OVERHEAD = 116, 6, 17
BYTE_TIME = 32e-6
MOST_AIRTIME = 0.2  # the share of a neighbourhood's channel that paced traffic fills


@dataclass
class RadioState:
    """What the handlers find in `world.radio`, `world.radio_nodes` and `world.radio_links`."""

    settings: Floats
    nodes: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    links: Floats = field(default_factory=lambda: np.zeros((0, 0)))


class Radio(Component):
    frame_limit: ClassVar[int] = 2**62  # bytes; longer vectors travel in slices
    shares_medium: ClassVar[bool] = False  # frames take airtime, and the handlers read `world.gain`
    keeps_account: ClassVar[bool] = False  # the handlers call `spend`; otherwise sending is billed by bytes
    settles_at_once: ClassVar[bool] = False  # all copies of a frame in one event, which is cheaper to count
    sleeps: ClassVar[bool] = False  # beacons are dear, so by default they keep to `least_period`
    joining: ClassVar[float] = 0.0  # seconds that a real node listens before it can take part
    trace_columns: ClassVar[tuple[str, ...]] = ()  # those that only some radios fill

    def lay_out(self, topology: Topology, rng: np.random.Generator) -> Layout:
        return topology.lay_out(rng)

    def check_network(self, network: "Network") -> None:
        """Raise BadKey if a key does not suit this network."""

    @abstractmethod
    def prepare(self, network: "Network", rng: np.random.Generator) -> RadioState: ...

    def moved(self, state: RadioState, network: "Network", lengths: Floats) -> None:
        """The nodes have moved, and these are the links' new lengths."""

    @abstractmethod
    def delivery(self) -> float:
        """The share of frames that cross a perfect link, roughly. It sizes time-outs."""

    @abstractmethod
    def latency(self) -> float:
        """Seconds within which most frames arrive."""

    def least_period(self, frames: float, size: float, network: "Network") -> float:
        """The seconds in which every node can broadcast so many frames, of `size` bytes on air in all."""
        return self.shares_medium * BYTE_TIME * size * float(network.audible.mean() + 1) / MOST_AIRTIME

    def outage(self) -> float:
        """The mean length of a spell in which a link delivers nothing, in seconds."""
        return 0.0

    def turns(self, network: "Network") -> tuple[float, Floats] | None:
        """If each node has a turn of its own to send: the seconds between turns, and each node's first."""
        return None

    def idle_listening(self, network: "Network") -> float | Floats:
        """The share of its time for which each node listens when nothing is sent."""
        return 1.0

    def sent_power(self) -> float:
        """In dBm."""
        return 0.0

    def given(self, network: "Network") -> dict[str, Any]:
        """What the nodes are assumed to know, for the summary."""
        return {}

    def totals(self, world: "World") -> dict[str, Any]:
        """For the summary."""
        return {}

    @staticmethod
    @abstractmethod
    def transmit(world: "World", index: int) -> None:
        """A node hands over `world.frames[index]`: call `count_sent`, and schedule events for the frame."""

    @staticmethod
    @abstractmethod
    def occur(world: "World", kind: int, index: int) -> bool:
        """One of those events is due. Over all of them, call `hear` or `count_dropped` once for each of
        the frame's links. Return whether the radio is done with the frame.
        """

    @staticmethod
    def start(world: "World", node: int) -> None:
        """The node is switched on, at time 0 or later."""

    @staticmethod
    def crash(world: "World", node: int) -> None:
        """The node has gone down. Its alarms are void, but its frames' events still come."""

    @staticmethod
    def alarm(world: "World", kind: int, node: int) -> None:
        """A timer from `set_alarm` is due."""
