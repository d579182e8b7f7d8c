"""Helpers that several behaviours use."""

from collections import OrderedDict
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, TypeVar

import numpy as np

from simulator import Floats

Result = TypeVar("Result")
Steps = Generator[Any, Any, Any]  # part of a sensor's process, for `yield from`


class Shared:
    """Calls a pure function, unless it has lately had these very arguments.

    Nodes that hold the same bits would do the same algebra, so it is done once for all of them.
    Numbers, arrays and tuples count by value, and other objects by identity. The result depends on
    the arguments alone, so no node learns anything from another.
    """

    def __init__(self, capacity: int = 16) -> None:
        self._capacity = capacity
        self._known: OrderedDict[Any, tuple[Any, Any]] = OrderedDict()

    def __call__(self, function: Callable[..., Result], *arguments: Any) -> Result:
        key = function, _key(arguments)
        if key not in self._known:
            self._known[key] = function(*arguments), arguments  # kept, so that their identities stay theirs
            if len(self._known) > self._capacity:
                self._known.popitem(last=False)
        return self._known[key][0]


def _key(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return value if isinstance(value, int | float | str) else (None, id(value))


def rows_by_node(nodes: Floats, rows: Floats, size: int) -> list[Floats | None]:
    """Each node's rows in their order, or None if it has none."""
    order = np.argsort(nodes, kind="stable")
    return [
        held if len(held) else None
        for held in np.split(rows[order], nodes[order].searchsorted(range(1, size)))
    ]


@cache
def _upper_triangle(count: int) -> tuple[Floats, ...]:
    return np.triu_indices(count, m=count + 1)


def pack_normal_equations(rows: Floats) -> Floats:
    """For rows [C y], the upper triangle of [C'C C'y]: all that nodes need to average."""
    return (rows.T @ rows)[_upper_triangle(rows.shape[1] - 1)]


def unpack_normal_equations(packed: Floats, count: int) -> tuple[Floats, Floats]:
    """The symmetric matrix and the vector, for `count` unknowns."""
    system = np.zeros((count, count + 1))
    system[_upper_triangle(count)] = packed
    return system[:, :count] + np.triu(system[:, :count], 1).T, system[:, count]
