"""Judges a run against exact consensus. The status never rests on what the nodes believe."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.base.accuracy import error_scale, relative_errors, rms_and_max, worst_error
from simulator.base.arrays import Floats
from simulator.base.errors import blame
from simulator.plugins.behaviour import Score
from simulator.simulation.history import Sample, worst_by_node
from simulator.simulation.outcome import Outcome, Tally
from simulator.simulation.stepping import Simulation

log = logging.getLogger("motesim")
_TAKEN = ("network", "error", "nodes", "links", "history", "reports", "log", "report", "replay")


class Group:
    """What `score` may know about one group of connected nodes. Arrays follow the order of `ids`."""

    def __init__(self, simulation: Simulation, nodes: NDArray[Any]) -> None:
        self._simulation, network = simulation, simulation.network
        self.rows = np.sort(network.row[nodes])  # its nodes' places in the deployment
        self.size = len(self.rows)
        self.tolerance = simulation.scenario.consensus.tolerance
        self.has_reading = simulation.knowledge.has_reading[self.rows]
        self.truth = simulation.setup.truth
        self._nodes: list[int] = network.node_at[self.rows].tolist()

    @cached_property
    def ids(self) -> list[str]:
        return [self._simulation.network.id_of[node] for node in self._nodes]

    @cached_property
    def roles(self) -> list[str | None]:
        return list(map(self._simulation.cast.name_of, self._nodes))

    @cached_property
    def readings(self) -> Any:
        """Those of the nodes that have one."""
        readings, rows = self._simulation.setup.readings, self.rows[self.has_reading]
        return readings[rows] if isinstance(readings, np.ndarray) else [readings[row] for row in rows]

    @cached_property
    def adjacency(self) -> Any:
        """A sparse matrix with 1 between neighbours."""
        return self._simulation.live.adjacency[self._nodes][:, self._nodes]

    @cached_property
    def memories(self) -> list[Any]:
        """What each node left in `sensor.memory`."""
        return [self._simulation.crew.sensors[node].memory for node in self._nodes]

    def reported(self, name: str) -> NDArray[Any]:
        """Each node's latest report of `name`, or NaN."""
        return self._simulation.journal.reports.final(name, self._nodes)

    def reports(self, name: str) -> tuple[Floats, NDArray[Any]]:
        """The times and the values of all its nodes' reports of `name`, in the order they came."""
        reports, members = self._simulation.journal.reports, set(self._nodes)
        found = [each for each in reports.all if name in each.names and each.node in members]
        return np.array([each.time for each in found]), reports.stack(
            name, [each.get(name) for each in found]
        )

    def recorded(self) -> Floats:
        """The values that `iterate` recorded, as [node, record, entry]. NaN for steps that were not taken."""
        return self._records[..., :-1]

    @cached_property
    def _records(self) -> Floats:
        """Each row ends with its time."""
        by_node = [self._simulation.steps.records.get(node, []) for node in self._nodes]
        widths = {rows.shape[1] for calls in by_node for rows in calls}
        if len(widths) > 1:
            raise ValueError("calls of iterate recorded vectors of different lengths. Record only one kind.")
        records = np.full(
            (self.size, max(sum(map(len, calls)) for calls in by_node), max(widths, default=1)), math.nan
        )
        for row, calls in zip(records, by_node, strict=True):
            if calls:
                row[: sum(map(len, calls))] = np.concatenate(calls)
        return records

    def consensus(self, phase: int) -> Any:
        """The exact result of a phase, counted from 0, or None if some node never entered it."""
        outcome, row = self._find(phase)
        return outcome and outcome.call.result(outcome.exact[row])

    def size_in(self, phase: int) -> int:
        """How many nodes that result is for. It differs from `size` only if the network has changed."""
        outcome, row = self._find(phase)
        return int(outcome.size[row]) if outcome else 0

    def nodes_up(self) -> tuple[Floats, Floats]:
        """The start, each crash or join, and the end; and the network's nodes up from then on."""
        simulation, switches = self._simulation, self._simulation.recorder.remarks.switches
        counts = np.cumsum([0, *(1 if switch.up else -1 for switch in switches), 0])
        times = np.array([0.0, *(switch.time for switch in switches), simulation.clock.now])
        return times, counts - counts[-1] + np.count_nonzero(simulation.live.up)

    def _find(self, phase: int) -> tuple[Outcome | None, int]:
        for outcome in self._simulation.truth.outcomes(phase):
            if (sizes := outcome.size[self._outcome_rows]).any():
                return outcome, self._outcome_rows[sizes.argmax()]
        return None, 0

    @cached_property
    def _outcome_rows(self) -> NDArray[Any]:
        nodes = self._nodes if self._simulation.live.changing else self._nodes[:1]
        return self._simulation.truth.row_of[nodes]


@dataclass
class Verdict:
    """What scoring adds to the results."""

    status: str
    metrics: dict[str, Any]
    history: list[Sample]
    columns: dict[str, Floats] = field(default_factory=dict)
    errors: dict[str, Floats] = field(default_factory=dict)  # the column `error`, if there is a target
    score: Score = field(default_factory=Score)  # of the largest group that has readings
    reason: str | None = None  # the change that made the run inexact
    failed: set[str] = field(default_factory=set)  # the metrics whose checks failed
    tolerances: list[float] = field(default_factory=list)  # that applied to each sample of the history


def judge(simulation: Simulation) -> Verdict:
    network, behaviour = simulation.network, simulation.scenario.nodes
    verdict = Verdict("", {}, simulation.history.samples)
    passed: list[bool] = []
    worst: dict[str, float] = {}
    described, has_readings = False, simulation.knowledge.has_reading.any()
    relays = simulation.cast.relays
    for nodes in simulation.live.groups or _the_dead(simulation):
        if relays[nodes].all():
            continue
        group, score = Group(simulation, nodes[~relays[nodes]]), Score()
        try:
            if group.has_reading.any() or not has_readings:
                score = _checked(behaviour.score(group))
                _add_columns(verdict.columns, score.columns, group, network.size)
                _add_columns(verdict.errors, _final_errors(simulation, group, score), group, network.size)
                if not described:
                    verdict.score = score
                    verdict.metrics, described = dict(score.metrics), True
                    verdict.history = list(_with_reported_errors(simulation, group, score))
            for name, error, allowed in _errors(group, score):
                worst[name] = max(worst.get(name, 0.0), error)
                passed.append(allowed)
                verdict.failed |= set() if allowed else {name}
                if not (allowed or verdict.reason or simulation.clock.expired):
                    verdict.reason = _reason(group, score)
        except Exception as error:
            failure = blame(error, "while scoring", type(behaviour).score.__code__)
            if simulation.live.groups:
                raise failure from error
            log.warning("No node is up, and what they left could not be scored: %s", failure)
    verdict.metrics |= worst
    if simulation.clock.expired:
        verdict.status = "time_limit"
    elif not (all(passed) and simulation.live.groups):
        verdict.status = "inexact"
    else:
        verdict.status = (
            "unchecked" if not passed else "split" if len(simulation.live.groups) > 1 else "converged"
        )
    return verdict


def _the_dead(simulation: Simulation) -> list[NDArray[Any]]:
    """With no node up, the first groups are scored on what their nodes last reported."""
    simulation.journal.reports.recall()
    return np.split(np.arange(simulation.network.size), simulation.network.group_first[1:-1])


def _checked(score: Any) -> Score:
    if not isinstance(score, Score):
        raise TypeError(f"score must return a Score, not {type(score).__name__}")
    for name in (*score.figures, *score.tables):
        if not name.isidentifier() or name in _TAKEN:
            raise ValueError(f"a figure or table cannot be called {name!r}. Use another plain word.")
    return score


def _add_columns(columns: dict[str, Floats], new: Mapping[str, Any], group: Group, size: int) -> None:
    for name, values in new.items():
        if name not in columns:
            columns[name] = np.full((size, *np.shape(values)[1:]), math.nan)
        columns[name][group.rows] = values


def _errors_at(time: float, estimates: Floats, score: Score) -> Floats:
    target = np.asarray(score.truth_at(time) if score.truth_at else score.exact, float)
    return relative_errors(estimates, target, error_scale(target, score.floor))


def _final_errors(simulation: Simulation, group: Group, score: Score) -> dict[str, Floats]:
    if (score.exact is None and score.truth_at is None) or np.isnan(
        estimates := group.reported("estimate")
    ).all():
        return {}
    if not score.truth_at and np.asarray(score.exact).shape not in (estimates.shape, estimates.shape[1:]):
        return {}  # `_errors` says what is wrong
    return {"error": _errors_at(simulation.clock.now, estimates, score).reshape(group.size, -1).max(axis=1)}


def tolerances(simulation: Simulation, verdict: Verdict) -> list[float]:
    """For each sample of the history. A moving truth has none, unless the score names one."""
    score = verdict.score
    if simulation.onlooker.pictures:  # the errors of tracking are in the readings' unit
        return [math.nan] * len(verdict.history)
    if score.exact is None:
        reported = score.tolerance if score.truth_at else None
    elif score.truth_at:
        reported = None  # its tolerance is for `exact`
    else:
        reported = simulation.scenario.consensus.tolerance if score.tolerance is None else score.tolerance

    @cache
    def in_phase(number: int) -> float:
        outcome = simulation.truth.outcomes(number)[0]
        exempt = outcome.call.rounds is not None and (score.exact is not None or score.checks)
        return math.nan if exempt else outcome.tolerance

    outside = math.nan if reported is None else float(reported)
    return [outside if math.isnan(each.phase) else in_phase(int(each.phase)) for each in verdict.history]


def _tallies(group: Group, score: Score) -> tuple[Tally, ...]:
    """Phases that were cut short count only if there is nothing else to check."""
    return group._simulation.truth.tallies(score.first_phase)[
        : 1 + (score.exact is None and not score.checks)
    ]


def _reason(group: Group, score: Score) -> str | None:
    """The change that made a group inexact, if one did."""
    rows = group._outcome_rows
    for tally in _tallies(group, score):
        if tally.failed[rows].any():
            return next(filter(None, tally.reasons[rows]), None)
    for number in takewhile(group.size_in, count(score.first_phase)):
        if group.size_in(number) != group.size:
            return f"the network changed after phase {number} had ended, too late for its result to follow"
    return None


def _errors(group: Group, score: Score) -> Iterator[tuple[str, float, bool]]:
    """Each comparison that the status rests on: its name, the worst error, and whether that is allowed."""
    for tally in _tallies(group, score):
        if not math.isnan(worst := float(np.fmax.reduce(tally.error[group._outcome_rows]))):
            yield "consensus_error", worst, not tally.failed[group._outcome_rows].any()
    for name, (error, allowed) in score.checks.items():
        error = math.inf if math.isnan(error) else float(error)
        yield name, error, error <= allowed
    if score.exact is not None:
        estimates, exact = group.reported("estimate"), np.asarray(score.exact, float)
        error = math.inf
        if not np.isnan(estimates).all():
            if exact.shape not in (estimates.shape, estimates.shape[1:]):
                raise ValueError(
                    f"exact has shape {exact.shape}, but each estimate has {estimates.shape[1:]}"
                )
            error = worst_error(estimates, exact, error_scale(exact, score.floor))
        tolerance = group.tolerance if score.tolerance is None else score.tolerance
        yield "estimate_error", error, error <= tolerance


def _with_reported_errors(simulation: Simulation, group: Group, score: Score) -> Iterator[Sample]:
    """Outside consensus phases, or always if it has a moving target, the history follows the reports."""
    if score.exact is None and score.truth_at is None:
        yield from simulation.history.samples
        return
    place, sampler = np.full(simulation.network.size, -1), simulation.recorder.sampler
    place[group._nodes] = np.arange(group.size)
    places = place[sampler.nodes if sampler else []]
    estimates = np.full_like(group.reported("estimate"), math.nan)
    pending = [report for report in reversed(simulation.journal.reports.all) if "estimate" in report.names]
    times = np.ascontiguousarray(group._records[..., -1]) if score.estimate_in else np.zeros(0)
    crashes = [switch for switch in reversed(simulation.recorder.remarks.switches) if not switch.up]
    reported_at = np.zeros(group.size)
    for sample in simulation.history.samples:
        if math.isnan(sample.phase) or score.truth_at:
            sample = sample._replace(phase=math.nan, error_rms=math.nan, error_max=math.nan, shown=None)
            while pending and pending[-1].time <= sample.time:
                if place[(report := pending.pop()).node] >= 0:
                    estimates[place[report.node]] = report.get("estimate")
                    reported_at[place[report.node]] = report.time
            while crashes and crashes[-1].time <= sample.time:  # a node loses its estimate with its memory
                if (row := place[(crash := crashes.pop()).node]) >= 0 and reported_at[row] <= crash.time:
                    estimates[row] = math.nan
            if score.estimate_in and group._records.size:
                taken = np.count_nonzero(times <= sample.time, axis=1)
                latest = group.recorded()[np.arange(group.size), taken - 1, score.estimate_in]
                estimates[taken > 0] = latest[taken > 0].reshape(-1, *estimates.shape[1:])
            if not np.isnan(estimates).all():
                errors = _errors_at(sample.time, estimates, score)
                rms, largest = rms_and_max(errors)
                shown = np.where(places >= 0, worst_by_node(errors, places), math.nan) if sampler else None
                sample = sample._replace(error_rms=rms, error_max=largest, shown=shown)
        yield sample
