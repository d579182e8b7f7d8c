"""For a sweep of runs that track: the error against the power that it takes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from simulator.output.figures import DASHES, MARKERS, legend_below, new_figure
from simulator.output.labels import in_words
from simulator.sweep.lines import lines_of
from simulator.sweep.tables import SweepResults

MOST_MARKS = 100
_SIDES = ((1, 1), (-1, -1), (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1))
Mark = tuple[str, tuple[float, float], str]  # its words, its point and its colour


def error_against_energy(results: SweepResults) -> Figure:
    """Keys that hold only words tell the lines apart, and the others run along them."""
    table, figure = results.summary, new_figure(height=3.0)
    axes, errors = figure.subplots(), table["settled_error"]
    power = table["joules_per_hour"] / table["nodes"] / 3.6
    worded = [key for key in results.keys if not any(_is_number(value) for value in table[key])]
    along = [key for key in results.keys if key not in worded]
    lines, marks = lines_of(table, [worded]), []
    for label, rows in lines.panels[""].items():
        rows = rows[np.argsort(power[rows])]
        kinds = (list(dict.fromkeys(table[key])).index(table[key][rows[0]]) % 10 for key in worded)
        *_, dashes, colour = 0, 0, *kinds
        style = f"C{colour}{MARKERS[colour]}"
        axes.plot(power[rows], errors[rows], style, linestyle=DASHES[dashes], label=label or "simulated")
        for row in rows[np.isfinite(power[rows] + errors[rows])]:
            values = ", ".join(f"{float(table[key][row]):g}" for key in along if _is_number(table[key][row]))
            marks.append((values, (power[row], errors[row]), f"C{colour}"))
    alone = float(np.nanmean(table["alone_error"]))
    axes.axhline(alone, color="0.5", linestyle=":", label="a node that goes alone")
    axes.set(xlabel="mean power of a node (mW)", ylabel=in_words("settled_error", table))
    if (power > 0).any() and (errors > 0).any():
        axes.set(xscale="log", yscale="log")
    figure.set_label(
        "The tracking error after the start, against the power that it takes."
        + f" Points are marked with {' or '.join(along)}, where there is room." * bool(along)
    )
    axes.margins(0.08)
    axes.grid(color="0.92")
    legend_below(figure, lines.title)
    _place(axes, marks[:MOST_MARKS])
    return figure


def _place(axes: Any, marks: list[Mark]) -> None:
    """Each goes on the first side of its point where it covers no point and no other mark."""
    axes.figure.draw_without_rendering()
    radius = 2 * axes.figure.dpi / 72
    taken = [Bbox([axes.transData.transform(point)] * 2).padded(radius) for _, point, _ in marks]
    for words, point, colour in marks:
        for right, up in _SIDES:
            style = {"ha": ("center", "left", "right")[right], "va": ("center", "bottom", "top")[up]}
            offset = 3 * right, 2.5 * up
            mark = axes.annotate(words, point, offset, textcoords="offset points", size=6, c=colour, **style)
            if not (box := mark.get_window_extent()).count_overlaps(taken):
                mark.set_in_layout(False)
                taken.append(box)
                break
            mark.remove()


def _is_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False
