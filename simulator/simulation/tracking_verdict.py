"""The status, figures and tables of a run that tracks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simulator.base.errors import listed
from simulator.simulation.scoring import Verdict
from simulator.simulation.stepping import Simulation
from simulator.simulation.tracking import Picture
from simulator.simulation.tracking_log import ALONE, SQUARES, TRUTH, Course

HOUR = 3600.0
START_UP = 0.1  # of the run, which `settled_error` leaves out
LEAST_COVERAGE = 0.5


class Film(NamedTuple):
    """What the plots need, beside the table."""

    label: str
    is_field: bool
    pictures: list[Picture]


def judge_tracking(simulation: Simulation, verdict: Verdict) -> None:
    """Replaces a verdict's status and history, and adds to the rest."""
    onlooker, network = simulation.onlooker, simulation.network
    courses = [log.close(np.array(onlooker.times)) for log in onlooker.logs]
    verdict.reason = next(_faults(simulation, courses, verdict), None)
    verdict.status = (
        "inexact" if verdict.reason else "split" if len(simulation.live.groups) > 1 else "tracked"
    )
    first, hours = courses[0], simulation.clock.now / HOUR or math.nan
    metrics: dict[str, Any] = {
        "tracking_error": _rms(first.overall()),
        "settled_error": _rms(first.overall(start=START_UP * first.times[-1])),
        "alone_error": _rms(first.overall(ALONE)),
        "lag": first.lag(),
        "coverage": _coverage(first),
    }
    if first.is_field:
        metrics["field_spread"] = _rms(first.spread[first.holders > 0])
    metrics["frames_per_hour"] = int(simulation.kernel.status.transmissions) / hours
    verdict.metrics = metrics | verdict.metrics
    with np.errstate(invalid="ignore"):
        own = np.sqrt(onlooker.squares / onlooker.counts)[network.node_at]
    if "tracking_error" not in simulation.journal.reports.latest:
        verdict.columns = {"tracking_error": own} | verdict.columns
    tables = {"tracking" + f"_{n + 1}" * (n > 0): course.table() for n, course in enumerate(courses)}
    film = Film(
        onlooker.target.label if onlooker.target else "tracked value", first.is_field, onlooker.pictures
    )
    score = verdict.score
    verdict.score = replace(
        score, tables={**score.tables, **tables}, objects={**score.objects, "tracking": film}
    )
    rows = first.times.searchsorted([picture.sample.time for picture in onlooker.pictures])
    verdict.history = [
        picture.sample._replace(error_rms=rms, error_max=largest)
        for picture, rms, largest in zip(
            onlooker.pictures, first.errors()[rows], first.largest[rows], strict=True
        )
    ] or simulation.history.samples[-1:]


def add_energy(summary: dict[str, Any]) -> None:
    """To the metrics, once the joules are known."""
    hours = summary["sim_time"] / HOUR
    summary["metrics"]["joules_per_hour"] = summary["joules"]["total"] / hours if hours else None


def _faults(simulation: Simulation, courses: list[Course], verdict: Verdict) -> Iterator[str]:
    if not simulation.live.groups:
        yield "no node is up at the end"
    if lacking := simulation.onlooker.lacking:
        names = listed(dict.fromkeys(simulation.network.id_of[node] for node in lacking))
        yield f"these nodes held no estimate at the end: {names}"
    for number, course in enumerate(courses):
        where = f" in track {number + 1}" * (len(courses) > 1)
        if not course.holders.any():
            yield f"no node ever held an estimate that could be compared with the truth{where}"
        if (coverage := _coverage(course)) < LEAST_COVERAGE:
            yield f"nodes held an estimate for only {coverage:.0%} of the time{where}"
        errors, alone = course.overall(SQUARES), course.overall(ALONE)
        # Where all nodes read the same, going alone has no error at all.
        rounding = 1e-12 * np.nan_to_num(np.abs(course.blocks[TRUTH])).max(axis=0)
        for entry in np.flatnonzero(~(errors <= alone + rounding))[:1]:
            where += f" in entry {entry}" * (len(errors) > 1)
            yield (
                f"the nodes were {errors[entry]:.3g} off{where}, and going alone is {alone[entry]:.3g} off. "
                "A shorter consensus.period follows faster"
            )
    for name, (error, allowed) in verdict.score.checks.items():
        if not error <= allowed:
            yield f"the check {name} failed"


def _coverage(course: Course) -> float:
    return float(course.holders.sum() / (course.expected.sum() or math.nan))


def _rms(values: Any) -> float:
    return math.sqrt(np.mean(np.square(values))) if len(values) else math.nan
