"""The truth and the nodes' estimates through time, and a field's maps at several times."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.figures import legend_below, new_figure, plain
from simulator.output.words import time_unit
from simulator.simulation.tracking_verdict import Film

MOST_ENTRIES, MAPS = 4, 4
_ERRORS = (
    ("error_alone", "a node alone", "k:"),
    ("error_max", "worst node", "C1-."),
    ("error_rms", "root mean square", "C2-"),
)


def tracking_figures(table: Table, film: Film) -> dict[str, Figure]:
    unit = time_unit(table["time"][-1])
    figures = {"tracking": _course(table, film, *unit)}
    if any(picture.field for picture in film.pictures):
        figures["tracking_maps"] = _maps(film, *unit)
    return figures


def _course(table: Table, film: Film, seconds: float, unit: str) -> Figure:
    ends = [name.removeprefix("truth") for name in table if name.startswith("truth")]
    shown, time = ends[:MOST_ENTRIES], table["time"] / seconds
    figure = new_figure(
        "The nodes' estimates beside the centralized one, above their error." * bool(shown)
        + f" These are {len(shown)} of {len(ends)} entries." * (shown != ends)
        or "The nodes' distance from the centralized field, as the readings change.",
        2.1 + 1.5 * len(shown),
    )
    *panels, below = figure.subplots(len(shown) + 1, sharex=True, squeeze=False)[:, 0]
    marker = "o" if len(time) < 3 else ""
    for axes, end in zip(panels, shown, strict=True):
        low, high, truth = table["lowest" + end], table["highest" + end], table["truth" + end]
        axes.fill_between(time, low, high, color="C0", alpha=0.3, linewidth=0, label="lowest to highest node")
        axes.plot(time, table["estimate" + end], "C0-" + marker, label="median node")
        axes.plot(time, truth, "k--" + marker, linewidth=1, label="centralized estimate")
        entry = f", entry {end[1:]}" * bool(end)
        axes.set_ylabel(f"{plain(film.label)}{entry}\n(unit of the data)")
        _frame(axes, truth, low, high)
        axes.grid(color="0.92")
    for name, words, style in _ERRORS:
        below.plot(time, table[name], style + marker, linewidth=0.8, label=words)
    if any((table[name] > 0).any() for name, _, _ in _ERRORS):
        below.set_yscale("log")
    below.set(
        xlabel=f"time ({unit})", ylabel="error" + " at the sites" * film.is_field + "\n(unit of the data)"
    )
    below.set_xlim(0, time[-1] or None)
    below.grid(color="0.92")
    legend_below(figure)
    return figure


def _frame(axes: Any, truth: Floats, low: Floats, high: Floats) -> None:
    """A few wild estimates at the start must not flatten the rest."""
    if (known := np.isfinite(low + high + truth)).sum() > 50:
        bottom = min(np.nanmin(truth), np.quantile(low[known], 0.02))
        top = max(np.nanmax(truth), np.quantile(high[known], 0.98))
        if top - bottom > 1e-9 * abs(top):
            axes.set_ylim(bottom - (top - bottom) / 8, top + (top - bottom) / 8)


def _maps(film: Film, seconds: float, unit: str) -> Figure:
    taken = [(picture.sample.time, picture.field) for picture in film.pictures if picture.field]
    places = np.unique(np.linspace(0, len(taken) - 1, MAPS + 1).round().astype(int)[1:])
    times, fields = zip(*(taken[place] for place in places), strict=True)
    flat, label = fields[0].centralized.ndim == 1, f"{plain(film.label)} (unit of the data)"
    figure = new_figure(
        "The centralized field and the median node's, at several times.", 1 + 1.1 * len(fields)
    )
    panels = figure.subplots(len(fields), 2 - flat, sharex=True, sharey=True, squeeze=False)
    low, high = np.min([f.centralized for f in fields]), np.max([f.centralized for f in fields])
    for row, time, field in zip(panels, times, fields, strict=True):
        axis = [
            np.linspace(side[0], side[1], count)
            for side, count in zip(field.domain, field.estimate.shape, strict=True)
        ]
        when = f"{time / seconds:,.4g} {unit}"
        if flat:
            row[0].set_title(f"at {when}")
            row[0].plot(axis[0], field.estimate, "C0-", label="median node")
            row[0].plot(axis[0], field.centralized, "k--", linewidth=1, label="centralized estimate")
            continue
        maps = {"centralized": field.centralized, "nodes": field.estimate}
        for axes, (name, values) in zip(row, maps.items(), strict=True):
            axes.set_title(f"{name}, {when}", fontsize=7)
            mesh = axes.pcolormesh(*axis, values.T, vmin=low, vmax=high, label=name)
            axes.plot(*field.sites.T, "w.", markersize=1.5, label="sites")
            axes.set_aspect("equal" if 0.2 < np.ptp(axis[0]) / np.ptp(axis[1]) < 5 else "auto")
    if flat:
        panels[-1, 0].set_xlabel("position x (unit of the sites)")
        figure.supylabel(label)
        legend_below(figure)
    else:
        figure.supxlabel("position x (unit of the sites)")
        figure.supylabel("position y (unit of the sites)")
        figure.colorbar(mesh, ax=panels, shrink=0.6, label=f"{label}; dots are sites")
    return figure
