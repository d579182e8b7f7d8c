"""Watches the nodes' batteries, and says when one is flat."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.radios.energy import Energy
from simulator.sensor.clock import Clock

LAST_INSTANT = 1e-3  # seconds of charge at which a battery counts as flat


class Batteries:
    """Looks at each again when it could first be flat."""

    def __init__(self, energy: Energy, joules: Floats, kernel: Kernel, clock: Clock, live: Live) -> None:
        self._energy, self._joules, self._kernel, self._clock, self._live = (
            energy,
            joules,
            kernel,
            clock,
            live,
        )
        self._watched = np.zeros(len(joules), bool)

    def watch(self, node: int, on_flat: Callable[[int], None]) -> None:
        if not self._watched[node]:
            self._look(node, on_flat, None)

    def _look(self, node: int, on_flat: Callable[[int], None], _: Any) -> None:
        self._watched[node] = self._live.up[node]
        if self._live.up[node] and not self._clock.expired:
            sending, level = self._kernel.radio.sending(self._kernel.world, node)
            used = sum(self._energy.joules(self._live.uptime(self._clock.now, node), sending, level).values())
            if (left := (self._joules[node] - used) / self._energy.most_watts(level)) > LAST_INSTANT:
                self._clock.after(min(left, 1e12), partial(self._look, node, on_flat))
            else:
                on_flat(node)
