"""Each mean against the first swept key, the mean of each series, and the mean error against time."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Array, Floats, Table
from simulator.base.intervals import CONFIDENCE
from simulator.output.curve_plots import Curves, curve_figure, is_wide, shape_of
from simulator.output.figures import (
    DASHES,
    EXACT,
    MARKERS,
    STYLE,
    label_panels,
    legend_below,
    new_figure,
    new_panels,
    plain,
    save_figures,
)
from simulator.output.labels import in_words
from simulator.output.measures import (
    CHECKS,
    differs,
    is_minor,
    is_the_truth,
    ranked_means,
    short_by_point,
    with_main_costs,
)
from simulator.sweep.energy_plot import error_against_energy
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
    table, first, words = results.summary, list(results.axes[0]), in_words(name, results.summary)
    if len(set(values_of(table, first[:1]))) == len(set(values_of(table, first))):
        first = first[:1]
    key, names, lines = ", ".join(first), values_of(table, first), lines_of(table, results.axes[1:])
    if raised := name in CHECKS and (table[name] > 0).any() and (table[name] == 0).any():
        table = table | {name: np.maximum(table[name], EXACT)}
    figure, grid = new_panels(
        list(lines.panels),
        f"The mean of {words} against {key}, with {CONFIDENCE:.0%} intervals, from {_behind(results, name)}."
        + f" An error of 0 is drawn at {EXACT:g}." * bool(raised),
    )
    numeric, categories = len(first) == 1 and table[key].dtype != object, list(dict.fromkeys(names))
    places = table[key].astype(float) if numeric else np.array(list(map(categories.index, names)), float)
    doubtful = short_by_point(results.runs, name, len(places)) > 0
    for axes, panel in zip(grid, lines.panels.values(), strict=True):
        for label, rows in panel.items():
            number = lines.labels.index(label)
            places[rows] += 0 if numeric else 0.5 * ((number + 0.5) / len(lines.labels) - 0.5)
            rows = rows[np.argsort(places[rows])]
            _draw_means(axes, places[rows], _rows(table, rows), name, label or "simulated", number, numeric)
        shown = np.concatenate(list(panel.values()))
        if len(ringed := shown[doubtful[shown]]):
            ring: Any = {"markersize": 9, "mfc": "none", "mec": "crimson"}
            axes.plot(
                places[ringed], table[name][ringed], "o", label="includes runs that did not converge", **ring
            )
    label_panels(grid, key, words)
    grid[0].set_yscale("log" if is_wide(table[name]) else "linear")
    if not numeric:
        _name_categories(figure, grid, categories)
    elif is_wide(table[key]) or _is_geometric(table[key]):
        grid[0].set_xscale("log")
    legend_below(figure, lines.title)
    return figure


def _rows(table: Table, rows: Array) -> Table:
    return {key: column[rows] for key, column in table.items()}


def _draw_means(axes: Any, x: Floats, means: Table, name: str, label: str, number: int, joined: bool) -> None:
    colour, shape = f"C{number}", shape_of(number)
    dashes = DASHES[shape] if joined else ""
    axes.plot(x, means[name], color=colour, marker=MARKERS[shape], linestyle=dashes, label=label)
    low, high = means[f"{name}_low"], means[f"{name}_high"]
    axes.vlines(x, low, high, color=colour, linewidth=0.8, label=f"_{label}, interval")
    if f"{name}_theory" in means:
        style: Any = {"linewidth": 0.8, "markersize": 12, "label": "theory"}
        axes.plot(x, means[f"{name}_theory"], "k--" if joined else "k_", **style)


def _name_categories(figure: Figure, grid: list[Any], categories: list[str]) -> None:
    crowded = sum(map(len, categories)) > (36 if len(grid) <= 3 else 16)
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    for axes in grid:
        axes.set_xticks(range(len(categories)), [plain(value[:40]) for value in categories], **slant)
    figure.set_figheight(figure.get_figheight() + crowded * 0.03 * min(max(map(len, categories)), 40))
    grid[0].set_xlim(-0.5, len(categories) - 0.5)


def _is_geometric(values: Floats) -> bool:
    """Whether they grow by a steady factor, as 16, 32, 64 and 128 do."""
    distinct = np.unique(values)
    return (
        len(distinct) > 3
        and distinct[0] > 0
        and np.ptp(steps := np.diff(np.log(distinct))) < 0.05 * steps.mean()
    )


def _histogram(results: SweepResults, name: str) -> Figure:
    axes = (figure := new_figure()).subplots()
    values = results.runs[name][np.isfinite(results.runs[name])]
    width = max(np.ptp(values), 1e-9 * np.abs(values).max()) or 1.0
    span = values.min(), values.min() + width
    axes.hist(values, min(40, 1 + len(values) // 3), range=span, color="0.75", label="runs")
    axes.axvline(values.mean(), label="mean")
    if f"{name}_theory" in results.summary:
        axes.axvline(results.summary[f"{name}_theory"][0], color="k", linestyle="--", label="theory")
    words = in_words(name, results.summary)
    axes.set(xlabel=fill(plain(words), 44), ylabel="number of runs")
    figure.set_label(f"The spread of {words} over {_behind(results, name)}.")
    legend_below(figure)
    return figure


def _history(results: SweepResults) -> Figure:
    history, tracks = results.history, "tracking_error" in results.runs
    lines, errors = lines_of(history, results.axes), np.maximum(history["error_rms"], EXACT)
    figure, grid = new_panels(
        list(lines.panels),
        "The nodes' error against time, as the root mean square over nodes and the mean over runs."
        + " During consensus it is the distance from the exact consensus. So it shows how fast the nodes "
        "agree, and not how good the estimate is on which they agree." * (not tracks),
    )
    for axes, panel in zip(grid, lines.panels.values(), strict=True):
        for label, rows in panel.items():
            number = lines.labels.index(label)
            style: Any = {"color": f"C{number}", "linestyle": DASHES[shape_of(number)]}
            axes.plot(history["time"][rows], errors[rows], label=label or "mean", **style)
    measure = (
        in_words("tracking_error", results.runs) if tracks else "distance from the nodes' goal (relative)"
    )
    label_panels(grid, "time (s)", measure)
    ends = [history["time"][rows].max() for panel in lines.panels.values() for rows in panel.values()]
    grid[0].set(xscale="log" if is_wide(np.array(ends)) else "linear", yscale="log")
    legend_below(figure, lines.title)
    return figure


def _series(results: SweepResults, name: str) -> Figure:
    def curves(wanted: str) -> tuple[str, dict[str, Curves]]:
        table = _rows(results.series, results.series["series"] == wanted)
        lines = lines_of(table, results.axes)
        return lines.title, {
            title: {label: _rows(table, rows) for label, rows in panel.items()}
            for title, panel in lines.panels.items()
        }

    title, simulated = curves(name)
    figure = curve_figure(name, simulated, curves(f"{name}_theory")[1], title)
    figure.set_label(f"{figure.get_label()} Lines are means over runs, and bands {CONFIDENCE:.0%} intervals.")
    return figure
