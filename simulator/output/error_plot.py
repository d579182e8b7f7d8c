"""The nodes' error against time and against frames."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from simulator.base.arrays import Floats, Table
from simulator.output.figures import EXACT, legend_below, new_figure
from simulator.simulation.results import applied_tolerance

MOST_PHASES = 12  # that are numbered


def error_figure(history: Table, relative: bool) -> Figure:
    known, phase = np.isfinite(history["error_rms"]), np.nan_to_num(history["phase"], nan=-1)
    figure = new_figure(_caption(history, phase[known]), 3.8)
    panels = figure.subplots(2, sharey=True)
    rows = _in_stretches(known, phase)
    for axes, column, label in zip(
        panels, ("time", "transmissions"), ("time (s)", "frames sent"), strict=True
    ):
        x = _at(history[column], rows)
        for name, words, style in (
            ("error_max", "worst node", "C1-"),
            ("error_rms", "root mean square", "C0--"),
        ):
            _line(axes, x, np.maximum(_at(history[name], rows), EXACT), style, words)
        allowed = _at(applied_tolerance(history), rows)
        if len(levels := np.unique(applied_tolerance(history)[known])) == 1 and levels[0] > 0:
            axes.axhline(levels[0], color="k", linestyle=":", label="tolerance")
        elif np.isfinite(allowed).any():
            _line(axes, x, np.maximum(allowed, EXACT), "k:", "tolerance")
        axes.set(xlabel=label, yscale="log" if known.any() else "linear", xlim=(0, None))
        axes.set_ylabel("relative error" if relative else "error (unit of the data)")
        axes.grid(color="0.92", linestyle="-")
    panels[1].xaxis.set_major_formatter(EngFormatter(sep=""))
    if 1 < len(numbers := np.unique(phase[known & (phase >= 0)])) <= MOST_PHASES:
        starts = [history["time"][known & (phase == number)][0] for number in numbers]
        above = panels[0].secondary_xaxis("top")
        above.set_xticks(starts, [f"{number:g}" for number in numbers])
        above.set_xlabel("start of phase")
    if known.any():
        legend_below(figure)
    else:
        panels[0].text(0.5, 0.5, "no estimate to compare", ha="center", transform=panels[0].transAxes)
    return figure


def _caption(history: Table, phases: Floats) -> str:
    caption = "The nodes' error, against time and against the frames that the network has sent."
    if (phases >= 0).any():
        caption += " During a phase of consensus, it is the distance from that phase's exact result."
    if (phases < 0).any():
        caption += " Outside phases, it" if (phases >= 0).any() else " It"
        caption += " is the error of the nodes' latest estimates."
        if len(phases) == 1:
            caption += " They came only at the end. For a curve, report them on the way, or record the steps."
    return caption + f" An error of 0 is drawn at {EXACT:g}." * bool((history["error_rms"] < EXACT).any())


def _in_stretches(known: Any, phase: Floats) -> Any:
    """The known rows, phase by phase, with -1 wherever a line must break."""
    stretch = np.where(phase >= 0, phase, -1 - np.cumsum(phase >= 0))
    rows = np.flatnonzero(known)[np.argsort(stretch[known], kind="stable")]
    return np.insert(rows, np.flatnonzero(np.diff(stretch[rows])) + 1, -1)


def _at(column: Floats, rows: Any) -> Floats:
    return np.where(rows < 0, np.nan, column[rows])


def _line(axes: Any, x: Floats, y: Floats, style: str, label: str) -> None:
    """A point with no neighbour gets a marker, or it would not show."""
    missing = np.r_[True, np.isnan(y), True]
    alone = np.flatnonzero(missing[:-2] & missing[2:] & ~missing[1:-1]).tolist()
    marker = {"C1-": "o", "C0--": "x"}.get(style, "_") if alone else ""
    axes.plot(x, y, style, marker=marker, markevery=alone or None, label=label)
