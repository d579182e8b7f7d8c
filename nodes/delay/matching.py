"""Slides a record along the reference's curve: where it fits, how surely, and with what gain and offset.

Only the samples that overlap the reference's stretch are compared. A charge for the others would favour
small delays so strongly that a steady oscillation slips a cycle.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.special import fdtri

from nodes.delay import kernels
from nodes.delay.bases import Curve
from nodes.delay.fitting import Record
from nodes.delay.screening import FALSE_ALARM, FEW, Screened, is_structured, outliers_beside, white_noise
from nodes.delay.sketch import PADDING, Reference
from simulator import Floats

# Margins and charges are in units of -2 log probability.
CLEAR_MARGIN = 6.0  # odds of 20 to 1
GAIN_CHARGE = 4.0  # for a lobe that needs a gain or an offset. It cannot make a margin clear by itself
SIGN_CHARGE = 10.0  # for one that needs a negative gain
OVERLAP_CHARGE = 12.0  # for one that explains e times less of the record
CURVE_ERROR = 0.01  # of the signal. Lobes that differ by less are alike, however clean the records
LEAST_SHARE = 0.4  # of what is not white noise, that a clear match explains
_DIRECT = 10**6  # samples times shifts, beyond which a scan goes by Fourier transforms


class Placement(NamedTuple):
    shift: float = math.nan
    gain: float = math.nan
    offset: float = math.nan
    scatter: float = math.nan  # the deviation of the residuals
    margin: float = math.nan  # by which all other lobes together are less likely
    reach: float = math.nan  # of its lobe, to either side
    share: float = 0.0  # of the record's variation, apart from white noise, that the curve explains
    clear: bool = False


class _Lobes(NamedTuple):
    """Least squares at each of several shifts."""

    free: Floats  # rows of shift, gain and offset
    plain: Floats  # the same, with gain 1 and offset 0
    samples: Floats  # in the overlap
    explained: Floats
    left: Floats  # the squared misfit of `free`
    steepness: Floats  # the squared slope of `free`


class _Slider:
    """Its shifts are against the curve's window, and its values are less the reference's baseline."""

    def __init__(self, record: Record, reference: Reference, curve: Curve) -> None:
        self.times, self.values = record.times, record.values - reference.baseline
        self.reference, self.curve, self.length = reference, curve, reference.length
        # Half a sample's grace keeps rounding from deciding whether the ends of two even grids overlap.
        grace = min(reference.duration / reference.samples, reference.length) / 2.1
        self.ends = PADDING * self.length + np.array([[-grace], [reference.duration + grace]])

    def spans(self, shifts: Any) -> Any:
        return self.times.searchsorted(self.ends + shifts)

    def fit(self, shifts: Floats, values: Floats | None = None) -> _Lobes:
        values = self.values if values is None else values
        mean = values.mean()
        sums = kernels.overlap_sums(self.times, values - mean, self.curve.table, shifts, self.spans(shifts))
        return self._solved(shifts, sums, mean)

    def scan(self) -> _Lobes:
        """At every shift that leaves an overlap, in steps of a fifth of the length."""
        step, (start, end), mean = self.length / 5, self.ends[:, 0], self.values.mean()
        # Gaps in the record that are longer than the curve need no visit.
        breaks = 1 + np.flatnonzero(np.diff(self.times) > end - start + 2 * step)
        parts = zip(np.split(self.times, breaks), np.split(self.values - mean, breaks), strict=True)
        grid, shifts, sums = np.arange(start, end, step), [], []
        for times, values in parts:
            cells = np.rint((times - times[0]) / step).astype(int)
            shifts.append(times[0] - grid[-1] + step * np.arange(cells[-1] + len(grid)))
            if len(times) * len(grid) < _DIRECT:
                spans = times.searchsorted(self.ends + shifts[-1])
                sums.append(kernels.overlap_sums(times, values, self.curve.table, shifts[-1], spans))
            else:
                sums.append(_correlated_sums(cells, values, self.curve(grid), step))
        return self._solved(np.concatenate(shifts), np.hstack(sums), mean)

    def _solved(self, shifts: Floats, sums: Floats, mean: float) -> _Lobes:
        """With one Gauss-Newton step in each shift. The sums are of the values less their `mean`."""
        count, y, f, s, yy, yf, ys, ff, fs, ss = sums
        most, some = self.length / 4, np.maximum(count, 1)
        tiny = 1e-12 * some * self.reference.power
        plain_step = np.clip((fs - ys - mean * s) / (ss + tiny / self.length**2), -most, most)
        yy, yf, ys = yy - y * y / some, yf - y * f / some, ys - y * s / some
        ff, fs, ss = (
            np.abs(ff - f * f / some) + tiny,
            fs - f * s / some,
            ss - s * s / some + tiny / self.length**2,
        )
        gain = yf / ff
        steepness = np.maximum(ss - fs * fs / ff, tiny / self.length**2)
        step = np.clip(gain * (gain * fs - ys) / (gain * gain * steepness + 1e-300), -most, most)
        free = np.array([shifts + step, gain, mean + (y - gain * f) / some])
        plain = np.array([shifts + plain_step, np.ones(len(shifts)), np.zeros(len(shifts))])
        left = np.maximum(yy - gain * yf, 1e-12 * np.abs(yy)) + 1e-300
        return _Lobes(free, plain, count, gain * yf + 1e-300, left, gain * gain * steepness + 1e-300)

    def candidates(self, signed: bool) -> tuple[_Lobes, int, int] | None:
        """The lobes that match well, the one that matches over most samples, and the count of all."""
        scan = self.scan()
        allowed = (scan.samples >= min(0.7 * scan.samples.max(), FEW / 2)) & (signed | (scan.free[1] > 0))
        share = np.where(allowed, scan.explained / (scan.explained + scan.left), 0)
        # The cap keeps the grid's coarseness from ranking the lobes of a clean record.
        strength = np.maximum(scan.samples - 2, 0.5) * -np.log1p(-np.minimum(share, 0.95))
        around = np.concatenate([[0], share, [0]])
        peaks = (share > around[:-2]) & (share >= around[2:])
        if not peaks.any():
            return None
        chosen = peaks & (strength >= strength[peaks].max() / 3)
        lobes = self.fit(self.fit(self.fit(scan.free[0, chosen]).free[0]).free[0])
        return lobes, int(strength[chosen].argmax()), int(peaks.sum())

    def residuals(self, shift: float, gain: float, offset: float) -> tuple[slice, Floats]:
        inside = slice(*self.spans(shift)[:, 0])
        return inside, self.values[inside] - offset - gain * self.curve(self.times[inside] - shift)

    def misses(self, placement: Placement) -> tuple[slice, Floats]:
        shift, gain, offset, *_ = placement
        return self.residuals(shift - PADDING * self.length, gain, offset - self.reference.baseline)

    def coverage(self, inside: slice) -> float:
        """The overlap's share of the samples that could overlap, or of the energy if that is more."""
        most = (
            self.times.searchsorted(self.times + self.reference.duration) - np.arange(len(self.times))
        ).max()
        energy = (self.values - np.median(self.values)) ** 2
        return max((inside.stop - inside.start) / max(most, 1), energy[inside].sum() / (energy.sum() or 1))

    def noise_in_band(self, shift: float, inside: slice, residuals: Floats) -> float:
        """The variance of white noise that would resemble the curve as much as these residuals do."""
        values = np.zeros(len(self.times))
        values[inside] = residuals
        near = self.fit(shift + self.length * np.arange(-20, 20.1, 0.5), values)
        energy = near.explained / (near.free[1] ** 2 + 1e-300)
        return float(np.average(near.explained, weights=np.where(near.free[1] == 0, 1e-300, energy)))


def _correlated_sums(cells: Any, values: Floats, curve: Floats, step: float) -> Floats:
    """`overlap_sums` for all shifts at once, with each sample moved to the curve's nearest grid point."""
    count, slope = cells[-1] + len(curve), np.gradient(curve, step)
    size = fft.next_fast_len(count, real=True)
    n, y, yy = (fft.rfft(np.bincount(cells, values**power), size) for power in range(3))
    rows = np.ones(len(curve)), curve, slope, curve**2, curve * slope, slope**2
    one, f, s, ff, fs, ss = (fft.rfft(row[::-1], size) for row in rows)
    pairs = (n, one), (y, one), (n, f), (n, s), (yy, one), (y, f), (y, s), (n, ff), (n, fs), (n, ss)
    sums = np.array([fft.irfft(ours * theirs, size)[:count] for ours, theirs in pairs])
    sums[0] = np.rint(sums[0])
    return sums


def place(
    screened: Screened, reference: Reference, curve: Curve, calibrate: bool, despike: bool
) -> tuple[Placement, Any] | None:
    """The best placement and the faulty samples, or None if the record does not match the curve."""
    whole = screened.whole._replace(times=screened.whole.times - reference.origin)
    faulty, slider = screened.faulty & despike, _Slider(whole, reference, curve)
    found = _best(_Slider(whole.only(~faulty), reference, curve), calibrate, screened.lively)
    if faulty.any() and (uncleaned := _best(slider, calibrate, screened.lively)):
        # Sparse samples can make a whole lobe look like outliers. Then the curve explains them.
        inside, misses = slider.misses(uncleaned[0])
        explained = np.abs(misses) < np.abs(whole.values[inside] - np.median(whole.values)) / 2
        if (explained & faulty[inside]).sum() > 0.6 * faulty.sum() and (
            not found or uncleaned[0].scatter < 3 * found[0].scatter
        ):
            found, faulty = uncleaned, np.zeros_like(faulty)
    if found and despike:
        inside, misses = slider.misses(found[0])
        before, faulty, (times, values, *_) = faulty, faulty.copy(), whole.only(inside)
        faulty[inside] = outliers_beside(times, values, values - misses, faulty[inside])
        if (faulty != before).any():
            found = _best(_Slider(whole.only(~faulty), reference, curve), calibrate, screened.lively)
    if found and (found[1] or (screened.lively and len(whole.times) < FEW)):
        return found[0], faulty
    return None


class _Contest(NamedTuple):
    """The lobes, compared by the misfit at the best of them."""

    best: int
    costs: Floats
    saving: float  # in squared misfit at the best lobe, by a gain and an offset
    inside: slice
    residuals: Floats
    variance: float
    in_band: float


def _contest(slider: _Slider, lobes: _Lobes, best: int, calibrate: bool) -> _Contest | None:
    """Starts from a guess at the `best`."""
    delays = np.abs(lobes.free[0] + PADDING * slider.length) / (2 * slider.length)
    charges = 2 * np.log1p(delays)  # every scale of delay is as likely
    charges += SIGN_CHARGE * (lobes.free[1] < 0) - OVERLAP_CHARGE * np.log(lobes.explained)
    for last in (False, False, False, True):
        inside, residuals = slider.residuals(*lobes.free[:, best])
        if len(residuals) < 2:
            break
        least = max(CURVE_ERROR**2 * lobes.explained[best] / len(residuals), 1e-12 * slider.values.var())
        variance = max(_mean_square(residuals), least)
        in_band = max(variance, slider.noise_in_band(lobes.free[0, best], inside, residuals))
        unit = max(2 * variance, in_band / 1.5)  # the curve has noise too
        usual, caps = np.full(len(slider.times), variance), np.full(len(slider.times), 9 * variance)
        usual[inside], caps[inside] = residuals**2, math.inf
        free, plain = (
            kernels.excess_misfits(slider.times, slider.values, slider.curve.table, fits, spans, usual, caps)
            for fits, spans in ((fits, slider.spans(fits[0])) for fits in (lobes.free, lobes.plain))
        )
        excess = np.minimum(plain / unit, free / unit + GAIN_CHARGE) if calibrate else plain / unit
        excess -= excess.min()
        # Noise in the curve alone sets lobes apart by about the root of its degrees of freedom.
        costs = excess**2 / (excess + slider.reference.freedom + 1e-9) + charges
        if last or best == costs.argmin():
            return _Contest(best, costs, plain[best] - free[best], inside, residuals, variance, in_band)
        best = int(costs.argmin())
    return None


def _mean_square(residuals: Floats) -> float:
    return residuals @ residuals / max(len(residuals) - 3, 1) + 1e-300


def _best(slider: _Slider, calibrate: bool, lively: bool) -> tuple[Placement, bool] | None:
    """The likeliest lobe, and whether it fits better than some lobe would by chance."""
    found = slider.candidates(calibrate)
    if not (found and (contest := _contest(slider, *found[:2], calibrate))):
        return None
    (lobes, _, tried), reference = found, slider.reference
    best, costs, saving, inside, residuals, variance, in_band = contest
    count, explained = lobes.samples[best], lobes.explained[best]
    needed = 2 * fdtri(2, max(count - 3, 1), 1 - FALSE_ALARM) * max(variance, reference.noise**2 / 4)
    calibrated = calibrate and count > 3 and (saving > needed or lobes.free[1, best] < 0)
    shift, gain, offset = (lobes.free if calibrated else lobes.plain)[:, best].tolist()
    shift += PADDING * slider.length

    # Failing any rival, the margin is over no match at all.
    detection = explained / (in_band if is_structured(residuals) else variance)
    radian = min(math.sqrt(explained / lobes.steepness[best]), reference.duration / 10)  # of the oscillation
    rivals = np.abs(lobes.free[0] - lobes.free[0, best]) > max(slider.length / 2, radian)
    odds = -2 * np.logaddexp.reduce((costs[best] - costs[rivals]) / 2)  # against all rivals together
    margin = float(min(odds, detection))
    chance = tried * math.exp(-detection / 2)  # roughly, that noise would match as well somewhere

    # A short piece of any smooth record fits somewhere, and so does a wandering one at some odd gain.
    unexplained = max(lobes.left[best] - 2 * count * white_noise(residuals) ** 2, 0)
    extent = max(slider.coverage(inside) / 0.7, count / reference.samples * reference.freedom / 40)
    share, usual_gain = float(explained / (explained + unexplained) * min(extent, 1)), 1 / 4 < gain < 4
    matches = chance < (0.05 if lively else 0.01) and share >= LEAST_SHARE * (0.5 if usual_gain else 2)
    clear = (
        matches and chance < (0.01 if lively else 0.002) and share >= LEAST_SHARE and margin >= CLEAR_MARGIN
    )
    scatter, reach = math.sqrt(_mean_square(residuals)), max(slider.length, 1.5 * radian)
    placement = Placement(
        shift, gain, offset + reference.baseline, scatter, margin, reach, share, bool(clear)
    )
    return placement, bool(matches)
