"""Which columns of results a reader wants first."""

import re
from collections.abc import Iterable

import numpy as np

from simulator.base.arrays import Floats, Table
from simulator.output.labels import COSTS, OTHER_TOTALS

# The simulator's comparisons with exact consensus. They say nothing of how good the estimator is.
CHECKS = ("estimate_error", "consensus_error")
# Of the built-in behaviours, the figures that best say how far the answer is from the truth.
_MAIN_ERRORS = (
    "tracking_error",
    "squared_relative_error",
    "relative_error",
    "delay_error_rms",
    "truth_error_distributed",
    "squared_error_distributed",
    "leave_one_out_error",
)
MAIN_COSTS = ("transmissions", "sim_time", "joules")
ALIKE = 1e-4  # means that differ by less than this share are the same to a reader


def errors_first(names: Iterable[str]) -> list[str]:
    def rank(name: str) -> int:
        return _MAIN_ERRORS.index(name) if name in _MAIN_ERRORS else len(_MAIN_ERRORS) + ("error" not in name)

    return sorted(names, key=rank)


def differs(values: Floats, share: float = ALIKE) -> bool:
    known = values[np.isfinite(values)]
    return len(known) > 0 and bool(np.ptp(known) > share * np.abs(known).max() or len(known) < len(values))


def ranked_means(summary: Table, curves: Iterable[str] = ()) -> list[str]:
    """A sweep's means: the behaviour's own, the costs, and the checks. Entries of `curves` are left out."""
    drawn = set(curves)
    means = [name for name in summary if f"{name}_converged" in summary and f"{name}_low" in summary]
    means = [name for name in means if _vector_of(name) not in drawn and summary[f"{name}_runs"].any()]
    ours = [name for name in (*COSTS, *CHECKS, *OTHER_TOTALS) if name in means]
    own = errors_first(name for name in means if name not in ours and not name.endswith("_theory"))
    own = [each for name in own for each in (name, f"{name}_theory") if each in means]
    # Where the estimate is the plain result of consensus, its error is the check's.
    bare = "estimate_error" in means and set(map(_vector_of, own)) == {"estimate", "truth"}
    missed = ["estimate_error"] if bare and (summary["estimate_error"] > ALIKE).any() else []
    return list(dict.fromkeys([*missed, *own, *ours, *means]))


def _vector_of(entry: str) -> str:
    return re.sub(r"_\d+$", "", entry)


def is_minor(name: str, summary: Table) -> bool:
    """Whether it is a total that needs no plot of its own. Radios that never sleep all last alike."""
    awake = "mean_duty_cycle" in summary and not (summary["mean_duty_cycle"] < 1).any()
    return name in OTHER_TOTALS or (awake and name in COSTS and name not in MAIN_COSTS and name != "bytes")


def is_the_truth(name: str, summary: Table) -> bool:
    """Whether it only reflects the data: the truth, or an estimate that equals it at every point."""
    truth = name.replace("estimate", "truth")
    found = _vector_of(truth) == "truth" and truth in summary
    return found and np.allclose(summary[name], summary[truth], ALIKE, 0, True)


def with_main_costs(names: list[str], most: int) -> list[str]:
    """The first few, and the main costs however many come before them."""
    return [name for place, name in enumerate(names) if place < most or name in MAIN_COSTS]


def fell_short(runs: Table) -> Floats:
    """For each run, whether it ended but failed its checks. One that had none to fail did not."""
    return np.isin(runs["status"], ("inexact", "time_limit"))


def short_by_point(runs: Table, name: str, points: int) -> Floats:
    """How many such runs are in each point's mean of `name`."""
    return (fell_short(runs) & ~np.isnan(runs[name])).reshape(points, -1).sum(axis=1)
