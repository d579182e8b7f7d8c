"""The true, centralized and distributed fields, and the certificates beside the real errors."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simulator import Floats, Results

MOST_SITES = 2000
_LINES = {"truth": "k:", "centralized": "C0-", "reduced": "C0-", "distributed": "C1--"}


def fields(grid: Mapping[str, Floats], readings: Floats, figure: Any, _: Results) -> None:
    names, shown = [name for name in _LINES if name in grid], readings[:MOST_SITES]
    if "y" not in grid:
        axes = figure.subplots()
        axes.plot(*shown.T, ".", color="0.8", markersize=3, label="readings")
        for name in names:
            axes.plot(grid["x"], grid[name], _LINES[name], linewidth=2, label=name)
        axes.set(xlabel="x", ylabel="field")
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        return
    side = math.isqrt(len(grid["x"]))
    figure.set_size_inches(4 * len(names) + 1, 4.6)
    panels = figure.subplots(1, len(names), sharex=True, sharey=True)
    values = np.array([grid[name].reshape(side, side).T for name in names])
    x, y = grid["x"][::side], grid["y"][:side]
    for axes, name, field in zip(panels, names, values, strict=True):
        mesh = axes.pcolormesh(x, y, field, vmin=values.min(), vmax=values.max())
        axes.plot(shown[:, 0], shown[:, 1], "w.", markersize=2 if len(shown) > 300 else 3)
        axes.set(title=name, xlabel="x", aspect="equal" if 0.2 < np.ptp(x) / np.ptp(y) < 5 else "auto")
        axes.locator_params(axis="x", nbins=3)
    panels[0].set_ylabel("y")
    figure.colorbar(mesh, ax=panels, shrink=0.8, label="field (dots are sites)")


def in_space(
    fields: Mapping[str, Callable[[Floats], Floats]], readings: Floats, figure: Any, _: Results
) -> None:
    """In three dimensions: the readings, and the fields at their sites."""
    sites = readings[:MOST_SITES, :-1]
    shown = {"readings": readings[:MOST_SITES, -1]}
    shown |= {name: fields[name](sites) for name in ("truth", "distributed") if name in fields}
    figure.set_size_inches(4.6 * len(shown) + 1, 4.6)
    panels = figure.subplots(1, len(shown), subplot_kw={"projection": "3d"})
    low, high = np.min(list(shown.values())), np.max(list(shown.values()))
    for axes, (name, values) in zip(panels, shown.items(), strict=True):
        dots = axes.scatter(*sites.T, c=values, vmin=low, vmax=high, depthshade=False)
        axes.set(title=name, xlabel="x", ylabel="y", zlabel="z")
        axes.set_box_aspect(None, zoom=0.85)
        axes.locator_params(nbins=4)
    figure.colorbar(dots, ax=panels, shrink=0.8, label="value at the site")


def certificates(figure: Any, results: Results) -> None:
    axes, metrics = figure.subplots(), results.metrics
    for shift, name, label in ((-0.2, "error", "real error"), (0.2, "certificate", "certificate")):
        values = [metrics[f"{name}_reduced"], metrics[name]]
        bars = axes.bar(np.arange(2) + shift, [value or 0 for value in values], 0.38, label=label)
        axes.bar_label(bars, ["none" if value is None else f"{value:.3g}" for value in values])
    axes.set_xticks(
        [0, 1], ["to the reduced estimate", f"to the {metrics['reference'].partition(':')[0]} field"]
    )
    shown = [bar.get_height() for bar in axes.patches]
    if min(shown) > 0 and max(shown) > 30 * min(shown):
        axes.set_yscale("log")
    alarm = ": withheld, since the sites do not fit the measure" * bool(metrics.get("alarm"))
    axes.set(ylabel="relative distance", title=f"The certificate against the real error{alarm}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
