"""The truth and the nodes' estimates through time, and a field's maps at several times."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.curve_plots import plain
from simulator.output.words import time_unit
from simulator.simulation.tracking_verdict import Film

MOST_ENTRIES, MAPS = 4, 5
_ERRORS = (
    ("error_alone", "a node that goes alone", "0.55"),
    ("error_max", "worst node", "C1"),
    ("error_rms", "root mean square over nodes", "C0"),
)


def tracking_figures(table: Table, film: Film, status: str) -> dict[str, Figure]:
    unit = time_unit(table["time"][-1])
    figures = {"tracking": _course(table, film, status, *unit)}
    if any(picture.field for picture in film.pictures):
        figures["tracking_maps"] = _maps(film, *unit)
    return figures


def _course(table: Table, film: Film, status: str, seconds: float, unit: str) -> Figure:
    ends = [name.removeprefix("truth") for name in table if name.startswith("truth")]
    shown, time = ends[:MOST_ENTRIES], table["time"] / seconds
    figure = Figure((10, 3.2 + 2.6 * len(shown)), layout="constrained")
    *panels, below = figure.subplots(len(shown) + 1, sharex=True, squeeze=False)[:, 0]
    marker = "o" if len(time) < 3 else ""
    for axes, end in zip(panels, shown, strict=True):
        low, high, truth = table["lowest" + end], table["highest" + end], table["truth" + end]
        axes.fill_between(time, low, high, color="C0", alpha=0.3, linewidth=0, label="lowest to highest node")
        axes.plot(time, table["estimate" + end], "C0-" + marker, linewidth=1.6, label="median node")
        axes.plot(time, truth, "k--" + marker, linewidth=1, label="centralized estimate")
        entry = f", entry {end[1:]}" * bool(end)
        axes.set_ylabel(f"{plain(film.label)}{entry}\n(unit of the data)")
        _frame(axes, truth, low, high)
        axes.grid(color="0.92")
    for name, words, colour in _ERRORS:
        below.plot(time, table[name], marker=marker, color=colour, linewidth=1, label=words)
    if any((table[name] > 0).any() for name, _, _ in _ERRORS):
        below.set_yscale("log")
    below.set(
        xlabel=f"time ({unit})", ylabel="error" + " at the sites" * film.is_field + "\n(unit of the data)"
    )
    below.set_xlim(0, time[-1] or None)
    below.grid(color="0.92")
    for axes in (*panels[:1], below):
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0.1)
    figure.suptitle(f"Status: {status}" + f" ({len(shown)} of {len(ends)} entries drawn)" * (shown != ends))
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
    figure = Figure((2.7 * len(fields) + 1.5, 3.6 if flat else 5.4), layout="constrained")
    panels = figure.subplots(2 - flat, len(fields), sharex=True, sharey=True, squeeze=False)
    low, high = np.min([f.centralized for f in fields]), np.max([f.centralized for f in fields])
    for column, time, field in zip(panels.T, times, fields, strict=True):
        axis = [
            np.linspace(side[0], side[1], count)
            for side, count in zip(field.domain, field.estimate.shape, strict=True)
        ]
        column[0].set_title(f"at {time / seconds:,.4g} {unit}")
        if flat:
            column[0].plot(axis[0], field.estimate, "C0", label="median node")
            column[0].plot(axis[0], field.centralized, "k--", linewidth=1, label="centralized estimate")
            continue
        for axes, values in zip(column, (field.centralized, field.estimate), strict=True):
            mesh = axes.pcolormesh(*axis, values.T, vmin=low, vmax=high, shading="gouraud")
            axes.plot(*field.sites.T, "w.", markersize=2.5)
            axes.set_aspect("equal" if 0.2 < np.ptp(axis[0]) / np.ptp(axis[1]) < 5 else "auto")
    figure.supxlabel("position x (unit of the sites)", fontsize="medium")
    if flat:
        panels[0, 0].set_ylabel(label)
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
        )
    else:
        for axes, name in zip(panels[:, 0], ("centralized estimate", "median node"), strict=True):
            axes.set_ylabel(f"{name}\nposition y (unit of the sites)")
        figure.colorbar(mesh, ax=panels, shrink=0.8, label=f"{label}; dots are sites")
    return figure
