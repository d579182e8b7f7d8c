"""Living nodes against time, and each node's energy on the map."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Indices
from simulator.output.figures import DASHES, legend_below, new_figure
from simulator.output.map_plot import dot_area, frame_map
from simulator.output.words import MILESTONES, time_unit
from simulator.simulation.results import Results

MOST_STEPS = 2000


def energy_figures(results: Results, drawn: Indices, points: Floats) -> dict[str, Figure]:
    """The `drawn` nodes lie at these `points`. No behaviour's figure has a hyphen in its name."""
    spent = _energy_map(results, results._network.row[drawn], points)
    return {"living-nodes": _living_nodes(results), "energy-map": spent}


def _ours(results: Results, name: str) -> Floats:
    return results.nodes.get(f"{name}_simulated", results.nodes[name])


def _living_nodes(results: Results) -> Figure:
    lifetime, now = results.summary["lifetime"], results.summary["sim_time"]
    deaths = _ours(results, "projected_death")
    count, deaths = np.count_nonzero(~np.isnan(deaths)), np.sort(deaths[np.isfinite(deaths)])
    end = 1.05 * max(deaths.max(initial=0.0), now) or 1.0
    times = np.unique(np.r_[0, deaths[:: math.ceil(len(deaths) / MOST_STEPS) or 1], deaths[-1:], now, end])
    living, (seconds, unit) = count - deaths.searchsorted(times, "right"), time_unit(end)
    figure = new_figure(
        f"The nodes that are still alive, on batteries of {lifetime['battery']:,.5g} J. "
        "Beyond the end of the run, each is taken to go on at its mean power."
        if lifetime["battery"]
        else "The nodes that are alive. All are on mains."
    )
    axes = figure.subplots()
    past = times <= now
    axes.step(times[past] / seconds, living[past], "C0-", where="post", linewidth=2, label="simulated")
    if living[past][-1]:
        later = times >= now
        axes.step(
            times[later] / seconds, living[later], "C0--", where="post", label="projected from mean power"
        )
    for colour, (name, words) in enumerate(MILESTONES.items(), 1):
        if (time := lifetime["projected"][name]) is not None:
            label = f"{words}: {time / seconds:,.4g} {unit}"
            axes.axvline(time / seconds, color=f"C{colour}", linestyle=DASHES[colour + 1], label=label)
    axes.set(
        xlabel=f"time ({unit})", ylabel="living nodes", xlim=(0, end / seconds), ylim=(0, 1.05 * count or 1)
    )
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend_below(figure)
    return figure


def _energy_map(results: Results, rows: Indices, points: Floats) -> Figure:
    joules = results.nodes["joules"]
    caption = f"Energy spent by each node: {joules.mean():,.3g} J on average, {joules.max():,.3g} J at most."
    figure = new_figure(caption, 3.0)
    axes, area = figure.subplots(), dot_area(len(rows))
    low, high = joules.min(), joules.max()
    scale: Any = {"vmin": min(low, 0.9 * high), "vmax": high or 1.0}  # so that rounding shows as no pattern
    dots = axes.scatter(
        points[:, 0],
        points[:, 1],
        area,
        joules[rows],
        cmap="YlOrRd",
        edgecolors="0.6",
        linewidths=0.3 * (area > 3),
        label="_nodes",
        **scale,
    )
    figure.colorbar(dots, label="energy spent (J)", shrink=0.7)
    dead, mains = (
        ~np.isnan(_ours(results, "died_at")[rows]),
        np.isinf(_ours(results, "projected_death")[rows]),
    )
    if dead.any():
        axes.scatter(
            points[dead, 0],
            points[dead, 1],
            area / 3,
            "black",
            marker="x",
            linewidths=0.8,
            label="battery flat",
        )
    if mains.any():
        axes.scatter(
            points[mains, 0],
            points[mains, 1],
            2 * area,
            "none",
            marker="s",
            edgecolors="C0",
            label="never runs out",
        )
    frame_map(axes, results._network.positions is not None)
    legend_below(figure)
    return figure
