"""The scenario keys of energy: the power that a mote draws in each state, and its battery."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from simulator.base.arrays import Floats
from simulator.base.errors import BadKey
from simulator.base.settings import Settings, expecting
from simulator.network.network import Network

VOLTS = 3.3
TWO_CELLS = 18_720.0  # joules in two AA cells, as in Castalia
_Joules = Annotated[float, Field(gt=0)]


class Mote(NamedTuple):
    """Currents in mA. That of sending is by dBm: linear between the levels, and constant below them."""

    sending: dict[int, float]
    listening: float
    base: float
    asleep: float


_CC2420_MILLIWATTS = {-25: 29.04, -15: 32.67, -10: 36.3, -7: 42.24, -5: 46.2, -3: 50.69, -1: 55.18, 0: 57.42}
_CC2420 = {level: power / VOLTS for level, power in _CC2420_MILLIWATTS.items()}
MOTES = {
    None: Mote(_CC2420, 62 / VOLTS, 6 / VOLTS, 0.18 / VOLTS),
    "tmote-sky": Mote(
        {level: radio + 19.5 - _CC2420[0] for level, radio in _CC2420.items()}, 21.8, 0.0, 0.0545
    ),
    "cc2538": Mote({0: 24.0, 7: 34.0}, 20.0, 13.0, 0.0013),
    "cc2650": Mote({0: 6.1, 5: 9.1}, 5.9, 2.93, 0.001),
    "nrf52840": Mote({0: 4.8, 8: 14.8}, 4.6, 3.3, 0.0015),
}


class Watts(NamedTuple):
    sending: float
    listening: float
    base: float  # on top of either
    asleep: float

    @property
    def most(self) -> float:
        return max(max(self.sending, self.listening) + self.base, self.asleep, 1e-12)

    def total(self, sending: Any, listening: Any, asleep: Any) -> Any:
        """The sum of `joules`."""
        return (
            (self.sending + self.base) * sending
            + (self.listening + self.base) * listening
            + self.asleep * asleep
        )

    def joules(self, sending: Floats, listening: Floats, asleep: Floats) -> dict[str, Floats]:
        """By state, for so many seconds in each."""
        return {
            "sending": self.sending * sending,
            "listening": self.listening * listening,
            "base": self.base * (sending + listening),
            "asleep": self.asleep * asleep,
        }


class Energy(Settings):
    mote: Literal["tmote-sky", "cc2538", "cc2650", "nrf52840"] | None = Field(
        None, description="Whose powers apply. Default: Castalia's CC2420. The next four keys override them."
    )
    sending: float | None = Field(None, ge=0, description="In mW. Without `mote`, 57.42 at 0 dBm.")
    listening: float | None = Field(None, ge=0, description="In mW, receiving included. Without `mote`, 62.")
    base: float | None = Field(
        None, ge=0, description="In mW, for the rest of the node while its radio is on. Without `mote`, 6."
    )
    asleep: float | None = Field(None, ge=0, description="In mW, for the whole node. Without `mote`, 0.18.")
    battery: Annotated[_Joules | tuple[_Joules, _Joules] | None, expecting("joules, or a list of two")] = (
        Field(
            None, description="Joules, or the ends of a uniform draw for each node. Two AA cells hold 18,720."
        )
    )
    mains: list[str] = Field([], description="The ids of nodes that never run out.")

    def check_power(self, level: float) -> None:
        if level > (most := max(MOTES[self.mote].sending)):
            able = [name for name, mote in MOTES.items() if name and level <= max(mote.sending)]
            raise BadKey(
                "radio.power",
                f"the {self.mote or 'default mote'} sends at most {most} dBm (found {level:g}). Lower it"
                + (f", or set energy.mote to {' or '.join(able)}." if able else "."),
            )

    def watts(self, level: float) -> Watts:
        """For a radio that sends at `level` dBm."""
        mote = MOTES[self.mote]
        currents = np.interp(level, list(mote.sending), list(mote.sending.values())), *mote[1:]
        chosen = zip((self.sending, self.listening, self.base, self.asleep), currents, strict=True)
        return Watts(*(float(VOLTS * current if own is None else own) / 1000 for own, current in chosen))

    def capacities(self, network: Network, rng: np.random.Generator) -> Floats:
        """Each node's joules. Without `battery`, those for which its lifetime is projected."""
        joules = np.full(network.size, TWO_CELLS)
        if self.battery is not None:
            joules = rng.uniform(np.min(self.battery), np.max(self.battery), network.size)
        if self.mains:
            joules[np.isin(network.ids, self.mains)] = np.inf
        return joules[network.row]
