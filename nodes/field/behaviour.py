"""Algorithm 1, matrix consensus and gathering, as a sensor's process."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from nodes.field import certificates, tracking
from nodes.field.alarm import alarm
from nodes.field.basis import Basis
from nodes.field.certificates import Sizes
from nodes.field.estimators import CentralizedField, FittedField, field_from_sums
from nodes.field.keys import FieldKeys
from nodes.field.model import Model, givens, model_of, table_places
from nodes.field.plan import Candidates, sensor_counts
from nodes.field.scoring import MAGNIFICATION, Answer, compare
from nodes.field.survey import survey
from nodes.field.tracking_truth import set_up
from nodes.shared import Shared, Steps, pack_normal_equations, unpack_normal_equations
from nodes.tracking import Drift
from simulator import Deployment, Floats, Group, Process, Score, Sensor, Setup

TIGHTEST = 1e-10  # a tolerance that rounding still lets an average near zero meet
ATTEMPTS = 4  # in a network that changes
MOST_REPORTED = 500  # coefficients of a gathered field. Every node's row of nodes.csv would hold them all
LARGE_TABLE, NEAREST = 200, 30  # rows
_shared = Shared()


class Local(NamedTuple):
    """One node's view of the problem."""

    basis: Basis
    gamma: float
    sensors: Sizes
    sizes: Sizes
    features: Floats  # C_i: a row for each of its measurements
    values: Floats  # y_i, centred if asked
    mean: float
    # Whether all nodes surely hold these very sizes and modes. If not, each call leaves room for the
    # most modes, and nothing else about it depends on an earlier result, so that all still call alike.
    agreed: bool
    room: int

    def average(
        self, sensor: Sensor, total: Floats, tolerance: float | None = None, spare: int | None = None
    ) -> Steps:
        """The mean over all measurements, given the sum over this node's, which has a number a mode."""
        padding = np.zeros(self.room - len(self.basis) if spare is None else spare)
        share = np.concatenate([np.nan_to_num(total) / max(len(self.values), 1), padding])
        return (yield sensor.average(share, len(self.values), tolerance))[: len(total)]

    def residual(self, b: Floats) -> Floats:
        return self.values - b @ self.features.T


class FieldRegression(FieldKeys):
    """Every node rebuilds a whole field from readings at scattered sites, and certifies its answer."""

    def generate(self, deployment: Deployment) -> Setup:
        if self.track:
            return set_up(self, self.drift or Drift(), deployment)
        found = survey(self, deployment)
        given = givens(self, found)
        seed = int(deployment.rng.integers(2**32))
        given |= {"virtual_seed": seed} if given["method"] == "diagonal" else {}
        given |= self.given_size() | {key: getattr(self, key) for key in self.changed("size_min", "size_max")}
        given |= {"changing_network": True} if deployment.changing else {}
        places = table_places(found.readings, given.get("table_rows", 0), deployment.rng)
        local = list(zip(found.homes, places, strict=True))
        return Setup(found.readings, (found, given, places), given, local)

    def run(self, sensor: Sensor) -> Process:
        return tracking.follow(self, sensor) if self.track else self._fit_once(sensor)

    def _fit_once(self, sensor: Sensor) -> Process:
        attempt = self._gather if sensor.given["method"] == "gather" else self._average
        arrived = sensor.now if sensor.newcomer else 0.0
        for count in range(ATTEMPTS):
            neighbours = sensor.neighbours
            result = yield from attempt(sensor)
            if "changing_network" not in sensor.given:
                return
            # A node that must discover its neighbours has none at first.
            upset = (bool(neighbours) or count > 0) and set(neighbours) != set(sensor.neighbours)
            again, latest = yield from _review(sensor, upset, arrived, result)
            if not again:
                return
            if latest >= arrived:  # else it has only adopted a review that was held before it came
                arrived = 0.0

    def _gather(self, sensor: Sensor) -> Steps:
        """Every node learns every reading, and so has the centralized field itself. Returns the table."""
        first_phase, rows = sensor.next_phase, sensor.given["table_rows"]
        table = yield from _share_table(sensor)
        if len(table):
            model = model_of(self, sensor.given, table)
            fit = _shared(_centralize, model, table, sensor.given["centred"])
            whole = len(table) == rows or not sensor.cut_short
            bounds = dict.fromkeys(("certificate", "certificate_reduced"), 0.0 if whole else math.nan)
            answer = Answer(fit, model.kernel, model.gamma, first_phase)
            self._report(sensor, answer, rows * (rows <= MOST_REPORTED), bounds)
        return table

    def _average(self, sensor: Sensor) -> Steps:
        """The two methods that have a basis. Returns all that the nodes should now have in common."""
        first_phase = sensor.next_phase
        local = yield from self._prepare(sensor)
        method = self._matrix_consensus if sensor.given["method"] == "matrix" else self._algorithm_1
        fit, facts = yield from method(sensor, local)
        if math.isfinite(fit.coefficients[0]):
            answer = Answer(fit, fit.basis.kernel, local.gamma, first_phase)
            self._report(sensor, answer, sensor.given["most_modes"], facts)
        return np.r_[local.sizes, fit.mean, fit.coefficients]

    def _report(self, sensor: Sensor, answer: Answer, columns: int, facts: dict[str, Any]) -> None:
        sensor.memory, fit, home = answer, answer.field, sensor.local[0]
        estimate = math.nan if math.isnan(home[0]) else float(fit(home)[0])
        facts = {"estimate": estimate, **facts, "mean": fit.mean, "modes": len(fit.coefficients)}
        if self.chooses:
            facts = facts | {"length": answer.kernel.length, "gamma": facts.get("gamma", answer.gamma)}
        if columns:  # separate groups may have different numbers of modes, and share one table of results
            facts["coefficients"] = np.concatenate([fit.coefficients, np.zeros(columns - facts["modes"])])
        sensor.report(**facts)

    def _algorithm_1(self, sensor: Sensor, local: Local) -> Steps:
        z = yield from local.average(sensor, local.values @ local.features)
        refined, passes = yield from self._refine(sensor, local, z)
        candidates = _shared(
            Candidates, self, local.basis, local.gamma, local.sensors, local.sizes, z, refined
        )
        averages = yield from local.average(sensor, self._error_terms(sensor, local, candidates))
        best, found = _shared(self._certify, candidates, averages)
        extras = (
            {"gamma": candidates.gammas[best]} if self.tune else {"passes": passes} if self.refine else {}
        )
        return FittedField(local.basis, candidates.estimates[best], local.mean), found | extras

    def _error_terms(self, sensor: Sensor, local: Local, candidates: Candidates) -> Floats:
        """Summed over the node's measurements: the virtual moments, r_i (2.68), and C for the check."""
        if not (candidates.certifiable and sensor.has_reading):
            return np.zeros(3 * len(candidates.gammas) + len(local.basis))
        moments = candidates.virtual_moments(sensor.rng, sensor.given["virtual_seed"]) * len(local.values)
        misfit = np.abs(local.residual(candidates.estimates)).sum(axis=1) / candidates.norms
        return np.concatenate([moments.ravel(), misfit, local.features.sum(axis=0)])

    def _certify(self, candidates: Candidates, averages: Floats) -> tuple[int, dict[str, Any]]:
        """Equations 2.74 and 2.75 for the best candidate, unless the sites do not fit the measure."""
        count, basis, sizes = len(candidates.gammas), candidates.basis, candidates.sizes
        mean, square, misfit, seen = np.split(averages, [count, 2 * count, 3 * count])
        bounds = certificates.spread_bound(mean, square, certificates.cantelli(self.confidence))
        alarmed = candidates.certifiable and alarm(
            self, basis, candidates.gamma, candidates.sensors, sizes, seen
        )
        certified = candidates.certifiable and not alarmed
        best = int(bounds.argmin()) if certified else count // 2
        to_reduced = bounds[best] if certified else math.nan
        return best, _both(basis, candidates.gamma, sizes, misfit[best], to_reduced) | {"alarm": alarmed}

    def _refine(self, sensor: Sensor, local: Local, z: Floats) -> Steps:
        """Move towards the reduced estimate while the steps shrink. Returns it with its residual."""
        if not self.refine:
            return None, 0
        eigenvalues, penalty = local.basis.eigenvalues, local.gamma / local.sizes.guess
        damping = eigenvalues / (eigenvalues + penalty)
        b, best, least, passes = np.nan_to_num(damping * z), None, math.inf, 0
        for count in range(self.refine + 1):
            residual = yield from local.average(sensor, local.residual(b) @ local.features)
            residual = residual - penalty * b / eigenvalues
            step = float(np.linalg.norm(damping * residual))
            if best is None or (step < least and passes == count - 1):
                best, least, passes = (b, residual), step, count
                b = np.nan_to_num(b + damping * residual)
            elif local.agreed and sensor.unanimous:
                break
        return best, passes

    def _matrix_consensus(self, sensor: Sensor, local: Local) -> Steps:
        """Remark 36. The solve magnifies errors by up to eigenvalue / penalty, so agree more closely."""
        gamma, basis, sizes = local.gamma, local.basis, local.sizes
        ease = MAGNIFICATION * gamma / (sizes.guess * basis.eigenvalues[0]) / 10
        if sensor.given.get("measure") == "sites":  # G is then near the identity, and magnifies nothing
            ease = 1.0
        elif not local.agreed:
            ease = 1e-2 if "changing_network" in sensor.given else 1.0
        sums = pack_normal_equations(np.column_stack([local.features, local.values]))
        spare = local.room * (local.room + 3) // 2 - len(sums)
        sums = yield from local.average(sensor, sums, _tighter(sensor, ease) if ease < 1 else None, spare)
        fit, to_reduced = _shared(_solve, basis, gamma, sizes, sums, local.mean)
        total_misfit = np.abs(local.residual(np.nan_to_num(fit.coefficients))).sum(keepdims=True)
        misfit = (yield from local.average(sensor, total_misfit, spare=0))[0]
        return fit, _both(basis, gamma, sizes, misfit / (np.linalg.norm(fit.coefficients) or 1), to_reduced)

    def _prepare(self, sensor: Sensor) -> Steps:
        """Count the sensors and their measurements, centre the readings and find the modes, as needed."""
        given = sensor.given
        sensors = sensor_counts(self, (yield from self.count(sensor)) if self.counts else {})
        agreed = "changing_network" not in given and (sensor.unanimous or not self.counts)
        rows = sensor.reading if sensor.has_reading else np.zeros((0, len(given["domain"]) + 1))
        mean, each, table = 0.0, 1.0, rows[:0]
        if given["centred"] or given["several_readings"]:
            # The readings may vary by only a tiny share of their mean.
            sums = np.array([rows[:, -1].sum(), 1])
            mean, inverse = yield sensor.average(sums / max(len(rows), 1), len(rows), _tighter(sensor, 1e-3))
            mean, each = float(mean) * given["centred"], 1 / inverse if given["several_readings"] else 1.0
            agreed &= sensor.unanimous or not given["several_readings"]
        if "table_rows" in given:
            table = yield from _share_table(sensor)
            agreed &= sensor.unanimous
        sizes, model = Sizes(*(count * each for count in sensors)), model_of(self, given, table)
        basis = model.basis(self, given["method"], sizes.high if agreed else math.nan)
        values = rows[:, -1] - mean
        values[np.abs(values) <= 1e-12 * abs(mean)] = 0  # constant readings leave only rounding
        room = len(basis) if agreed else given["most_modes"]
        features = basis(rows[:, :-1])
        return Local(basis, model.gamma, sensors, sizes, features, np.nan_to_num(values), mean, agreed, room)

    def score(self, group: Group) -> Score:
        return Score() if self.track else compare(self, group)


def _share_table(sensor: Sensor) -> Steps:
    """The table's filled rows. Only one node has a value for each entry, so a maximum delivers them all."""
    table = np.full((sensor.given["table_rows"], len(sensor.given["domain"]) + 1), -math.inf)
    if sensor.has_reading:
        places = sensor.local[1]
        table[places[places >= 0]] = sensor.reading[places >= 0]
    agreement = sensor.maximum(table)
    del table  # or every waiting node would hold one
    table = yield agreement
    table = table[~np.isnan(table).any(axis=1)]
    if sensor.cut_short and sensor.given["table_rows"] > LARGE_TABLE:
        # If the flood was unfinished, every node would solve a large problem of its own, and in vain.
        mark = zlib.crc32(table.tobytes())
        highest, lowest = yield sensor.maximum([mark, -mark])
        if highest != -lowest:
            distances = np.linalg.norm(table[:, :-1] - sensor.local[0], axis=1)
            return table[np.sort(np.argsort(distances)[:NEAREST])]
    return table


def _review(sensor: Sensor, upset: bool, arrived: float, result: Floats) -> Steps:
    """Whether to begin again, and when the latest newcomer came.

    All do if any node is new, or its neighbours changed under it, or groups that worked apart for a
    while hold different results.
    """
    mark = zlib.crc32(result.tobytes()) * sensor.unanimous
    any_upset, latest, highest, lowest = yield sensor.maximum([upset, arrived, mark, -mark])
    return any_upset or latest or highest != -lowest, latest


def _centralize(model: Model, table: Floats, centred: bool) -> CentralizedField:
    values = table[:, -1]
    return CentralizedField(model.kernel, model.gamma, table[:, :-1], values, centred * float(values.mean()))


def _solve(basis: Basis, gamma: float, sizes: Sizes, sums: Floats, mean: float) -> tuple[FittedField, float]:
    gram, z = unpack_normal_equations(sums, len(basis))
    to_reduced = certificates.matrix_certificate(basis.eigenvalues, gamma, sizes, gram, z)
    return field_from_sums(basis, gamma / sizes.guess, sums, mean), to_reduced


def _both(basis: Basis, gamma: float, sizes: Sizes, misfit: float, to_reduced: float) -> dict[str, Any]:
    to_centralized = certificates.to_centralized(basis, gamma, sizes, misfit, to_reduced)
    return {"certificate": float(to_centralized), "certificate_reduced": float(to_reduced)}


def _tighter(sensor: Sensor, factor: float) -> float:
    return min(sensor.tolerance, max(sensor.tolerance * factor, TIGHTEST))
