"""Watches the nodes' batteries, and says when one is flat."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.radios.ledger import Ledger
from simulator.sensor.clock import Clock

LAST_INSTANT = 1e-4  # seconds at full power from which a battery counts as flat
LONGEST_WAIT = 1e12


class Batteries:
    """Looks at each again before it can be flat.

    For a node that mostly sleeps, the time that its charge lasts at full power would mean thousands of
    looks. So half of the charge is set aside for idling and half for traffic, and the next look comes
    when either is used up. The loop keeps count of the second.
    """

    def __init__(self, ledger: Ledger, kernel: Kernel, clock: Clock, live: Live) -> None:
        self._ledger, self._clock, self._live = ledger, clock, live
        self._credit = kernel.world.accounts["credit"]  # empty if the radio books no time
        self._next_look: dict[int, tuple[Any, Callable[[int], None]]] = {}

    def watch(self, node: int, on_flat: Callable[[int], None]) -> None:
        if self._ledger.capacity[node] < math.inf:
            self._look_after(0.0, node, on_flat)

    def drained(self, node: int) -> None:
        """The node's traffic has used up its credit."""
        self.watch(node, self._next_look[node][1])

    def _look_after(self, seconds: float, node: int, on_flat: Callable[[int], None]) -> None:
        self._next_look[node] = (
            self._clock.after(min(seconds, LONGEST_WAIT), partial(self._look, node)),
            on_flat,
        )

    def _look(self, node: int, event: Any) -> None:
        wanted, on_flat = self._next_look[node]
        if event is not wanted or not self._live.up[node] or self._clock.expired:
            return
        ledger, now = self._ledger, self._clock.now
        left = ledger.battery(node, now)
        if (safe := left / ledger.watts.most) <= max(LAST_INSTANT, 8 * math.ulp(now)):
            ledger.died_at[node] = now
            on_flat(node)
            return
        if len(self._credit):
            idling = left / 2 / max(ledger.idle_watts(node), 1e-12)
            self._credit[node], safe = (safe / 2, idling) if idling > safe else (math.inf, safe)
        self._look_after(safe, node, on_flat)
