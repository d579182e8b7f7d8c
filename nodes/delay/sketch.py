"""The reference's summary of its record: a stretch of it, its smoothness and noise, and a curve."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.linalg import eigh, lapack

from nodes.delay.bases import Curve, SineBasis
from nodes.delay.fitting import Record, arrival_time, fit_alone, misfit_of
from nodes.delay.screening import FEW, baseline, is_structured, outliers_beside
from simulator import Floats

PADDING = 3  # lengths added at each end of a window
FINEST = 512  # lengths in one fit, at most
LONGEST = 16 * FINEST  # lengths in the reference's stretch, which is fitted in pieces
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
    power = float(np.mean(stretch.values**2)) or found.noise**2
    if length:
        dense = FINEST * length / np.ptp(record.times) * len(record.times) >= FINEST / 4
        found = found._replace(length=length if dense else max(length, np.ptp(stretch.times) / FINEST))
    rest = record.values[(record.times < stretch.times[0]) | (record.times > stretch.times[-1])]
    widen = len(rest) >= FEW and (rest.var() > 1.15 * found.noise**2 or is_structured(rest))
    stretch = _within(record if widen else stretch, LONGEST * found.length)
    origin, duration = stretch.times[0], np.ptp(stretch.times)
    own, basis = (
        Record(stretch.times - origin, stretch.values, found.noise),
        _basis(duration, found.length, power),
    )
    coefficients, freedom = _in_pieces(own, basis, power)
    if widen and despike:
        fitted = basis.curve(coefficients)(own.times + PADDING * found.length)
        if (faulty := outliers_beside(own.times, own.values, fitted)).any():
            coefficients, freedom = _in_pieces(own.only(~faulty), basis, power)
    facts = origin, duration, len(own.times), power, level, arrival(own), found.length, found.noise, freedom
    return Reference(*map(float, facts)), coefficients


def focus(reference: Reference, curve: Curve) -> tuple[float, float]:
    """The reference's times that the joint fit may use: at most `FINEST` lengths, about the liveliest part.

    Long quiet stretches are left out, since the fit would only align their noise.
    """
    length, times = reference.length, np.arange(0, reference.duration, reference.length / 2)
    sampled = Record(times, curve(times + PADDING * length), 0)
    if len(times) > 2 * FINEST + 2:
        sampled = _liveliest(sampled, 2 * FINEST)
    power = ndimage.gaussian_filter1d((sampled.values - np.median(sampled.values)) ** 2, 4)
    noisy = (
        4 * reference.noise**2 * reference.duration / (reference.samples * length)
    )  # a curve of noise is less
    active = sampled.times[power >= min(max(power.max() / 1e3, noisy), power.max() / 2)]
    if len(sampled.times) > FINEST / 2 and np.ptp(active) < np.ptp(sampled.times) / 4:
        return active[0] - 24 * length, active[-1] + 24 * length
    middle, half = (
        (sampled.times[0] + sampled.times[-1]) / 2,
        min((FINEST / 2 + 1) * length, reference.duration),
    )
    return middle - half, middle + half


def _within(record: Record, duration: float) -> Record:
    """Its liveliest part of about this duration, or less."""
    while (excess := np.ptp(record.times) / duration) > 1:
        part = _liveliest(record, int(len(record.times) / min(max(excess, 1.05), 2)))
        record = record.only(record.times <= record.times[0] + duration) if part is record else part
    return record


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
    if record.noise:
        record = record._replace(noise=max(record.noise, LEAST_NOISE / CLEARLY * math.sqrt(energy / count)))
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
        white = count >= FEW and free.surprise > count * math.log(energy / count) - 12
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


def _in_pieces(record: Record, basis: SineBasis, power: float) -> tuple[Floats, float]:
    """`_sharpened` in linear time: overlapping pieces, joined by a sine transform."""
    length, size = basis.length, len(basis.eigenvalues)
    if basis.window <= (FINEST + 3 * PADDING) * length:
        return _sharpened(record, basis)
    grid = np.linspace(0, basis.window, 2 * size + 1)[1:-1] - PADDING * length
    values, freedom, width, lead = np.zeros(len(grid)), 0.0, FINEST / 2 * length, 16 * length
    local = _basis(width + 2 * lead, length, power)
    for start in np.arange(-PADDING * length, basis.window, width) - lead:
        piece = record.only(slice(*record.times.searchsorted([start, start + width + 2 * lead])))
        if len(piece.times):
            coefficients, used = _sharpened(piece._replace(times=piece.times - start), local)
            inner = slice(*grid.searchsorted([start + lead, start + lead + width]))
            values[inner] = local.curve(coefficients)(grid[inner] - start + PADDING * length)
            freedom += used * width / (width + 2 * lead)
    return fft.dst(values, type=1)[:size] / (2 * math.sqrt(2) * size), freedom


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
