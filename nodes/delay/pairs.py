"""The delay between two sensors. It is positive if the first gets the signal later."""

from typing import Literal

import numpy as np

from nodes.delay.bases import SignalBasis
from nodes.delay.fitting import Record, arrival_time, fit_alone
from simulator import Floats


def cross_correlation_delay(first: Record, second: Record, step: float, largest: float) -> float:
    """Equations 2.115-2.117, on a grid of this `step`, among delays up to `largest`."""
    both = np.concatenate([first.times, second.times])
    grid = np.arange(both.min(), both.max() + step / 2, step)
    one, other = (
        np.interp(grid, np.sort(record.times), record.values[np.argsort(record.times)], left=0, right=0)
        for record in (first, second)
    )
    lags = step * np.arange(1 - len(grid), len(grid))
    spectrum = np.fft.rfft(one, len(lags)) * np.fft.rfft(other[::-1], len(lags))
    return float(lags[np.where(np.abs(lags) <= largest, np.fft.irfft(spectrum, len(lags)), -np.inf).argmax()])


def kernel_delay(
    first: Record,
    second: Record,
    basis: SignalBasis,
    shifts: Floats,
    criterion: Literal["mu", "kernel", "inner"] = "mu",
) -> float:
    """Refit the second sensor at each of `shifts`, and take the one nearest to the first sensor's fit.

    `mu` and `kernel` minimize a distance. `inner` maximizes the inner product, which 2.118 minimizes by
    mistake; it is biased even so.
    """
    arrival = arrival_time(first)
    fixed = fit_alone(first, basis, arrival)
    moved = np.array([fit_alone(second, basis, shift) for shift in shifts])
    weights = np.ones(len(fixed)) if criterion == "mu" else 1 / basis.eigenvalues
    costs = -(moved * fixed) @ weights if criterion == "inner" else (moved - fixed) ** 2 @ weights
    return float(arrival - shifts[costs.argmin()])
