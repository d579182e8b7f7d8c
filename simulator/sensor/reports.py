"""What sensors report, kept in the order it came."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RESERVED = frozenset(
    {"id", "group", "time", "finished_at", "sent", "received", "joules", "joules_sending", "joules_listening"}
)


class Report(NamedTuple):
    time: float
    node: int
    names: tuple[str, ...]  # shared between reports, where a dict for each would weigh three times as much
    values: tuple[Any, ...]

    def get(self, name: str) -> Any:
        return self.values[self.names.index(name)] if name in self.names else None


class Reports:
    """Every report, and each node's latest of each name. A name keeps one shape throughout."""

    def __init__(self, size: int) -> None:
        self.all: list[Report] = []
        self.latest: dict[str, list[Any]] = {}  # by name and node
        self.repeated = False
        self._size = size
        self._forms: dict[str, tuple[int, ...] | str] = {}
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}

    def add(self, time: float, node: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if (latest := self.latest.get(name)) is None:
                if name in RESERVED:
                    raise ValueError(f"the results have a column {name!r} of their own. Report another name.")
                self.latest[name] = latest = [None] * self._size
            if value is not None and not (type(value) is float and self._forms.get(name) == ()):
                values[name] = value = self._checked(name, value)
            self.repeated |= latest[node] is not None
            latest[node] = value
        names = tuple(values)
        self.all.append(Report(time, node, self._names.setdefault(names, names), tuple(values.values())))

    def forget(self, node: int) -> None:
        for latest in self.latest.values():
            self.repeated |= latest[node] is not None  # so that reports.csv keeps it
            latest[node] = None

    def recall(self) -> None:
        """Bring back what has been forgotten: each node's last report of each name, in any of its lives."""
        for report in self.all:
            for name, value in zip(report.names, report.values, strict=True):
                self.latest[name][report.node] = value

    def _checked(self, name: str, value: Any) -> Any:
        form: tuple[int, ...] | str = "text" if isinstance(value, str) else ()
        if not isinstance(value, float | str):
            value = np.array(value)
            if value.dtype.kind not in "biuf":
                raise TypeError(f"report {name} as a number, an array of numbers, or text")
            form = value.shape
        if form == "text" and name == "estimate":
            raise TypeError("report estimate as a number or an array of numbers")
        if self._forms.setdefault(name, form) != form:
            raise ValueError(
                f"{name} is reported as {_words(form)}, but was {_words(self._forms[name])} before"
            )
        return value

    def stack(self, name: str, values: Sequence[Any]) -> NDArray[Any]:
        """One array from values reported under `name`, with NaN, or None for text, in the gaps."""
        form = self._forms.get(name, ())
        if isinstance(form, str) or not form:
            return np.array(values, object if form else float)
        gap = np.full(form, np.nan)
        return np.array([gap if value is None else value for value in values], float).reshape(-1, *form)

    def final(self, name: str, nodes: Sequence[int]) -> NDArray[Any]:
        latest = self.latest.get(name)
        return self.stack(name, list(map(latest.__getitem__, nodes)) if latest else [None] * len(nodes))


def _words(form: tuple[int, ...] | str) -> str:
    return form if isinstance(form, str) else f"an array of shape {form}" if form else "a number"
