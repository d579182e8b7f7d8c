"""The reference's summary of its record: a stretch of it, its smoothness and noise, and a curve."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.linalg import eigh, lapack

from nodes.delay.bases import SineBasis
from nodes.delay.fitting import Record, arrival_time, fit_alone, misfit_of
from nodes.delay.screening import FEW, baseline, is_structured, outliers_beside
from simulator import Floats

PADDING = 3  # lengths added at each end of a window
FINEST = 512  # lengths in the reference's stretch, at most
CLEARLY = 2  # the ratio from which two noise levels differ
LEAST_NOISE = 1e-3  # of the signal. Less would gain nothing, and cost digits
_RATIOS = LEAST_NOISE**2 * 2 ** np.arange(0, 30, 0.5)[:, None]  # of the noise's variance to the prior's


class Reference(NamedTuple):
    """What the reference floods about its stretch."""

    origin: float
    duration: float
    samples: float
    power: float
    baseline: float
    arrival: float  # from the origin
    length: float
    noise: float
    freedom: float  # how many independent numbers its curve holds

    def basis(self) -> SineBasis:
        """For its stretch alone. The window starts `PADDING` lengths before the origin."""
        return _basis(self.duration, self.length, self.power)


class _Smoothness(NamedTuple):
    surprise: float  # -2 log evidence
    length: float
    noise: float


def _basis(duration: float, length: float, power: float) -> SineBasis:
    return SineBasis(duration + 2 * PADDING * length, length, power)


def sketch(record: Record, length: float | None, calibrate: bool, despike: bool) -> tuple[Reference, Floats]:
    """The reference and its curve's coefficients. `record.noise` is 0 if the noise is to be estimated."""
    level = baseline(record) * calibrate
    record = record._replace(values=record.values - level)
    stretch, found = _zoom(record)
    if despike and (faulty := outliers_beside(stretch.times, stretch.values, _fitted(stretch, found))).any():
        stretch, found = _zoom(stretch.only(~faulty))
    if length:
        if (span := FINEST * length / np.ptp(record.times) * len(record.times)) >= FINEST / 4:
            stretch = _liveliest(record, int(span)) if span < len(stretch.times) else stretch
        found = found._replace(length=max(length, np.ptp(stretch.times) / FINEST))
    origin, power = stretch.times[0], float(np.mean(stretch.values**2)) or found.noise**2
    own = Record(stretch.times - origin, stretch.values, found.noise)
    duration = own.times[-1]
    coefficients, freedom = _sharpened(own, _basis(duration, found.length, power))
    facts = origin, duration, len(own.times), power, level, arrival(own), found.length, found.noise, freedom
    return Reference(*map(float, facts)), coefficients


def arrival(record: Record) -> float:
    """A record can hold a signal without reaching four times its noise; then its peak will do."""
    return arrival_time(record._replace(noise=min(record.noise, np.abs(record.values).max() / 4)))


def _zoom(record: Record) -> tuple[Record, _Smoothness]:
    """Halve a long record until `FINEST` lengths can follow it."""
    while True:
        found, resolved = _likeliest(record)
        if resolved or (half := _liveliest(record, len(record.times) // 2)) is record:
            return record, found
        record = half


def _liveliest(record: Record, count: int) -> Record:
    """So many samples in a row, with the most energy near their middle."""
    energy = (record.values - np.median(record.values)) ** 2
    for _ in range(2):
        energy = ndimage.uniform_filter1d(energy, max(count // 2, 1), mode="constant")
    first = min(max(int(energy.argmax()) - count // 2, 0), len(energy) - count)
    part = record.only(slice(first, first + count))
    return part if count >= FEW and np.ptp(part.times) and np.ptp(part.values) else record


def _likeliest(record: Record) -> tuple[_Smoothness, bool]:
    """The length and noise of best evidence, and whether finer ones have nothing to add.

    A given noise stands, unless the record is clearly rougher.
    """
    times, count = record.times - record.times[0], len(record.times)
    energy = float(record.values @ record.values) or 1.0
    spacing = float(np.median(np.diff(np.unique(times))))
    finest = min(times[-1] / spacing * (1.5 if count >= FEW else 4), 4 * count)
    free = given = _Smoothness(math.inf, times[-1], record.noise)
    settled = False
    for halving in range(math.floor(2 * math.log2(min(finest, FINEST)) + 1e-6) + 1):
        length = times[-1] * 2 ** (-halving / 2)
        basis = _basis(times[-1], length, energy / count)
        unit = Record(times, record.values, math.sqrt(2))
        curvature, pull = misfit_of([unit], basis, [-PADDING * length]).normal_equations()
        roots = np.sqrt(basis.eigenvalues)
        strengths, axes = eigh(curvature * roots * roots[:, None], driver="evd", check_finite=False)
        variances = np.append(_RATIOS * energy / count, record.noise**2 or 1.0)[:, None]
        strengths = np.maximum(strengths, 0)
        left = energy - (((pull * roots) @ axes) ** 2 / (strengths + variances)).sum(axis=1)
        left, volume = np.maximum(left, 1e-12 * energy), np.log1p(strengths / variances).sum(axis=1)
        surprises = (count * np.log(left / count) + volume)[:-1]  # with the best amplitude for each ratio
        noise = math.sqrt(left[surprises.argmin()] / count)
        free = min(free, _Smoothness(surprises.min(), length, noise))
        given = min(given, _Smoothness(left[-1] / variances[-1, 0] + volume[-1], length, record.noise))
        free = free._replace(noise=max(free.noise, LEAST_NOISE * math.sqrt(energy / count)))
        believed = free.noise <= CLEARLY * record.noise or (count < FEW and record.noise > 0)
        best = given if believed else free
        white = count >= FEW and not believed and free.surprise > count * math.log(energy / count) - 12
        if not white and count >= FEW and best.length > 1.9 * length:
            settled = (believed and free.noise < 1.2 * record.noise and free.length > 1.9 * length) or (
                not is_structured(record.values - _fitted(record, free))
            )
            if settled and best.length < times[-1] / 4:
                return best, True
    if white:  # a signal as broad as the samples allow looks just so, and only other records can tell
        return _Smoothness(0, length, record.noise or math.sqrt(energy / count / 10)), finest <= 1.5 * FINEST
    return best, finest <= 1.5 * FINEST or (believed and best.length > 1.4 * length) or settled


def _fitted(record: Record, found: _Smoothness) -> Floats:
    own = Record(record.times - record.times[0] + PADDING * found.length, record.values, found.noise)
    basis = _basis(np.ptp(own.times), found.length, float(np.mean(own.values**2)) or found.noise**2)
    return basis.curve(fit_alone(own, basis, 0.0))(own.times)


def _sharpened(record: Record, basis: SineBasis) -> tuple[Floats, float]:
    """The fit under a prior that follows the record's own spectrum, and its degrees of freedom.

    Bands without signal then add no noise to the curve. The prior is re-estimated by MacKay's rule.
    """
    curvature, pull = misfit_of([record], basis, [-PADDING * basis.length]).normal_equations()
    variances = basis.eigenvalues
    for _ in range(4 if len(record.times) >= FEW else 1):
        roots = np.sqrt(variances / 2)
        factor, _ = lapack.dpotrf(curvature * roots * roots[:, None] + np.eye(len(roots)))
        coefficients = roots * lapack.dpotrs(factor, roots * pull)[0]
        used = np.maximum(1 - (lapack.dtrtri(factor)[0] ** 2).sum(axis=1), 1e-12)
        power, share = (ndimage.gaussian_filter1d(part, 2.5) for part in (coefficients**2, used))
        variances = np.minimum(power / share, basis.eigenvalues.sum())
    return coefficients, float(used @ used)
