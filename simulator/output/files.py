"""Writes a run's scenario, summary, tables and plots."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from simulator.engine.state import Array
from simulator.output.arrow import numbers, texts
from simulator.output.folder import TABLES
from simulator.results import Results, Table
from simulator.scenario.model import Loaded
from simulator.tables.cells import NUMBER

ROWS_AT_ONCE = 1 << 17


def write_files(folder: Path, loaded: Loaded, results: Results, plots: bool) -> None:
    (folder / "scenario.yaml").write_text(loaded.as_yaml(), "utf-8")
    (folder / "summary.json").write_text(json.dumps(results.summary, indent=2) + "\n", "utf-8")
    wanted = {"reports": results._reports.repeated, "log": len(results.log["time"]) > 0}
    tables = {name: getattr(results, name) for name in TABLES if wanted.get(name, True)}
    for name, table in (tables | results.tables).items():
        write_table(folder / f"{name}.csv", table)
    if plots:
        from simulator.output.plots import draw_plots

        draw_plots(folder, loaded, results)


def write_table(path: Path, table: Table) -> None:
    """A piece at a time, since a large network's ids as text would outweigh the whole run."""
    names, rows = list(map(as_text, table)), len(next(iter(table.values()), []))
    with path.open("wb") as file:
        for start in range(0, rows or 1, ROWS_AT_ONCE):
            piece = pa.table(
                [_column(values[start : start + ROWS_AT_ONCE]) for values in table.values()], names
            )
            csv.write_csv(piece, file, csv.WriteOptions(include_header=start == 0, batch_size=16_384))


def _column(values: Array) -> Any:
    if values.dtype.kind not in "OU":
        return numbers(values)
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(cell, len(places)) for cell in values.tolist()], np.int32)
    return pa.DictionaryArray.from_arrays(numbers(codes), texts(list(map(as_text, places))))


def as_text(cell: str | None) -> str:
    """A leading apostrophe keeps a spreadsheet from running text such as =1+1. Numbers are left alone."""
    return f"'{cell}" if cell and cell[0] in "=+-@\t\r" and not NUMBER.fullmatch(cell) else cell or ""
