"""The plot of a behaviour's series: one run's, or a sweep's means."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Table

WIDE = 50  # the ratio of largest to smallest from which an axis is logarithmic


def is_wide(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and known.min() > 0 and known.max() >= WIDE * known.min()


def plain(words: object) -> str:
    """Or matplotlib would take dollar signs for mathematics."""
    return str(words).replace("$", r"\$")


def curve_figure(name: str, lines: Mapping[str, Table], theory: Mapping[str, Table]) -> Figure:
    """Each line has `x` and `mean`, and may have a band from `low` to `high`."""
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    if is_wide(np.concatenate([line["mean"] for line in lines.values()])):
        axes.set_yscale("log")
    for colour, (label, line) in enumerate(lines.items()):
        axes.plot(line["x"], line["mean"], f"C{colour}" + "o" * (len(line["x"]) == 1), label=label)
        if "low" in line:
            axes.fill_between(
                line["x"], line["low"], line["high"], color=f"C{colour}", alpha=0.2, linewidth=0
            )
    for number, line in enumerate(theory.values()):
        axes.plot(line["x"], line["mean"], "k--", linewidth=1, label="theory" * (number == 0))
    steps = all(np.array_equal(line["x"], np.arange(len(line["x"]))) for line in lines.values())
    axes.set(xlabel="step" if steps else "x", ylabel=plain(name))
    if theory or any(lines):
        figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure
