"""Bases for a signal on the window from 0 to T."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import fft

from nodes.field import Kernel, Measure
from nodes.field.basis import LINE, nystrom, quadrature
from simulator import Floats

ROUNDING = 1e-6  # keeps a count the same when times are rescaled


class Curve:
    """A signal tabulated at even steps from time 0, and zero outside the table."""

    def __init__(self, step: float, values: Floats) -> None:
        padded, slopes = np.zeros((2, len(values) + 2))
        padded[1:-1] = values
        slopes[1:-1] = padded[2:] - values  # the first stays zero, since a signal may start with a step
        self.table = 1 / step, padded, slopes

    def __call__(self, times: Floats) -> Floats:
        rate, values, slopes = self.table
        place = np.minimum(np.maximum(times * rate + 1, 0), len(values) - 1)
        cell = place.astype(np.intp)
        return values[cell] + (place - cell) * slopes[cell]


class SignalBasis(ABC):
    eigenvalues: Floats
    window: float
    length: float  # how far a shift step looks, and the unit of the tolerances
    anchored: bool  # whether it prefers one common shift

    @abstractmethod
    def __call__(self, times: Floats) -> Floats:
        """A row C(t) for each time."""

    @abstractmethod
    def curve(self, coefficients: Floats) -> Curve: ...


class SineBasis(SignalBasis):
    """The Gaussian kernel of this length and variance, in sine modes. It needs no onset for its origin."""

    anchored = False

    def __init__(self, window: float, length: float, variance: float, size: int | None = None) -> None:
        self.window, self.length = window, length
        modes = np.arange(1, 1 + (size or self.usual_size(window, length)))
        spectrum = np.maximum(np.exp(-((np.pi * modes * length / window) ** 2) / 2), 1e-12)
        self.eigenvalues = variance * math.sqrt(2 * math.pi) * length / window * spectrum

    @staticmethod
    def usual_size(window: float, length: float) -> int:
        return math.ceil(1.25 * window / length - ROUNDING)

    def __call__(self, times: Floats) -> Floats:
        turn = np.exp(1j * np.pi * np.clip(times / self.window, 0, 1))
        powers = np.broadcast_to(turn[:, None], (len(times), len(self.eigenvalues))).cumprod(axis=1)
        return math.sqrt(2) * powers.imag

    def curve(self, coefficients: Floats) -> Curve:
        steps = fft.next_fast_len(32 * len(coefficients), real=True)
        inner = fft.dst(coefficients, type=1, n=steps - 1) / math.sqrt(2)
        return Curve(self.window / steps, np.concatenate([[0.0], inner, [0.0]]))


class SplineBasis(SignalBasis):
    """Eigenfunctions of the stable spline kernel, for a signal that starts at 0 and decays.

    `pinned` makes them all start from zero, so that the cost does not jump as samples cross the origin.
    """

    anchored = True

    def __init__(self, window: float, beta: float, amplitude: float, size: int, pinned: bool = True) -> None:
        self.window, self.length, self._step = window, window / 10, window / (LINE - 1)
        spline, origin = Kernel(kind="spline", beta=beta), np.zeros((1, 1))

        def kernel(ones: Floats, others: Floats) -> Floats:
            return spline(ones, others) - pinned * spline(ones, origin) * spline(origin, others) / spline(
                origin, origin
            )

        beyond = min(math.ceil(8 / beta / self._step), 20 * LINE)  # by then the modes have died away
        times = self._step * np.arange(LINE + beyond)[:, None]
        values, self._table = nystrom(kernel, *quadrature(Measure(), np.array([[0, window]])), size, times)
        self.eigenvalues = amplitude * values

    def __call__(self, times: Floats) -> Floats:
        place = np.clip(times / self._step, 0, len(self._table) - 2)
        cell = place.astype(np.intp)
        past = (place - cell)[:, None]
        return ((1 - past) * self._table[cell] + past * self._table[cell + 1]) * (times >= 0)[:, None]

    def curve(self, coefficients: Floats) -> Curve:
        return Curve(self._step, self._table @ coefficients)
