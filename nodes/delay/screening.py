"""What a sensor can tell from its own record: which samples are faulty, and whether it holds a signal."""

import math
from typing import Any

import numpy as np
from scipy import fft, ndimage
from scipy.special import chdtri

from nodes.delay.fitting import Record
from simulator import Floats

FALSE_ALARM = 1e-4
FEW = 32  # samples, below which a record cannot show its own noise
SPIKE = 5  # times the usual step between samples
_STEP_TO_DEVIATION = 1.05  # of white noise, from the median step


def outliers(times: Floats, values: Floats) -> Any:
    """Samples that leave their neighbours abruptly and come back: up to three, or any number of equal ones.

    A pulse is spared if it takes two samples or more to rise and to fall.
    """
    faulty = _sheer(times, values)
    if faulty.any():  # a large one may have hidden its neighbour
        faulty[~faulty] = _sheer(times[~faulty], values[~faulty])
    return faulty


def _sheer(times: Floats, values: Floats) -> Any:
    faulty, steps = np.zeros(len(values), bool), np.abs(np.diff(values))
    if len(values) < FEW // 2 or not steps.any():
        return faulty
    typical = float(np.median(steps))
    usual = np.maximum(ndimage.median_filter(steps, 15, mode="mirror"), typical or steps[steps > 0].min())
    gaps = np.diff(times)
    nearest = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    isolation = np.maximum(nearest / (np.median(gaps) or math.inf), 1)
    limit = SPIKE * _STEP_TO_DEVIATION * np.append(usual, usual[-1]) * isolation
    away = np.abs(values - ndimage.median_filter(values, 7, mode="mirror"))
    jumps = np.concatenate([[math.inf], steps, [math.inf]])  # into each sample, and out of the last
    for first, end in _runs(away > limit):
        least, peak, edges = away[first:end].min(), away[first:end].max(), jumps[[first, end]]
        flank = min(jumps[max(first - 1, 0)], jumps[min(end + 1, len(values))])
        sheer = edges.min() > max(0.7 * least, 2 * flank) and edges.max() > 0.7 * peak
        faulty[first:end] = sheer and least > peak / 4
        top = first + int(away[first:end].argmax())
        faulty[top] |= end - first > 1 and jumps[top : top + 2].min() > 0.7 * peak
    for first, last in _runs(steps == 0) if typical else ():
        faulty[first : last + 1] |= first > 0 and min(jumps[first], jumps[last + 1]) > 2 * limit[first - 1]
    return faulty


def outliers_beside(times: Floats, values: Floats, fitted: Floats, suspects: Any = False) -> Any:
    """Beside a fitted curve, lesser outliers show, and `suspects` that are a sharp peak are cleared."""
    if len(times) < 2:
        return np.zeros(len(times), bool)
    residuals, gaps = values - fitted, np.diff(times)
    away = np.abs(residuals)
    faulty = outliers(times, residuals) | (suspects & (away > 6 * np.median(away)))
    if faulty.any() and np.subtract(*np.percentile(gaps, [75, 25])) > np.median(gaps) / 2:
        # Between uneven samples, the curve itself may be off by as much as it swings.
        faulty &= away > 1.5 * ndimage.maximum_filter1d(np.abs(fitted - np.median(fitted)), 5)
    return faulty


def _runs(marked: Any) -> list[list[int]]:
    """The first index of each run of true entries, and the one after its last."""
    if not marked.any():
        return []
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()


def white_noise(values: Floats) -> float:
    """The deviation of the part that changes from each sample to the next."""
    return _STEP_TO_DEVIATION * float(np.median(np.abs(np.diff(values))))


def is_structured(values: Floats) -> bool:
    """Whether some band of frequencies, of any width, holds more power than white noise would give it."""
    power = fft.dct(values - values.mean(), norm="ortho")[1:] ** 2
    if len(values) < FEW or not power.any():
        return False
    total, count = np.append(0, power.cumsum()) / power.sum(), len(power)
    for width in 2 ** np.arange(int(math.log2(count))):
        share, even = min((total[width:] - total[:-width]).max(), 1 - 1e-12), width / count
        deviance = width * math.log(even / share) + (count - width) * math.log((1 - even) / (1 - share))
        if deviance > 2 * math.log(count / width / FALSE_ALARM):
            return True
    return False


def baseline(record: Record) -> float:
    """The level at the record's two ends, if it is clearly not zero."""
    tenth = max(len(record.values) // 10, 1)
    ends = np.concatenate([record.values[:tenth], record.values[-tenth:]])
    level = float(np.median(ends))
    spread = max(record.noise, 1.48 * float(np.median(np.abs(ends - level))))
    return level if abs(level) > 5 * spread / math.sqrt(len(ends)) else 0.0


class Screened:
    """A record that varies, in order of time. Its noise is 0 if that was not given."""

    def __init__(self, record: Record) -> None:
        self.whole, self.faulty = record, outliers(record.times, record.values)
        self.clean = clean = record.only(~self.faulty)
        count, noise = len(clean.values), record.noise or white_noise(clean.values) or np.ptp(record.values)
        values, structured = (clean.values - baseline(clean)) / noise, is_structured(clean.values)
        loud = int(np.count_nonzero(values**2 >= 2 * math.log(1000 * count)))
        varies = count * values.var() > chdtri(count - 1, FALSE_ALARM) or (
            loud > 0 and np.ptp(values) ** 2 > 8 * math.log(1000 * count)
        )
        # Whether it is plainly more than noise. If not, it may still match another record.
        self.lively = structured or (bool(varies) if record.noise else count < FEW)
        # Its claim to be the reference: structure, then loud samples, then energy.
        self.rank = 2**16 * structured + min(loud, 2**16 - 1) + 1 - 1 / math.log(math.e + values @ values)


def screen(rows: Floats | None, noise: float | None) -> Screened | None:
    """None for a record that says nothing about time."""
    if rows is None or not np.ptp(rows, axis=0).all():
        return None
    return Screened(Record(rows[:, 0].copy(), rows[:, 1].copy(), noise or 0.0))
