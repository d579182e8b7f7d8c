"""Compares the nodes' field with that of exact consensus, the centralized one, and the truth."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nodes.field import plots
from nodes.field.basis import Basis, lattice
from nodes.field.certificates import Sizes
from nodes.field.estimators import CentralizedField, FittedField, reduced, shrink
from nodes.field.keys import FieldKeys
from simulator import Floats, Group, Score

MAGNIFICATION = 100  # the fit's tolerance, over that of consensus
MOST_CENTRALIZED = 4000  # measurements; its solve is cubic

Function = Callable[[Floats], Floats]


def compare(keys: FieldKeys, group: Group, sensors: Sizes) -> Score:
    (survey, given), gamma = group.truth, keys.effective_gamma
    rows, homes = np.vstack(group.readings), survey.homes[group.rows]
    sites, values = rows[:, :-1], rows[:, -1]
    coefficients = group.reported("coefficients").reshape(group.size, -1)
    if np.isnan(coefficients[:, 0]).all():
        return Score(exact=0.0)  # no node got as far as an estimate
    node = int(np.isnan(coefficients[:, 0]).argmin())
    basis = survey.basis.first(int(group.reported("modes")[node]))
    mean = values.mean() if given["centred"] else 0.0
    features = basis(sites)
    gram, z = features.T @ features / len(rows), (values - mean) @ features / len(rows)
    guess = sensors.guess * len(rows) / len(group.readings)
    if given["method"] == "matrix":
        exact = reduced(basis.eigenvalues, gamma / guess, gram, z)
    else:
        penalty = (group.reported("gamma")[node] if keys.tune else gamma) / guess
        exact = shrink(basis.eigenvalues, penalty, z)
        for _ in range(int(group.reported("passes")[node]) if keys.refine else 0):
            exact = shrink(basis.eigenvalues, penalty, exact + z - gram @ exact)

    fitted = FittedField(basis, coefficients[node, : len(basis)], group.reported("mean")[node])
    best = FittedField(basis, reduced(basis.eigenvalues, gamma / len(rows), gram, z), mean)
    fields: dict[str, Function] = {"distributed": fitted}
    if len(rows) <= MOST_CENTRALIZED:
        reference, fields["centralized"] = (
            "centralized",
            CentralizedField(basis.kernel, gamma, sites, values, mean),
        )
    else:
        reference, fields["reduced"] = "reduced", best
    if survey.truth:
        fields["truth"] = survey.truth

    negligible = 1e-9 * abs(mean)
    at_sites, size = fields[reference](sites), float(np.linalg.norm(fitted.coefficients))
    certificate = {name: group.reported(name)[node] for name in ("certificate", "certificate_reduced")}
    errors = {
        "error": _ratio(_distance(basis, fitted, fields[reference]), size, negligible),
        "error_reduced": _ratio(np.linalg.norm(fitted.coefficients - best.coefficients), size, negligible),
    }
    metrics: dict[str, Any] = {
        "method": given["method"],
        "modes": len(basis),
        "measurements": len(rows),
        "size_guess": guess,
        "reference": reference
        if reference == "centralized"
        else "reduced: too many measurements to centralize",
        "distance_at_sites": _ratio(_rms(fitted(sites) - at_sites), _rms(at_sites - mean), negligible),
        **errors,
        **certificate,
        "covered": math.nan
        if math.isnan(certificate["certificate"])
        else errors["error"] <= certificate["certificate"],
    }
    if given["method"] == "diagonal":
        metrics["alarm"] = bool(group.reported("alarm")[node])
    if survey.truth:
        norm = _distance(basis, survey.truth, lambda points: np.zeros(len(points)))
        metrics |= {
            f"truth_error_{name}": _distance(basis, fields[name], survey.truth) / norm
            for name in ("distributed", reference)
        }

    points = lattice(basis.domain, keys.grid)
    grid = dict(zip("xy", points.T, strict=False)) | {name: field(points) for name, field in fields.items()}
    placed, expected = ~np.isnan(homes[:, 0]), np.full(group.size, math.nan)
    expected[placed] = FittedField(basis, exact, mean)(homes[placed])
    modes = {
        "mode": np.arange(len(basis)),
        "eigenvalue": basis.eigenvalues,
        "coefficient": fitted.coefficients,
    }
    return Score(
        expected,
        floor=_rms(values - mean),
        tolerance=MAGNIFICATION * group.tolerance,
        metrics=metrics,
        columns=dict(zip("xy", homes.T, strict=False)),
        tables={"field": grid, "coefficients": modes},
        objects=fields,
        figures={"field": partial(plots.fields, grid, rows), "certificate": plots.certificates},
    )


def _distance(basis: Basis, one: Function, other: Function) -> float:
    """In the norm of the measure."""
    points, weights = basis.quadrature
    return math.sqrt(weights @ (one(points) - other(points)) ** 2)


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def _ratio(distance: Any, scale: float, negligible: float) -> float:
    """Two fields that agree to rounding are no distance apart, even if both are flat."""
    return 0.0 if distance <= negligible else float(distance) / scale if scale else math.inf
