"""Algorithm 1 and matrix consensus, as a sensor's process."""

import math
from typing import Any, NamedTuple

import numpy as np

from nodes.field import certificates
from nodes.field.basis import Basis
from nodes.field.certificates import Sizes
from nodes.field.estimators import reduced
from nodes.field.keys import FieldKeys
from nodes.field.plan import Candidates, sensor_counts, usable_basis
from nodes.field.scoring import MAGNIFICATION, compare
from nodes.field.survey import survey
from nodes.shared import Shared, Steps, pack_normal_equations, unpack_normal_equations
from simulator import BadKey, Deployment, Floats, Group, Process, Score, Sensor, Setup

TIGHTEST = 1e-10  # a tolerance that rounding still lets an average near zero meet
_shared = Shared()


class Local(NamedTuple):
    """One node's view of the problem."""

    basis: Basis
    sensors: Sizes
    sizes: Sizes
    features: Floats  # C_i: a row for each of its measurements
    values: Floats  # y_i, centred if asked
    mean: float

    def average(self, sensor: Sensor, total: Floats, tolerance: float | None = None) -> Any:
        """The mean over all measurements, given the sum over this node's."""
        return sensor.average(total / max(len(self.values), 1), len(self.values), tolerance)

    def residual(self, b: Floats) -> Floats:
        return self.values - b @ self.features.T

    def report(self, sensor: Sensor, b: Floats, **more: Any) -> dict[str, Any]:
        home = sensor.local
        fit = math.nan if math.isnan(home[0]) else self.mean + float(self.basis(home)[0] @ b)
        # Separate groups may choose different numbers of modes, and share one table of results.
        padded = np.zeros(len(sensor.given["eigenfunctions"]))
        padded[: len(b)] = b
        return {"estimate": fit, **more, "mean": self.mean, "modes": len(b), "coefficients": padded}


class FieldRegression(FieldKeys):
    """Every node rebuilds a whole field from readings at scattered sites, and certifies its answer."""

    def generate(self, deployment: Deployment) -> Setup:
        found = survey(self, deployment)
        method = self.method if self.method != "auto" else "matrix" if found.from_file else "diagonal"
        for key in self.changed("refine", "tune") if method == "matrix" else ():
            raise BadKey(key, "is for the diagonal method. Set `method: diagonal`, or remove it.")
        held = [rows for rows in found.readings if rows is not None and len(rows) > 1]
        if (
            method == "diagonal"
            and self.data
            and any(len(np.unique(r[:, :-1], axis=0)) < len(r) for r in held)
        ):
            raise BadKey(
                "method", "`diagonal` needs independent sites, and a node repeats one. Use `matrix`."
            )
        given = {
            "method": method,
            "centred": found.from_file if self.centre is None else self.centre,
            "several_readings": bool(held),
            "domain": found.basis.domain,
            "eigenfunctions": found.basis,
            "virtual_seed": int(deployment.rng.integers(2**32)),
            **self.given_size(),
            **{key: getattr(self, key) for key in self.changed("size_min", "size_max")},
        }
        return Setup(found.readings, (found, given), given, local=found.homes)

    def run(self, sensor: Sensor) -> Process:
        local, agreed = yield from self._prepare(sensor)
        if sensor.given["method"] == "matrix":
            yield from self._matrix_consensus(sensor, local, agreed)
        else:
            yield from self._algorithm_1(sensor, local)

    def _algorithm_1(self, sensor: Sensor, local: Local) -> Process:
        z = yield local.average(sensor, local.values @ local.features)
        refined, passes = yield from self._refine(sensor, local, z)
        candidates = _shared(Candidates, self, local.basis, local.sensors, local.sizes, z, refined)
        averages = yield local.average(sensor, self._error_terms(sensor, local, candidates))
        if math.isfinite(z[0]):
            best, found = _shared(self._certify, candidates, averages)
            extras = (
                {"gamma": candidates.gammas[best]} if self.tune else {"passes": passes} if self.refine else {}
            )
            sensor.report(**local.report(sensor, candidates.estimates[best], **found, **extras))

    def _error_terms(self, sensor: Sensor, local: Local, candidates: Candidates) -> Floats:
        """Summed over the node's measurements: the virtual moments, r_i (2.68), and C'C b for the check."""
        if not (candidates.certifiable and sensor.has_reading):
            return np.zeros(3 * len(candidates.gammas) + 2 + len(local.basis))
        moments = candidates.virtual_moments(sensor.rng, sensor.given["virtual_seed"]) * len(local.values)
        misfit = np.abs(local.residual(candidates.estimates)).sum(axis=1) / candidates.norms
        return np.concatenate([moments.ravel(), misfit, local.features @ candidates.plain @ local.features])

    def _certify(self, candidates: Candidates, averages: Floats) -> tuple[int, dict[str, Any]]:
        """Equations 2.74 and 2.75 for the best candidate, unless the sites do not fit the measure."""
        count = len(candidates.gammas)
        mean, square, misfit, seen = np.split(averages, [count + 1, 2 * count + 2, 3 * count + 2])
        bounds = certificates.spread_bound(mean, square, certificates.cantelli(self.confidence))[:-1]
        usual = certificates.spread_bound(mean, square, certificates.ALARM_DEVIATIONS)[-1]
        checked = candidates.certifiable
        alarm = checked and bool(np.linalg.norm(candidates.damp(candidates.plain - seen)) > usual)
        best = int(bounds.argmin()) if checked and not alarm else count // 2
        to_reduced = bounds[best] if checked and not alarm else math.nan
        return best, self._both(candidates.basis, candidates.sizes, misfit[best], to_reduced) | {
            "alarm": alarm
        }

    def _refine(self, sensor: Sensor, local: Local, z: Floats) -> Steps:
        """Move towards the reduced estimate while the steps shrink. Returns it with its residual."""
        if not self.refine:
            return None, 0
        eigenvalues, penalty = local.basis.eigenvalues, self.effective_gamma / local.sizes.guess
        damping = eigenvalues / (eigenvalues + penalty)
        b, best, least, passes = np.nan_to_num(damping * z), None, math.inf, 0
        for count in range(self.refine + 1):
            residual = (
                yield local.average(sensor, local.residual(b) @ local.features)
            ) - penalty * b / eigenvalues
            step = float(np.linalg.norm(damping * residual))
            if best is None or (step < least and passes == count - 1):
                best, least, passes = (b, residual), step, count
                b = np.nan_to_num(b + damping * residual)
            elif sensor.unanimous:
                break
        return best, passes

    def _matrix_consensus(self, sensor: Sensor, local: Local, agreed: bool) -> Process:
        """Remark 36. The solve magnifies errors by up to eigenvalue / penalty, so agree more closely."""
        gamma, basis, sizes = self.effective_gamma, local.basis, local.sizes
        ease = MAGNIFICATION * gamma / (sizes.guess * basis.eigenvalues[0]) / 10
        tolerance = _tighter(sensor, ease) if agreed and ease < 1 else None
        rows = np.column_stack([local.features, local.values])
        averages = yield local.average(sensor, pack_normal_equations(rows), tolerance)
        b, to_reduced = _shared(self._solve, basis, sizes, averages)
        total_misfit = np.abs(local.residual(np.nan_to_num(b))).sum()
        misfit = (yield local.average(sensor, total_misfit)) / (np.linalg.norm(b) or 1)
        if math.isfinite(b[0]):
            sensor.report(**local.report(sensor, b, **self._both(basis, sizes, misfit, to_reduced)))

    def _solve(self, basis: Basis, sizes: Sizes, averages: Floats) -> tuple[Floats, float]:
        gram, z = unpack_normal_equations(averages, len(basis))
        gamma = self.effective_gamma
        b = reduced(basis.eigenvalues, gamma / sizes.guess, gram, z)
        return b, certificates.matrix_certificate(basis.eigenvalues, gamma, sizes, gram, z)

    def _both(self, basis: Basis, sizes: Sizes, misfit: float, to_reduced: float) -> dict[str, Any]:
        to_centralized = certificates.to_centralized(basis, self.effective_gamma, sizes, misfit, to_reduced)
        return {"certificate": float(to_centralized), "certificate_reduced": float(to_reduced)}

    def _prepare(self, sensor: Sensor) -> Steps:
        """Count the sensors and their measurements, and centre the readings, as far as needed."""
        given = sensor.given
        sensors = sensor_counts(self, (yield from self.count(sensor)) if self.counts else {})
        agreed = sensor.unanimous or not self.counts
        rows = sensor.reading if sensor.has_reading else np.zeros((0, len(given["domain"]) + 1))
        mean, each = 0.0, 1.0
        if given["centred"] or given["several_readings"]:
            # The readings may vary by only a tiny share of their mean.
            sums = np.array([rows[:, -1].sum(), 1])
            mean, inverse = yield sensor.average(sums / max(len(rows), 1), len(rows), _tighter(sensor, 1e-3))
            mean, each = float(mean) * given["centred"], 1 / inverse if given["several_readings"] else 1.0
            agreed &= sensor.unanimous or not given["several_readings"]
        sizes = Sizes(*(count * each for count in sensors))
        # Nodes that hold different counts must still choose one basis.
        basis = usable_basis(
            self, given["eigenfunctions"], given["method"], sizes.high if agreed else math.nan
        )
        values = rows[:, -1] - mean
        values[np.abs(values) <= 1e-12 * abs(mean)] = 0  # constant readings leave only rounding
        return Local(basis, sensors, sizes, basis(rows[:, :-1]), np.nan_to_num(values), mean), agreed

    def score(self, group: Group) -> Score:
        return compare(self, group, sensor_counts(self, self.exact_count(group) if self.counts else {}))


def _tighter(sensor: Sensor, factor: float) -> float:
    return min(sensor.tolerance, max(sensor.tolerance * factor, TIGHTEST))
