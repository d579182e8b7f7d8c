"""What a sensor works out from its own record and the reference's, before any joint fitting."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, fdtri

from nodes.delay.bases import ROUNDING, Curve, SineBasis
from nodes.delay.fitting import Record, normal_equations
from simulator import Floats

PADDING = 3  # lengths added at each end of a window
FINEST = 1024  # lengths in the reference's record
FALSE_ALARM = 1e-4
_CHUNK = 1 << 18  # samples times shifts in one piece of a scan


class Reference(NamedTuple):
    """What the reference floods about its record."""

    origin: float
    duration: float
    samples: float
    power: float
    baseline: float
    arrival: float  # from the origin
    length: float

    def basis(self) -> SineBasis:
        """For its record alone. The window starts `PADDING` lengths before the origin."""
        return SineBasis(self.duration + 2 * PADDING * self.length, self.length, self.power)


class Placement(NamedTuple):
    shift: float
    gain: float
    offset: float


def baseline(record: Record) -> float:
    """The level at the record's two ends, if it is clearly not zero."""
    tenth = max(len(record.values) // 10, 1)
    ends = np.concatenate([record.values[:tenth], record.values[-tenth:]])
    level = float(np.median(ends))
    spread = max(record.noise, 1.48 * float(np.median(np.abs(ends - level))))
    return level if abs(level) > 5 * spread / math.sqrt(len(ends)) else 0.0


def loudness(record: Record) -> float:
    """The number of loud samples, with the energy as a fraction to break ties. 0 for a silent record."""
    count, values = len(record.values), (record.values - baseline(record)) / record.noise
    if count < 2 or np.ptp(record.times) == 0:
        return 0.0
    loud = int(np.count_nonzero(values**2 >= 2 * math.log(1000 * count)))
    # A level alone says nothing about time.
    flat = count * values.var() < chdtri(count - 1, FALSE_ALARM) and np.ptp(values) ** 2 < 8 * math.log(
        1000 * count
    )
    return 0.0 if flat or not loud else loud + 1 - 1 / math.log(math.e + values @ values)


def likeliest_length(record: Record, reference: Reference) -> float:
    """The length of best evidence. The record's times start from the origin."""

    def surprise(length: float) -> float:
        basis = reference._replace(length=length).basis()
        curvature, pull = normal_equations(record, basis, -PADDING * length)
        try:
            root = np.linalg.cholesky(curvature / 2)
        except np.linalg.LinAlgError:
            return math.inf
        explained = solve_triangular(root, pull / 2, lower=True)
        return 2 * np.log(root.diagonal()).sum() + np.log(basis.eigenvalues).sum() - explained @ explained

    halvings = math.floor(2 * math.log2(min(4 * len(record.times), FINEST)))
    return min(reference.duration * 2 ** (-np.arange(halvings + 1) / 2), key=surprise)


def scan(record: Record, curve: Curve, window: float, length: float) -> tuple[Floats, Floats, Floats]:
    """Every shift at which the record overlaps the window, in steps of a tenth of the length.

    With them the misfit of the record as it is, and with the best offset and positive gain.
    """
    step, first = length / 10, record.times.min() - window
    shifts = first + step * np.arange(math.ceil((record.times.max() - first) / step - ROUNDING) + 1)
    centred, plain, free = record.values - record.values.mean(), [], []
    for some in np.array_split(shifts, 1 + len(shifts) * len(centred) // _CHUNK):
        fitted = curve(record.times - some[:, None])
        plain.append(np.square(record.gain * fitted - record.values).sum(axis=1))
        fitted -= fitted.mean(axis=1, keepdims=True)
        energy = np.maximum(np.square(fitted).sum(axis=1), 1e-300)
        free.append(centred @ centred - np.maximum(fitted @ centred, 0) ** 2 / energy)
    return shifts, np.concatenate(plain), np.concatenate(free)


def place(record: Record, reference: Reference, curve: Curve, calibrate: bool) -> Placement:
    """The record's shift against the reference's curve.

    A weaker copy of a decaying oscillation looks like a later cycle of it. So the gain and the offset
    are fitted too, wherever they explain clearly more than chance would.
    """
    padding, count = PADDING * reference.length, len(record.values)
    level = record._replace(values=record.values - reference.baseline)
    shifts, plain, free = scan(level, curve, reference.basis().window, reference.length)
    if calibrate and count > 3:
        shift = shifts[free.argmin()]
        scatter = max(record.noise**2, free.min() / (count - 3))
        if (plain.min() - free.min()) / 2 > fdtri(2, count - 3, 1 - FALSE_ALARM) * scatter:
            since = record.times - shift
            shared = (since >= padding) & (since <= padding + reference.duration)
            shared |= shared.sum() < count / 2
            design = np.column_stack([curve(since[shared]), np.ones(shared.sum())])
            gain, offset = np.linalg.lstsq(design, record.values[shared])[0]
            if gain > 0:
                return Placement(shift + padding, gain, offset)
    return Placement(shifts[plain.argmin()] + padding, 1.0, reference.baseline)


def lobe_margin(
    record: Record, curve: Curve, shift: float, window: float, length: float, calibrate: bool
) -> float:
    """By how many noise variances the next best lobe fits worse than the one that holds `shift`."""
    shifts, plain, free = scan(record, curve, window, length)
    costs = np.r_[np.inf, free if calibrate else plain, np.inf]
    peaks = 1 + np.flatnonzero((costs[1:-1] > costs[:-2]) & (costs[1:-1] >= costs[2:]))
    lobes = np.minimum.reduceat(costs, np.r_[0, peaks])
    mine = np.searchsorted(shifts[peaks - 1], shift)
    rival = np.delete(lobes, mine).min(initial=max(costs[1], costs[-2]))
    return float(rival - lobes[mine]) / record.noise**2
