"""Splits a sweep's table into the panels and lines of a plot, and names them by the values of its keys."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import Array, Table
from simulator.output.figures import plain

CLEAR_LINES = 10  # in a panel. Past that, colours come round again
MOST_LINES, MOST_PANELS = 20, 16
LONGEST_LABEL = 48  # letters. Longer labels leave their keys to the legend's title


class Lines(NamedTuple):
    title: str
    labels: list[str]
    panels: dict[str, dict[str, Array]]  # the table's rows, by the panel's title and the line's label


def lines_of(table: Table, axes: Sequence[Collection[str]]) -> Lines:
    """One for each combination of the axes' values. Axes that would crowd a panel get panels of their own."""
    together, apart = _share_out(table, axes)
    labels, title = values_of(table, together, named=True), ""
    if max(map(len, labels), default=0) > LONGEST_LABEL:
        labels, title = values_of(table, together), ", ".join(together)
    line_of, panel_of = (np.array(list(map(plain, each))) for each in (labels, values_of(table, apart, True)))
    lines, panels = (list(dict.fromkeys(column.tolist())) for column in (line_of, panel_of))
    for found, most, what in ((lines, MOST_LINES, "lines"), (panels, MOST_PANELS, "panels")):
        title += f" (the first {most} of {len(found):,} {what})" * (len(found) > most)
        del found[most:]
    rows = {}
    for panel in panels:
        inside = np.flatnonzero(panel_of == panel)
        held = line_of[inside]
        rows[panel] = {line: inside[held == line] for line in lines if line in held}
    return Lines(plain(title.strip()), lines, rows)


def _share_out(table: Table, axes: Sequence[Collection[str]]) -> tuple[list[str], list[str]]:
    """The keys that tell lines apart, and those that tell panels apart."""
    counts = [len(set(values_of(table, list(axis)))) for axis in axes]
    together: list[str] = []
    lines = 1
    for place in sorted(range(len(axes)), key=lambda place: -counts[place]):
        if not together or lines * counts[place] <= max(lines, CLEAR_LINES):
            together, lines = [*together, *axes[place]], lines * counts[place]
    keys = [key for axis in axes for key in axis]
    return [key for key in keys if key in together], [key for key in keys if key not in together]


def values_of(table: Table, keys: list[str], named: bool = False) -> list[str]:
    """Each row's, in words."""
    columns = ([f"{key} = " * named + _briefly(value) for value in table[key].tolist()] for key in keys)
    return list(map(", ".join, zip(*columns, strict=True))) or [""] * len(next(iter(table.values())))


@lru_cache(4096, typed=True)  # a history repeats each value hundreds of times
def _briefly(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    whole = re.sub(r"^(-?\d+)\.0$", r"\1", str(value))  # a number in a column that also holds words
    return re.sub(r"^\{kind: ([^,]*), (.*)\}$", r"\1 (\2)", whole)
