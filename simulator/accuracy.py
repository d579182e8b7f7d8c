"""The one measure of error behind every status and history."""

import math

import numpy as np

from simulator.protocol import Floats

FLOOR_SHARE = 1e-3


def error_scale(exact: Floats, largest_input: Floats | float) -> Floats:
    """An entry's true value or, if more, 1/1000 of its largest input. If both are zero, 1."""
    scale = np.fmax(np.abs(exact), FLOOR_SHARE * largest_input)
    return np.where(scale > 0, scale, 1.0)


def worst_error(values: Floats, exact: Floats, scale: Floats) -> float:
    """Infinite if a node lacks an estimate that it should have, or has one where there is none to have."""
    errors = np.where(np.isnan(values) & np.isnan(exact), 0.0, np.abs(values - exact) / scale)
    return float(np.where(np.isnan(errors), np.inf, errors).max(initial=0.0))


def rms_and_max(values: Floats, exact: Floats, scale: Floats) -> tuple[float, float]:
    """Over the entries that have an estimate."""
    errors = values - exact
    errors /= scale
    errors = np.abs(errors, out=errors).ravel()
    if math.isnan(largest := errors.max(initial=0.0)):
        errors = errors[~np.isnan(errors)]
        largest = errors.max(initial=0.0)
    if len(errors) == 0:
        return math.nan, math.nan
    return math.sqrt(np.square(errors, out=errors).mean()), float(largest)
