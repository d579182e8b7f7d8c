"""A file as rows of cells, before anything is known of their meaning."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Array, Indices

SAMPLE = 200  # the rows that decide how a file is read
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)

Row = list[str]
Texts = Any  # an Arrow array


class Grid(Protocol):
    @property
    def sample(self) -> list[Row]:
        """The first rows, as text."""

    def __len__(self) -> int: ...


@dataclass
class Cells:
    """Rows of any length, without empty ones and comments. Row i is `lengths[i]` texts from `starts[i]`."""

    texts: Texts
    starts: Indices
    lengths: Indices
    lines: Indices
    separator: str = ""  # a workbook has none
    comments: list[str] = field(default_factory=list)  # those above the first row

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, Row]]) -> "Cells":
        """From the number of each row's line, and its cells."""
        texts: Row = []
        lines, lengths = [], []
        for line, row in rows:
            texts += row
            lines.append(line)
            lengths.append(len(row))
        counts = np.array(lengths, int)
        return cls(pa.array(texts, pa.string()), np.cumsum(counts) - counts, counts, np.array(lines, int))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Array) -> "Cells":
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows], lines=self.lines[rows])

    def row(self, index: int) -> Row:
        cells = self.texts.slice(self.starts[index], self.lengths[index])
        return [cell.strip() for cell in cells.to_pylist()]

    @cached_property
    def sample(self) -> list[Row]:
        return [self.row(index) for index in range(min(len(self), SAMPLE))]

    def column(self, at: int | Indices) -> Texts:
        """Empty where a row is too short. `at` may differ from row to row."""
        absent = at >= self.lengths
        if not absent.any():
            return pc.utf8_trim_whitespace(self.texts.take(self.starts + at))
        return pc.utf8_trim_whitespace(self.texts.take(pa.array(self.starts + at, mask=absent))).fill_null("")

    def each(self) -> tuple[Indices, Indices, Texts]:
        """The row, the place in its row and the text of every cell."""
        rows = np.repeat(np.arange(len(self)), self.lengths)
        places = np.arange(len(rows)) - (np.cumsum(self.lengths) - self.lengths)[rows]
        return rows, places, pc.utf8_trim_whitespace(self.texts.take(self.starts[rows] + places))


def as_numpy(values: Texts) -> Array:
    return values.to_numpy(zero_copy_only=False)


def matches(texts: Texts, pattern: str) -> Array:
    return as_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def fold(name: str) -> str:
    return " ".join(name.lstrip("#%").split()).casefold()


def width(row: Row) -> int:
    """Up to the last cell that holds anything."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip(",; ")), 0)


def usual(counts: Iterable[int]) -> int:
    """The most common count or, among equals, the last: titles come first."""
    return Counter(reversed(list(counts))).most_common(1)[0][0]
