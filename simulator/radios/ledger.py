"""Each node's seconds of sending, listening and sleep, which always add up to its uptime."""

import math
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.plugins.radio import BYTE_TIME
from simulator.radios.energy import Energy


class Ledger:
    """Bills what the radio claims, as far as the time that has passed and the battery allow.

    A radio may claim more: it books a frame as that begins, and `lossy` sends any amount at once.
    The rest is billed once there has been time for it.
    """

    def __init__(self, energy: Energy, kernel: Kernel, live: Live, rng: np.random.Generator) -> None:
        network, radio = live.network, kernel.radio
        self._world, self._live, self._booked = kernel.world, live, radio.keeps_account
        self._idle = np.broadcast_to(radio.idle_listening(network), network.size)
        self.watts, self.capacity = energy.watts(radio.sent_power()), energy.capacities(network, rng)
        self.limited = energy.battery is not None
        self.sending, self.listening, self.asleep = np.zeros((3, network.size))
        self.died_at = np.full(network.size, math.nan)

    def bill(self, now: float, nodes: Any = slice(None)) -> None:
        uptime, watts = self._live.uptime(now, nodes), self.watts
        sending, listening = self._world.nodes["bytes"][nodes] * BYTE_TIME, self._idle[nodes] * uptime
        if self._booked:
            accounts = self._world.accounts
            sending, listening = accounts["sending"][nodes], listening + accounts["listening"][nodes]
        passed = np.maximum(uptime - self.uptime(nodes), 0.0)
        sending = np.minimum(sending - self.sending[nodes], passed)
        listening = np.minimum(np.maximum(listening - self.listening[nodes], 0.0), passed - sending)
        if self.limited:  # a node dies in the frame that it cannot pay for
            extra = sum(watts.joules(sending, listening, -sending - listening).values())
            left = np.maximum(self._left(nodes) - watts.asleep * passed, 0.0)
            paid = np.minimum(left, np.maximum(extra, 1e-300)) / np.maximum(extra, 1e-300)
            paid = np.where(extra > 0, paid, 1.0)
            sending, listening = paid * sending, paid * listening
        self.sending[nodes] += sending
        self.listening[nodes] += listening
        self.asleep[nodes] += np.maximum(passed - sending - listening, 0.0)

    def uptime(self, nodes: Any = slice(None)) -> Floats:
        return self.sending[nodes] + self.listening[nodes] + self.asleep[nodes]

    def joules(self, nodes: Any = slice(None)) -> dict[str, Floats]:
        """By state, as last billed."""
        return self.watts.joules(self.sending[nodes], self.listening[nodes], self.asleep[nodes])

    def _left(self, nodes: Any) -> Any:
        return self.capacity[nodes] - sum(self.joules(nodes).values())

    def battery(self, node: int, now: float) -> float:
        """The joules that are left. Infinite on mains, and where the scenario has no batteries."""
        if not self.limited:
            return math.inf
        self.bill(now, node)
        return max(float(self._left(node)), 0.0)

    def idle_watts(self, node: int) -> float:
        awake = self._idle[node]
        return float(awake * (self.watts.listening + self.watts.base) + (1 - awake) * self.watts.asleep)
