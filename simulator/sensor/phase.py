"""One phase while it is open in the loop, and the interface of whoever watches phases."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol

from simpy import Event

from simulator.base.arrays import Array, Floats
from simulator.engine.consensus.call import Call
from simulator.engine.state import Slice


class SliceView:
    """Python's view of one of a phase's slices, which holds these `columns` of the vector."""

    def __init__(self, piece: Slice, columns: slice) -> None:
        self.piece, self.columns = piece, columns
        self.stages = piece.members["stage"]
        self.values = piece.values[:, : columns.stop - columns.start]


@dataclass(eq=False)
class Phase:
    """One consensus call that all nodes make. Groups that make the same call share one."""

    number: int
    call: Call
    stop: int
    period: float
    tolerance: float
    slices: list[SliceView]
    values: Floats  # [node, entry]: each node's result, once it has one
    entered: Array  # by node
    waiting: dict[int, Event] = field(default_factory=dict)  # by node
    slices_done: Counter[int] = field(default_factory=Counter)  # by node, if there are several
    entrants: Counter[int] = field(default_factory=Counter)  # by group
    unfinished: Counter[int] = field(default_factory=Counter)  # by group; no entry once all are done


class Watcher(Protocol):
    """Is told how each phase goes, to judge it. No node learns anything from it."""

    def opened(self, phase: Phase) -> None: ...

    def entered(self, phase: Phase, node: int, value: Floats, weight: float) -> None: ...

    def ended(self, phase: Phase, group: int) -> None:
        """No node of the group is waiting any more."""

    def closed(self, phase: Phase) -> None: ...
