"""IEEE 802.15.4 at 2.4 GHz: its scenario keys. `medium` and `mac` do the work."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from simulator.base.arrays import NONE, Array
from simulator.engine.state import World
from simulator.network.channel import Channel, PathLoss
from simulator.network.layout import Layout, Topology
from simulator.network.network import Network
from simulator.plugins.radio import FRAME_PAYLOAD, Radio, RadioState
from simulator.radios import medium
from simulator.radios.mac import NODE_WORDS, proceed, take_message

_MODES = {"none": medium.NO_COLLISIONS, "destructive": medium.DESTRUCTIVE, "sinr": medium.BY_SINR}
PathChoice = Annotated[
    Annotated[Literal["auto", "none"], Tag("<word>")] | Annotated[PathLoss, Tag("<model>")],
    Discriminator(lambda value: "<word>" if value in ("auto", "none") else "<model>"),
]


class Ieee802154(Radio):
    """Frames take airtime, contend for the channel, and collide. See [Radios](radios.md)."""

    frame_limit: ClassVar[int] = FRAME_PAYLOAD
    shares_medium: ClassVar[bool] = True

    power: float = Field(0.0, ge=-25, le=0, description="Sent power, in dBm.")
    noise: float = Field(-95.4, ge=-130, le=-40, description="Noise floor, in dBm.")
    path_loss: PathChoice = Field(
        "auto",
        description="A block, or a preset: `default`, `football-field`, `aisle` or `ns-3`. With `none`, the "
        "network's own links carry frames at full power. `auto` is `default` for a `geometric` network and "
        "for `positions` without a range, and else `none`.",
    )
    collisions: Literal["sinr", "destructive", "none"] = Field(
        "sinr", description="Whether overlapping frames act as noise, destroy each other, or do no harm."
    )
    capture: float = Field(
        3.0, ge=-100, le=100, description="A frame is lost unless it exceeds the interference by so many dB."
    )
    busy: float = Field(-95.0, ge=-200, le=0, description="Power in dBm from which the channel is busy.")
    csma: bool = Field(True, description="Back off and sense the channel before sending.")
    acks: bool = Field(True, description="Acknowledge frames that have one addressee.")
    retries: int = Field(3, ge=0, le=7, description="Further tries of a frame that is not acknowledged.")
    queue: int = Field(16, ge=1, le=1_000_000, description="Messages that a node can hold.")
    loss: float = Field(0.0, ge=0, le=1, description="A further, independent chance of losing each frame.")

    def lay_out(self, topology: Topology, rng: np.random.Generator) -> Layout:
        path = self.path_loss
        if path == "none" or (path == "auto" and not topology.leaves_links_to_radio()):
            return topology.lay_out(rng)
        channel = Channel(PathLoss() if path == "auto" else path, self.power - self.noise, rng.spawn(1)[0])
        return topology.lay_out_in(channel, rng)

    def delivery(self) -> float:
        return (1 - self.loss) / 2  # the rest may collide

    def latency(self) -> float:
        return 0.05

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        power, busy, capture = 10 ** (
            np.array([self.power - self.noise, self.busy - self.noise, self.capture]) / 10
        )
        air = power, busy, capture * (self.collisions == "sinr"), _MODES[self.collisions], self.loss
        access = self.csma, self.acks, self.retries, self.queue
        settings = np.r_[air, network.channel is not None, access, 0, 0, medium.error_table()]
        nodes = np.zeros((network.size, NODE_WORDS))
        nodes[:, medium.FOLLOWED], nodes[:, [medium.BUSY_UNTIL, medium.DEAF_UNTIL]] = NONE, -1.0
        return RadioState(settings, nodes, np.zeros((len(network.target), medium.FATE + 1)))

    def sending(self, world: World, nodes: Any) -> tuple[Array, float]:
        return world.radio_nodes[nodes, medium.AIRTIME], self.power

    def totals(self, world: World) -> dict[str, Any]:
        return {"frames_on_air": int(world.radio[medium.FRAMES]), "acks": int(world.radio[medium.ACKS_SENT])}

    @staticmethod
    def transmit(world: World, index: int) -> None:
        take_message(world, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        return proceed(world, kind, index)
