"""One sensor's fit, its shift step, and the centralized joint solver."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nodes.delay.bases import Curve, SignalBasis
from simulator import Floats

_OFFSETS = np.linspace(-1, 1, 21)
_LEVELS = 5
MOST_PASSES = 500


class Record(NamedTuple):
    """values = gain * f(times - shift) + noise of this standard deviation."""

    times: Floats
    values: Floats
    noise: float
    gain: float = 1.0


class JointFit(NamedTuple):
    coefficients: Floats
    shifts: Floats
    cost: float
    passes: int


def arrival_time(record: Record) -> float:
    """The first time that the record reaches four times its noise (2.114), or NaN if it never does."""
    loud = record.times[np.abs(record.values) >= 4 * record.noise]
    return float(loud.min()) if len(loud) else math.nan


def normal_equations(
    record: Record, basis: SignalBasis, shift: float, prior_share: float = 1.0
) -> tuple[Floats, Floats]:
    """H_i and g_i of the cost 2.120."""
    rows, weight = basis(record.times - shift), 2 * record.gain / record.noise**2
    curvature = rows.T @ rows * (weight * record.gain)
    curvature.flat[:: len(curvature) + 1] += 2 * prior_share / basis.eigenvalues
    return curvature, weight * (record.values @ rows)


def solve(curvature: Floats, pull: Floats) -> Floats:
    _, solution, failed = lapack.dposv(curvature, pull)
    if failed:
        raise ValueError(
            "the noise level is too small beside the signal for double precision. Raise `noise`."
        )
    return solution


def fit_alone(record: Record, basis: SignalBasis, shift: float) -> Floats:
    """Algorithm 2: the coefficients a_i for this shift (2.113)."""
    return solve(*normal_equations(record, basis, shift))


def shift_step(record: Record, curve: Curve, shift: float, reach: float) -> float:
    """The best shift within `reach`, by ever finer grids (2.124)."""
    for _ in range(_LEVELS):
        shifts = shift + reach * _OFFSETS
        misfit = record.gain * curve(record.times - shifts[:, None]) - record.values
        costs = np.einsum("ij,ij->i", misfit, misfit)
        if costs[best := costs.argmin()] < costs[len(costs) // 2]:
            shift = float(shifts[best])
        reach /= 10
    return shift


def joint_fit(
    records: Sequence[Record],
    basis: SignalBasis,
    shifts: Sequence[float] | Floats | None = None,
    size_guess: float = 1.0,
    passes: int | None = None,
) -> JointFit:
    """Alternate between the signal and the shifts (2.121-2.124), by default from the arrival times.

    The prior counts once for each record, or once in all if `size_guess` is their number. It runs until
    the shifts are still, or for exactly `passes`. The result is a local minimum.
    """
    found = np.array([arrival_time(record) for record in records] if shifts is None else shifts, float)
    count, still = 0, False
    while count < (passes or MOST_PASSES) and not (still and passes is None):
        curvature, pull = np.zeros((len(basis.eigenvalues),) * 2), np.zeros(len(basis.eigenvalues))
        for record, shift in zip(records, found, strict=True):
            own_curvature, own_pull = normal_equations(record, basis, shift, 1 / size_guess)
            curvature += own_curvature
            pull += own_pull
        coefficients = solve(curvature, pull)
        curve, before = basis.curve(coefficients), found
        found = np.array(
            [shift_step(r, curve, s, basis.length) for r, s in zip(records, before, strict=True)]
        )
        moves = (found - before) / basis.length
        still = np.abs(moves).max() <= 1.001e-5 if basis.anchored else np.ptp(moves) < 1.999e-5
        count += 1
    misfits = [
        (r.gain * curve(r.times - s) - r.values) / r.noise for r, s in zip(records, found, strict=True)
    ]
    prior = len(records) / size_guess * np.sum(coefficients**2 / basis.eigenvalues)
    return JointFit(coefficients, found, float(sum(misfit @ misfit for misfit in misfits) + prior), count)
