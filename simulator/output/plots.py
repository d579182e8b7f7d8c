"""The map of the network, and the error against time and messages."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from simulator.base.arrays import Floats, Indices
from simulator.base.curves import as_curves
from simulator.base.errors import blame
from simulator.output.arrangement import arrange_pairs
from simulator.output.curve_plots import curve_figure
from simulator.output.energy_plots import energy_figures
from simulator.output.tracking_plots import tracking_figures
from simulator.scenario.model import Loaded, Scenario
from simulator.simulation.results import Results
from simulator.simulation.tracking_verdict import Film

MOST_NODES, MOST_LINKS = 100_000, 30_000
MOST_LABELS = 60
MOST_PHASES = 6  # with a colour of their own
EXACT = 1e-16  # where a logarithmic axis shows zero
_SHADES = LinearSegmentedColormap.from_list("sent", ["#f3e35a", "#7fcdbb", "#3a9bdc"])  # light, under labels
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 130,
}


def draw_plots(folder: Path, loaded: Loaded, results: Results) -> None:
    with rc_context(STYLE):
        for name, figure in make_figures(results, loaded.scenario).items():
            figure.savefig(folder / f"{name}.png")


def make_figures(results: Results, scenario: Scenario) -> dict[str, Figure]:
    with rc_context(STYLE):
        drawn, points = _places(results)
        figures = {
            "network": _map(results, drawn, points),
            "error": _errors(results, scenario.consensus.tolerance),
        }
        if scenario.radio.sleeps or scenario.energy.battery:
            figures |= energy_figures(results, drawn, points)
        if isinstance(film := results.objects.get("tracking"), Film):
            figures |= tracking_figures(results.tables["tracking"], film, results.status)
        for name, draw in results._score.figures.items():
            figures[name] = Figure((8, 4.6), layout="constrained")
            try:
                draw(figures[name], results)
            except Exception as error:
                raise blame(error, f"while drawing {name}.png") from error
        lines = {name: {"": {"x": x, "mean": y}} for name, (x, y) in as_curves(results._score.series).items()}
        for name in [name for name in lines if not name.endswith("_theory")]:
            figures[f"series-{name}"] = curve_figure(name, lines[name], lines.get(f"{name}_theory", {}))
    return figures


def _places(results: Results) -> tuple[Indices, Floats]:
    """The nodes that a map shows, and where."""
    network, live = results._network, results._live
    if live.positions is not None:
        drawn = np.arange(0, network.size, math.ceil(network.size / MOST_NODES))
        return drawn, live.positions[network.row[drawn], :2]
    count = min(network.size, MOST_NODES)  # nodes that are numbered alike lie close
    linked = live.usable if live.up.all() else network.mutual
    pairs = np.flatnonzero(linked & (network.source < network.target) & (network.target < count))
    return np.arange(count), arrange_pairs(
        count, np.column_stack([network.source[pairs], network.target[pairs]])
    )


def _map(results: Results, drawn: Indices, points: Floats) -> Figure:
    network, live, figure = results._network, results._live, Figure((7.5, 6), layout="constrained")
    axes = figure.subplots()
    pairs = np.flatnonzero(live.usable & (network.source < network.target))
    title = f"{network.size:,} nodes, {len(pairs):,} two-way links"
    if len(drawn) < network.size:
        title += f" ({len(drawn):,} nodes drawn)"
    elif len(pairs) <= MOST_LINKS:
        ends = np.stack([points[network.source[pairs]], points[network.target[pairs]]], axis=1)
        width = np.minimum(live.quality[pairs], live.quality[network.back[pairs]])
        axes.add_collection(
            LineCollection(list(ends), colors="0.7", linewidths=width * min(1.2, 30 / network.size**0.5))
        )
    else:
        title += " (too many to draw)"
    area = float(np.clip(12_000 / network.size, 0.5, 190))
    sent, main = results.nodes["sent"][network.row[drawn]], live.labels[drawn] == 0
    dots = axes.scatter(
        points[main, 0], points[main, 1], s=area, c=sent[main], cmap=_SHADES, linewidths=0, zorder=2
    )
    figure.colorbar(dots, label="frames sent", shrink=0.7)
    if not main.all():
        style: Any = {"s": max(area, 8), "c": "lightsalmon", "marker": "s", "linewidths": 0, "zorder": 2}
        axes.scatter(
            *points[~main].T, label="outside the largest group" + ", or down" * live.changing, **style
        )
    if marked := results._score.marked:
        ringed = points[results.reported(marked)[network.row[drawn]] > 0]
        axes.scatter(
            ringed[:, 0], ringed[:, 1], 2 * area, "none", edgecolors="crimson", label=marked, zorder=2
        )
    if marked or not main.all():
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
    if network.size <= MOST_LABELS:
        for (x, y), name in zip(points, results.nodes["id"][network.row], strict=True):
            label = name if len(name) <= 16 else f"…{name[-15:]}"
            axes.text(x, y, label, ha="center", va="center", fontsize=7, zorder=3, parse_math=False)
    axes.set_title(title)
    axes.set_aspect("equal", adjustable="datalim")
    if network.positions is None:
        axes.set_axis_off()
    else:
        axes.set(xlabel="x", ylabel="y")
    return figure


def _errors(results: Results, tolerance: float) -> Figure:
    history = results.history
    figure = Figure((10, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    known = np.isfinite(history["error_rms"])
    phase = np.nan_to_num(history["phase"], nan=-1)
    numbers = np.unique(phase[known])
    series = {"": known}
    if 1 < len(numbers) <= MOST_PHASES:
        series = {f"phase {n:g}, " if n >= 0 else "reported, ": known & (phase == n) for n in numbers}
    for axes, column, label in zip(
        panels, ("time", "transmissions"), ("time (s)", "frames sent"), strict=True
    ):
        for colour, (name, rows) in enumerate(series.items()):
            for error, words, dashes in (
                ("error_max", "worst node", "-"),
                ("error_rms", "root mean square", "--"),
            ):
                values = np.maximum(history[error][rows], EXACT)
                marker = "o" if len(values) == 1 else ""
                axes.plot(history[column][rows], values, f"C{colour}{marker}{dashes}", label=name + words)
        if (numbers >= 0).any():
            axes.axhline(tolerance, color="0.4", linestyle=":", label="tolerance")
        axes.set(xlabel=label, yscale="log")
        axes.set_xlim(left=0)
        axes.grid(color="0.92")
    panels[1].xaxis.set_major_formatter(EngFormatter(sep=""))
    if known.any():
        tracks = isinstance(results.objects.get("tracking"), Film)
        measure = "error (unit of the data)" if tracks else "relative error"
        zero = (history["error_rms"][known] < EXACT).any()
        panels[0].set_ylabel(measure + f" (0 is drawn at {EXACT:g})" * int(zero))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    else:
        panels[0].text(0.5, 0.5, "no estimate to compare", ha="center", transform=panels[0].transAxes)
    figure.suptitle(f"Status: {results.status}")
    return figure
