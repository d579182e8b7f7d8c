"""Results and progress as a notebook shows them. Nothing here needs IPython or pandas until it is used."""

import io
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

from simulator.base.arrays import Table
from simulator.base.errors import InputError, suggest
from simulator.output.folder import TABLES
from simulator.output.progress import Reporter
from simulator.output.words import run_facts
from simulator.scenario.model import Scenario
from simulator.simulation.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REDRAW_EVERY = 0.3  # seconds


@dataclass(repr=False)
class ShownResults(Results):
    """What `simulator.run` returns: the results, with the means to look at them."""

    _scenario: Scenario = field(kw_only=True)

    @classmethod
    def of(cls, results: Results, scenario: Scenario) -> "ShownResults":
        return cls(**{key.name: getattr(results, key.name) for key in fields(results)}, _scenario=scenario)

    def frame(self, name: str = "nodes") -> Any:
        """One of the tables, ours or the behaviour's, as a pandas DataFrame."""
        if name in self.tables:
            return as_frame(self.tables[name])
        if name not in TABLES:
            raise InputError(
                f"there is no table {name!r}. {suggest(name, [*TABLES, *self.tables], 'tables')}"
            )
        return as_frame(getattr(self, name))

    def figures(self) -> dict[str, "Figure"]:
        """The plots, newly drawn, by the names of their files."""
        from simulator.output.plots import make_figures

        return showable(make_figures(self, self._scenario))

    def _repr_html_(self) -> str:
        rows = [*run_facts(self.summary), *[("results", str(self.folder))] * bool(self.folder)]
        return html_table(rows, "left")


def as_frame(table: Table) -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError(
            "DataFrames need pandas. Install it, or use the tables as dicts of arrays."
        ) from None
    return pandas.DataFrame(table)


def html_table(rows: Iterable[Iterable[str]], align: str, header: Iterable[str] = ()) -> str:
    def line(cells: Iterable[str], tag: str) -> str:
        return "".join(f'<{tag} style="text-align:{align}">{escape(cell)}</{tag}>' for cell in cells)

    lines = [line(header, "th"), *(line(row, "td") for row in rows)]
    body = "".join(f"<tr>{text}</tr>" for text in lines if text)
    # The classes keep a notebook from typesetting a name such as $x$.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def showable(figures: Mapping[str, "Figure"]) -> dict[str, "Figure"]:
    """A notebook knows how to show a figure only after pyplot has made one."""
    for figure in figures.values():
        vars(figure)["_repr_png_"] = partial(_as_png, figure)
    return dict(figures)


def _as_png(figure: "Figure") -> bytes:
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class NotebookBar(Reporter):
    """Plain HTML, so it needs no widgets. It appears once there has been some waiting, and then goes."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._started = self._drawn = time.monotonic()

    def draw(self, text: str, share_done: float) -> None:
        if (now := time.monotonic()) > self._drawn + REDRAW_EVERY:
            self._drawn = now
            self._show(
                f'<progress value="{share_done:.3f}"></progress> {escape(text)} {now - self._started:.0f} s'
            )

    def _show(self, html: str) -> None:
        from IPython.display import display

        if self._handle:
            self._handle.update({"text/html": html}, raw=True)
        else:
            self._handle = display({"text/html": html}, raw=True, display_id=True)

    def __enter__(self) -> "NotebookBar":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._handle:
            self._show("")
