"""Slides a record along the reference's curve: where it fits, how surely, and with what gain and offset.

Only the samples that overlap the reference's stretch are compared. A charge for the others would favour
small delays so strongly that a steady oscillation slips a cycle.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtri

from nodes.delay import kernels
from nodes.delay.bases import ROUNDING, Curve
from nodes.delay.fitting import Record
from nodes.delay.screening import FALSE_ALARM, FEW, Screened, outliers_beside, white_noise
from nodes.delay.sketch import PADDING, Reference
from simulator import Floats

# Margins and charges are in units of -2 log probability.
CLEAR_MARGIN = 6.0  # odds of 20 to 1
GAIN_CHARGE = 4.0  # for a lobe that needs a gain or an offset. It cannot make a margin clear by itself
SIGN_CHARGE = 10.0  # for one that needs a negative gain
OVERLAP_CHARGE = 12.0  # for one that explains e times less of the record
WIDEST_ERROR = 0.4  # lengths, for the standard error of a clear delay
CURVE_ERROR = 0.01  # of the signal. Lobes that differ by less are alike, however clean the records
LEAST_SHARE = 0.4  # of what is not white noise, that a clear match explains


class Placement(NamedTuple):
    shift: float = math.nan
    gain: float = math.nan
    offset: float = math.nan
    scatter: float = math.nan  # the deviation of the residuals
    margin: float = math.nan  # by which the next best lobe is less likely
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
        """With one Gauss-Newton step in each shift."""
        values = self.values if values is None else values
        mean = values.mean()
        sums = kernels.overlap_sums(self.times, values - mean, self.curve.table, shifts, self.spans(shifts))
        count, y, f, s, yy, yf, ys, ff, fs, ss = sums
        most, some = self.length / 4, np.maximum(count, 1)
        tiny = 1e-12 * some * self.reference.power
        plain_step = np.clip((fs - ys - mean * s) / (ss + tiny / self.length**2), -most, most)
        yy, yf, ys = yy - y * y / some, yf - y * f / some, ys - y * s / some
        ff, fs, ss = ff - f * f / some + tiny, fs - f * s / some, ss - s * s / some + tiny / self.length**2
        gain = yf / ff
        steepness = np.maximum(ss - fs * fs / ff, tiny / self.length**2)
        step = np.clip(gain * (gain * fs - ys) / (gain * gain * steepness + 1e-300), -most, most)
        free = np.array([shifts + step, gain, mean + (y - gain * f) / some])
        plain = np.array([shifts + plain_step, np.ones(len(shifts)), np.zeros(len(shifts))])
        left = np.maximum(yy - gain * yf, 1e-12 * np.abs(yy)) + 1e-300
        return _Lobes(free, plain, count, gain * yf + 1e-300, left, gain * gain * steepness + 1e-300)

    def candidates(self, signed: bool) -> tuple[_Lobes, int, int] | None:
        """The lobes that match well, the one that matches over most samples, and the count of all."""
        step, first = self.length / 5, self.times[0] - self.ends[1, 0]
        shifts = first + step * np.arange(
            math.ceil((self.times[-1] - self.ends[0, 0] - first) / step - ROUNDING)
        )
        scan = self.fit(shifts)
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
        """The overlap's share of the samples that could overlap, or of the record's energy if that is more."""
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


def place(
    screened: Screened, reference: Reference, curve: Curve, calibrate: bool, despike: bool
) -> tuple[Placement, Any] | None:
    """The best placement and the faulty samples, or None if the record does not match the curve."""
    whole = screened.whole._replace(times=screened.whole.times - reference.origin)
    faulty, slider = screened.faulty & despike, _Slider(whole, reference, curve)
    found = _best(_Slider(whole.only(~faulty), reference, curve), calibrate)
    if faulty.any() and (uncleaned := _best(slider, calibrate)):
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
            found = _best(_Slider(whole.only(~faulty), reference, curve), calibrate)
    if found and (found[1] or (screened.lively and len(whole.times) < FEW)):
        return found[0], faulty
    return None


def _best(slider: _Slider, calibrate: bool) -> tuple[Placement, bool] | None:
    """The likeliest lobe, and whether it fits better than some lobe would by chance."""
    if not (found := slider.candidates(calibrate)):
        return None
    (lobes, best, tried), reference, padding = found, slider.reference, PADDING * slider.length
    charges = (
        SIGN_CHARGE * (lobes.free[1] < 0)
        - OVERLAP_CHARGE * np.log(lobes.explained)
        + 2
        * np.log1p(np.abs(lobes.free[0] + padding) / (2 * slider.length))  # every scale of delay is as likely
    )
    for _ in range(2):  # the misfit at the best lobe is the yardstick for all
        inside, residuals = slider.residuals(*lobes.free[:, best])
        if len(residuals) < 2:
            return None
        scatter = residuals @ residuals / max(len(residuals) - 3, 1) + 1e-300
        variance = max(scatter, CURVE_ERROR**2 * lobes.explained[best] / len(residuals))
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
        costs = excess**2 / (excess + reference.freedom / 2 + 1e-9) + charges
        best, before = int(costs.argmin()), best
        if best == before:
            break
    rivals = np.abs(lobes.free[0] - lobes.free[0, best]) > slider.length / 2
    # Failing any rival, the comparison is with no match at all.
    detection, count = lobes.explained[best] / in_band, lobes.samples[best]
    margin = min((costs[rivals] - costs[best]).min(initial=math.inf), detection)
    needed = 2 * fdtri(2, max(count - 3, 1), 1 - FALSE_ALARM) * max(variance, reference.noise**2 / 4)
    calibrated = calibrate and count > 3 and (plain[best] - free[best] > needed or lobes.free[1, best] < 0)
    shift, gain, offset = (lobes.free if calibrated else lobes.plain)[:, best].tolist()
    unexplained = max(lobes.left[best] - 2 * count * white_noise(residuals) ** 2, 0)
    share = lobes.explained[best] / (lobes.explained[best] + unexplained)
    # A short piece of any smooth record fits somewhere.
    share *= min(max(slider.coverage(inside) / 0.7, count / reference.samples * reference.freedom / 40), 1)
    detected = detection > 2 * math.log(0.1 * tried / FALSE_ALARM)
    precise = unit / lobes.steepness[best] < (WIDEST_ERROR * slider.length) ** 2
    clear = bool(margin >= CLEAR_MARGIN and share >= LEAST_SHARE and precise and detected)
    level, scatter = offset + reference.baseline, math.sqrt(scatter)
    return Placement(shift + padding, gain, level, scatter, float(margin), float(share), clear), bool(
        detected
    )
