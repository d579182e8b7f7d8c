"""Each mean against the first swept key, the mean of each series, and the mean error against time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.base.intervals import CONFIDENCE
from simulator.output.curve_plots import curve_figure, is_wide, plain
from simulator.output.figures import DASHES, EXACT, MARKERS, STYLE, legend_below, new_figure, save_figures
from simulator.output.measures import (
    differs,
    in_words,
    is_minor,
    ranked_means,
    short_by_point,
    with_main_costs,
)
from simulator.sweep.tables import SweepResults

MOST_PLOTS, MOST_LINES = 12, 10


def draw_plots(folder: Path, results: SweepResults) -> None:
    save_figures(folder, make_figures(results))


def make_figures(results: SweepResults) -> Iterator[tuple[str, Figure]]:
    names = [
        name
        for name in ranked_means(results.summary, results.curves)
        if not (name.endswith("_theory") or is_minor(name, results.summary))
        and differs(results.runs[name], 0)
    ]
    names.sort(key=lambda name: bool(results.keys) and not differs(results.summary[name]))
    with rc_context(STYLE):
        if results.keys and {"settled_error", "joules_per_hour"} <= set(results.summary):
            yield "error-against-energy", error_against_energy(results)
        for name in [name for name in results.curves if not name.endswith("_theory")][:MOST_PLOTS]:
            yield f"series-{_in_file_name(name)}", _series(results, name)
        for name in with_main_costs(names, MOST_PLOTS):
            figure = new_figure()
            (draw_metric if results.keys else _histogram)(figure.subplots(), results, name)
            legend_below(figure)
            yield f"mean-{_in_file_name(name)}", figure
        if results.history and np.isfinite(results.history["error_rms"]).any():
            yield "history", _history(results)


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
        yield (
            plain((label if len(label) < 55 else label.replace(", ", ",\n")) + more),
            np.flatnonzero(labels == label),
        )


def _behind(results: SweepResults, name: str) -> str:
    """The runs behind a plot, in words."""
    statuses, counts = np.unique(results.runs["status"][~np.isnan(results.runs[name])], return_counts=True)
    return f"{counts.sum():,} runs: " + ", ".join(f"{n:,} {s}" for s, n in zip(statuses, counts, strict=True))


def draw_metric(axes: Any, results: SweepResults, name: str) -> None:
    table, key = results.summary, results.axes[0][0]
    numeric, lines = table[key].dtype != object, list(_lines(table, results.keys[len(results.axes[0]) :]))
    categories = list(dict.fromkeys(table[key].tolist()))
    places = table[key] if numeric else np.array([categories.index(value) for value in table[key]], float)
    doubtful = short_by_point(results.runs, name, len(places)) > 0
    for number, (label, rows) in enumerate(lines):
        rows, colour, label = rows[np.argsort(places[rows])], f"C{number}", label or "simulated"
        x = places[rows] + (0 if numeric else 0.5 * ((number + 0.5) / len(lines) - 0.5))
        mean, low, high = (table[name + end][rows] for end in ("", "_low", "_high"))
        dashes = DASHES[number] if numeric else ""
        axes.plot(x, mean, color=colour, marker=MARKERS[number], linestyle=dashes, label=label)
        axes.vlines(x, low, high, color=colour, linewidth=0.8, label=f"_{label}, interval")
        if (ringed := doubtful[rows]).any():
            words = "includes runs that did not converge"
            axes.plot(x[ringed], mean[ringed], "o", markersize=9, mfc="none", mec="crimson", label=words)
        if f"{name}_theory" in table:
            style = {"linewidth": 0.8, "markersize": 12, "label": "theory"}
            axes.plot(x, table[f"{name}_theory"][rows], "k--" if numeric else "k_", **style)
    axes.set(
        xlabel=plain(key), ylabel=plain(in_words(name)), yscale="log" if is_wide(table[name]) else "linear"
    )
    if not numeric:
        crowded = sum(len(str(value)) for value in categories) > 36
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(categories)), [plain(str(value)[:40]) for value in categories], **slant)
        axes.set_xlim(-0.5, len(categories) - 0.5)
    elif is_wide(table[key]):
        axes.set_xscale("log")
    axes.figure.set_label(
        f"The mean of {in_words(name)} against {key}, with {CONFIDENCE:.0%} intervals, "
        f"from {_behind(results, name)}."
    )


def error_against_energy(results: SweepResults) -> Figure:
    """For runs that track. Keys that hold only words tell the lines apart, and the others run along them."""
    table, figure = results.summary, new_figure(height=3.0)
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
        style = f"C{colour % 10}{MARKERS[colour % 10]}"
        axes.plot(
            power[rows],
            table["settled_error"][rows],
            style,
            ls=DASHES[marker % 10],
            label=label or "simulated",
        )
        for row in rows:
            values = ", ".join(f"{float(table[key][row]):g}" for key in along if _is_number(table[key][row]))
            place = power[row], table["settled_error"][row]
            axes.annotate(
                values, place, (4, 2), textcoords="offset points", fontsize=6, color=f"C{colour % 10}"
            )
    axes.axhline(
        float(np.nanmean(table["alone_error"])), color="0.5", linestyle=":", label="a node that goes alone"
    )
    axes.set(xlabel="mean power of a node (mW)", ylabel="error once settled (unit of the data)")
    if (power > 0).any() and (table["settled_error"] > 0).any():
        axes.set(xscale="log", yscale="log")
    marks = f" Points are marked with {' or '.join(along)}." * bool(along)
    figure.set_label(f"The tracking error after the start, against the power that it takes.{marks}")
    axes.grid(color="0.92")
    legend_below(figure)
    return figure


def _is_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False


def _histogram(axes: Any, results: SweepResults, name: str) -> None:
    values = results.runs[name][np.isfinite(results.runs[name])]
    width = max(np.ptp(values), 1e-9 * np.abs(values).max()) or 1.0
    span = values.min(), values.min() + width
    axes.hist(values, min(40, 1 + len(values) // 3), range=span, color="0.75", label="runs")
    axes.axvline(values.mean(), label="mean")
    if f"{name}_theory" in results.summary:
        axes.axvline(results.summary[f"{name}_theory"][0], color="k", linestyle="--", label="theory")
    axes.set(xlabel=plain(in_words(name)), ylabel="number of runs")
    axes.figure.set_label(f"The spread of {in_words(name)} over {_behind(results, name)}.")


def _history(results: SweepResults) -> Figure:
    history, tracks = results.history, "tracking_error" in results.runs
    figure = new_figure(
        "The nodes' error against time, as the root mean square over nodes and the mean over runs."
        + " During consensus it is the distance from the exact consensus. So it shows how fast the nodes "
        "agree, and not how good the estimate is on which they agree." * (not tracks)
    )
    axes = figure.subplots()
    for label, rows in _lines(history, results.keys):
        axes.plot(history["time"][rows], np.maximum(history["error_rms"][rows], EXACT), label=label or "mean")
    measure = in_words("tracking_error") if tracks else "distance from the nodes' goal\n(relative)"
    axes.set(xlabel="time (s)", ylabel=measure, yscale="log")
    legend_below(figure)
    return figure


def _series(results: SweepResults, name: str) -> Figure:
    def lines(wanted: str) -> dict[str, Table]:
        table = {key: column[results.series["series"] == wanted] for key, column in results.series.items()}
        return {
            label: {key: table[key][rows] for key in table} for label, rows in _lines(table, results.keys)
        }

    figure = curve_figure(name, lines(name), lines(f"{name}_theory"))
    figure.set_label(f"{figure.get_label()} Lines are means over runs, and bands {CONFIDENCE:.0%} intervals.")
    return figure
