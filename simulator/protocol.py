"""The interface of a consensus protocol: a few handlers over one node's state arrays."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.scenario.settings import Component

Floats = NDArray[np.float64]

# What `tick` and `timer` may return, besides a neighbour's index.
BROADCAST, ANY_NEIGHBOUR, SILENT = -1, -2, -3


class Node(NamedTuple):
    """All that a handler sees of its node. The last axis of each array runs over the vector's entries."""

    state: Floats  # [row, entry]; row 0 is the node's estimate
    links: Floats  # [neighbour, row, entry]
    degree: int
    settings: Any  # the protocol's scenario keys by name, as floats
    rng: np.random.Generator
    now: float
    alarm: Floats


class Frame(NamedTuple):
    values: Floats  # [row, entry], the same for all who hear it
    mine: Floats  # [row, entry] addressed to this node
    neighbour: int  # the sender's index in `node.links`
    is_reply: bool


def set_timer(node: Node, delay: float) -> None:
    """Have `timer` called in `delay` seconds, in place of any earlier request."""
    if not delay >= 0:
        raise ValueError("a timer's delay must be zero or more")
    node.alarm[0] = delay


def cancel_timer(node: Node) -> None:
    node.alarm[0] = math.inf


class Protocol(Component):
    """Subclass this, with handlers as static methods. Numeric fields become scenario keys.

    An averaging protocol is handed (weight * x, weight) and averages every entry alike; the engine
    divides. A protocol for extremes finds maxima; the engine negates for minima.
    """

    computes: ClassVar[Literal["average", "extremes"]]
    state_rows: ClassVar[int] = 1
    link_rows: ClassVar[int] = 0
    frame_rows: ClassVar[int] = 1
    addressed_rows: ClassVar[int] = 0  # for each neighbour, after the frame's shared rows
    newest_only: ClassVar[bool] = False  # drop a frame that a later one of its sender has overtaken
    listens_early: ClassVar[bool] = False  # `packet` may run before `start`, on zeroed state
    survives_loss: ClassVar[bool] = True

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        """The node enters the phase with its input."""
        for k in range(len(value)):
            node.state[0, k] += value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        """The node's clock fires: fill `out[row, entry]`, and say where it goes."""
        raise NotImplementedError

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> bool | None:
        """These `entries` of a frame have arrived. To answer its sender, fill `reply` and return True."""
        raise NotImplementedError

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        """Like `tick`, at the time asked with `set_timer`."""
        return SILENT

    @classmethod
    def check_class(cls) -> None:
        if getattr(cls, "computes", None) not in ("average", "extremes"):
            raise TypeError('it must set computes = "average" or "extremes"')
        for name in ("tick", "packet"):
            if getattr(cls, name) is getattr(Protocol, name):
                raise TypeError(f"it has no {name} handler")
        if min(cls.state_rows, cls.frame_rows) < 1 or min(cls.link_rows, cls.addressed_rows) < 0:
            raise TypeError(
                "state_rows and frame_rows must be at least 1, and the other row counts at least 0"
            )
        for name in cls.key_names():
            if cls.model_fields[name].annotation not in (float, int, bool):
                raise TypeError(f"its key {name} must be a float, an int or a bool")
