"""A file as rows of cells, before anything is known of their meaning."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Array, Indices

SAMPLE = 200  # the rows that decide how a file is read
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)

Row = list[str]
Texts = Any  # an Arrow array


class Grid(Protocol):
    @property
    def sample(self) -> list[Row]:
        """The first rows, as text."""

    def __len__(self) -> int: ...


@dataclass
class Cells:
    """Rows of any length, without empty ones and comments.

    Row i has `lengths[i]` texts, the first at `starts[i]` and the others `strides[i]` apart.
    """

    texts: Texts
    starts: Indices
    strides: Indices
    lengths: Indices
    lines: Indices
    separator: str = ""  # a workbook has none
    comments: list[str] = field(default_factory=list)  # those above the first row

    @classmethod
    def by_rows(cls, texts: Texts, lengths: Indices, lines: Indices) -> "Cells":
        return cls(texts, np.cumsum(lengths) - lengths, np.ones(len(lines), np.int32), lengths, lines)

    @classmethod
    def by_columns(cls, texts: Texts, lines: Indices) -> "Cells":
        strides, lengths = (
            np.full(len(lines), count, np.int32) for count in (len(lines), len(texts) // len(lines))
        )
        return cls(texts, np.arange(len(lines), dtype=np.int32), strides, lengths, lines)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, Row]]) -> "Cells":
        """From the number of each row's line, and its cells."""
        texts: Row = []
        lines, lengths = [], []
        for line, row in rows:
            texts += row
            lines.append(line)
            lengths.append(len(row))
        return cls.by_rows(pa.array(texts, pa.string()), np.array(lengths, np.int32), np.array(lines, int))

    @classmethod
    def stacked(cls, parts: list["Cells"]) -> "Cells":
        before = np.cumsum([0, *(len(part.texts) for part in parts)]).tolist()
        columns = (
            (part.starts + count, part.strides, part.lengths, part.lines)
            for part, count in zip(parts, before, strict=False)
        )
        starts, strides, lengths, lines = map(np.concatenate, zip(*columns, strict=True))
        return cls(pa.concat_arrays([part.texts for part in parts]), starts, strides, lengths, lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Array) -> "Cells":
        return replace(
            self,
            starts=self.starts[rows],
            strides=self.strides[rows],
            lengths=self.lengths[rows],
            lines=self.lines[rows],
        )

    def row(self, index: int) -> Row:
        places = self.starts[index] + self.strides[index] * np.arange(self.lengths[index])
        return [cell.strip() for cell in self.texts.take(places).to_pylist()]

    @cached_property
    def sample(self) -> list[Row]:
        top = self[:SAMPLE]
        texts = iter(top.each()[2].to_pylist())
        return [list(islice(texts, length)) for length in top.lengths.tolist()]

    def column(self, at: int | Indices) -> Texts:
        """Empty where a row is too short. `at` may differ from row to row."""
        if isinstance(at, int) and at == 0:
            return self._first_column
        return self._column(at)

    @cached_property
    def _first_column(self) -> Texts:
        """It is asked for twice, since it also shows which rows are data."""
        return self._column(0)

    def _column(self, at: int | Indices) -> Texts:
        places, absent = self.starts + at * self.strides, at >= self.lengths
        if absent.any():
            return _trimmed(self.texts.take(pa.array(places, mask=absent)).fill_null(""))
        return _trimmed(self.texts.take(places))

    def each(self) -> tuple[Indices, Indices, Texts]:
        """The row, the place in its row and the text of every cell."""
        rows = np.repeat(np.arange(len(self)), self.lengths)
        places = np.arange(len(rows)) - (np.cumsum(self.lengths) - self.lengths)[rows]
        return rows, places, _trimmed(self.texts.take(self.starts[rows] + places * self.strides[rows]))


def as_bytes(texts: Texts) -> tuple[Array, Array]:
    """The bytes of all the texts, and where each starts among them, followed by their end."""
    _, offsets, content = texts.buffers()
    edges = (
        np.frombuffer(offsets, np.int32)[texts.offset :][: len(texts) + 1] if len(texts) else np.zeros(1, int)
    )
    return np.frombuffer(content or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0] if edges[
        0
    ] else edges


def _trimmed(texts: Texts) -> Texts:
    """Most cells start and end with visible ASCII, which is far quicker to see than to trim."""
    content, edges = as_bytes(texts)
    signed = content.view(np.int8)
    is_plain = signed.min(initial=127) > ord(" ") or all(
        signed.take(ends, mode="clip").min() > ord(" ") for ends in (edges, edges - 1)
    )
    return texts if is_plain else pc.utf8_trim_whitespace(texts)


def holds(texts: Texts, character: str) -> bool:
    """A quick test to put before a slow one."""
    return bool((as_bytes(texts)[0] == ord(character)).any())


def as_numpy(values: Texts) -> Array:
    return values.to_numpy(zero_copy_only=False)


def matches(texts: Texts, pattern: str) -> Array:
    if not len(texts):  # compiling takes a millisecond
        return np.zeros(0, bool)
    return as_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def fold(name: str) -> str:
    return " ".join(name.lstrip("#%").split()).casefold()


def width(row: Row) -> int:
    """Up to the last cell that holds anything."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip(",; ")), 0)


def usual(counts: Iterable[int]) -> int:
    """The most common count or, among equals, the last: titles come first."""
    return Counter(reversed(list(counts))).most_common(1)[0][0]
