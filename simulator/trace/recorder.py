"""Takes the loop's rows as they gather, and passes them on with those that Python adds."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simulator.engine.kernel import Kernel
from simulator.engine.state import ESTIMATE, NONE, Array
from simulator.trace.keys import EVENTS, TraceKeys
from simulator.trace.sampler import Sampler

ROWS = 1 << 19
_NUMBERS = {name: number for number, name in enumerate(EVENTS)}


class Note(NamedTuple):
    place: int  # the loop's rows before it
    time: float
    event: int  # NONE gives the text to the loop's next row
    node: int
    phase: int
    text: str | None


Write = Callable[[Array, Array, list[Note]], None]


class Recorder:
    def __init__(self, kernel: Kernel, keys: TraceKeys, write: Write | None, sampler: Sampler | None) -> None:
        self._kernel, self._write, self.sampler = kernel, write, sampler
        self._notes: list[Note] = []
        self.tracing = write is not None
        self.payloads = kernel.status.payloads = self.tracing and keys.payloads
        self._estimates = kernel.status.estimates = self.tracing and keys.estimates
        kernel.take_trace = self._take
        kernel.trace(ROWS * self.tracing)

    def note(
        self, time: float, event: str | None, node: int, text: str | None = None, phase: int = NONE
    ) -> None:
        if self.tracing:
            if len(self._notes) >= ROWS // 4:
                self._kernel.flush_trace()
            self._notes.append(
                Note(self._kernel.traced[0], time, _NUMBERS.get(event or "", NONE), node, phase, text)
            )

    def begin_burst(self, time: float) -> None:
        if self.sampler:
            self.sampler.begin_burst(time)
            if not self.tracing:
                self._kernel.flush_trace()

    def _take(self, rows: Array, values: Array) -> None:
        if self.sampler:
            self.sampler.take(
                rows[rows["event"] != ESTIMATE] if self._estimates and self.sampler.wanted else rows
            )
            if not self.tracing:
                self._kernel.trace(self.sampler.wanted)
        if self._write and (len(rows) or self._notes):
            self._write(rows, values, self._notes)
            self._notes = []


def as_text(value: Any) -> str:
    """JSON, with NaN and Infinity spelt as Python's reader takes them."""
    return json.dumps(_plain(value), ensure_ascii=False, default=repr)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
