"""Writes a run's scenario, summary, tables and plots."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from simulator.engine.state import Array
from simulator.output.folder import TABLES
from simulator.results import Results
from simulator.scenario.model import Loaded


def write_files(folder: Path, loaded: Loaded, results: Results, plots: bool) -> None:
    (folder / "scenario.yaml").write_text(loaded.as_yaml(), "utf-8")
    for path, code in loaded.sources.plugins.items():
        (folder / path.name).write_bytes(code)
    (folder / "summary.json").write_text(json.dumps(results.summary, indent=2) + "\n", "utf-8")
    wanted = {"reports": results._reports.repeated, "log": len(results.log["time"]) > 0}
    for name in TABLES:
        if wanted.get(name, True):
            table = getattr(results, name)
            columns = [_column(values) for values in table.values()]
            csv.write_csv(pa.table(columns, _as_text(pa.array(table)).to_pylist()), folder / f"{name}.csv")
    if plots:
        from simulator.output.plots import draw_plots

        draw_plots(folder, loaded, results)


def _column(values: Array) -> Any:
    if values.dtype == object:
        return _as_text(pa.array(values, pa.string()))
    return pa.array(values, from_pandas=True)  # NaN becomes an empty cell


def _as_text(cells: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text such as =1+1. Numbers are left alone."""
    risky = pc.match_substring_regex(cells, r"^[=+\-@\t\r]")
    if not pc.any(risky).as_py():
        return cells
    number = pc.match_substring_regex(cells, r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    return pc.if_else(pc.and_not(risky, number), pc.binary_join_element_wise("'", cells, ""), cells)
