"""One phase while it is open in the loop, and the interface of whoever watches phases."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from simpy import Event

from simulator.base.arrays import Array, Floats
from simulator.engine.consensus.call import Call
from simulator.engine.state import Slice
from simulator.plugins import protocol as plugins


class SliceView:
    """Python's view of one of a phase's slices, which holds these `columns` of the vector."""

    def __init__(self, piece: Slice, columns: slice) -> None:
        self.piece, self.columns = piece, columns
        self.stages = piece.members["stage"]
        self.values = piece.values[:, : columns.stop - columns.start]
        self.cells: Any = piece.values.data  # which Python writes several times faster

    def remains(self) -> list[Array]:
        """All that nodes need to answer a newcomer, once the slice is at rest. Each has a row a node."""
        return [self.piece.members, self.piece.values, self.piece.inputs, self.piece.state, self.piece.notes]


@dataclass(eq=False)
class Phase:
    """One consensus call that all nodes make. Groups that make the same call share one."""

    number: int
    call: Call
    protocol: plugins.Protocol
    stop: int
    period: float
    tolerance: float
    slices: list[SliceView]
    values: Floats  # [node, entry]: each node's result, once it has one
    entered: Array  # by node
    opened_at: float
    callers: dict[int, int] = field(default_factory=dict)  # by group, the first
    waiting: dict[int, Event] = field(default_factory=dict)  # by node
    slices_done: Counter[int] = field(default_factory=Counter)  # by node, if there are several
    entrants: Counter[int] = field(default_factory=Counter)  # by group
    unfinished: Counter[int] = field(default_factory=Counter)  # by group; no entry once all are done


class Shelved(NamedTuple):
    """A closed phase of a changing network, where a newcomer may yet ask for its result."""

    call: Call
    callers: dict[int, int]
    entered: Array
    boots: Array  # by node: one that has crashed since has forgotten the phase
    remains: list[list[Array]]  # by slice


class Watcher(Protocol):
    """Is told how each phase goes, to judge it. No node learns anything from it."""

    def opened(self, phase: Phase) -> None:
        """In a changing network, a phase that was closed may open again."""

    def entered(self, phase: Phase, node: int, value: Floats | float, weight: float) -> None: ...

    def finished(self, phase: Phase, node: int) -> None: ...

    def ended(self, phase: Phase, group: int) -> None:
        """No node of the group is waiting any more."""

    def closed(self, phase: Phase) -> None: ...
