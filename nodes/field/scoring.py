"""Compares the nodes' field with that of exact consensus, the centralized one, and the truth."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nodes.field import plots
from nodes.field.basis import lattice, quadrature
from nodes.field.estimators import CentralizedField, FittedField, reduced, shrink
from nodes.field.kernels import Kernel
from nodes.field.keys import FieldKeys
from nodes.field.measures import SiteMeasure
from nodes.field.model import MOST_GATHERED, Model, model_of
from nodes.field.plan import sensor_counts
from simulator import Floats, Group, Score

MAGNIFICATION = 100  # the fit's tolerance, over that of consensus
GRID = {1: 101, 2: 101, 3: 21}

Function = Callable[[Floats], Floats]


class Answer(NamedTuple):
    """What a node leaves in its memory."""

    field: FittedField | CentralizedField
    kernel: Kernel
    gamma: float
    first_phase: int = 0  # of the attempt that gave it


class _Exact(NamedTuple):
    """What the nodes' method gives on the group's readings, under exact consensus."""

    field: FittedField | CentralizedField
    left_out_errors: Floats
    size_guess: float
    reduced: Function


def compare(keys: FieldKeys, group: Group) -> Score:
    survey, given, places = group.truth
    answered = [node for node, memory in enumerate(group.memories) if memory is not None]
    if not answered:
        return Score(exact=0.0)  # no node got as far as an estimate
    node = answered[0]
    answer, rows, homes = group.memories[node], np.vstack(group.readings), survey.homes[group.rows]
    sites, values, fitted = rows[:, :-1], rows[:, -1], answer.field
    mean = values.mean() if given["centred"] else 0.0
    model = model_of(keys, given, rows[np.concatenate([places[row] for row in group.rows]) >= 0])

    fields: dict[str, Function] = {"distributed": fitted}
    if len(rows) <= MOST_GATHERED:
        fields["centralized"] = centralized = CentralizedField(model.kernel, model.gamma, sites, values, mean)
    if isinstance(fitted, CentralizedField):
        exact = _Exact(centralized, centralized.left_out_errors(), len(rows), centralized)
        points, weights = quadrature(SiteMeasure(sites) if keys.data else keys.law, survey.domain)
        size = math.sqrt(weights @ (fitted(points) - fitted.mean) ** 2)
        modes = dict(zip("xyz", fitted.sites.T, strict=False))
    else:
        exact = _averaged(keys, group, node, model, rows, mean)
        (points, weights), size = fitted.basis.quadrature, float(np.linalg.norm(fitted.coefficients))
        modes = {"eigenvalue": fitted.basis.eigenvalues}
    reference = "centralized" if "centralized" in fields else "reduced"
    fields.setdefault(reference, exact.reduced)
    if survey.truth:
        fields["truth"] = survey.truth

    def distance(one: Function, other: Function) -> float:
        """In the norm of the measure."""
        return math.sqrt(weights @ (one(points) - other(points)) ** 2)

    negligible, at_sites = 1e-9 * abs(mean), fields[reference](sites)
    certificate = {name: group.reported(name)[node] for name in ("certificate", "certificate_reduced")}
    error = _ratio(distance(fitted, fields[reference]), size, negligible)
    metrics: dict[str, Any] = {
        "method": given["method"],
        **(
            {"kernel.beta": answer.kernel.beta}
            if answer.kernel.beta
            else {"kernel.length": answer.kernel.length}
        ),
        "gamma": answer.gamma * keys.repeats,
        "leave_one_out_error": _rms(exact.left_out_errors),
        "readings_spread": float(values.std()),
        "modes": len(fitted.coefficients),
        "measurements": len(rows),
        "size_guess": exact.size_guess,
        "reference": reference + ": too many measurements to centralize" * (reference == "reduced"),
        "distance_at_sites": _ratio(_rms(fitted(sites) - at_sites), _rms(at_sites - mean), negligible),
        "error": error,
        "error_reduced": _ratio(distance(fitted, exact.reduced), size, negligible),
        **certificate,
        "covered": math.nan
        if math.isnan(certificate["certificate"])
        else error <= certificate["certificate"],
    }
    if given["method"] == "diagonal":
        metrics["alarm"] = bool(group.reported("alarm")[node])
    if survey.truth:
        norm = distance(survey.truth, lambda points: np.zeros(len(points)))
        metrics |= {
            f"truth_error_{name}": distance(fields[name], survey.truth) / norm
            for name in ("distributed", reference)
        }

    grid = _table(fields, lattice(survey.domain, keys.grid or GRID[len(survey.domain)]))
    placed, expected = ~np.isnan(homes[:, 0]), np.full(group.size, math.nan)
    expected[placed] = exact.field(homes[placed])
    coefficients = {"mode": np.arange(len(fitted.coefficients)), **modes, "coefficient": fitted.coefficients}
    drawn = partial(plots.in_space, fields, rows) if "z" in grid else partial(plots.fields, grid, rows)
    return Score(
        expected,
        floor=_rms(values - mean),
        tolerance=MAGNIFICATION * group.tolerance,
        first_phase=answer.first_phase,
        metrics=metrics,
        columns=dict(zip("xyz", homes.T, strict=False)),
        tables={"field": grid, "coefficients": coefficients},
        objects=fields,
        figures={"field": drawn}
        | ({} if given["method"] == "gather" else {"certificate": plots.certificates}),
    )


def _averaged(keys: FieldKeys, group: Group, node: int, model: Model, rows: Floats, mean: float) -> _Exact:
    answer, method, count = group.memories[node], group.truth[1]["method"], len(rows)
    basis = model.basis(keys, method, math.nan).first(len(answer.field.coefficients))
    features, values, eigenvalues = basis(rows[:, :-1]), rows[:, -1] - mean, basis.eigenvalues
    gram, z = features.T @ features / count, values @ features / count
    sensors = sensor_counts(keys, keys.exact_count(group, answer.first_phase) if keys.counts else {})
    guess = sensors.guess * count / len(group.readings)
    penalty = (group.reported("gamma")[node] if keys.tune else model.gamma) / guess
    if method == "matrix":
        b = reduced(eigenvalues, penalty, gram, z)
        leverage = np.sum(features * reduced(eigenvalues, penalty, gram, features), axis=1) / count
        errors = (values - features @ b) / (1 - leverage)
    else:
        b, others = shrink(eigenvalues, penalty, z), max(count - 1, 1)
        z_without = (count * z - features * values[:, None]) / others  # a row for each reading left out
        without = shrink(eigenvalues, penalty, z_without)
        for _ in range(int(group.reported("passes")[node]) if keys.refine else 0):
            b = shrink(eigenvalues, penalty, b + z - gram @ b)
            seen = count * without @ gram - features * np.sum(features * without, axis=1)[:, None]
            without = shrink(eigenvalues, penalty, without + z_without - seen / others)
        errors = values - np.sum(features * without, axis=1)
    best = FittedField(basis, reduced(eigenvalues, model.gamma / count, gram, z), mean)
    return _Exact(FittedField(basis, b, mean), errors, guess, best)


def _table(fields: Mapping[str, Function], points: Floats) -> dict[str, Floats]:
    return dict(zip("xyz", points.T, strict=False)) | {name: field(points) for name, field in fields.items()}


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def _ratio(distance: Any, scale: float, negligible: float) -> float:
    """Two fields that agree to rounding are no distance apart, even if both are flat."""
    return 0.0 if distance <= negligible else float(distance) / scale if scale else math.inf
