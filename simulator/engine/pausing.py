"""Stops and starts a node's ticks in a slice. It goes on listening, and keeps its state."""

from functools import cache

from numba import types

from simulator.base.arrays import NONE
from simulator.engine.events import next_due, start_ticking, stop_ticking
from simulator.engine.jit import compiler
from simulator.engine.kernel import Kernel
from simulator.engine.state import RUNNING, SLICE, WORLD, Slice, World


def set_ticking(kernel: Kernel, piece: Slice, node: int, now: float, ticking: bool) -> None:
    kernel.enter(_entry().call, now, piece.handle, now, node, ticking)


@cache
def _entry() -> compiler.Built:
    signature = types.float64(WORLD, SLICE, types.float64, types.int64, types.boolean)
    return compiler.build({_switch: signature}, "the engine's pauses")[0]


def _switch(world: World, piece: Slice, now: float, node: int, ticking: bool) -> float:
    world.status[0].now, member = now, piece.members[node]
    if piece.info[0].ticks and member.stage == RUNNING:
        if not ticking:
            timer = member.timer
            stop_ticking(world, piece, node)
            member.timer = timer
        elif member.ticker == NONE:
            start_ticking(world, piece, node)
    return next_due(world)
