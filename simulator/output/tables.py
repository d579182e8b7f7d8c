"""Tables of columns as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from simulator.output.arrow import numbers, texts

Columns = Mapping[str, NDArray[Any]]
ROWS_AT_ONCE = 1 << 17
_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)


def write_table(
    path: Path, table: Columns | Iterable[Columns], coded: tuple[str, ...] = (), words: Iterable[str] = ()
) -> None:
    """A table may also come as several runs of its rows. Its `coded` columns hold places among `words`."""
    dictionary = texts(list(map(as_text, words)))
    with path.open("wb") as file:
        for part in [table] if isinstance(table, Mapping) else table:
            for piece in in_pieces(part, as_text, dict.fromkeys(coded, dictionary)):
                csv.write_csv(
                    piece, file, csv.WriteOptions(include_header=file.tell() == 0, batch_size=16_384)
                )


def read_table(path: Path, text: Iterable[str] = (), rows: NDArray[Any] | None = None) -> dict[str, Any]:
    """One that `write_table` wrote, or these `rows` of it. The columns in `text` are never numbers."""
    options = csv.ConvertOptions(
        column_types=dict.fromkeys(text, pa.string()), null_values=[""], true_values=[], false_values=[]
    )
    table = csv.read_csv(
        path, csv.ReadOptions(use_threads=False), csv.ParseOptions(newlines_in_values=True), options
    )
    table = table if rows is None else table.take(numbers(rows))
    return {_as_given(name): _cells(table[name]) for name in table.column_names}


def _cells(column: Any) -> NDArray[Any]:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
        whole = pa.types.is_integer(kind) and not column.null_count
        return np.array(column.to_pylist(), np.int64 if whole else float)
    return np.array([_as_given(str(cell or "")) for cell in column.to_pylist()], object)


def _as_given(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def in_pieces(table: Columns, spell: Any = lambda text: text, words: Mapping[str, Any] = {}) -> Iterator[Any]:
    """As Arrow tables. Whole, a large network's ids as text would outweigh its run."""
    for start in range(0, len(next(iter(table.values()), [])) or 1, ROWS_AT_ONCE):
        columns = {
            name: _column(values[start : start + ROWS_AT_ONCE], spell) for name, values in table.items()
        }
        for name, dictionary in words.items():
            columns[name] = pa.DictionaryArray.from_arrays(columns[name], dictionary)
        yield pa.table(list(columns.values()), list(map(spell, table)))


def _column(values: NDArray[Any], spell: Any) -> Any:
    if values.dtype.kind not in "OU":
        return numbers(values)
    cells = values.tolist()
    places = dict(zip(dict.fromkeys(cells), range(len(cells)), strict=False))
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return pa.DictionaryArray.from_arrays(numbers(codes), texts(list(map(spell, places))))


def as_text(cell: str | None) -> str:
    """A leading apostrophe keeps a spreadsheet from running text such as =1+1. Numbers are left alone."""
    return f"'{cell}" if cell and cell[0] in "=+-@\t\r" and not _NUMBER.fullmatch(cell) else cell or ""
