"""The interface of a radio. Its two handlers run inside the loop."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from simulator.scenario.settings import Component

if TYPE_CHECKING:
    from simulator.engine.state import World
    from simulator.network.network import Network


class Radio(Component):
    @abstractmethod
    def prepare(self, network: "Network", rng: np.random.Generator) -> NDArray[np.float64]:
        """The parameters and state that the handlers find in `world.radio`."""

    @abstractmethod
    def delivery(self) -> float:
        """The share of frames that cross a perfect link."""

    @abstractmethod
    def latency(self) -> float:
        """Seconds within which most frames arrive."""

    @staticmethod
    @abstractmethod
    def transmit(world: "World", index: int) -> None:
        """A node hands over `world.frames[index]`: schedule the radio's own events for it."""

    @staticmethod
    @abstractmethod
    def occur(world: "World", kind: int, index: int) -> bool:
        """One of those events is due. List in `world.heard` the links on which the frame gets through
        now, count the copies that are dropped, and return whether the radio is done with the frame.
        """
