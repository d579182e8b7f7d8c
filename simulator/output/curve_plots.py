"""The plot of a behaviour's series: one run's, or a sweep's means."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table
from simulator.output.figures import DASHES, legend_below, new_figure

WIDE = 50  # the ratio of largest to smallest from which an axis is logarithmic


def is_wide(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and known.min() > 0 and known.max() >= WIDE * known.min()


def plain(words: object) -> str:
    """Or matplotlib would take dollar signs for mathematics."""
    return str(words).replace("$", r"\$")


def axis_label(words: str) -> str:
    """In lines that fit beside a plot."""
    return fill(plain(words), 30)


def shape_of(line: int) -> int:
    """Which dashes and marker it has. Colours come round again after ten lines, and then get other ones."""
    return (line + line // len(DASHES)) % len(DASHES)


def curve_figure(
    name: str, lines: Mapping[str, Table], theory: Mapping[str, Table], title: str = ""
) -> Figure:
    """Each line has `x` and `mean`, and may have a band from `low` to `high`. `title` is the legend's."""
    figure = new_figure(f"The behaviour's series {name}.")
    axes = figure.subplots()
    if is_wide(np.concatenate([line["mean"] for line in lines.values()])):
        axes.set_yscale("log")
    for number, (label, line) in enumerate(lines.items()):
        style: Any = {"color": f"C{number}", "label": label or "simulated"}
        axes.plot(
            line["x"],
            line["mean"],
            linestyle=DASHES[shape_of(number)],
            marker="o" * (len(line["x"]) == 1),
            **style,
        )
        if "low" in line:
            style["label"] = f"_{style['label']}, interval"
            axes.fill_between(line["x"], line["low"], line["high"], alpha=0.2, linewidth=0, **style)
    for line in theory.values():
        axes.plot(line["x"], line["mean"], "k--", linewidth=0.7, label="theory")
    steps = all(np.array_equal(line["x"], np.arange(len(line["x"]))) for line in lines.values())
    axes.set(xlabel="step" if steps else "the series' own x", ylabel=axis_label(name.replace("_", " ")))
    legend_below(figure, title)
    return figure
