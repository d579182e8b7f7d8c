"""Each mean against the first swept key, the mean of each series, and the mean error against time."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.base.intervals import CONFIDENCE
from simulator.output.curve_plots import axis_label, curve_figure, is_wide, plain, shape_of
from simulator.output.figures import DASHES, EXACT, MARKERS, STYLE, legend_below, new_figure, save_figures
from simulator.output.measures import (
    differs,
    in_words,
    is_minor,
    is_the_truth,
    ranked_means,
    short_by_point,
    with_main_costs,
)
from simulator.sweep.lines import lines_of, values_of
from simulator.sweep.tables import SweepResults

MOST_PLOTS = 12


def draw_plots(folder: Path, results: SweepResults) -> None:
    save_figures(folder, make_figures(results))


def make_figures(results: SweepResults) -> Iterator[tuple[str, Figure]]:
    names = [
        name
        for name in ranked_means(results.summary, results.curves)
        if not (name.endswith("_theory") or is_minor(name, results.summary))
        and differs(results.runs[name], 0)
    ]
    names.sort(
        key=lambda name: (
            bool(results.keys) and (is_the_truth(name, results.summary) or not differs(results.summary[name]))
        )
    )
    with rc_context(STYLE):
        if results.keys and {"settled_error", "joules_per_hour"} <= set(results.summary):
            yield "error-against-energy", error_against_energy(results)
        for name in [name for name in results.curves if not name.endswith("_theory")][:MOST_PLOTS]:
            yield f"series-{_in_file_name(name)}", _series(results, name)
        for name in with_main_costs(names, MOST_PLOTS):
            yield (
                f"mean-{_in_file_name(name)}",
                (metric_figure if results.keys else _histogram)(results, name),
            )
        if results.history and np.isfinite(results.history["error_rms"]).any():
            yield "history", _history(results)


def _in_file_name(name: str) -> str:
    return re.sub(r"[^0-9A-Za-z_]", "_", name)


def _behind(results: SweepResults, name: str) -> str:
    """The runs behind a plot, in words."""
    statuses, counts = np.unique(results.runs["status"][~np.isnan(results.runs[name])], return_counts=True)
    return f"{counts.sum():,} runs: " + ", ".join(f"{n:,} {s}" for s, n in zip(statuses, counts, strict=True))


def metric_figure(results: SweepResults, name: str) -> Figure:
    """Against the first swept key or, if that repeats a value, against all that are swept with it."""
    table, figure, first = results.summary, new_figure(), list(results.axes[0])
    axes, others = figure.subplots(), results.keys[len(first) :]
    if len(set(values_of(table, first[:1]))) == len(set(values_of(table, first))):
        first = first[:1]
    key, names, (title, lines) = ", ".join(first), values_of(table, first), lines_of(table, others)
    numeric, categories = len(first) == 1 and table[key].dtype != object, list(dict.fromkeys(names))
    places = table[key] if numeric else np.array(list(map(categories.index, names)), float)
    doubtful = short_by_point(results.runs, name, len(places)) > 0
    for number, (label, rows) in enumerate(lines.items()):
        rows, colour, label = rows[np.argsort(places[rows])], f"C{number}", label or "simulated"
        x = places[rows] + (0 if numeric else 0.5 * ((number + 0.5) / len(lines) - 0.5))
        mean, low, high = (table[name + end][rows] for end in ("", "_low", "_high"))
        dashes = DASHES[shape_of(number)] if numeric else ""
        axes.plot(x, mean, color=colour, marker=MARKERS[shape_of(number)], linestyle=dashes, label=label)
        axes.vlines(x, low, high, color=colour, linewidth=0.8, label=f"_{label}, interval")
        if (ringed := doubtful[rows]).any():
            words = "includes runs that did not converge"
            axes.plot(x[ringed], mean[ringed], "o", markersize=9, mfc="none", mec="crimson", label=words)
        if f"{name}_theory" in table:
            style: Any = {"linewidth": 0.8, "markersize": 12, "label": "theory"}
            axes.plot(x, table[f"{name}_theory"][rows], "k--" if numeric else "k_", **style)
    axes.set(xlabel=fill(plain(key), 44), ylabel=axis_label(in_words(name)))
    axes.set_yscale("log" if is_wide(table[name]) else "linear")
    if not numeric:
        crowded = sum(map(len, categories)) > 36
        slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(categories)), [plain(value[:40]) for value in categories], **slant)
        figure.set_figheight(figure.get_figheight() + crowded * 0.03 * min(max(map(len, categories)), 40))
        axes.set_xlim(-0.5, len(categories) - 0.5)
    elif is_wide(table[key]) or _is_geometric(table[key]):
        axes.set_xscale("log")
    figure.set_label(
        f"The mean of {in_words(name)} against {key}, with {CONFIDENCE:.0%} intervals, "
        f"from {_behind(results, name)}."
    )
    legend_below(figure, title)
    return figure


def _is_geometric(values: Floats) -> bool:
    """Whether they grow by a steady factor, as 16, 32, 64 and 128 do."""
    distinct = np.unique(values)
    return (
        len(distinct) > 3
        and distinct[0] > 0
        and np.ptp(steps := np.diff(np.log(distinct))) < 0.05 * steps.mean()
    )


def error_against_energy(results: SweepResults) -> Figure:
    """For runs that track. Keys that hold only words tell the lines apart, and the others run along them."""
    table, figure = results.summary, new_figure(height=3.0)
    axes, power = figure.subplots(), table["joules_per_hour"] / table["nodes"] / 3.6
    worded = [key for key in results.keys if not any(_is_number(value) for value in table[key])]
    along = [key for key in results.keys if key not in worded]
    styles = [list(dict.fromkeys(table[key])) for key in worded]
    title, lines = lines_of(table, worded)
    for label, rows in lines.items():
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
    legend_below(figure, title)
    return figure


def _is_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False


def _histogram(results: SweepResults, name: str) -> Figure:
    axes = (figure := new_figure()).subplots()
    values = results.runs[name][np.isfinite(results.runs[name])]
    width = max(np.ptp(values), 1e-9 * np.abs(values).max()) or 1.0
    span = values.min(), values.min() + width
    axes.hist(values, min(40, 1 + len(values) // 3), range=span, color="0.75", label="runs")
    axes.axvline(values.mean(), label="mean")
    if f"{name}_theory" in results.summary:
        axes.axvline(results.summary[f"{name}_theory"][0], color="k", linestyle="--", label="theory")
    axes.set(xlabel=plain(in_words(name)), ylabel="number of runs")
    figure.set_label(f"The spread of {in_words(name)} over {_behind(results, name)}.")
    legend_below(figure)
    return figure


def _history(results: SweepResults) -> Figure:
    history, tracks = results.history, "tracking_error" in results.runs
    figure = new_figure(
        "The nodes' error against time, as the root mean square over nodes and the mean over runs."
        + " During consensus it is the distance from the exact consensus. So it shows how fast the nodes "
        "agree, and not how good the estimate is on which they agree." * (not tracks)
    )
    axes = figure.subplots()
    title, lines = lines_of(history, results.keys)
    for number, (label, rows) in enumerate(lines.items()):
        errors, dashes = np.maximum(history["error_rms"][rows], EXACT), DASHES[shape_of(number)]
        axes.plot(history["time"][rows], errors, color=f"C{number}", linestyle=dashes, label=label or "mean")
    measure = in_words("tracking_error") if tracks else "distance from the nodes' goal\n(relative)"
    axes.set(xlabel="time (s)", ylabel=measure, yscale="log")
    legend_below(figure, title)
    return figure


def _series(results: SweepResults, name: str) -> Figure:
    def curves(wanted: str) -> tuple[str, dict[str, Table]]:
        table = {key: column[results.series["series"] == wanted] for key, column in results.series.items()}
        title, lines = lines_of(table, results.keys)
        return title, {label: {key: table[key][rows] for key in table} for label, rows in lines.items()}

    title, simulated = curves(name)
    figure = curve_figure(name, simulated, curves(f"{name}_theory")[1], title)
    figure.set_label(f"{figure.get_label()} Lines are means over runs, and bands {CONFIDENCE:.0%} intervals.")
    return figure
