"""The first screen of a run's page: the answer, how good it is, and what it cost."""

import re
from typing import Any, NamedTuple

import numpy as np

from simulator.base.errors import listed
from simulator.output.labels import in_words
from simulator.output.measures import CHECKS, errors_first
from simulator.output.words import duration, is_tracking, run_facts
from simulator.report.saved_run import SavedRun
from simulator.simulation.results import applied_tolerance

MOST_ERRORS = 3
MOST_ENTRIES = 4


class Card(NamedTuple):
    title: str
    figure: str
    meaning: str
    lines: list[tuple[str, str]]


def number(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{listed((number(each, min(digits, 4)) for each in value), MOST_ENTRIES)}]"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "none" if value is None else str(value)
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def cards(run: SavedRun) -> list[Card]:
    return [_answer(run), _accuracy(run), _cost(run.summary)]


def _answer(run: SavedRun) -> Card:
    metrics, lines = run.summary["metrics"], []
    if "lower" in metrics and "upper" in metrics:
        lines.append(("interval", f"{number(metrics['lower'], 4)} to {number(metrics['upper'], 4)}"))
    lines += [
        (name.replace("_", " "), number(metrics[name]))
        for name in ("standard_error", "truth", "centralized")
        if metrics.get(name) is not None
    ]
    if metrics.get("estimate") is not None:
        return Card("Answer", number(metrics["estimate"]), "the nodes' estimate", lines)
    main = run.nodes["group"] == 0
    entries = [run.nodes[name][main] for name in run.nodes if re.fullmatch(r"estimate(_\d+)*", name)]
    entries = [known for values in entries if len(known := values[np.isfinite(values.astype(float))])]
    if not entries:
        return Card("Answer", "none", "no node ended with an estimate", lines)
    if len(entries) > 1:
        medians = [float(np.median(values)) for values in entries]
        return Card("Answer", number(medians), "the median of the nodes' last estimates", lines)
    low, high = (number(float(end), 4) for end in (entries[0].min(), entries[0].max()))
    if low == high:
        return Card("Answer", number(float(np.median(entries[0]))), "the nodes' last estimate", lines)
    return Card("Answer", f"{low} to {high}", "each node has its own estimate: see the table of nodes", lines)


def _limits(run: SavedRun) -> dict[str, float]:
    """The error that each check allowed, where the run kept it."""
    limits, history = dict(run.about.get("limits", {})), run.history
    tolerances = applied_tolerance(history)
    allowed = set(tolerances[~np.isnan(history["phase"] + tolerances)].tolist())
    return ({"consensus_error": allowed.pop()} if len(allowed) == 1 else {}) | limits


def _against_limit(run: SavedRun, name: str) -> str:
    value, limits = run.summary["metrics"].get(name), _limits(run)
    found = "unknown, for want of an estimate" if value is None else number(value, 3)
    return found + (f" ({number(limits[name], 3)} allowed)" if name in limits else "")


def _accuracy(run: SavedRun) -> Card:
    metrics, limits = run.summary["metrics"], _limits(run)
    checks = [name for name in dict.fromkeys([*CHECKS, *limits]) if name in metrics]
    checks = [name for name in checks if limits.get(name) != 0 or metrics[name] != 0]  # no fault to count
    own = [
        name
        for name in errors_first(metrics)
        if "error" in name
        and name not in (*checks, "standard_error")
        and isinstance(metrics[name], int | float)
        and not name.endswith("_theory")
        and name.removeprefix("squared_") not in {*metrics} - {name}
    ][:MOST_ERRORS]
    lines = [(in_words(name, metrics), number(metrics[name], 3)) for name in own]
    lines += [(in_words(name, metrics), _against_limit(run, name)) for name in checks]
    if not lines:
        return Card("Accuracy", "not measured", "the behaviour gave nothing to compare with", [])
    first = [*own, *checks][0]
    allowed = f"; {number(limits[first], 3)} is allowed" if first in limits else ""
    figure = "unknown" if metrics[first] is None else number(metrics[first], 3)
    return Card("Accuracy", figure, in_words(first, metrics) + allowed, lines[1:])


def _cost(summary: dict[str, Any]) -> Card:
    facts, size, joules = (
        dict(run_facts(summary | {"metrics": {}})),
        summary["nodes"],
        summary["joules"]["total"],
    )
    lines = [
        ("time", duration(summary["sim_time"])),
        ("energy", f"{number(joules, 4)} J, or {number(joules / size, 3)} J a node"),
        *((name, facts[name]) for name in ("duty cycle", "life") if name in facts),
    ]
    each = f"{number(summary['transmissions'] / size, 3)} a node, and {summary['bytes']:,} bytes in all"
    return Card("Cost", f"{summary['transmissions']:,} frames", each, lines)


def reasons(run: SavedRun) -> list[str]:
    """Why a run failed, as far as its files tell."""
    summary, nodes = run.summary, run.nodes
    found = [summary["reason"]] if "reason" in summary else []
    if summary["status"] not in ("inexact", "time_limit"):
        return found
    for name in run.about.get("failed", ()):
        found.append(f"{in_words(name, summary['metrics'])}: {_against_limit(run, name)}")
    unfinished = nodes["id"][np.isnan(nodes["finished_at"].astype(float)) & (nodes["group"] >= 0)]
    if len(unfinished) and not is_tracking(summary):
        found.append(f"these nodes had not finished at {duration(summary['sim_time'])}: {listed(unfinished)}")
    return found
