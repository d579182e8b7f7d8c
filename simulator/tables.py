"""The one reader of users' tables: positions, links and readings."""

import csv
import gzip
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simulator.errors import BadKey, listed, suggest
from simulator.scenario.settings import InputFile, Settings

log = logging.getLogger("motesim")

_SEPARATORS = "\t;,| "
_SAMPLE = 200  # rows that decide the separator and the header
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = list[str]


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
    decimal_commas: bool

    def fail(self, key: str, row: int, problem: str) -> NoReturn:
        raise BadKey(key, f"{self.path}:{self.lines[row]}: {problem}")

    def notice(self, rows: Iterable[int], what: str) -> None:
        if lines := [self.lines[row] for row in rows]:
            log.warning("%s, line%s %s: %s", self.path.name, "s" * (len(lines) > 1), listed(lines), what)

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
        cells = self._cells(key)
        for row, cell in enumerate(cells):
            if not _NUMBER.fullmatch(cell):
                if cell.lower() not in _MISSING:
                    self.fail(key, row, f"{cell!r} is not a plain number. Correct it, or leave it empty.")
                cells[row] = "nan"
        if commas := [row for row, cell in enumerate(cells) if "," in cell]:
            if all(_THOUSANDS.fullmatch(cells[row]) for row in commas) or any("." in cell for cell in cells):
                problem = f"the comma in {cells[commas[0]]!r} may mark decimals or thousands"
                self.fail(key, commas[0], f"{problem}. Write the column with decimal points only.")
            cells = [cell.replace(",", ".") for cell in cells]
        numbers = np.array(cells, float)
        for row in np.flatnonzero(np.isinf(numbers)).tolist():
            self.fail(key, row, f"{cells[row]} is too large")
        return numbers


def read_table(
    source: TableFile,
    texts: Mapping[str, int | str | None],
    numbers: Mapping[str, int | str | None],
    fallback: Mapping[str, int] | None = None,
) -> Table:
    """Read the columns that the keys in `texts` and `numbers` name.

    A key left at None takes the column headed by its own name, else its `fallback` position, else none.
    """
    path, wanted = source.file, {**texts, **numbers}
    separator, lines, rows = _split(path)
    positions = {
        key: at - 1 for key, at in {**(fallback or {}), **_chosen(wanted)}.items() if isinstance(at, int)
    }
    start, header = _find_header(source, rows, wanted, positions, list(numbers))
    if start == len(rows):
        raise BadKey("file", f"{path} has no rows of data")
    if titles := lines[: start - (header is not None)]:
        log.warning("%s: skipped line %s above the table", path.name, listed(titles))
    columns = positions | _named_columns(path, header, wanted)
    table = Table(path, lines[start:], rows[start:], columns, separator != ",")
    _check_widths(table, header, separator)
    return table


def _chosen(wanted: Mapping[str, int | str | None]) -> dict[str, int | str]:
    return {key: column for key, column in wanted.items() if column is not None}


def _split(path: Path) -> tuple[str, list[int], list[Row]]:
    """The separator, and the number and cells of each line that holds anything."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.readlines()
    except UnicodeDecodeError:
        raise BadKey("file", f"{path} is not UTF-8 text. Save it as CSV, in UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise BadKey("file", f"cannot read {path}: {error}") from None
    try:
        sample = list(islice((line for line in text if line.strip(_SEPARATORS + "\n")), _SAMPLE))
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(sample, candidate))
        if not _regularity(sample, separator):
            separator = "\t"
        reader = _reader(text, separator)
        kept = [(reader.line_num, row) for row in reader if any(row)]
    except csv.Error as error:
        raise BadKey("file", f"{path} is not a table: {error}. Look for an unclosed quote.") from None
    if not kept:
        raise BadKey("file", f"{path} is empty")
    return separator, [line for line, _ in kept], [row for _, row in kept]


def _reader(text: list[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    if separator == " ":
        text = [line.replace("\t", " ").strip() for line in text]
    return csv.reader(text, delimiter=separator, skipinitialspace=True)


def _regularity(sample: list[str], separator: str) -> float:
    """The share of lines that the separator splits, if that is most of them, in coarse steps.

    Coarse, so that the order of `_SEPARATORS` settles near ties: a title has spaces, and ids may too.
    """
    rows = list(_reader(sample, separator))
    if separator == "," and _commas_are_decimal(sample, rows):
        return 0.0
    share = sum(len(row) > 1 for row in rows) / max(len(rows), 1)
    return float(share > 0.5)


def _commas_are_decimal(sample: list[str], rows: list[Row]) -> bool:
    """True of `1 2,5 3,5`, whose commas would leave several numbers in a cell."""
    return any(
        len(words := cell.split()) > 1 and all(map(_NUMBER.fullmatch, words))
        for row in rows[-3:]
        for cell in row
    )


def _fold(name: str) -> str:
    return " ".join(name.lstrip("#").split()).casefold()


def _width(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _find_header(
    source: TableFile,
    rows: list[Row],
    wanted: Mapping[str, int | str | None],
    positions: dict[str, int],
    numeric: list[str],
) -> tuple[int, Row | None]:
    """The index of the first row of data, and the header above it."""
    top = rows[:_SAMPLE]
    names = {_fold(column) for column in wanted.values() if isinstance(column, str)}
    implied = {key for key, column in wanted.items() if column is None}
    matches = [len((names or implied) & set(map(_fold, row))) for row in top]
    if source.header is not False and max(matches):
        return matches.index(max(matches)) + 1, top[matches.index(max(matches))]
    usual = Counter(map(_width, reversed(top))).most_common(1)[0][0]
    start = next(index for index, row in enumerate(top) if _is_tabular(row, usual))
    if source.header is not None or names:
        has_header = source.header is not False
        return start + has_header, top[start] if has_header else None
    # Words above a column of numbers are headings.
    below = top[len(top) // 2 :]
    counted = [at for at in range(usual) if all(_is_number(row, at) for row in below if _has_value(row, at))]
    counted = [at for at in counted if any(_has_value(row, at) for row in below)]
    words = start
    while (
        counted and not any(_is_number(top[words], at) for at in counted) and _has_words(top[words], counted)
    ):
        words += 1
    if not counted:
        used = [at for at in positions.values() if at < len(top[start])]
        later = {row[at] for row in rows[start + 1 :] for at in used if at < len(row)}
        if later.isdisjoint(top[start]) and not set(numeric) & set(positions):
            problem = f"cannot tell whether {' '.join(top[start])!r} in {source.file.name} is a header"
            raise BadKey("file", f"{problem}. Add `header: true` or `header: false`.")
    return words, top[words - 1] if words > start else None


def _is_tabular(row: Row, usual: int) -> bool:
    """False of a title or a comment. A short or long row that holds numbers is data with a fault."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return _width(row) == usual or (
        len(cells) > 1 and sum(bool(_NUMBER.fullmatch(c)) for c in cells) * 2 >= len(cells)
    )


def _has_value(row: Row, column: int) -> bool:
    return column < len(row) and row[column].strip().lower() not in _MISSING


def _has_words(row: Row, columns: list[int]) -> bool:
    return any(_has_value(row, column) for column in columns)


def _is_number(row: Row, column: int) -> bool:
    return column < len(row) and _NUMBER.fullmatch(row[column].strip()) is not None


def _named_columns(path: Path, header: Row | None, wanted: Mapping[str, int | str | None]) -> dict[str, int]:
    names = [_fold(cell) for cell in header or () if cell.strip() != "#" or False]
    columns = {}
    for key, column in wanted.items():
        name = key if column is None else column
        if isinstance(name, int):
            continue
        if names.count(_fold(name)) > 1:
            raise BadKey(key, f"{path.name} has several columns called {name!r}. Give the position of one.")
        if _fold(name) in names:
            columns[key] = names.index(_fold(name))
        elif column is not None:
            hint = suggest(name, [cell.strip() for cell in header or ()], "columns")
            raise BadKey(key, f"{path.name} has no column {name!r}. {hint} A position from 1 works too.")
    return columns


def _check_widths(table: Table, header: Row | None, separator: str) -> None:
    """Refuse rows whose cells may have shifted into the wrong columns."""
    width = len(header) if header else Counter(map(len, table.rows[:_SAMPLE])).most_common(1)[0][0]
    for key, column in table.columns.items():
        if column >= width:
            raise BadKey(key, f"{table.path.name} has {width} columns, so there is no column {column + 1}")
    last_used = max(table.columns.values())
    for index, row in enumerate(table.rows):
        if len(row) > width and _width(row) > width:
            hint = "Look for decimal commas, or quote text that holds the separator."
            table.fail("file", index, f"{_width(row)} cells, where the table has {width} columns. {hint}")
        if separator == " " and last_used < len(row) < width:
            table.fail("file", index, f"only {len(row)} of {width} cells. Write NA for the missing ones.")
