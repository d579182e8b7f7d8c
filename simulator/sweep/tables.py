"""A sweep's tables: a row for each run, the means at each point, and the mean history."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.base.arrays import Floats, Table
from simulator.base.errors import InputError, suggest
from simulator.base.intervals import reach
from simulator.output.notebook import as_frame, showable
from simulator.output.row import TOTALS
from simulator.sweep.plan import Plan
from simulator.sweep.series import mean_curves
from simulator.sweep.worker import HISTORY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simulator.sweep.store import Store

TABLES = ("runs", "summary", "history", "series")
HISTORY_TIMES = 200
_GOOD = ("converged", "split", "tracked")


@dataclass(repr=False)
class SweepResults:
    """Each table maps column names to arrays, as `pandas.DataFrame` takes them."""

    axes: list[list[str]]  # the swept keys, grouped as they move
    metrics: list[str]  # the behaviour's numeric columns
    runs: Table
    summary: Table
    history: Table
    series: Table
    curves: list[str]  # the series that are drawn as curves, and not entry by entry
    resumed: int = 0
    meta: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def keys(self) -> list[str]:
        return [key for axis in self.axes for key in axis]

    @property
    def failed(self) -> int:
        return int(self.summary["failed"].sum())

    def frame(self, name: str = "summary") -> Any:
        """One of the tables as a pandas DataFrame."""
        if name not in TABLES:
            raise InputError(f"there is no table {name!r}. {suggest(name, TABLES, 'tables')}")
        return as_frame(getattr(self, name))

    def figures(self) -> dict[str, "Figure"]:
        """The plots, newly drawn, by the names of their files."""
        from simulator.sweep.plots import make_figures

        return showable(dict(make_figures(self)))

    def __repr__(self) -> str:
        from simulator.sweep.words import summarize_sweep

        return summarize_sweep(self)

    def _repr_html_(self) -> str:
        from simulator.sweep.words import sweep_as_html

        return sweep_as_html(self)


def tabulate(plan: Plan, store: "Store") -> SweepResults:
    # A swept key may share its name with a column of the results, as `nodes` does.
    def rows() -> Iterator[dict[str, Any]]:
        for point in plan.points:
            for run, row in store.rows(point.fingerprint, plan.runs):
                own = {
                    f"{name}_found" if name in point.labels else name: value for name, value in row.items()
                }
                yield {**point.labels, "run": run, **own, "command": plan.command(point, run)}

    runs = _columns(rows())
    runs |= {name: runs.pop(name) for name in ("failure", "command") if name in runs}
    numeric = [
        name for name, values in runs.items() if values.dtype != object and name not in (*plan.keys, "run")
    ]
    means, histories = [], []
    for index, point in enumerate(plan.points):
        own = {name: values[index * len(plan.runs) :][: len(plan.runs)] for name, values in runs.items()}
        good, failed = np.isin(own["status"], _GOOD), int((own["status"] == "failed").sum())
        row = {
            **point.labels,
            "runs": len(plan.runs) - failed,
            "converged": int(good.sum()),
            "failed": failed,
        }
        means.append(
            row | {key: value for name in numeric for key, value in _mean(name, own[name], good).items()}
        )
        if failed < len(plan.runs):
            curves = _mean_history(store.histories(point.fingerprint, plan.runs), np.nanmax(own["sim_time"]))
            histories += [
                point.labels | dict(zip(curves, row, strict=True))
                for row in zip(*curves.values(), strict=True)
            ]
    metrics = [name for name in numeric if name not in (*TOTALS, "drops", "nodes_found")]
    return SweepResults(plan.axes, metrics, runs, _columns(means), _columns(histories), *_series(plan, store))


def _series(plan: Plan, store: "Store") -> tuple[Table, list[str]]:
    parts: list[Table] = []
    labels, drawn = [], set()
    for point in plan.points:
        tables, names = mean_curves(partial(store.series, point.fingerprint, plan.runs))
        labels += [point.labels | {"series": name} for name in tables]
        parts += tables.values()
        drawn |= names
    lengths = [len(part["x"]) for part in parts]
    table = {name: np.repeat(column, lengths) for name, column in _columns(labels).items()}
    table |= {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
    return table, sorted(drawn)


def _columns(rows: Iterable[dict[str, Any]]) -> Table:
    cells: dict[str, list[Any]] = {}
    count = 0
    for row in rows:
        for name, value in row.items():
            column = cells.setdefault(name, [])
            column += [None] * (count - len(column)) + [value]
        count += 1
    return {name: _array(column + [None] * (count - len(column))) for name, column in cells.items()}


def _array(cells: list[Any]) -> Floats:
    if any(isinstance(cell, str) for cell in cells):
        return np.array([None if cell is None else str(cell) for cell in cells], object)
    return np.array(cells, np.int64 if all(isinstance(cell, int) for cell in cells) else float)


def _mean(name: str, values: Floats, good: Floats) -> dict[str, Any]:
    """The mean over the runs that have a value, with Student's interval."""
    known = ~np.isnan(values)
    values, count = values[known], int(known.sum())
    mean = float(values.mean()) if count else math.nan
    half = float(reach(values.std(ddof=1), count)) if count > 1 else math.nan
    ends = {f"{name}_low": mean - half, f"{name}_high": mean + half}
    return {name: mean, **ends, f"{name}_runs": count, f"{name}_converged": int(good[known].sum())}


def _mean_history(histories: Iterable[Floats], duration: float) -> dict[str, list[Any]]:
    """Each run counts with its latest sample, also after it has ended."""
    times = np.unique(np.linspace(0, duration, HISTORY_TIMES))
    totals, counts = np.zeros((2, len(HISTORY) - 1, len(times)))
    for history in histories:
        for row, values in enumerate(history[1:]):
            known = np.isfinite(values)
            latest = np.searchsorted(history[0, known], times.astype(np.float32), side="right")
            totals[row] += np.r_[0, values[known]][latest]
            counts[row] += latest > 0
    means = np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)
    return {
        "time": times.tolist(),
        "runs": counts[-1].astype(int).tolist(),
        **dict(zip(HISTORY[1:], means.tolist(), strict=True)),
    }
