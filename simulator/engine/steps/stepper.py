"""Python's side of the steps: allocates their arrays, and passes on its requests."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types

from simulator.base import memory
from simulator.base.arrays import NONE
from simulator.engine import state
from simulator.engine.arrays import grown, handles, zeros
from simulator.engine.jit import compiler
from simulator.engine.kernel import Kernel
from simulator.engine.steps import walking
from simulator.engine.steps.sending import STEP_HEADER
from simulator.engine.steps.state import COMMON, INBOX, OUTBOX, PARCEL, PARTNER, SERVE, STEPS, WALKER, Steps
from simulator.plugins.radio import FRAME_OVERHEAD

ROWS_FOR_A_NODE = 7  # its value, and in a pool that doubles the parcels of three steps
_CONTROL = types.float64(state.WORLD, STEPS, types.float64, types.int64, types.int64, types.int64)


@cache
def _entries() -> list[compiler.Built]:
    return compiler.build({walking.serve: SERVE, walking.control: _CONTROL}, "the engine's steps")


class Stepper:
    """Owns the `Steps`. A node that misses a value asks again within `period` and a round trip."""

    def __init__(self, kernel: Kernel, period: float) -> None:
        self._kernel, network, radio = kernel, kernel.network, kernel.radio
        serve, control = _entries()
        self._control, size, links = control.call, network.size, len(network.target)
        common, walkers = zeros(1, COMMON), zeros(size, WALKER)
        common["latency"], common["frame_time"] = (
            radio.latency(),
            radio.least_period(1, STEP_HEADER + FRAME_OVERHEAD, network),
        )
        common["byte_time"] = radio.least_period(0, 1, network)
        common["longest_wait"], common["part_bytes"] = (
            period + 2 * radio.latency(),
            radio.frame_limit - STEP_HEADER,
        )
        common["spare_parcel"] = common["stepping_node"] = NONE
        walkers["armed"], walkers["degree"] = math.inf, network.degree
        outboxes, inboxes, partners = (
            zeros((size, 2), OUTBOX),
            zeros((links, 2), INBOX),
            zeros(links, PARTNER),
        )
        outboxes["parcel"] = inboxes["parcel"] = partners["held"] = NONE
        room = 3 * size + 2 * int(kernel.status.reserve)
        self.steps = Steps(
            common=common,
            walkers=walkers,
            programs=handles(size),
            outboxes=outboxes,
            inboxes=inboxes,
            partners=partners,
            parcels=zeros(room, PARCEL),
            rows=zeros((room, 0)),
            values=zeros((size, 0)),
            heard=zeros((links, 2), np.int32),
            theirs=zeros(0),
            weights=zeros(int(np.diff(network.first).max())),
            serve=serve.pointer,
        )
        self.common: Any = common[0]
        kernel.world.steps[0] = self.steps.handle
        kernel.when_short(self._make_room)

    def control(self, request: int, node: int, now: float, link: int = NONE) -> None:
        self._kernel.enter(self._control, now, self.steps.handle, now, request, node, link)

    def widen(self, width: int) -> None:
        """Make room for vectors of this length."""
        steps = self.steps
        if (more := width - steps.values.shape[1]) > 0:
            memory.require(
                8 * more * len(steps.walkers) * ROWS_FOR_A_NODE,
                "nodes",
                f"Shorten the {width:,} numbers that nodes iterate on, or use fewer nodes",
            )
            for name in ("rows", "values"):
                old = getattr(steps, name)
                setattr(steps, name, wider := zeros((len(old), width)))
                wider[:, : old.shape[1]] = old
            steps.theirs = zeros(width * len(steps.weights))
            self._seal()
            if self._kernel.status.payloads:
                self._kernel.reserve_traced_values(width * int(self._kernel.status.reserve))

    def _make_room(self) -> None:
        steps, needed = self.steps, self.common.parcels + self._kernel.status.reserve
        if len(steps.parcels) <= needed:
            steps.parcels, steps.rows = grown(steps.parcels, needed), grown(steps.rows, needed)
            self._seal()

    def _seal(self) -> None:
        self.steps.seal()
        self._kernel.world.steps[0] = self.steps.handle
