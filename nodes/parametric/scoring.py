"""Sets the local, distributed and centralized estimates side by side, in theory and as measured."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nodes.parametric import guarantees, plots
from nodes.parametric.model import Model
from nodes.parametric.solvers import LEAST_SCALE, MAGNIFICATION
from simulator import Floats, Group, Score


def compare(group: Group, model: Model, guess: float, labels: Mapping[str, str]) -> Score:
    local, local_covariance = model.local()
    exact, covariance = model.distributed(guess)
    centralized, least_covariance = model.centralized()
    reported = group.reported("estimate").reshape(group.size, -1)
    informed = reported[~np.isnan(reported[:, 0])]
    estimate = np.median(informed, axis=0) if len(informed) else np.full_like(exact, np.nan)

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


def _for_all_nodes(values: Floats, group: Group) -> Floats:
    column = np.full((group.size, *values.shape[1:]), np.nan)
    column[group.has_reading] = values
    return column
