"""Writes a run's scenario, summary, tables and plots."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from simulator.engine.state import Array
from simulator.output.folder import TABLES
from simulator.results import Results, Table
from simulator.scenario.model import Loaded
from simulator.tables.cells import NUMBER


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
    csv.write_csv(pa.table([_column(values) for values in table.values()], list(map(_as_text, table))), path)


def _column(values: Array) -> Any:
    """Built from buffers, because `pyarrow.array` imports pandas, which outlasts a small run."""
    if values.dtype.kind in "OU":
        encoded = {value: _as_text(value).encode() for value in set(values.tolist())}
        cells = list(map(encoded.__getitem__, values.tolist()))
        offsets = np.cumsum([0, *map(len, cells)])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
        return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)
    values = values.astype(np.int8) if values.dtype == bool else values
    known = np.packbits(~np.isnan(values), bitorder="little")  # NaN becomes an empty cell
    buffers = [pa.py_buffer(known), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _as_text(cell: str | None) -> str:
    """A leading apostrophe keeps a spreadsheet from running text such as =1+1. Numbers are left alone."""
    return f"'{cell}" if cell and cell[0] in "=+-@\t\r" and not NUMBER.fullmatch(cell) else cell or ""
