"""The interface of a consensus protocol: a few handlers over one node's state arrays."""

import math
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simulator.base.arrays import Floats, any_above
from simulator.base.settings import Component

# What `tick` and `timer` may return, besides a neighbour's index.
BROADCAST, ANY_NEIGHBOUR, SILENT = -1, -2, -3
# Places in `Node.requests`. The first is NaN, and the others 0, until a handler asks.
DELAY, DONE, BARE = range(3)

FRAME_PARTS = ("frame_rows", "addressed_rows", "frame_notes", "addressed_notes")
Assumption = Literal["no loss", "independent loss", "two-way links", "ids", "a fixed network"]


class Node(NamedTuple):
    """All that a handler sees of its node. The last axis of each array runs over the vector's entries."""

    state: Floats  # [row, entry]; row 0 is the node's estimate
    links: Floats  # [neighbour, row, entry]
    notes: Floats
    link_notes: Floats  # [neighbour, note]
    out_notes: Floats  # in `tick` and `timer`: the frame's notes, then each neighbour's
    degree: int
    listeners: int  # the nodes that take its broadcasts; `degree`, unless links are one-way
    diameter: int  # an upper bound
    period: float
    gap: float  # seconds that the radio needs for a frame of each slice; at most the period
    is_sink: bool  # only under a `Collector`
    patience: float  # seconds after which a silent neighbour is surely gone
    averages: bool
    settings: Any  # the protocol's scenario keys by name, as floats
    rng: np.random.Generator
    now: float
    requests: Floats
    sets: NDArray[np.int64]
    changing: bool  # whether neighbours may come and go


class Frame(NamedTuple):
    values: Floats  # [row, entry], the same for all who hear it
    mine: Floats  # [row, entry] addressed to this node
    notes: Floats
    my_notes: Floats
    neighbour: int  # the sender's index in `node.links`
    is_reply: bool


class Situation(NamedTuple):
    """What a protocol may be chosen by. It is the same at all nodes, and the results list it as given."""

    entries: int  # of the vector
    frame_limit: int  # bytes
    diameter: int  # the largest group bound
    degree: float  # of the node at the end of a typical link
    endless: bool = False  # whether it is for a track, whose inputs change
    bridged: bool = False  # whether nodes of two neighbours hang between nodes of many
    in_turns: bool = False  # whether nodes tick one after another in a fixed order, and not at random


class Link(NamedTuple):
    """What a `Collector`'s node is given about one neighbour."""

    own_address: int
    address: int
    quality: float  # the share of frames that cross, times the share that cross back
    takes_part: bool  # false if the neighbour skips the phase, or has been stopped


def set_timer(node: Node, delay: float) -> None:
    """Have `timer` called in `delay` seconds, in place of any earlier request."""
    if not delay >= 0:
        raise ValueError("a timer's delay must be zero or more")
    node.requests[DELAY] = delay


def cancel_timer(node: Node) -> None:
    node.requests[DELAY] = math.inf


def finish(node: Node) -> None:
    """Hand the estimate to the behaviour, for a protocol that `stops_itself`. Handlers go on running."""
    node.requests[DONE] = 1


def omit_rows(node: Node) -> None:
    """Send only the notes of the frame that is being filled. Receivers find NaN in its rows."""
    node.requests[BARE] = 1


def merge_extremes(node: Node, frame: Frame, entries: range) -> None:
    """Keep the best of row 0 of the state and of the frame: entry by entry or, under `keep`, set by set."""
    best, heard = node.state[0], frame.values[0]
    if len(node.sets) == 0:
        if len(entries) > 2 and not any_above(heard, best):  # few frames bring news, and reading is faster
            return
        for k in entries:  # adding 0 keeps LLVM from a masked store, which is three times slower on AMD
            best[k] = (heard[k] if heard[k] > best[k] else best[k]) + 0.0
        return
    if not (any_above(heard, best) or any_above(best, heard)):  # here a lower value may be news too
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

    computes: ClassVar[Literal["average", "extremes", "both"]]
    state_rows: ClassVar[int] = 1
    link_rows: ClassVar[int] = 0
    frame_rows: ClassVar[int] = 1
    addressed_rows: ClassVar[int] = 0  # for each neighbour, after the frame's shared rows
    notes: ClassVar[int] = 0  # single numbers beside the rows, such as counters; 4 bytes each on air
    link_notes: ClassVar[int] = 0
    frame_notes: ClassVar[int] = 0
    addressed_notes: ClassVar[int] = 0
    newest_only: ClassVar[bool] = False  # drop a frame that a later one of its sender has overtaken
    listens_early: ClassVar[bool] = False  # `packet` may run before `start`, on zeroed state
    merges_sets: ClassVar[bool] = False  # `packet` uses merge_extremes, so it can serve `keep`
    stops_itself: ClassVar[bool] = False  # it calls `finish`, in place of the rounds rule
    replies: ClassVar[bool] = False  # it asks a random neighbour, which replies; the period leaves room
    heals: ClassVar[bool] = False  # it starts again by itself after a change, so the engine does not
    assumes: ClassVar[tuple[Assumption, ...]] = ("two-way links",)
    input_row: ClassVar[int | None] = None  # the row of state that takes a change of input, if one can
    wear: ClassVar[float] = 0.001  # how much its rounding errors grow with each tick, in units of 1e-14

    @property
    def inertia(self) -> float:
        """For each neighbour, about the ticks by which agreed estimates may trail the true average."""
        return 1.0

    def suited_to(self, situation: Situation) -> "Protocol":
        """The protocol that runs a phase. Override this to choose among others."""
        return self

    def numbers(self) -> Floats:
        """Its keys as handlers see them, with NaN for `auto`."""
        values = (getattr(self, name) for name in self.number_keys())
        return np.array([math.nan if value == "auto" else value for value in values], float)

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        """The node enters the phase with its input."""
        for k in range(len(value)):
            node.state[0, k] += value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        """The node's clock fires: fill `out[row, entry]`, and say where it goes."""
        return SILENT

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> bool | None:
        """These `entries` of a frame have arrived. To answer its sender, fill `reply` and return True."""
        raise NotImplementedError

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        """Like `tick`, at the time asked with `set_timer`."""
        return SILENT

    @staticmethod
    def gained(node: Node, neighbour: int) -> None:
        """The node has a new neighbour, whose rows and notes are zero."""

    @staticmethod
    def lost(node: Node, neighbour: int) -> None:
        """The node is about to forget this neighbour. Its last one then takes over the index."""

    @classmethod
    def number_keys(cls) -> list[str]:
        """The keys that handlers find in `node.settings`."""
        return cls.key_names()

    @classmethod
    def has_tick(cls) -> bool:
        return cls.tick is not Protocol.tick

    @classmethod
    def speaker(cls) -> Any:
        return cls.tick if cls.has_tick() else cls.timer

    @classmethod
    def check_class(cls) -> None:
        if getattr(cls, "computes", None) not in ("average", "extremes", "both"):
            raise TypeError('it must set computes = "average", "extremes" or "both"')
        if cls.packet is Protocol.packet:
            raise TypeError("it has no packet handler")
        if not cls.has_tick() and not (cls.stops_itself and cls.timer is not Protocol.timer):
            raise TypeError("it has no tick handler")
        if min(cls.state_rows, cls.frame_rows + cls.addressed_rows) < 1:
            raise TypeError("it needs at least one row of state, and one in a frame")
        for name in ("link_rows", "notes", "link_notes", *FRAME_PARTS):
            if getattr(cls, name) < 0:
                raise TypeError(f"{name} must be at least 0")
        if not set(cls.assumes) <= set(get_args(Assumption)):
            raise TypeError(f"assumes must be a tuple of some of {get_args(Assumption)}")
        for name in cls.number_keys():
            kind = cls.model_fields[name].annotation
            if kind not in (float, int, bool) and Literal["auto"] not in get_args(kind):
                raise TypeError(f"its key {name} must be a float, an int or a bool")


class Collector(Protocol):
    """A protocol with a sink in each group. Nodes are given their links, and whether they are the sink."""

    node: str | None = Field(
        None,
        description="The sink's id. Default: the one that the other protocol names, or the first node. Any "
        "other group has its own first node for a sink.",
    )

    @staticmethod
    def told(node: Node, neighbour: int, link: Link) -> None:
        """For each neighbour, just before `start` and before each `tick` or `timer`."""

    @classmethod
    def number_keys(cls) -> list[str]:
        return [name for name in cls.key_names() if name != "node"]
