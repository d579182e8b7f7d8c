"""Rows of the trace that Python adds between those of the loop."""

import json
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import NONE
from simulator.base.events import CRASH, JOIN
from simulator.engine.kernel import Kernel

MOST_REMARKS = 1 << 17  # held before the trace is flushed


class Remark(NamedTuple):
    place: int  # the loop's rows before it
    time: float
    event: int  # NONE gives the text to the loop's next row
    node: int
    phase: int
    text: str | None


class Switch(NamedTuple):
    """A node went down or came up."""

    time: float
    node: int
    up: bool
    cause: str | None


class Remarks:
    """Gathers remarks until the recorder takes them. Without `tracing` it keeps only the `switches`."""

    def __init__(self, kernel: Kernel, tracing: bool, payloads: bool) -> None:
        self._kernel, self.tracing, self.payloads = kernel, tracing, tracing and payloads
        self._held: list[Remark] = []
        self.switches: list[Switch] = []

    def add(self, time: float, event: int, node: int, text: str | None = None, phase: int = NONE) -> None:
        if event in (CRASH, JOIN):
            self.switches.append(Switch(time, node, event == JOIN, text))
        if self.tracing:
            if len(self._held) >= MOST_REMARKS:
                self._kernel.flush_trace()
            self._held.append(Remark(self._kernel.traced[0], time, event, node, phase, text))

    def take(self) -> list[Remark]:
        held, self._held = self._held, []
        return held


def as_json_text(value: Any) -> str:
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
