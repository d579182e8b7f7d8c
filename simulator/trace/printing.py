"""Events and summaries as aligned text, CSV or JSON lines."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyarrow import csv

from simulator.output.arrow import texts
from simulator.output.tables import as_text

PIECE = 4096  # rows, so that `| head` need not wait for more
MOST_VALUES = 6
_DETAILS = ("cause", "slice", "fragment", "strobes", "slot", "channel", "text", "values")
_LABELLED = _DETAILS[1:-2]


def _pieces(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield from batch.to_batches(PIECE)


def as_csv(batches: Iterable[Any], columns: list[str]) -> Iterator[bytes]:
    yield ",".join(f'"{name}"' for name in columns).encode() + b"\n"
    for batch in batches:
        sink = pa.BufferOutputStream()
        table = pa.table([_for_spreadsheets(column.combine_chunks()) for column in batch.columns], columns)
        csv.write_csv(table, sink, csv.WriteOptions(include_header=False))
        yield sink.getvalue().to_pybytes()


def _for_spreadsheets(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _for_spreadsheets(column.dictionary))
    if pa.types.is_primitive(column.type) or column.null_count == len(column):
        return column if not pa.types.is_list(column.type) else pa.nulls(len(column), pa.string())
    cells = column.to_pylist()
    return texts([cell and (as_text(cell) if isinstance(cell, str) else json.dumps(cell)) for cell in cells])


def as_json_lines(batches: Iterable[Any], columns: list[str]) -> Iterator[bytes]:
    """A field that is empty is left out, and a value that is not finite is null."""
    for piece in _pieces(batches):
        rows = [{name: cell for name, cell in row.items() if cell is not None} for row in piece.to_pylist()]
        for row in (row for row in rows if "values" in row):
            row["values"] = [
                value if value is not None and math.isfinite(value) else None for value in row["values"]
            ]
        yield "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def as_table(batches: Iterable[Any], columns: list[str]) -> Iterator[bytes]:
    """Columns widen as the rows need. The rarely filled ones share the last."""
    fixed = [name for name in columns if name not in _DETAILS]
    details = [name for name in columns if name in _DETAILS]
    widths, rows = list(map(len, fixed)), [[*fixed, "detail" * bool(details)]]
    for piece in _pieces(batches):
        cells = {name: [_cell(name, value) for value in piece[name].to_pylist()] for name in columns}
        rest = [" ".join(filter(None, row)) for row in zip(*map(cells.get, details), strict=True)] or [
            ""
        ] * len(piece)
        rows += map(list, zip(*map(cells.__getitem__, fixed), rest, strict=True))
        widths = [max(width, *map(len, cells[name])) for width, name in zip(widths, fixed, strict=True)]
        yield _aligned(rows, widths)
        rows = []
    yield _aligned(rows, widths)


def _aligned(rows: list[list[str]], widths: list[int]) -> bytes:
    return "".join("  ".join(map(str.rjust, row, [*widths, 0])).rstrip() + "\n" for row in rows).encode()


def _cell(name: str, value: Any) -> str:
    if isinstance(value, str):  # control characters must not reach a terminal
        return value if value.isprintable() else repr(value)
    if isinstance(value, list):
        shown = (f"{math.nan if item is None else item:.9g}" for item in value[:MOST_VALUES])
        return f"[{', '.join(shown)}{', ...' * (len(value) > MOST_VALUES)}]"
    if isinstance(value, float):
        return f"{value:.3f}" if name == "delivery_ratio" else f"{value:.6f}"
    return "" if value is None else f"{name} {value}" if name in _LABELLED else str(value)
