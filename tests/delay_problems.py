"""Seeded delay problems with known answers, and cross-correlation to compare with."""

from typing import NamedTuple

import numpy as np
from scipy import signal

KINDS = ("pulse", "chirp", "tone", "noise")


class Problem(NamedTuple):
    values: np.ndarray  # a row for each sensor; time is the column's number
    delays: np.ndarray
    period: float
    noise: float


def waveform(kind, rng, count):
    """A function of time, of peak about 1, and its typical period."""
    period, phase = np.exp(rng.uniform(np.log(8), np.log(40))), rng.uniform(0, 2 * np.pi)
    if kind == "pulse":
        centre, width, ringing = rng.uniform(0.3, 0.7) * count, rng.uniform(0.25, 1) * period, rng.integers(2)
        return (
            lambda t: (
                np.exp(-(((t - centre) / width) ** 2) / 2)
                * np.cos(ringing * (2 * np.pi * t / period + phase))
            )
        ), period if ringing else 4 * width
    if kind == "chirp":
        sweep = rng.uniform(0.3, 1.2)
        return lambda t: np.sin(2 * np.pi * t / period * (1 + sweep * (t / count - 1) / 2) + phase), period
    if kind == "tone":
        depth, slow, start = rng.uniform(0.2, 0.8), count / rng.uniform(0.5, 3), rng.uniform(0, 2 * np.pi)
        return (
            lambda t: (
                np.sin(2 * np.pi * t / period + phase) * (1 + depth * np.sin(2 * np.pi * t / slow + start))
            )
        ), period
    band = rng.uniform(0.2, 1)
    rates, phases = 2 * np.pi / period * rng.uniform(1 - band, 1 + band, 200), rng.uniform(0, 2 * np.pi, 200)
    return lambda t: np.sin(t[..., None] * rates + phases).sum(axis=-1) / np.sqrt(200), period


def problem(seed, count=None, kind=None, noise=None):
    """Three sensors, delays of up to a tenth of the record, and 1% outliers in every third problem."""
    rng = np.random.default_rng(seed)
    count = count or int(rng.integers(200, 600))
    shape, period = waveform(kind or KINDS[seed % 4], rng, count)
    delays = np.r_[0, rng.uniform(-0.1, 0.1, 2) * count]
    noise = noise or float(np.exp(rng.uniform(np.log(0.02), np.log(0.5))))
    values = shape(np.arange(count) - delays[:, None]) + rng.normal(0, noise, (3, count))
    if seed % 3 == 0:
        hit = rng.random(values.shape) < 0.01
        values += hit * rng.choice([-1, 1], hit.shape) * np.exp(rng.uniform(0, np.log(20), hit.shape))
    return Problem(values, delays, period, noise)


def correlation_delay(late, early, phat=False):
    size = 2 * len(late)
    cross = np.fft.rfft(late - late.mean(), size) * np.fft.rfft(early - early.mean(), size).conj()
    peaks = np.fft.fftshift(np.fft.irfft(cross / (np.abs(cross) + 1e-12) if phat else cross))
    return signal.correlation_lags(len(late), len(early))[peaks[1:].argmax()]
