"""Time-slotted channel hopping: its scenario keys and schedules. `slotting` does the work."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simulator.base.arrays import NONE, Floats
from simulator.base.errors import BadKey
from simulator.engine.state import World
from simulator.network.network import Network
from simulator.plugins.radio import BYTE_TIME, RadioState
from simulator.radios import slotting
from simulator.radios.cells import Cells, own_cells
from simulator.radios.shared_air import SharedAir, addresses
from simulator.radios.slotting import (
    COMMON_SLOTS,
    FIRST_CHANNEL,
    SLOT,
    WINDOW,
    drop_queues,
    proceed,
    take_message,
)

SEQUENCE = (16, 17, 23, 18, 26, 15, 25, 22, 19, 11, 12, 13, 24, 14, 20, 21)
_SCHEDULES = {"own-cells": slotting.OWN_CELLS, "minimal": slotting.MINIMAL, "orchestra": slotting.ORCHESTRA}
_SLOTS = {"own-cells": 101, "minimal": 7, "orchestra": 17}
_Channel = Annotated[int, Field(ge=FIRST_CHANNEL, lt=FIRST_CHANNEL + slotting.CHANNELS)]


class Tsch(SharedAir):
    """Synchronised nodes wake only in the 10 ms slots of their schedule, and hop between channels."""

    settles_at_once: ClassVar[bool] = True
    sleeps: ClassVar[bool] = True
    joining: ClassVar[float] = 291.0  # the mean of 100 nodes in TSCH-Sim, with Orchestra and RPL
    trace_columns: ClassVar[tuple[str, ...]] = ("fragment", "slot", "channel")

    schedule: Literal["own-cells", "minimal", "orchestra"] = Field(
        "own-cells",
        description="A cell for each node to send in; one shared cell; or receiver-based Orchestra.",
    )
    slots: int | None = Field(
        None,
        ge=1,
        le=65_535,
        description="The slotframe's length. Default: 101 for `own-cells`, which takes more if the network "
        "needs them, 7 for `minimal`, and 17 for Orchestra's frames with one addressee.",
    )
    channels: list[_Channel] = Field(
        list(SEQUENCE), min_length=1, max_length=slotting.CHANNELS, description="The hopping sequence."
    )
    backoff: Literal["every-cell", "usable-cells"] = Field(
        "every-cell",
        description="What a backoff counts under `orchestra`: every slot, as in TSCH-Sim, or only the "
        "addressee's cells.",
    )

    @model_validator(mode="after")
    def _hops(self) -> Self:
        others = len(self.channels), COMMON_SLOTS if self.schedule == "orchestra" else 1
        for other in others if self.schedule != "own-cells" else ():
            if math.gcd(self._slots, other) > 1:
                raise BadKey(
                    "slots",
                    f"{self._slots} shares a factor with {other}, so a cell would keep to the same channels "
                    "or slots. Choose a prime that divides neither the number of channels nor 31.",
                )
        return self

    @property
    def _slots(self) -> int:
        return self.slots or _SLOTS[self.schedule]

    @property
    def _broadcast_slots(self) -> int:
        return COMMON_SLOTS if self.schedule == "orchestra" else self._slots

    def _cells(self, network: Network) -> Cells:
        if self.schedule == "own-cells":
            return own_cells(network, self._slots, len(self.channels))
        if self.schedule == "minimal":
            return Cells(self._slots, *np.zeros((2, network.size), int))
        address = np.array(addresses(network.ids))[network.row] % 256  # Contiki-NG hashes the last byte
        return Cells(self._slots, address % self._slots, 2 + address % 254)

    def delivery(self) -> float:
        return 1 - self.loss if self.schedule == "own-cells" else super().delivery()

    def latency(self) -> float:
        return (self._broadcast_slots * (1 if self.schedule == "own-cells" else 2) + 1) * SLOT

    def least_period(self, frames: float, size: float, network: Network) -> float:
        if self.schedule == "own-cells":
            return frames * self._cells(network).length * SLOT
        return super().least_period(frames, frames * self._broadcast_slots * SLOT / BYTE_TIME, network)

    def turns(self, network: Network) -> tuple[float, Floats] | None:
        cells = self._cells(network)
        return (cells.length * SLOT, cells.slot * SLOT) if self.schedule == "own-cells" else None

    def idle_listening(self, network: Network) -> float | Floats:
        share: Any = 1 / self._cells(network).length
        if self.schedule == "own-cells":
            share = share * np.bincount(network.source[network.listens], minlength=network.size)
        elif self.schedule == "orchestra":
            share = 1 - (1 - share) * (1 - 1 / COMMON_SLOTS)
        return share * WINDOW / SLOT

    def given(self, network: Network) -> dict[str, Any]:
        given = {"synchronised": "every node has joined, and knows the slot's number"}
        if self.schedule == "own-cells":
            length = self._cells(network).length
            given["cells"] = f"one of {length} slots for each node, unshared within two hops"
        return given

    def check_network(self, network: Network) -> None:
        if network.by_channel is not None:
            measured = np.unique(network.by_channel[:, 1]).astype(int).tolist()
            if not set(self.channels) <= set(measured):
                raise BadKey("channels", f"the trace has measured only {measured}. Hop between those.")

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        cells, measured = self._cells(network), network.by_channel is not None
        settings = self._settings(slotting.hopping, network)
        keys = slotting.hopping(settings)
        keys.schedule, keys.slots, keys.hops = _SCHEDULES[self.schedule], cells.length, len(self.channels)
        keys.sequence[: keys.hops] = np.array(self.channels) - FIRST_CHANNEL
        keys.counts_every_cell = self.schedule == "orchestra" and self.backoff == "every-cell"
        keys.measured, keys.next_measurement = measured, len(settings)
        nodes = slotting.mote.zeros(network.size * (1 + (self.schedule == "orchestra")))
        motes = slotting.mote(nodes)
        motes.sent_in = motes.took_in = motes.energy_in = NONE
        motes.exponent = slotting.LEAST_EXPONENT
        motes.cell_slot[: network.size], motes.cell_offset[: network.size] = cells.slot, cells.rank
        links = (slotting.measured_path if measured else slotting.path).zeros(len(network.target))
        slotting.path(links).listened_to = network.listens[network.back]
        return RadioState(np.r_[settings, _measurements(network).ravel()], nodes, links)

    @staticmethod
    def transmit(world: World, index: int) -> None:
        take_message(world, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        return proceed(world, kind, index)

    @staticmethod
    def crash(world: World, node: int) -> None:
        drop_queues(world, node)


def _measurements(network: Network) -> Floats:
    """A trace's rows for single channels, with the links numbered as the loop has them."""
    if network.by_channel is None or not len(network.target):
        return np.zeros(0)
    time, channel, source, target, quality = network.by_channel.T
    users, count = network.kept[network.row].astype(np.int64), len(network.all_ids)
    pairs, wanted = users[network.source] * count + users[network.target], source * count + target
    order = np.argsort(pairs)
    link = order[np.minimum(pairs.searchsorted(wanted.astype(np.int64), sorter=order), len(order) - 1)]
    kept = (pairs[link] == wanted) & np.isin(channel, SEQUENCE)
    rows = slotting.measurement.zeros(np.count_nonzero(kept))
    named = slotting.measurement(rows)
    named.time, named.link, named.quality = time[kept], link[kept], quality[kept]
    named.channel = channel[kept] - FIRST_CHANNEL
    return rows
