"""The columns that a scenario names, as ids, numbers and times."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Array, Floats, Indices
from simulator.base.errors import BadKey
from simulator.tables import numbers, timestamps, understood
from simulator.tables.cells import NUMBER, SAMPLE, Row, Texts, as_numpy
from simulator.tables.dates import Unsure
from simulator.tables.keys import TableFile
from simulator.tables.typed import as_text


@dataclass
class Table:
    """Columns are looked up by the scenario key that chose them, so that errors can name it."""

    source: TableFile
    lines: Indices  # in a file that has none, the rows' numbers from 1
    columns: dict[str, int]
    header: Row
    cells: dict[str, Texts]
    among_commas: bool = False  # some numbers in the file have a decimal comma
    account: understood.Account = field(default_factory=understood.Account)

    @property
    def path(self) -> Path:
        return self.source.file

    def __len__(self) -> int:
        return len(self.lines)

    def fail(self, key: str, row: int, problem: str) -> NoReturn:
        raise BadKey(key, f"{self.path}:{self.lines[row]}: {problem}")

    def select(self, rows: Array) -> "Table":
        if rows.all():
            return self
        cells = {key: column.filter(rows) for key, column in self.cells.items()}
        return replace(self, lines=self.lines[rows], cells=cells)

    def without(self, rows: Array, why: str) -> "Table":
        """These rows are skipped with a notice."""
        understood.notice(self.path, self.lines[rows], f"{why}, so the row is skipped")
        return self.select(~rows)

    def heading(self, key: str) -> str:
        """The column's header, or else its position."""
        return (self.header[self.columns[key]].strip() if self.header else "") or str(self.columns[key] + 1)

    def texts(self, key: str) -> list[str]:
        return _spelled(self.cells[key]).to_pylist()

    def labels(self, key: str, unique: bool = False) -> tuple[list[str], Indices]:
        """The different ids in the order that they first occur, and each row's as an index into them."""
        encoded = _spelled(self.cells[key]).dictionary_encode()
        names, indices = encoded.dictionary.to_pylist(), as_numpy(encoded.indices).astype(int)
        if "" in names:
            row = int(np.argmax(indices == names.index("")))
            self.fail(key, row, "the id is missing. Fill it in, or leave the line out with `skip`.")
        if unique and len(names) < len(indices):
            row = int(np.argmax(indices != np.arange(len(indices))))
            name, first = names[indices[row]], self.lines[indices[row]]
            self.fail(key, row, f"the id {name!r} is repeated (first on line {first}). Keep one row.")
        self._keep(key, indices, names=names)
        return names, indices

    def ids(self, key: str, unique: bool = False) -> list[str]:
        names, indices = self.labels(key, unique)
        return [names[index] for index in indices.tolist()]

    def numbers(self, key: str, may_be_empty: bool = False) -> Floats:
        """A missing value becomes NaN."""
        values = self._numbers(key, self._present(key))
        if not may_be_empty and np.isnan(values).all():
            raise BadKey(key, f"column {self.columns[key] + 1} of {self.path} is empty. Choose another.")
        self._keep(key, values)
        return values

    def readings(self, key: str, may_be_empty: bool = False, place: bool = False) -> Floats:
        """Numbers, of which none may look like a code for a missing one. A `place` may well be 999."""
        values = self.numbers(key, may_be_empty)
        judged = self.source.missing is None and self.path.suffix.lower() != ".wav"
        if judged and (code := numbers.find_code(values, place)) is not None:
            problem = f"{code:.15g} lies far from the other values, and may stand for a missing one"
            hint = f"Add `missing: [{code:.15g}]` if so, or `missing: []` to keep it."
            self.fail(key, int(np.argmax(values == code)), f"{problem}. {hint}")
        return values

    def degrees(self, key: str, hemispheres: str) -> Floats:
        column = self._present(key)
        if column.type != pa.string() or not numbers.are_angles(column):
            return self.readings(key, place=True)
        values = numbers.parse_angles(column, hemispheres, lambda *fault: self.fail(key, *fault))
        self._keep(key, values)
        return values

    def times(self, key: str, numbers_too: bool = True) -> Floats:
        """Numbers as they are, or timestamps as seconds from the first one's midnight."""
        column = self._present(key)
        rows = np.flatnonzero(as_numpy(column.is_valid())) if column.null_count else np.arange(len(column))
        if not len(rows):
            return self.numbers(key)
        try:
            plain = self._plain_times(key, column)
            if plain is not None and not numbers_too:
                raise Unsure(0, "it is not a date")
            times = np.full(len(column), np.nan) if plain is None else plain
            if plain is None:
                times[rows] = self._seconds(key, column, rows)
        except Unsure as doubt:
            row = rows[doubt.index]
            self.fail(key, row, _doubt(as_text(column[row : row + 1])[0].as_py(), doubt, self.source))
        self._keep(key, times, stamps=column if plain is None else None)
        return times

    def _plain_times(self, key: str, column: Texts) -> Floats | None:
        """None if they are timestamps."""
        form, present = self.source.time_format, column.drop_null()
        if pa.types.is_temporal(column.type) or form not in (None, "number"):
            return None
        if form is None and column.type == pa.string() and not _mostly_numbers(present[:SAMPLE].to_pylist()):
            return None
        values = self._numbers(key, column)
        return (
            values if form or np.isnan(values).all() or not timestamps.are_stamps(values, present) else None
        )

    def _seconds(self, key: str, column: Texts, rows: Indices) -> Floats:
        """Of the `rows` that have a timestamp."""

        def series() -> Indices:
            ids = self.cells.get("id")
            return (
                np.zeros(len(rows), int)
                if ids is None
                else as_numpy(as_text(ids).dictionary_encode().indices)[rows]
            )

        form, present = self.source.time_format, column.drop_null()
        if pa.types.is_time(column.type):
            return timestamps.past_midnight(timestamps.from_types(present), timestamps.DAY, series())
        if pa.types.is_temporal(column.type):
            return timestamps.from_types(present)
        if form == "spreadsheet":
            days = self._numbers(key, column)[rows]
            return np.round((days - np.floor(days[0])) * timestamps.DAY, 3)
        seconds, period = (
            timestamps.from_format(_spelled(present), form)
            if form
            else timestamps.from_texts(_spelled(present))
        )
        return timestamps.past_midnight(seconds, period, series()) if period else seconds

    def _present(self, key: str) -> Texts:
        """The column, with nulls for the words that mean a missing value."""
        column = self.cells[key]
        if pa.types.is_floating(column.type):
            return pc.if_else(pc.is_nan(column), None, column)
        return (
            numbers.blank_missing(column, self.source.missing or []) if column.type == pa.string() else column
        )

    def _numbers(self, key: str, column: Texts) -> Floats:
        def fail(row: int, problem: str) -> NoReturn:
            self.fail(key, row, problem)

        if column.type == pa.string():
            values = numbers.parse_numbers(column, self.source.decimal, self.among_commas, fail)
        elif pa.types.is_temporal(column.type):
            fail(0, "the column holds times, where numbers are needed. Choose another.")
        else:
            values = as_numpy(column.cast(pa.float64(), safe=False))
        for code in filter(NUMBER.fullmatch, self.source.missing or ()):
            number = float(code.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            closeness = 1e-7 if column.type == pa.float32() else 1e-14
            values = np.where(np.isclose(values, number, closeness, 0), np.nan, values)
        for row in np.flatnonzero(np.isinf(values))[:1].tolist():
            fail(row, f"{column[row]} is too large. Correct it, or list it under `missing`.")
        return values

    def _keep(self, key: str, values: Array, names: list[str] | None = None, stamps: Texts = None) -> None:
        if self.account.wanted:
            place = f"{self.columns[key] + 1}" + f" ({self.heading(key)})" * bool(self.header)
            self.account.columns[key] = understood.Column(place, self.lines, values, names, stamps)


def _spelled(column: Texts) -> Texts:
    """Whole numbers are spelled so, though a gap in their column may have made them floats."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
    return as_text(column)


def _mostly_numbers(texts: list[str]) -> bool:
    return 2 * sum(bool(NUMBER.fullmatch(text)) for text in texts) >= len(texts)


def _doubt(text: str, doubt: Unsure, source: TableFile) -> str:
    problem = f"cannot be sure of the time {text[:60]!r}" + f": {doubt.why}" * bool(doubt.why)
    if doubt.remedy:
        return f"{problem}. {doubt.remedy}"
    if source.time_format:
        return f"{problem}. Correct `time_format`, or leave the line out with `skip`."
    if NUMBER.fullmatch(text):
        return f"{problem}. Set `time_format` to `number`, `spreadsheet` or a format such as '%y%m%d%H%M%S'."
    return f"{problem}. Set `time_format`, such as '%d/%m/%y %H:%M:%S', or write it as 2024-01-31 13:45:00."
