"""The interface of a consensus protocol: a few handlers over one node's state arrays."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.scenario.settings import Component

Floats = NDArray[Any]  # of float64; a narrower hint would only fight numpy's own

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
    sets: NDArray[np.int64]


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


def merge_extremes(node: Node, frame: Frame, entries: range) -> None:
    """Keep the best of row 0 of the state and of the frame: entry by entry or, under `keep`, set by set."""
    best, heard = node.state[0], frame.values[0]
    if len(node.sets) == 0:
        for k in entries:
            best[k] = heard[k] if heard[k] > best[k] else best[k]
        return
    # Each set is a falling run of distinct entries, and `sets` gives each entry the end of its run.
    for k in entries:
        last = node.sets[k] - 1
        if heard[k] > best[last] and heard[k] != best[k]:
            _insert(best, k, last, heard[k])


def _insert(best: Floats, place: int, last: int, value: float) -> None:
    """The values above this one in its frame are merged already, so it belongs at `place` or after."""
    while best[place] > value:
        place += 1
    if best[place] < value:
        for later in range(last, place, -1):
            best[later] = best[later - 1]
        best[place] = value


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
    merges_sets: ClassVar[bool] = False  # `packet` uses merge_extremes, so it can serve `keep`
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
