"""A finished sweep, read back from its folder."""

from pathlib import Path

from simulator.output.tables import read_table
from simulator.report.sweep_page import curve_names
from simulator.scenario.axes import key_groups
from simulator.scenario.document import Document
from simulator.sweep.tables import TABLES, SweepResults


def read_sweep(folder: Path) -> SweepResults:
    """With what its plots need."""
    runs, summary, history, series = (
        read_table(path) if (path := folder / f"{name}.csv").exists() and path.stat().st_size else {}
        for name in TABLES
    )
    groups = [list(group) for _, group in key_groups(Document.read(folder / "scenario.yaml").data["sweep"])]
    axes = sorted(groups, key=lambda axis: list(summary).index(axis[0]))
    return SweepResults(axes, [], runs, summary, history, series, curve_names(series, summary))
