"""Each mean against the first swept key, the mean error against time, and the mean of each series."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.curve_plots import curve_figure, is_wide, plain
from simulator.output.plots import EXACT, STYLE
from simulator.sweep.series import CONFIDENCE
from simulator.sweep.tables import SweepResults

MOST_PLOTS, MOST_LINES = 24, 10


def draw_plots(folder: Path, results: SweepResults) -> None:
    with rc_context(STYLE):
        for name, figure in make_figures(results):
            figure.savefig(folder / f"{name}.png")
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def make_figures(results: SweepResults) -> Iterator[tuple[str, Figure]]:
    names = [
        name
        for name in ("sim_time", "transmissions", "bytes", "joules", *results.metrics)
        if name in results.summary and re.sub(r"_\d+$", "", name) not in results.curves
    ]
    varied = [
        n
        for n in names
        if not n.endswith("_theory") and len(set(results.runs[n][~np.isnan(results.runs[n])])) > 1
    ]
    with rc_context(STYLE):
        for name in varied[:MOST_PLOTS]:
            figure = Figure((6.4, 4.2), layout="constrained")
            (draw_metric if results.keys else _histogram)(figure.subplots(), results, name)
            yield f"mean-{_in_file_name(name)}", figure
        if results.keys and {"settled_error", "joules_per_hour"} <= set(results.summary):
            yield "error-against-energy", error_against_energy(results)
        if results.history:
            yield "history", _history(results)
        for name in [name for name in results.curves if not name.endswith("_theory")][:MOST_PLOTS]:
            yield f"series-{_in_file_name(name)}", _series(results, name)


def _in_file_name(name: str) -> str:
    return re.sub(r"[^0-9A-Za-z_]", "_", name)


def _lines(table: Table, keys: list[str]) -> Iterator[tuple[str, Floats]]:
    """The rows of each combination of these keys' values."""
    size = len(next(iter(table.values())))
    labels = np.array([", ".join(f"{key} = {table[key][row]}" for key in keys) for row in range(size)])
    distinct = list(dict.fromkeys(labels.tolist()))
    for number, label in enumerate(distinct[:MOST_LINES], 1):
        more = f"\n(and {len(distinct) - number} lines that are not drawn)" * (
            len(distinct) > number == MOST_LINES
        )
        yield plain(label + more), np.flatnonzero(labels == label)


def draw_metric(axes: Any, results: SweepResults, name: str) -> None:
    table, key = results.summary, results.axes[0][0]
    numeric = table[key].dtype != object
    for colour, (label, rows) in enumerate(_lines(table, results.keys[len(results.axes[0]) :])):
        rows = rows[np.argsort(table[key][rows])] if numeric else rows
        x = table[key][rows] if numeric else [plain(value) for value in table[key][rows]]
        mean, low, high = (table[name + end][rows] for end in ("", "_low", "_high"))
        if numeric:
            axes.plot(x, mean, f"C{colour}o-", markersize=4, label=label or "simulated")
            axes.fill_between(x, low, high, color=f"C{colour}", alpha=0.2, linewidth=0)
        else:
            axes.errorbar(
                x, mean, np.nan_to_num(high - mean), fmt=f"C{colour}o", capsize=4, label=label or "simulated"
            )
        if f"{name}_theory" in table:
            axes.plot(
                x, table[f"{name}_theory"][rows], "k--" if numeric else "k_", label="theory" * (colour == 0)
            )
    axes.set(xlabel=plain(key), ylabel=plain(name), yscale="log" if is_wide(table[name]) else "linear")
    if numeric and is_wide(table[key]):
        axes.set_xscale("log")
    covered, good = table[f"{name}_runs"].sum(), table[f"{name}_converged"].sum()
    axes.set_title(
        f"Means with {CONFIDENCE:.0%} intervals: {covered:,} runs, {good:,} converged", fontsize=10
    )
    axes.legend(frameon=False, fontsize=8)


def error_against_energy(results: SweepResults) -> Figure:
    """For runs that track. Keys that hold only words tell the lines apart, and the others run along them."""
    table, figure = results.summary, Figure((9.5, 5), layout="constrained")
    axes, power = figure.subplots(), table["joules_per_hour"] / table["nodes"] / 3.6
    worded = [key for key in results.keys if not any(_is_number(value) for value in table[key])]
    along = [key for key in results.keys if key not in worded]
    styles = [list(dict.fromkeys(table[key])) for key in worded]
    for label, rows in _lines(table, worded):
        rows = rows[np.argsort(power[rows])]
        marker, colour = [
            0,
            0,
            *(kinds.index(table[key][rows[0]]) for key, kinds in zip(worded, styles, strict=True)),
        ][-2:]
        style = f"C{colour % 10}{'osD^v'[marker % 5]}{'--' if marker else '-'}"
        axes.plot(power[rows], table["settled_error"][rows], style, markersize=4, label=label or "simulated")
        for row in rows:
            values = ", ".join(f"{float(table[key][row]):g}" for key in along if _is_number(table[key][row]))
            place = power[row], table["settled_error"][row]
            axes.annotate(
                values, place, (4, 2), textcoords="offset points", fontsize=7, color=f"C{colour % 10}"
            )
    axes.axhline(
        float(np.nanmean(table["alone_error"])), color="0.5", linestyle=":", label="a node that goes alone"
    )
    axes.set(xlabel="mean power of a node (mW)", ylabel="tracking error after the start (unit of the data)")
    if (power > 0).any() and (table["settled_error"] > 0).any():
        axes.set(xscale="log", yscale="log")
    axes.set_title(f"Points are marked with {plain(' or '.join(along))}" * bool(along), fontsize=10)
    axes.grid(color="0.92")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def _is_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False


def _histogram(axes: Any, results: SweepResults, name: str) -> None:
    values = results.runs[name][~np.isnan(results.runs[name])]
    width = max(np.ptp(values), 1e-9 * np.abs(values).max())
    axes.hist(values, min(40, 1 + len(values) // 3), range=(values.min(), values.min() + width), color="0.75")
    axes.axvline(values.mean(), label="mean")
    if f"{name}_theory" in results.summary:
        axes.axvline(results.summary[f"{name}_theory"][0], color="k", linestyle="--", label="theory")
    axes.set(xlabel=plain(name), ylabel="runs")
    axes.legend(frameon=False)


def _history(results: SweepResults) -> Figure:
    figure, history = Figure((7.5, 4.2), layout="constrained"), results.history
    axes = figure.subplots()
    for label, rows in _lines(history, results.keys):
        axes.plot(history["time"][rows], np.maximum(history["error_rms"][rows], EXACT), label=label or "mean")
    axes.set(xlabel="time (s)", ylabel="root-mean-square error, mean over runs")
    if np.isfinite(history["error_rms"]).any():
        axes.set_yscale("log")
    figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure


def _series(results: SweepResults, name: str) -> Figure:
    def lines(wanted: str) -> dict[str, Table]:
        table = {key: column[results.series["series"] == wanted] for key, column in results.series.items()}
        return {
            label: {key: table[key][rows] for key in table} for label, rows in _lines(table, results.keys)
        }

    figure = curve_figure(name, lines(name), lines(f"{name}_theory"))
    figure.axes[0].set_title(f"Means over runs, with {CONFIDENCE:.0%} intervals", fontsize=10)
    return figure
