"""The plot of a behaviour's series: one run's, or a sweep's means."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.figures import DASHES, label_panels, legend_below, new_panels

WIDE = 50  # the ratio of largest to smallest from which an axis is logarithmic
Curves = Mapping[str, Table]  # by label. Each has `x` and `mean`, and may have a band from `low` to `high`


def is_wide(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and known.min() > 0 and known.max() >= WIDE * known.min()


def shape_of(line: int) -> int:
    """Which dashes and marker it has. Colours come round again after ten lines, and then get other ones."""
    return (line + line // len(DASHES)) % len(DASHES)


def curve_figure(
    name: str, panels: Mapping[str, Curves], theory: Mapping[str, Curves], title: str = ""
) -> Figure:
    """`panels` and `theory` go by the panel's title, and `title` is the legend's."""
    figure, grid = new_panels(list(panels), f"The behaviour's series {name}.")
    lines = [line for curves in panels.values() for line in curves.values()]
    labels = list(dict.fromkeys(label for curves in panels.values() for label in curves))
    if is_wide(np.concatenate([line["mean"] for line in lines])):
        grid[0].set_yscale("log")
    for axes, (panel, curves) in zip(grid, panels.items(), strict=True):
        for label, line in curves.items():
            _draw_curve(axes, line, label or "simulated", labels.index(label))
        for line in theory.get(panel, {}).values():
            axes.plot(line["x"], line["mean"], "k--", linewidth=0.7, label="theory")
    steps = all(np.array_equal(line["x"], np.arange(len(line["x"]))) for line in lines)
    label_panels(grid, "step" if steps else "the series' own x", name.replace("_", " "))
    legend_below(figure, title)
    return figure


def _draw_curve(axes: Any, line: Table, label: str, number: int) -> None:
    x, colour, dashes = line["x"], f"C{number}", DASHES[shape_of(number)]
    axes.plot(x, line["mean"], color=colour, linestyle=dashes, marker="o" * (len(x) == 1), label=label)
    if "low" in line:
        band = f"_{label}, interval"
        axes.fill_between(x, line["low"], line["high"], color=colour, alpha=0.2, linewidth=0, label=band)
