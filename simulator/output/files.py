"""Writes a run's scenario, summary, tables and plots."""

import json
from pathlib import Path

from simulator.output.folder import TABLES
from simulator.output.tables import write_table
from simulator.scenario.model import Loaded
from simulator.simulation.results import Results


def write_files(folder: Path, loaded: Loaded, results: Results, plots: bool) -> None:
    (folder / "scenario.yaml").write_text(loaded.as_yaml(), "utf-8")
    (folder / "summary.json").write_text(json.dumps(results.summary, indent=2) + "\n", "utf-8")
    wanted = {"links": False, "reports": results._reports.repeated, "log": len(results.log["time"]) > 0}
    tables = {name: getattr(results, name) for name in TABLES if wanted.get(name, True)}
    write_table(folder / "links.csv", results.link_pieces(), ("source", "target"), results.nodes["id"])
    for name, table in (tables | results.tables).items():
        write_table(folder / f"{name}.csv", table)
    if plots:
        from simulator.output.plots import draw_plots

        draw_plots(folder, loaded, results)
