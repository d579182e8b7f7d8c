"""Splits a sweep's table into the lines of a plot, and names them by the values of its keys."""

import re
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import Array, Table
from simulator.output.curve_plots import plain

MOST_LINES = 20
LONGEST_LABEL = 48  # letters. Longer labels leave their keys to the legend's title


class Lines(NamedTuple):
    title: str
    rows: dict[str, Array]  # by label


def lines_of(table: Table, keys: list[str]) -> Lines:
    """One for each combination of these keys' values."""
    labels, title = values_of(table, keys, named=True), ""
    if max(map(len, labels), default=0) > LONGEST_LABEL:
        labels, title = values_of(table, keys), ", ".join(keys)
    distinct, column = list(dict.fromkeys(labels)), np.array(labels)
    title += f" (the first {MOST_LINES} of {len(distinct):,} lines)" * (len(distinct) > MOST_LINES)
    rows = {plain(label): np.flatnonzero(column == label) for label in distinct[:MOST_LINES]}
    return Lines(plain(title.strip()), rows)


def values_of(table: Table, keys: list[str], named: bool = False) -> list[str]:
    """Each row's, in words."""
    columns = ([f"{key} = " * named + _briefly(value) for value in table[key].tolist()] for key in keys)
    return list(map(", ".join, zip(*columns, strict=True))) or [""] * len(next(iter(table.values())))


def _briefly(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return re.sub(r"^\{kind: ([^,]*), (.*)\}$", r"\1 (\2)", str(value))
