"""The one measure of error behind every status and history."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simulator.protocol import Floats

FLOOR_SHARE = 1e-3  # of a consensus's largest input: the scale of a result near zero


def error_scale(exact: Floats, floor: ArrayLike) -> Floats:
    """An entry's true value or, if more, the floor. If both are zero, 1."""
    scale = np.fmax(np.abs(exact), floor)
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
