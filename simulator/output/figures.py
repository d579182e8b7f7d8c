"""Figures fit for a paper's column, and their files: PNG, PDF, SVG, and the numbers as CSV."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, MaxNLocator, NullFormatter

from simulator.base.errors import blame
from simulator.output.plot_data import plot_data
from simulator.output.svg import svg_of
from simulator.output.tables import write_table
from simulator.output.words import CAPTIONS

COLUMN, TWO_COLUMNS = 3.5, 7.16  # inches
HEIGHT = 2.7
LINE = 58  # letters of a legend that fit across a column
MOST_VECTORS = 5000  # dots, cells or strokes of one kind, beyond which a PDF or an SVG holds them as pixels
EXACT = 1e-16  # where a logarithmic axis shows zero
MARKERS = "osD^vP<X>*"
# The first seven are Okabe and Ito's, which readers who are colour-blind can tell apart.
_COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000 #882255 #999933 #777777"
DASHES: list[Any] = [
    *("-", "--", "-.", ":"),
    *((0, dashes) for dashes in ((7, 2), (4, 1, 1, 1, 1, 1), (2, 2), (7, 1, 2, 1), (1, 3), (4, 4))),
]
STYLE: Any = {
    "axes.prop_cycle": cycler(color=_COLOURS.split(), linestyle=DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "axes.formatter.limits": (-4, 5),
    "figure.titlesize": 8,
    "figure.labelsize": 8,
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 2.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "savefig.dpi": 240,
    "pdf.fonttype": 42,  # TrueType: publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text, not outlines
    "svg.hashsalt": "motesim",  # or each file would get other ids
}


def plain(words: object) -> str:
    """Or matplotlib would take dollar signs for mathematics."""
    return str(words).replace("$", r"\$")


def new_figure(caption: str = "", height: float = HEIGHT) -> Figure:
    """A figure's label is its caption."""
    figure = Figure((COLUMN, height), layout="constrained")
    figure.set_label(caption)
    return figure


def new_panels(titles: list[str], caption: str = "") -> tuple[Figure, list[Any]]:
    """On the same scales. Up to three stand in one column, and more are spread over two."""
    across = math.ceil(math.sqrt(len(titles))) if len(titles) > 3 else 1
    down = math.ceil(len(titles) / across)
    figure = new_figure(caption, max(HEIGHT, 0.7 + 1.7 * down))
    figure.set_figwidth(COLUMN if across == 1 else TWO_COLUMNS)
    panels = list(figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).flat)
    for spare in range(len(titles), len(panels)):
        panels[spare].remove()
        panels[spare - across].tick_params(labelbottom=True)
    for axes, title in zip(panels, titles, strict=False):
        room = LINE if across == 1 else 2 * LINE // across - 6
        parts = title.split(", ") if len(title) > room else [title]
        axes.set_title("\n".join(fill(part, room) for part in parts), fontsize=7)
    return figure, panels[: len(titles)]


def label_panels(panels: list[Any], x: str, y: str) -> None:
    """Each gets both, for the file of its numbers, but only those at the edges show them."""
    down, across = panels[0].get_gridspec().get_geometry()
    for place, axes in enumerate(panels):
        axes.set(
            xlabel=fill(plain(x), 44 if across == 1 else 24), ylabel=fill(plain(y), 30 if down == 1 else 22)
        )
        axes.xaxis.label.set_visible(place + across >= len(panels))
        axes.yaxis.label.set_visible(axes.get_subplotspec().is_first_col())


def legend_below(figure: Figure, title: str = "") -> None:
    """One for all panels, in as many columns as fit. The figure grows to hold it."""
    entries = {
        fill(label, LINE - 9): handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        line = int(LINE * figure.get_figwidth() / COLUMN)
        columns, title = max(1, line // (9 + max(map(len, entries)))), fill(title, line)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, title=title)
        lines = len(entries) // columns + len(title.splitlines()) + "".join(entries).count("\n")
        figure.set_figheight(figure.get_figheight() + 0.15 * lines)


def save_figures(folder: Path, figures: Iterable[tuple[str, Figure]]) -> None:
    """They come in order of importance, which the list of captions keeps."""
    captions = {}
    with rc_context(STYLE):
        for name, figure in figures:
            try:
                _save(folder, name, figure)
            except (ValueError, TypeError) as error:  # such as a label whose mathematics does not parse
                raise blame(error, f"while drawing {name}.png") from error
            captions[name] = figure.get_label()
    (folder / CAPTIONS).write_text(json.dumps(captions, indent=2) + "\n", "utf-8")


def _save(folder: Path, name: str, figure: Figure) -> None:
    write_table(folder / f"{name}.plot.csv", plot_data(figure))
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _shorten_logarithmic_labels(axis)
        for collection in axes.collections:
            values = collection.get_array()
            count = values.size if values is not None else len(collection.get_paths())
            if max(count, len(collection.get_offsets())) > MOST_VECTORS:  # type: ignore[arg-type]
                collection.set_rasterized(True)
    figure.savefig(folder / f"{name}.png")
    figure.set_layout_engine(None)  # laying out takes longer than drawing, so it is done once
    figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    (folder / f"{name}.svg").write_text(svg_of(figure), "utf-8")


def _shorten_logarithmic_labels(axis: Any) -> None:
    """Over a decade or two, matplotlib would label one tick, or write 2.5 with a power of ten."""
    low, high = sorted(axis.get_view_interval())
    untouched = type(axis.get_major_formatter()) is LogFormatterSciNotation
    if axis.get_scale() == "log" and untouched and low > 1e-4 and high < min(100 * low, 1e5):
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5, steps=[1, 2, 5])
        )
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
