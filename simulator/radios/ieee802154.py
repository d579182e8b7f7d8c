"""IEEE 802.15.4 at 2.4 GHz, always on: its scenario keys. `reception` and `csma` do the work."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from simulator.base.arrays import NONE
from simulator.engine.state import World
from simulator.network.network import Network
from simulator.plugins.radio import RadioState
from simulator.radios.csma import access, drop_queue, proceed, station, take_message
from simulator.radios.medium import wire
from simulator.radios.shared_air import Busy, Retries, SharedAir


class Ieee802154(SharedAir):
    """Frames take airtime, contend for the channel, and collide. See [Radios](radios.md)."""

    settles_at_once: ClassVar[bool] = True
    trace_columns: ClassVar[tuple[str, ...]] = ("fragment",)

    busy: Busy = -95.0
    csma: bool = Field(True, description="Back off and sense the channel before sending.")
    acks: bool = Field(True, description="Acknowledge frames that have one addressee.")
    retries: Retries = 3

    def latency(self) -> float:
        return 0.05

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        settings, nodes = self._settings(access, network), station.zeros(network.size)
        keys, stations = access(settings), station(nodes)
        keys.busy, keys.csma, keys.acks = self._over_noise(self.busy), self.csma, self.acks
        stations.followed, stations.busy_until, stations.deaf_until = NONE, -1.0, -1.0
        return RadioState(settings, nodes, wire.zeros(len(network.target)))

    @staticmethod
    def transmit(world: World, index: int) -> None:
        take_message(world, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        return proceed(world, kind, index)

    @staticmethod
    def crash(world: World, node: int) -> None:
        drop_queue(world, node)
