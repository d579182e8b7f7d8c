"""The map of the network: links by quality, nodes by their traffic, and those that are cut off by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from simulator.base.arrays import Array, Floats, Indices
from simulator.output.figures import legend_below, new_figure

MOST_LINKS, MOST_LABELS, MOST_NAMED = 30_000, 60, 12
# From each quality up: the words, the grey, the width and the dashes. The page has the same classes.
_LINKS = (
    (0.9, "link, 90% or better", "0.55", 1.0, "-"),
    (0.6, "link, 60 to 90%", "0.6", 0.7, "--"),
    (0.0, "link, under 60%", "0.6", 0.7, ":"),
)
_SHADES = LinearSegmentedColormap.from_list("sent", ["#f3e35a", "#7fcdbb", "#3a9bdc"])  # light, under labels


@dataclass
class Chart:
    """The nodes that a map shows. Each array has an entry for each of them, or of their links."""

    size: int  # of the whole network
    ids: Array
    points: Floats
    placed: bool  # whether those are true positions
    group: Floats  # NaN for a node that is down
    sent: Array
    links: Indices
    quality: Floats
    marked: tuple[str, Array] | None = None


def dot_area(count: int) -> float:
    return float(np.clip(max(2600 / count, 120 / count**0.5), 0.3, 90))


def frame_map(axes: Any, placed: bool) -> None:
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)  # room for the dots at the rim
    if placed:
        axes.set(xlabel="position x (unit of the layout)", ylabel="position y (unit of the layout)")
    else:
        axes.set_axis_off()


def map_figure(chart: Chart) -> Figure:
    points, count = chart.points, len(chart.ids)
    caption = f"The network at the end of the run: {chart.size:,} nodes"
    caption += f", of which {count:,} are drawn." if count < chart.size else "."
    caption += " They have no positions, so they are placed by their links." * (not chart.placed)
    if crowded := len(chart.links) > MOST_LINKS:
        caption += " The links are too many to draw."
    elif len(chart.links):
        caption += " A link's quality is the share of frames that it passes in its worse direction."
    figure = new_figure(caption, 3.0)
    axes: Any = figure.subplots()
    area, main = dot_area(count), chart.group == 0
    if not crowded:
        _draw_links(axes, chart)
    dots = axes.scatter(*points[main].T, area, chart.sent[main], cmap=_SHADES, lw=0, zorder=2, label="_nodes")
    figure.colorbar(dots, label="frames sent", shrink=0.7)
    style: Any = {"s": max(area, 6), "zorder": 2, "linewidths": 0.6}
    if (apart := chart.group > 0).any():
        axes.scatter(*points[apart].T, c="lightsalmon", marker="s", label="cut off", **style)
    if (down := np.isnan(chart.group)).any():
        axes.scatter(*points[down].T, c="white", edgecolors="0.4", label="down", **style)
    if chart.marked:
        name, ringed = chart.marked
        axes.scatter(*points[ringed].T, 2 * area, "none", edgecolors="crimson", lw=0.8, label=name, zorder=2)
    inside = count <= MOST_LABELS
    for node in range(count) if inside else np.flatnonzero(apart)[:MOST_NAMED]:
        name = chart.ids[node] if len(chart.ids[node]) <= 16 else f"…{chart.ids[node][-15:]}"
        words: Any = {"ha": "center", "va": "center", "fontsize": 5 if inside else 6, "parse_math": False}
        axes.annotate(name, points[node], (0, 0 if inside else 6), textcoords="offset points", **words)
    frame_map(axes, chart.placed)
    legend_below(figure)
    return figure


def _draw_links(axes: Any, chart: Chart) -> None:
    left, scale = np.ones(len(chart.links), bool), min(0.8, 7 / len(chart.ids) ** 0.5)
    for least, words, grey, width, dashes in _LINKS:
        if (chosen := left & ~(chart.quality < least)).any():
            label = "link" if np.isnan(chart.quality).all() else words
            ends = list(chart.points[chart.links[chosen]])
            axes.add_collection(LineCollection(ends, colors=grey, lw=width * scale, ls=dashes, label=label))
        left &= ~chosen
