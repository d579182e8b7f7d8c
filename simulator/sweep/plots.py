"""Each mean against the first swept key, and the mean error against time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.plots import EXACT, STYLE
from simulator.sweep.tables import CONFIDENCE, SweepResults

MOST_PLOTS, MOST_LINES = 24, 10
WIDE = 50  # the ratio of largest to smallest from which an axis is logarithmic


def draw_plots(folder: Path, results: SweepResults) -> None:
    names = [
        name
        for name in ("sim_time", "transmissions", "bytes", "joules", *results.metrics)
        if name in results.summary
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
            _save(figure, folder, f"mean-{re.sub(r'[^0-9A-Za-z_]', '_', name)}")
        if results.history:
            _save(_history(results), folder, "history")


def _save(figure: Figure, folder: Path, name: str) -> None:
    figure.savefig(folder / f"{name}.png")
    figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _text(words: object) -> str:
    return str(words).replace("$", r"\$")


def _lines(table: Table, keys: list[str]) -> Iterator[tuple[str, Floats]]:
    """The rows of each combination of these keys' values."""
    size = len(next(iter(table.values())))
    labels = np.array([", ".join(f"{key} = {table[key][row]}" for key in keys) for row in range(size)])
    distinct = list(dict.fromkeys(labels.tolist()))
    for number, label in enumerate(distinct[:MOST_LINES], 1):
        more = f"\n(and {len(distinct) - number} lines that are not drawn)" * (
            len(distinct) > number == MOST_LINES
        )
        yield _text(label + more), np.flatnonzero(labels == label)


def _is_wide(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and known.min() > 0 and known.max() >= WIDE * known.min()


def draw_metric(axes: Any, results: SweepResults, name: str) -> None:
    table, key = results.summary, results.axes[0][0]
    numeric = table[key].dtype != object
    for colour, (label, rows) in enumerate(_lines(table, results.keys[len(results.axes[0]) :])):
        rows = rows[np.argsort(table[key][rows])] if numeric else rows
        x = table[key][rows] if numeric else [_text(value) for value in table[key][rows]]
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
    axes.set(xlabel=_text(key), ylabel=_text(name), yscale="log" if _is_wide(table[name]) else "linear")
    if numeric and _is_wide(table[key]):
        axes.set_xscale("log")
    covered, good = table[f"{name}_runs"].sum(), table[f"{name}_converged"].sum()
    axes.set_title(
        f"Means with {CONFIDENCE:.0%} intervals: {covered:,} runs, {good:,} converged", fontsize=10
    )
    axes.legend(frameon=False, fontsize=8)


def _histogram(axes: Any, results: SweepResults, name: str) -> None:
    values = results.runs[name][~np.isnan(results.runs[name])]
    width = max(np.ptp(values), 1e-9 * np.abs(values).max())
    axes.hist(values, min(40, 1 + len(values) // 3), range=(values.min(), values.min() + width), color="0.75")
    axes.axvline(values.mean(), label="mean")
    if f"{name}_theory" in results.summary:
        axes.axvline(results.summary[f"{name}_theory"][0], color="k", linestyle="--", label="theory")
    axes.set(xlabel=_text(name), ylabel="runs")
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
