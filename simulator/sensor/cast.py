"""Which node plays which role."""

from dataclasses import dataclass

import numpy as np

from simulator.base.arrays import Array
from simulator.plugins.behaviour import Behaviour

RELAY = "relay"


@dataclass
class Cast:
    """Role 0 is that of all nodes that were given none: it has no name, and runs the scenario's `nodes`."""

    names: list[str | None]
    behaviours: list[Behaviour]
    role: Array  # by node

    def name_of(self, node: int) -> str | None:
        return self.names[self.role[node]] if len(self.names) > 1 else None

    def behaviour_of(self, node: int) -> Behaviour:
        return self.behaviours[self.role[node] if len(self.names) > 1 else 0]

    @property
    def relays(self) -> Array:
        return np.array([name == RELAY for name in self.names])[self.role]
