"""What a sweep's page says: the means, their paired differences, and the runs that need a look."""

import math
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import Floats, Table
from simulator.base.intervals import CONFIDENCE, SHORT, reach
from simulator.output.labels import in_words
from simulator.output.measures import (
    differs,
    fell_short,
    is_the_truth,
    ranked_means,
    short_by_point,
    with_main_costs,
)
from simulator.output.tables import read_table
from simulator.report.answer import number

MOST_POINTS, MOST_MEANS, MOST_PAIRED_MEANS, MOST_RUNS = 500, 40, 12, 100
MOST_PAIRS = 600  # of points; past that, only the first few points serve as bases


class Cell(NamedTuple):
    text: str
    reach: str = ""
    short: int = 0  # runs behind it that did not converge
    clear: bool = False  # a difference whose interval leaves out 0


def curve_names(series: Table, summary: Table) -> list[str]:
    """The series that are drawn as curves: all but short vectors, whose entries have means of their own."""
    names = dict.fromkeys(series["series"].tolist()) if series else {}
    return sorted(name for name in names if f"{name}_0" not in summary or f"{name}_{SHORT}" in summary)


def describe_sweep(folder: Path) -> dict[str, Any]:
    runs, summary = (read_table(folder / f"{name}.csv") for name in ("runs", "summary"))
    series = read_table(folder / "series.csv") if (folder / "series.csv").exists() else {}
    keys, count = list(summary)[: list(summary).index("runs")], len(summary["runs"])
    means = ranked_means(summary, curve_names(series, summary))
    varied = with_main_costs([name for name in means if count == 1 or differs(summary[name])], MOST_MEANS)
    points = [
        [number(summary[key][[row]].tolist()[0]) for key in keys] for row in range(min(count, MOST_POINTS))
    ]
    labels = [", ".join(map(" = ".join, zip(keys, point, strict=True))) for point in points]
    statuses, each = Counter(runs["status"].tolist()), len(runs["run"]) // count
    columns = [_means(runs, summary, name) for name in varied]
    paired = with_main_costs([name for name in varied if not name.endswith("_theory")], MOST_PAIRED_MEANS)
    troubled = np.r_[np.flatnonzero(runs["status"] == "failed"), np.flatnonzero(fell_short(runs))]
    return {
        "keys": keys,
        "count": count,
        "each": each,
        "confidence": f"{CONFIDENCE:.0%}",
        "statuses": _tally(statuses),
        "tone": "failed" if len(troubled) else "doubtful" if statuses["unchecked"] else "good",
        "finding": _finding(
            runs, summary, [name for name in varied if not is_the_truth(name, summary)], labels
        ),
        "means": [(name, in_words(name, summary)) for name in varied],
        "rows": [
            (
                point,
                _tally(Counter(runs["status"][row * each :][:each].tolist())),
                [cells[row] for cells in columns],
            )
            for row, point in enumerate(points)
        ],
        "alike": [
            (in_words(name, summary), _means(runs, summary, name)[0])
            for name in means
            if count > 1 and not differs(summary[name])
        ],
        "paired": [(name, in_words(name, summary)) for name in paired],
        "bases": [
            (
                labels[base],
                [
                    (point, [_difference(runs, name, count, row, base) for name in paired])
                    for row, point in enumerate(points)
                    if row != base
                ],
            )
            for base in range(min(len(points), MOST_PAIRS // len(points)) if count > 1 and paired else 0)
        ],
        "troubled": len(troubled),
        "troubles": [_run(runs, row) for row in troubled[:MOST_RUNS].tolist()],
        "examples": [_run(runs, row * each) for row in range(len(points))],
    }


def _tally(statuses: Counter[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())


def _cell(mean: float, half: float, short: int, sign: bool = False) -> Cell:
    if math.isnan(mean):
        return Cell("none")
    text = "+" * (sign and mean > 0) + number(mean, 4)
    return Cell(text, number(half, 2) if half > 1e-12 * abs(mean) else "", short, sign and abs(mean) > half)


def _means(runs: Table, summary: Table, name: str) -> list[Cell]:
    short = short_by_point(runs, name, len(summary[name]))
    rows = zip(
        summary[name].tolist(),
        (summary[f"{name}_high"] - summary[name]).tolist(),
        short.tolist(),
        strict=True,
    )
    return [_cell(*row) for row in rows]


def _difference(runs: Table, name: str, points: int, row: int, base: int) -> Cell:
    """Run k has the same random streams at every point, so the runs are subtracted in pairs."""
    each = len(runs[name]) // points
    one, other = (slice(each * point, each * (point + 1)) for point in (row, base))
    gaps: Floats = runs[name][one] - runs[name][other]
    short = fell_short({"status": runs["status"][one]}) | fell_short({"status": runs["status"][other]})
    if not (count := int((known := np.isfinite(gaps)).sum())):
        return Cell("none")
    half = float(reach(gaps[known].std(ddof=1), count)) if count > 1 else math.nan
    return _cell(float(gaps[known].mean()), half, int(short[known].sum()), sign=True)


def _finding(runs: Table, summary: Table, varied: list[str], labels: list[str]) -> dict[str, Any] | None:
    """The range of the first mean. Whether low is good is for the reader to say."""
    if (
        not varied
        or not 1 < len(summary["runs"]) == len(labels)
        or np.isnan(means := summary[varied[0]]).all()
    ):
        return None
    ends = {"lowest": int(np.nanargmin(means)), "highest": int(np.nanargmax(means))}
    cells = _means(runs, summary, varied[0])
    return {
        "name": in_words(varied[0], summary),
        "ends": [(words, cells[row], labels[row]) for words, row in ends.items()],
    }


def _run(runs: Table, row: int) -> dict[str, Any]:
    found = {
        name: runs[name][row] if name in runs else "" for name in ("run", "status", "failure", "command")
    }
    return found | {"row": row + 1}
