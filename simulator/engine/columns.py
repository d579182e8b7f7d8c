"""Turns the trace's rows into columns, in one pass where numpy would make one for each field."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from simulator.engine import compiler
from simulator.engine.state import TRACE, Array

NAMES = ("time", "event", "message", "source", "target", "cause", "bytes", "phase", "latency", "slice")


def _split(rows: Array, columns: tuple[Array, ...]) -> None:
    time, event, message, source, target, cause, size, phase, latency, part = columns
    for k in range(len(rows)):
        row = rows[k]
        time[k], event[k], message[k], source[k] = row.time, row.event, row.message, row.source
        target[k], cause[k], size[k], phase[k] = row.target, row.cause, row.bytes, row.phase
        latency[k], part[k] = row.latency, row.slice


@cache
def _compiled() -> Any:
    columns = types.Tuple([numba.from_dtype(TRACE[name])[::1] for name in NAMES])
    return compiler.build({_split: types.void(numba.from_dtype(TRACE)[::1], columns)}, "the trace")[0].call


class Columns:
    """Its arrays serve call after call, since fresh memory is slow to touch."""

    def __init__(self) -> None:
        self._room = tuple(np.empty(0, TRACE[name]) for name in NAMES)

    def of(self, rows: Array) -> dict[str, Array]:
        if len(self._room[0]) < len(rows):
            self._room = tuple(np.empty(2 * len(rows), column.dtype) for column in self._room)
        _compiled()(rows, self._room)
        return {name: column[: len(rows)] for name, column in zip(NAMES, self._room, strict=True)}
