"""The scenario keys of the IEEE 802.15.4 channel, which `ieee802154`, `lpl` and `tsch` have in common."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from simulator.base.arrays import Floats
from simulator.engine.state import World
from simulator.network.channel import LOCK, Channel, PathLoss
from simulator.network.layout import Layout, Topology
from simulator.network.network import Network
from simulator.plugins.radio import FRAME_PAYLOAD, Radio
from simulator.radios import medium

_MODES = {"none": medium.NO_COLLISIONS, "destructive": medium.DESTRUCTIVE, "sinr": medium.BY_SINR}
PathChoice = Annotated[
    Annotated[Literal["auto", "none"], Tag("<word>")] | Annotated[PathLoss, Tag("<model>")],
    Discriminator(lambda value: "<word>" if value in ("auto", "none") else "<model>"),
]
Busy = Annotated[float, Field(ge=-200, le=0, description="Power in dBm from which the channel is busy.")]
Retries = Annotated[int, Field(ge=0, le=7, description="Further tries of a frame that is not acknowledged.")]


def addresses(ids: list[str]) -> list[int]:
    """Ids that are all whole numbers serve as addresses; else their places in the list do."""
    numeric = all(
        name.isascii() and name.isdigit() and len(name) < 19 and str(int(name)) == name for name in ids
    )
    return [int(name) if numeric else row for row, name in enumerate(ids)]


class SharedAir(Radio):
    frame_limit: ClassVar[int] = FRAME_PAYLOAD
    shares_medium: ClassVar[bool] = True
    keeps_account: ClassVar[bool] = True

    power: float = Field(0.0, ge=-25, description="Sent power, in dBm. `energy.mote` sets its upper limit.")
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
    retries: Retries = 7
    queue: int = Field(16, ge=1, le=1_000_000, description="Messages that a node can hold.")
    loss: float = Field(0.0, ge=0, le=1, description="A further, independent chance of losing each frame.")

    def lay_out(self, topology: Topology, rng: np.random.Generator) -> Layout:
        path = self.path_loss
        if path == "none" or (path == "auto" and not topology.leaves_links_to_radio()):
            return topology.lay_out(rng)
        path = PathLoss() if path == "auto" else path
        return topology.lay_out_in(
            Channel(path, self.power - self.noise, rng.spawn(1)[0], self._floor()), rng
        )

    def _floor(self) -> float:
        """The least power that a node can receive, in dB over the noise."""
        return LOCK

    def _over_noise(self, dbm: float) -> float:
        return 10 ** ((dbm - self.noise) / 10)

    def _settings(self, named: Any, network: Network) -> Floats:
        """An array for a MAC's keys, with the medium's filled in."""
        settings = named.zeros()
        keys = medium.air(settings)
        keys.power, keys.has_path = self._over_noise(self.power), network.channel is not None
        keys.capture = 10 ** (self.capture / 10) * (self.collisions == "sinr")
        keys.collisions, keys.extra_loss = _MODES[self.collisions], self.loss
        keys.retries, keys.queue = self.retries, self.queue
        return settings

    def delivery(self) -> float:
        return (1 - self.loss) / 2  # the rest may collide

    def sent_power(self) -> float:
        return self.power

    def totals(self, world: World) -> dict[str, Any]:
        keys = medium.air(world.radio)
        return {"frames_on_air": int(keys.frames_sent), "acks": int(keys.acks_sent)}
