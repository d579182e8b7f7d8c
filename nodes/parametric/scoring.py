"""Sets the local, distributed and centralized estimates side by side, in theory and as measured."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nodes.parametric import guarantees, plots
from nodes.parametric.inference import Inference, Prior, infer
from nodes.parametric.model import Model
from nodes.parametric.pooling import Pooled
from nodes.parametric.readings import as_rows
from nodes.parametric.solvers import LEAST_SCALE, MAGNIFICATION
from simulator import Floats, Group, Score


def compare(group: Group, model: Model, guess: float, labels: Mapping[str, str]) -> Score:
    local, local_covariance = model.local()
    exact, covariance = model.distributed(guess)
    centralized, least_covariance = model.centralized()
    informed, estimate = _reports(group, "estimate"), _median(group, "estimate", len(exact))

    variances = {
        "local": np.trace(local_covariance, axis1=1, axis2=2),
        "distributed": np.trace(covariance),
        "centralized": np.trace(least_covariance),
    }
    errors, truth = {}, group.truth.parameter
    if truth is not None:
        estimates = {
            "local": local,
            "distributed": informed if len(informed) else estimate,
            "centralized": centralized,
        }
        errors = {name: np.square(values - truth).sum(axis=-1) for name, values in estimates.items()}

    lowest, highest = guarantees.g3(model)
    gains = (lowest <= guess * (1 + 1e-8)) & (guess * (1 - 1e-8) <= highest)
    any_prior = guarantees.g1(model.size, model.relative_weights)
    intervals = {
        "g1_all": guarantees.g1_all(model.size, model.relative_weights),
        "g1_mean": guarantees.g1_mean(model.size),
        "g3_all": (lowest.max(), highest.min()),
    }
    metrics: dict[str, Any] = {
        **labels,
        "sensors": model.size,
        "size_guess": guess,
        "share_gaining": gains.mean(),
        **({} if truth is None else {"truth": truth}),
        "estimate": estimate,
        "centralized": centralized,
        "distance_to_centralized": np.linalg.norm(estimate - centralized),
        **{f"squared_error_{name}_theory": np.mean(variance) for name, variance in variances.items()},
        **{f"squared_error_{name}": np.mean(error) for name, error in errors.items()},
        "covariance": {
            "local": local_covariance.mean(axis=0),
            "distributed": covariance,
            "centralized": least_covariance,
        },
        "guarantees": intervals | {"g4": guarantees.g4(model, guess)._asdict()},
    }
    columns = {
        "local": local,
        "beats_alone": gains,
        "guess_min": lowest,
        "guess_max": highest,
        "any_prior_min": any_prior[0],
        "any_prior_max": any_prior[1],
    }
    return Score(
        exact,
        floor=LEAST_SCALE * np.sqrt(covariance.diagonal()),
        tolerance=MAGNIFICATION * group.tolerance,
        metrics=metrics,
        columns={name: _for_all_nodes(values, group) for name, values in columns.items()},
        figures={
            "estimators": partial(plots.estimators, variances, errors),
            "guess": partial(plots.guesses, model, guess, variances["local"], intervals),
        },
    )


def judge_fit(
    group: Group,
    pooled: Pooled,
    size: float,
    best_size: float,
    prior: Prior,
    noise_given: bool,
    labels: Mapping[str, str],
) -> Score:
    """For nodes that pooled their rows. Their standard errors must be right too."""
    sensors, count = int(group.has_reading.sum()), len(prior.mean)
    exact, centralized = (infer(pooled, taken, prior, noise_given) for taken in (size, best_size))
    tolerance = MAGNIFICATION * group.tolerance
    # In an exact fit, the residuals and the entries that should be 0 are nothing but rounding.
    blur = np.linalg.norm(pooled.spread * pooled.rounding, axis=1) / tolerance
    errors = np.nan_to_num(exact.standard_error, posinf=0.0)
    floor = np.maximum(LEAST_SCALE * errors, blur)
    if prior.root is None:
        floor[pooled.undetermined] = LEAST_SCALE * np.abs(exact.estimate[pooled.undetermined]).max(initial=0)

    score, rows = Score(), as_rows(group.readings, group.truth.matrix)
    if prior.root is not None and (centralized.noise > pooled.rounding).all():
        score = compare(group, Model(prior.root, prior.mean, rows / centralized.noise[:, None]), size, labels)
    estimate, truth = _median(group, "estimate", count), group.truth.parameter
    metrics = {
        **_remarks(pooled, exact, prior),
        **labels,
        "sensors": sensors,
        "size_guess": size,
        "estimate": estimate,
        "standard_error": _median(group, "standard_error", count),
        **({} if noise_given else {"noise": _median(group, "noise", len(exact.noise)).squeeze()[()]}),
        "centralized": centralized.estimate,
        "distance_to_centralized": np.linalg.norm(estimate - centralized.estimate),
        "covariance": {"distributed": exact.covariance, "centralized": centralized.covariance},
    }
    if truth is not None:
        metrics |= {
            "truth": truth,
            "squared_error_distributed": np.square(estimate - truth).sum(),
            "squared_error_centralized": np.square(centralized.estimate - truth).sum(),
        }
    figures = dict(score.figures)
    if group.truth.matrix is None:
        figures["residuals"] = partial(plots.residuals, np.concatenate(group.readings)[:, :-1], estimate)
    mismatch = _mismatch(group.reported("standard_error"), exact.standard_error, np.maximum(errors, blur))
    return replace(
        score,
        exact=exact.estimate,
        floor=floor,
        tolerance=tolerance,
        checks={"standard_error_mismatch": (mismatch, tolerance)},
        metrics={**metrics, **score.metrics},
        figures=figures,
        columns=score.columns or {"local": _for_all_nodes(_alone(rows), group)},
    )


def _remarks(pooled: Pooled, fit: Inference, prior: Prior) -> dict[str, str]:
    remarks = {}
    if prior.root is None and pooled.undetermined.any():
        entries = ", ".join(map(str, np.flatnonzero(pooled.undetermined)))
        remarks["undetermined"] = (
            f"the rows do not determine the estimate's entries {entries}, so this is the shortest of many "
            "solutions. Remove a regressor that follows from others, add rows, or give `prior`."
        )
    elif prior.root is None and prior.mean.any():
        remarks["prior_unused"] = (
            "`prior_mean` has no effect without `prior`. Give that too, or remove the key."
        )
    if not fit.freedom:
        remarks["noise_unknown"] = (
            "no rows are left over to estimate the noise from. Add rows, or give `noise`."
        )
    return remarks


def _alone(rows: Floats) -> Floats:
    """Each sensor's own least squares, or NaN if its rows do not determine that."""
    sizes = np.abs(rows[..., :-1]).max(axis=1, keepdims=True)
    sizes[sizes == 0] = 1
    matrices = rows[..., :-1] / sizes
    estimates = (np.linalg.pinv(matrices) @ rows[..., -1:])[..., 0] / sizes[:, 0]
    estimates[np.linalg.matrix_rank(matrices) < matrices.shape[-1]] = np.nan
    return estimates


def _mismatch(reported: Floats, exact: Floats, scale: Floats) -> float:
    """The worst relative error, where an infinity or a NaN must be matched by its like."""
    reported = reported.reshape(len(reported), -1)
    alike = (reported == exact) | (np.isnan(reported) & np.isnan(exact))
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.where(alike, 0, np.abs(reported - exact) / scale).max())


def _reports(group: Group, name: str) -> Floats:
    """A row for each node that has an estimate."""
    informed = ~np.isnan(group.reported("estimate").reshape(group.size, -1)[:, 0])
    return group.reported(name).reshape(group.size, -1)[informed]


def _median(group: Group, name: str, count: int) -> Floats:
    reports = _reports(group, name)
    return np.median(reports, axis=0) if len(reports) else np.full(count, np.nan)


def _for_all_nodes(values: Floats, group: Group) -> Floats:
    column = np.full((group.size, *values.shape[1:]), np.nan)
    column[group.has_reading] = values
    return column
