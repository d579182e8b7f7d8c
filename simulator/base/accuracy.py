"""The one measure of error behind every status and history."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simulator.base.arrays import Floats

FLOOR_SHARE = 1e-3  # of a consensus's largest input: the scale of a result near zero
RESOLUTION = 1e-12  # of the largest input: an error that is put down to rounding


def consensus_scale(exact: Floats, highest: Floats, lowest: Floats, tolerance: float) -> Floats:
    """As `error_scale`, but at most half the inputs' range, so that an offset does not loosen a tolerance."""
    largest = np.fmax(np.abs(highest), np.abs(lowest))
    scale = np.fmin(error_scale(exact, FLOOR_SHARE * largest), highest / 2 - lowest / 2)
    scale = np.fmax(scale, RESOLUTION / tolerance * largest)
    return np.where(scale > 0, scale, 1.0)


def error_scale(exact: Floats, floor: ArrayLike) -> Floats:
    """An entry's true value or, if more, the floor. If both are zero, 1."""
    scale = np.fmax(np.abs(exact), floor)
    return np.where(scale > 0, scale, 1.0)


def worst_error(values: Floats, exact: Floats, scale: Floats) -> float:
    """Infinite if a node lacks an estimate that it should have, or has one where there is none to have."""
    errors = relative_errors(values, exact, scale)
    unknown = np.isnan(errors)
    if (unknown & ~(np.isnan(values) & np.isnan(exact))).any():
        return math.inf
    return float(errors.max(initial=0.0, where=~unknown))


def relative_errors(values: Floats, exact: Floats, scale: Floats) -> Floats:
    errors = values - exact
    errors /= scale
    return np.abs(errors, out=errors)


def rms_and_max(errors: Floats) -> tuple[float, float]:
    """Over the entries that are not NaN."""
    errors = errors.ravel()
    if math.isnan(largest := errors.max(initial=0.0)):
        errors = errors[~np.isnan(errors)]
        largest = errors.max(initial=0.0)
    if len(errors) == 0:
        return math.nan, math.nan
    return math.sqrt(np.einsum("i,i", errors, errors) / len(errors)), float(largest)
