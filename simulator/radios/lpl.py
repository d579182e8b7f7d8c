"""Low-power listening: its scenario keys. `strobing` does the work."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from simulator.base.settings import Duration, expecting
from simulator.engine.state import World
from simulator.network.channel import LOCK, decibels_for
from simulator.network.network import Network
from simulator.plugins.radio import BYTE_TIME, RadioState
from simulator.radios.medium import wire
from simulator.radios.outbox import FULL_SIZE
from simulator.radios.shared_air import Busy, SharedAir
from simulator.radios.strobing import CHECK_TIME, GAP, cycling, drop_queue, proceed, sleeper, take_message

_Wake = Annotated[Literal["auto"] | Annotated[float, Field(ge=-130, le=0)], expecting("`auto` or dBm")]


class LowPowerListening(SharedAir):
    """Nodes sleep between brief checks of the channel, and a sender repeats its frame until they wake."""

    sleeps: ClassVar[bool] = True
    trace_columns: ClassVar[tuple[str, ...]] = ("fragment", "strobes")

    check: Duration = Field(0.125, ge=0.01, le=60, description="Time between a node's checks.")
    wake: _Wake = Field(
        "auto",
        description="Power in dBm from which a check keeps the node awake. Weaker links carry nothing. "
        "`auto` is the power of a link of the network's `min_quality`.",
    )
    busy: Busy = -95.0

    def _floor(self) -> float:
        return LOCK if self.wake == "auto" else self.wake - self.noise

    def latency(self) -> float:
        return 4 * self.check  # a strobe, after a backoff or two

    def least_period(self, frames: float, size: float, network: Network) -> float:
        strobe = self.check + FULL_SIZE * BYTE_TIME + GAP
        return super().least_period(frames, frames * strobe / BYTE_TIME, network)

    def idle_listening(self, network: Network) -> float:
        return CHECK_TIME / self.check

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        settings, nodes = self._settings(cycling, network), sleeper.zeros(network.size)
        keys, sleepers = cycling(settings), sleeper(nodes)
        floor = decibels_for(network.min_quality) - 0.01 if self.wake == "auto" else self._floor()
        keys.busy, keys.wake, keys.check = self._over_noise(self.busy), 10 ** (floor / 10), self.check
        sleepers.first_check = self.check * rng.random(network.size)[network.row]
        sleepers.woke_at = sleepers.took_at = sleepers.deaf_until = -1.0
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
