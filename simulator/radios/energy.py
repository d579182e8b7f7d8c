"""Energy as power times time in each radio state, with the CC2420's figures from Castalia."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simulator.base.arrays import Floats
from simulator.base.settings import Settings, expecting
from simulator.network.network import Network

_LEVELS = (-25, -15, -10, -7, -5, -3, -1, 0)  # dBm
_SENDING = (29.04, 32.67, 36.3, 42.24, 46.2, 50.69, 55.18, 57.42)  # mW
_Joules = Annotated[float, Field(gt=0)]


class Energy(Settings):
    sending: float | None = Field(None, ge=0, description="In mW. Default: the CC2420's, 57.42 at 0 dBm.")
    listening: float = Field(62.0, ge=0, description="In mW, whenever a node is up and not sending.")
    base: float = Field(6.0, ge=0, description="In mW, for the rest of the node.")
    battery: Annotated[_Joules | tuple[_Joules, _Joules] | None, expecting("joules, or a list of two")] = (
        Field(
            None, description="Joules, or the ends of a uniform draw for each node. Two AA cells hold 18,720."
        )
    )

    def _sending_watts(self, level: float) -> float:
        return float(np.interp(level, _LEVELS, _SENDING) if self.sending is None else self.sending) / 1000

    def most_watts(self, level: float) -> float:
        return max(self._sending_watts(level), self.listening / 1000, 1e-12) + self.base / 1000

    def joules(self, uptime: Any, sending: Any, level: float) -> dict[str, Any]:
        """By state, for so many seconds up and of them on air, at `level` dBm."""
        return {
            "sending": self._sending_watts(level) * sending,
            "listening": self.listening / 1000 * np.maximum(uptime - sending, 0.0),
            "base": self.base / 1000 * uptime,
        }

    def batteries(self, network: Network, rng: np.random.Generator) -> Floats | None:
        if self.battery is None:
            return None
        return rng.uniform(np.min(self.battery), np.max(self.battery), network.size)[network.row]
