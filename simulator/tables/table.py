"""The columns that a scenario names, as ids and numbers."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simulator.base.errors import BadKey, listed, suggest
from simulator.base.settings import InputFile, Settings
from simulator.tables import cells, timestamps
from simulator.tables.cells import MISSING, NUMBER, SAMPLE, Row, fold, width

log = logging.getLogger("motesim")

_THOUSANDS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2},\d{3}")
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}

Wanted = Mapping[str, int | str | None]


class TableFile(Settings):
    file: InputFile = Field(description="A text table, relative to the scenario.")
    header: bool | None = Field(None, description="Whether a row names the columns, where that is unclear.")


@dataclass
class Table:
    """Columns are looked up by the scenario key that chose them, so that errors can name it."""

    path: Path
    lines: list[int]
    rows: list[Row]
    columns: dict[str, int]
    header: Row

    def fail(self, key: str, row: int, problem: str) -> NoReturn:
        raise BadKey(key, f"{self.path}:{self.lines[row]}: {problem}")

    def notice(self, rows: Iterable[int], what: str) -> None:
        _notice(self.path, [self.lines[row] for row in rows], what)

    def select(self, rows: NDArray[np.bool_]) -> "Table":
        return replace(self, lines=list(compress(self.lines, rows)), rows=list(compress(self.rows, rows)))

    def _cells(self, key: str) -> list[str]:
        column = self.columns[key]
        return [row[column].strip() if column < len(row) else "" for row in self.rows]

    def ids(self, key: str, unique: bool = False) -> list[str]:
        ids = self._cells(key)
        if "" in ids:
            self.fail(key, ids.index(""), "the id is missing. Fill it in, or remove the row.")
        if unique and len(set(ids)) < len(ids):
            first: dict[str, int] = {}
            for row, name in enumerate(ids):
                if first.setdefault(name, row) != row:
                    where = self.lines[first[name]]
                    self.fail(key, row, f"the id {name!r} is repeated (first on line {where}). Keep one row.")
        return ids

    def numbers(self, key: str) -> NDArray[np.float64]:
        """A missing value becomes NaN."""
        texts = self._cells(key)
        for row, text in enumerate(texts):
            if not NUMBER.fullmatch(text):
                if text.lower() not in MISSING:
                    self.fail(key, row, f"{text!r} is not a plain number. Correct it, or leave it empty.")
                texts[row] = "nan"
        commas = [row for row, text in enumerate(texts) if "," in text]
        if commas and (all(_THOUSANDS.fullmatch(texts[row]) for row in commas) or "." in "".join(texts)):
            problem = f"the comma in {texts[commas[0]]!r} may mark decimals or thousands"
            self.fail(key, commas[0], f"{problem}. Write the column with decimal points only.")
        numbers = np.array([text.replace(",", ".").replace("\N{MINUS SIGN}", "-") for text in texts], float)
        for row in np.flatnonzero(np.isinf(numbers)).tolist():
            self.fail(key, row, f"{texts[row]} is too large")
        if np.isnan(numbers).all():
            raise BadKey(key, f"column {self.columns[key] + 1} of {self.path} is empty. Choose another.")
        return numbers

    def heading(self, key: str) -> str:
        """The column's header, or else its position."""
        return (self.header[self.columns[key]].strip() if self.header else "") or str(self.columns[key] + 1)

    def times(self, key: str) -> NDArray[np.float64]:
        """Numbers, or timestamps as seconds from the first one's midnight."""
        texts = self._cells(key)
        present = [row for row, text in enumerate(texts) if text.lower() not in MISSING]
        if not present or NUMBER.fullmatch(texts[present[0]]):
            return self.numbers(key)
        seconds, midnight = np.full(len(texts), np.nan), None
        day_first = timestamps.day_comes_first(texts)
        for row in present:
            try:
                moment = timestamps.parse(texts[row], day_first)
                midnight = midnight or moment.replace(hour=0, minute=0, second=0, microsecond=0)
                seconds[row] = (moment - midnight).total_seconds()
            except (ValueError, OverflowError):
                self.fail(
                    key, row, f"cannot be sure of the time {texts[row]!r}. Write it as 2024-01-31 13:45:00."
                )
            except TypeError:
                self.fail(key, row, "some times have a time zone and some do not. Write them all alike.")
        return seconds


def read_table(source: TableFile, wanted: Wanted, fallback: Mapping[str, int] | None = None) -> Table:
    """`wanted` maps scenario keys to headers, or to positions from 1.

    A key left at None takes the column headed by its own name, else its `fallback` position, else none.
    """
    path, found = source.file, cells.split(source.file)
    given = {key: column for key, column in wanted.items() if isinstance(column, int)}
    columns = {key: column - 1 for key, column in {**(fallback or {}), **given}.items()}
    start, header = _find_header(source, found, wanted, list(columns.values()))
    titles = (row for row in range(start) if found.rows[row] is not header)
    _notice(
        path,
        [found.lines[row] for row in titles if not found.rows[row][0].startswith("{")],
        "skipped a title",
    )
    if header and start < len(found.rows) and cells.is_units(found.rows[start]):
        _notice(path, [found.lines[start]], "skipped a row of units")
        start += 1
    if start == len(found.rows):
        raise BadKey("file", f"{path} has no rows of data")
    table = Table(
        path, found.lines[start:], found.rows[start:], columns | _named(path, header, wanted), header
    )
    _check_rows(table, found.separator)
    return table


def _notice(path: Path, lines: list[int], what: str) -> None:
    if lines:
        log.warning("%s, line%s %s: %s", path.name, "s" * (len(lines) > 1), listed(lines), what)


def _find_header(source: TableFile, found: cells.Cells, wanted: Wanted, used: list[int]) -> tuple[int, Row]:
    """The index of the first row of data, and the header above it, which may be empty."""
    names = {fold(column) for column in wanted.values() if isinstance(column, str)}
    implied = {key for key, column in wanted.items() if column is None}
    if source.header is not False and (named := cells.named_header(found, names or implied)):
        return named
    rows, start = found.rows, cells.skip_titles(found.rows)
    headings = source.header if source.header is not None else cells.count_headings(rows[start:][:SAMPLE])
    if headings is None:
        later = {row[column].strip() for row in rows[start + 1 :] for column in used if column < len(row)}
        if not names and later.isdisjoint(map(str.strip, rows[start])):
            problem = f"cannot tell whether line {found.lines[start]} of {source.file.name} is a header"
            raise BadKey("file", f"{problem}. Add `header: true` or `header: false`.")
        headings = bool(names)
    return start + headings, rows[start + headings - 1] if headings else []


def _named(path: Path, header: Row, wanted: Wanted) -> dict[str, int]:
    names, columns = list(map(fold, header)), {}
    for key, column in wanted.items():
        name = key if column is None else column
        if isinstance(name, int):
            continue
        if names.count(fold(name)) > 1:
            raise BadKey(key, f"{path.name} has several columns called {name!r}. Give the position of one.")
        if fold(name) in names:
            columns[key] = names.index(fold(name))
        elif column is not None:
            hint = suggest(name, map(str.strip, header), "columns") if header else "It has no header."
            raise BadKey(key, f"{path.name} has no column {name!r}. {hint} A position from 1 works too.")
    return columns


def _check_rows(table: Table, separator: str) -> None:
    """Refuse rows whose cells may have shifted into the wrong columns, and a closing row of totals."""
    lengths = Counter(map(len, reversed(table.rows[:SAMPLE])))
    full = len(table.header) or lengths.most_common(1)[0][0]
    for key, column in table.columns.items():
        if column >= full:
            raise BadKey(key, f"{table.path.name} has {full} columns, so there is no column {column + 1}")
    last_used = max(table.columns.values(), default=0)
    for index, row in enumerate(table.rows):
        if len(row) > full and width(row) > full:
            hint = "Look for decimal commas, or quote text that holds the separator."
            table.fail("file", index, f"{width(row)} cells, where the table has {full} columns. {hint}")
        if separator == " " and last_used < len(row) < full:
            table.fail("file", index, f"only {len(row)} of {full} cells. Write NA for the missing ones.")
    label = table.rows[-1][0]
    if fold(label).rstrip(":") in _TOTALS and sum(row[0] == label for row in table.rows) == 1:
        table.fail("file", -1, f"{label!r} looks like a row of totals. Remove it or, if a node, move it up.")
