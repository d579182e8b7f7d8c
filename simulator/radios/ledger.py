"""Each node's seconds of sending, listening and sleep, which always add up to its uptime."""

import math
from typing import Any, cast

import numpy as np

from simulator.base.arrays import Floats
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.plugins.radio import BYTE_TIME
from simulator.radios.energy import Energy

TINY = 1e-300  # joules, in place of a zero divisor


class Ledger:
    """Bills what the radio claims, as far as the time that has passed and the battery allow.

    A radio may claim more: it books a frame as that begins, and `lossy` sends any amount at once.
    The rest is billed once there has been time for it.
    """

    def __init__(self, energy: Energy, kernel: Kernel, live: Live, rng: np.random.Generator) -> None:
        network, radio = live.network, kernel.radio
        self._live, self._bytes, accounts = live, kernel.world.nodes["bytes"], kernel.world.accounts
        self._sent, self._listened = accounts["sending"], accounts["listening"]  # empty if it books no time
        self._idle = np.broadcast_to(radio.idle_listening(network), network.size)
        self.watts, self.capacity = energy.watts(radio.sent_power()), energy.capacities(network, rng)
        self.limited = energy.battery is not None
        self.sending, self.listening, self.asleep = np.zeros((3, network.size))
        self.died_at = np.full(network.size, math.nan)

    def bill(self, now: float, nodes: Any = slice(None)) -> None:
        """All nodes, or one. Python's own `min` and `max` are several times faster on single numbers."""
        least, most = cast(Any, (min, max) if isinstance(nodes, int) else (np.minimum, np.maximum))
        uptime, watts = self._live.uptime(now, nodes), self.watts
        passed, listening = most(uptime - self.uptime(nodes), 0.0), self._idle[nodes] * uptime
        if len(self._sent):
            sending, listening = self._sent[nodes], listening + self._listened[nodes]
        else:
            sending = self._bytes[nodes] * BYTE_TIME
        sending = least(sending - self.sending[nodes], passed)
        listening = least(most(listening - self.listening[nodes], 0.0), passed - sending)
        if self.limited:  # a node dies in the frame that it cannot pay for
            extra = most(watts.total(sending, listening, -sending - listening), TINY)
            paid = least(most(self._left(nodes) - watts.asleep * passed, TINY), extra) / extra
            sending, listening = paid * sending, paid * listening
        self.sending[nodes] += sending
        self.listening[nodes] += listening
        self.asleep[nodes] += most(passed - sending - listening, 0.0)

    def uptime(self, nodes: Any = slice(None)) -> Floats:
        return self.sending[nodes] + self.listening[nodes] + self.asleep[nodes]

    def joules(self, nodes: Any = slice(None)) -> dict[str, Floats]:
        """By state, as last billed."""
        return self.watts.joules(self.sending[nodes], self.listening[nodes], self.asleep[nodes])

    def _left(self, nodes: Any) -> Any:
        spent = self.watts.total(self.sending[nodes], self.listening[nodes], self.asleep[nodes])
        return self.capacity[nodes] - spent

    def battery(self, node: int, now: float) -> float:
        """The joules that are left. Infinite on mains, and where the scenario has no batteries."""
        if not self.limited:
            return math.inf
        self.bill(now, node)
        return max(float(self._left(node)), 0.0)

    def idle_watts(self, node: int) -> float:
        awake = self._idle[node]
        return float(awake * (self.watts.listening + self.watts.base) + (1 - awake) * self.watts.asleep)
