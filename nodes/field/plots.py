"""The true, centralized and distributed fields, and the certificates beside the real errors."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simulator import Floats, Results

MOST_SITES = 2000
_LINES = {"truth": "k:", "centralized": "C0-", "reduced": "C0-", "distributed": "C1--"}
_X, _Y = (f"position {axis} (unit of the sites)" for axis in "xy")
_FIELD = "field (unit of the readings)"


def fields(grid: Mapping[str, Floats], readings: Floats, figure: Any, _: Results) -> None:
    names, shown = [name for name in _LINES if name in grid], readings[:MOST_SITES]
    figure.set_label("The field that the nodes hold (distributed), beside what one computer would get.")
    if "y" not in grid:
        axes = figure.subplots()
        axes.plot(*shown.T, ".", color="0.8", markersize=3, label="readings")
        for name in names:
            axes.plot(grid["x"], grid[name], _LINES[name], label=name)
        axes.set(xlabel=_X, ylabel=_FIELD)
        figure.legend(loc="outside lower center", ncols=2)
        return
    side = math.isqrt(len(grid["x"]))
    figure.set_figheight(0.5 + 1.8 * len(names))
    panels = figure.subplots(len(names), sharex=True, sharey=True)
    values = np.array([grid[name].reshape(side, side).T for name in names])
    x, y = grid["x"][::side], grid["y"][:side]
    for axes, name, field in zip(panels, names, values, strict=True):
        mesh = axes.pcolormesh(x, y, field, vmin=values.min(), vmax=values.max(), label=name)
        axes.plot(shown[:, 0], shown[:, 1], "w.", markersize=1 if len(shown) > 300 else 2, label="sites")
        axes.set(title=name, ylabel=_Y, aspect="equal" if 0.2 < np.ptp(x) / np.ptp(y) < 5 else "auto")
        axes.locator_params(axis="x", nbins=3)
    panels[-1].set_xlabel(_X)
    figure.colorbar(mesh, ax=panels, shrink=0.6, label=f"{_FIELD}; dots are sites")


def in_space(
    fields: Mapping[str, Callable[[Floats], Floats]], readings: Floats, figure: Any, _: Results
) -> None:
    """In three dimensions: the readings, and the fields at their sites."""
    sites = readings[:MOST_SITES, :-1]
    shown = {"readings": readings[:MOST_SITES, -1]}
    shown |= {name: fields[name](sites) for name in ("truth", "distributed") if name in fields}
    figure.set_label(
        "The readings, and the fields at the same sites. Positions are in the unit of the sites."
    )
    figure.set_figheight(2.3 * len(shown))
    panels = figure.subplots(len(shown), subplot_kw={"projection": "3d"})
    low, high = np.min(list(shown.values())), np.max(list(shown.values()))
    for axes, (name, values) in zip(panels, shown.items(), strict=True):
        dots = axes.scatter(*sites.T, c=values, s=6, label=name, vmin=low, vmax=high, depthshade=False)
        axes.set(xlabel="position x", ylabel="position y", zlabel="position z")
        axes.set_title(name, y=0.92)
        axes.set_box_aspect(None, zoom=0.72)
        axes.tick_params(pad=-3)
        for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
            axis.labelpad = -5
        axes.locator_params(nbins=4)
    figure.colorbar(dots, ax=panels, shrink=0.5, label=_FIELD)


def certificates(figure: Any, results: Results) -> None:
    axes, metrics = figure.subplots(), results.metrics
    for shift, name, label in ((-0.2, "error", "real error"), (0.2, "certificate", "certificate")):
        values = [metrics[f"{name}_reduced"], metrics[name]]
        bars = axes.bar(
            np.arange(2) + shift,
            [value or 0 for value in values],
            0.38,
            label=label,
            hatch="//" * (shift > 0),
        )
        axes.bar_label(bars, ["none" if value is None else f"{value:.3g}" for value in values])
    axes.set_xticks([0, 1], ["reduced estimate", f"{metrics['reference'].partition(':')[0]} field"])
    shown = [bar.get_height() for bar in axes.patches]
    if min(shown) > 0 and max(shown) > 30 * min(shown):
        axes.set_yscale("log")
    alarm = ". It is withheld, since the sites do not fit the measure" * bool(metrics.get("alarm"))
    axes.set(xlabel="compared with", ylabel="relative distance")
    figure.set_label(f"The bound that the nodes put on their own error, beside the real error{alarm}.")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
