"""One sensor's fit, its shift step, and the centralized joint solver."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from nodes.delay import kernels
from nodes.delay.bases import SignalBasis, SineBasis
from simulator import Floats

MOST_PASSES = 500


class Record(NamedTuple):
    """values = gain * f(times - shift) + noise of this standard deviation."""

    times: Floats
    values: Floats
    noise: float
    gain: float = 1.0

    def only(self, samples: Any) -> "Record":
        return self._replace(times=self.times[samples], values=self.values[samples])


class JointFit(NamedTuple):
    coefficients: Floats
    shifts: Floats
    cost: float
    passes: int


class Misfit:
    """The records' squared misfits in the cost 2.120, at their present `shifts`."""

    def __init__(self, records: Sequence[Record], basis: SignalBasis, shifts: Any) -> None:
        self.records, self.basis, self.shifts = records, basis, np.array(shifts, float)

    def normal_equations(self) -> tuple[Floats, Floats]:
        """The sums of H_i, without the prior, and of g_i."""
        curvature: Any = 0.0
        pull: Any = 0.0
        for record, shift in zip(self.records, self.shifts, strict=True):
            rows, weight = self.basis(record.times - shift), 2 * record.gain / record.noise**2
            curvature += rows.T @ rows * (weight * record.gain)
            pull += weight * (record.values @ rows)
        return curvature, pull

    def slide(self, coefficients: Floats) -> None:
        """The shift step (2.124), which looks a length each way."""
        table, reach = self.basis.curve(coefficients).table, float(self.basis.length)
        for index, (times, values, _, gain) in enumerate(self.records):
            self.shifts[index] = kernels.grid_slide(times, values, gain, table, self.shifts[index], reach)

    def fit(self, prior_share: float = 1.0) -> Floats:
        curvature, pull = self.normal_equations()
        curvature.flat[:: len(pull) + 1] += 2 * prior_share / self.basis.eigenvalues
        _, solution, failed = lapack.dposv(curvature, pull)
        if failed:
            raise ValueError("the noise is too small beside the signal for double precision. Raise `noise`.")
        return solution


class _SineMisfit(Misfit):
    """The same from moments, which are summed anew only when a sample crosses an end of the window."""

    def __init__(self, records: Sequence[Record], basis: SignalBasis, shifts: Any) -> None:
        super().__init__(records, basis, shifts)
        self._rate, self._length = math.pi / basis.window, float(basis.length)
        self._moments = np.empty((len(records), 3 * len(basis.eigenvalues) + 2), complex)
        self._limits = np.full((len(records), 2), math.nan)  # of the shifts for which the moments hold
        self._refresh()

    def _refresh(self) -> None:
        window, size = self.basis.window, len(self.basis.eigenvalues)
        held = (self._limits[:, 0] <= self.shifts) & (self.shifts <= self._limits[:, 1])
        for index in np.flatnonzero(~held).tolist():
            (times, values, noise, gain), shift = self.records[index], self.shifts[index]
            inside, crossings = (times >= shift) & (times <= shift + window), np.append(times, times - window)
            moments = kernels.sine_moments(self._rate * times[inside], values[inside] / gain, size)
            self._moments[index] = 2 * (gain / noise) ** 2 * moments
            self._limits[index] = (
                crossings.max(where=crossings <= shift, initial=-math.inf),
                crossings.min(where=crossings >= shift, initial=math.inf),
            )

    def normal_equations(self) -> tuple[Floats, Floats]:
        return kernels.sine_system(self._moments, self.shifts, self._rate)

    def slide(self, coefficients: Floats) -> None:
        if kernels.sine_slide(
            self._moments, coefficients, self.shifts, self._rate, self._length, self._limits
        ):
            self._refresh()


def misfit_of(records: Sequence[Record], basis: SignalBasis, shifts: Any) -> Misfit:
    return (_SineMisfit if isinstance(basis, SineBasis) else Misfit)(records, basis, shifts)


def arrival_time(record: Record) -> float:
    """The first time that the record reaches four times its noise (2.114), or NaN if it never does."""
    loud = record.times[np.abs(record.values) >= 4 * record.noise]
    return float(loud.min()) if len(loud) else math.nan


def fit_alone(record: Record, basis: SignalBasis, shift: float) -> Floats:
    """Algorithm 2: the coefficients a_i for this shift (2.113)."""
    return misfit_of([record], basis, [shift]).fit()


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
    misfit = misfit_of(records, basis, list(map(arrival_time, records)) if shifts is None else shifts)
    count, still = 0, False
    while count < (passes or MOST_PASSES) and not (still and passes is None):
        coefficients, before = misfit.fit(len(records) / size_guess), misfit.shifts.copy()
        misfit.slide(coefficients)
        moves = (misfit.shifts - before) / basis.length
        still = np.abs(moves).max() <= 1.001e-5 if basis.anchored else np.ptp(moves) < 1.999e-5
        count += 1
    curve, found = basis.curve(coefficients), misfit.shifts
    misses = [(r.gain * curve(r.times - s) - r.values) / r.noise for r, s in zip(records, found, strict=True)]
    prior = len(records) / size_guess * np.sum(coefficients**2 / basis.eigenvalues)
    return JointFit(coefficients, found, float(sum(miss @ miss for miss in misses) + prior), count)
