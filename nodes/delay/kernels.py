"""The inner loops, compiled. They are in one file because numba's cache notices edits to one file only.

With sine modes a record enters the cost only through its *moments*: the sums of exp(i n x) and of
y exp(i n x) over its samples, where x = pi t / T. A shift just turns them, so no round visits the samples.
"""

import math
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from simulator import Floats

SOLVED = 1e-8  # the residual at which conjugate gradients stop, against the right-hand side
MOST_ITERATIONS = 300


def _compiled(function: Any) -> Any:
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(function, error_model="numpy")
    with suppress(RuntimeError):  # there is no folder to write to, so each process compiles
        dispatcher.enable_caching()
    return dispatcher


@_compiled
def sine_moments(angles: Floats, values: Floats, size: int) -> Any:
    """Those of the samples for n = 0 to 2 `size`, then those of the values for n = 0 to `size`."""
    moments = np.zeros(3 * size + 2, np.complex128)
    for sample in range(len(angles)):
        turn, power = complex(math.cos(angles[sample]), math.sin(angles[sample])), 1 + 0j
        for n in range(2 * size + 1):
            moments[n] += power
            if n <= size:
                moments[2 * size + 1 + n] += values[sample] * power
            power *= turn
    return moments


@_compiled
def sine_system(moments: Any, shifts: Floats, rate: float) -> tuple[Floats, Floats]:
    """F'F and F'y, summed over the rows of `moments`, by 2 sin jx sin kx = cos (j - k)x - cos (j + k)x."""
    size = moments.shape[1] // 3
    cosines, pull = np.zeros(2 * size + 1), np.zeros(size)
    for row in range(len(shifts)):
        turn, power = complex(math.cos(rate * shifts[row]), -math.sin(rate * shifts[row])), 1 + 0j
        for n in range(2 * size + 1):
            cosines[n] += (moments[row, n] * power).real
            if 0 < n <= size:
                pull[n - 1] += math.sqrt(2) * (moments[row, 2 * size + 1 + n] * power).imag
            power *= turn
    mirrored, curvature = np.empty(2 * size), np.empty((size, size))
    for n in range(2 * size):
        mirrored[n] = cosines[abs(n - size)]
    for j in range(size):
        differences, sums, line = mirrored[size - j :], cosines[j + 2 :], curvature[j]
        for k in range(size):
            line[k] = differences[k] - sums[k]
    return curvature, pull


@_compiled
def sine_slide(
    moments: Any, coefficients: Floats, shifts: Floats, rate: float, length: float, limits: Floats
) -> bool:
    """Move each shift downhill by Newton's method, a `length` at most. True if one leaves its `limits`."""
    size, strayed = len(coefficients), False
    square = np.zeros(2 * size + 1)  # the cosine series of the signal's square
    for j in range(size):
        differences, sums, later, own = square, square[2 * j + 2 :], coefficients[j:], coefficients[j]
        for k in range(size - j):
            differences[k] += 2 * own * later[k]
        for k in range(size - j):
            sums[k] -= 2 * own * later[k]
        square[2 * j + 2] += own * own
    for row in range(len(shifts)):
        for _ in range(5):
            turn = power = complex(math.cos(rate * shifts[row]), -math.sin(rate * shifts[row]))
            slope = bend = 0.0
            for n in range(1, 2 * size + 1):
                term = square[n] * moments[row, n]
                if n <= size:
                    term += 2j * math.sqrt(2) * coefficients[n - 1] * moments[row, 2 * size + 1 + n]
                term *= power
                slope += n * term.imag
                bend -= n * n * term.real
                power *= turn
            step = -slope / max(bend * rate, 5 * abs(slope) / length, 1e-300)
            shifts[row] += step
            if abs(step) < 1e-4 * length:  # what is left is about its square
                break
        strayed |= not limits[row, 0] <= shifts[row] <= limits[row, 1]
    return strayed


@_compiled
def improve(curvature: Floats, diagonal: Floats, pull: Floats, start: Floats) -> Floats:
    """Solve (curvature + diag(diagonal)) a = pull from a nearby `start`, by conjugate gradients.

    ADMM's penalty is matched to the curvature, so a few steps suffice.
    """
    size = len(pull)
    solution, residual, direction, inverse = (
        start.copy(),
        np.dot(curvature, start),
        np.zeros(size),
        np.empty(size),
    )
    image, goal, before = np.empty(size), 0.0, 1.0
    for k in range(size):
        inverse[k] = 1 / (curvature[k, k] + diagonal[k])
        residual[k] = pull[k] - residual[k] - diagonal[k] * start[k]
        goal += SOLVED * SOLVED * pull[k] * pull[k] * inverse[k]
    for _ in range(MOST_ITERATIONS):
        left = bend = 0.0
        for k in range(size):
            left += residual[k] * residual[k] * inverse[k]
        if left <= goal:
            break
        for k in range(size):
            direction[k] = residual[k] * inverse[k] + left / before * direction[k]
        np.dot(curvature, direction, image)
        for k in range(size):
            image[k] += diagonal[k] * direction[k]
            bend += image[k] * direction[k]
        for k in range(size):
            solution[k] += left / bend * direction[k]
            residual[k] -= left / bend * image[k]
        before = left
    return solution


@_compiled
def _look_up(table: Any, time: float) -> tuple[float, float]:
    """A `Curve`'s value and slope."""
    rate, values, slopes = table
    place = min(max(time * rate + 1, 0.0), len(values) - 1.0)
    cell = int(place)
    return values[cell] + (place - cell) * slopes[cell], slopes[cell] * rate


@_compiled
def grid_slide(times: Floats, values: Floats, gain: float, table: Any, shift: float, reach: float) -> float:
    """The best shift within `reach`, by five ever finer grids (2.124)."""
    for _ in range(5):
        centre, least = shift, math.inf
        for step in range(21):
            trial, cost = centre + reach * ((step + 10) % 21 - 10) / 10, 0.0  # the centre wins a tie
            for sample in range(len(times)):
                miss = gain * _look_up(table, times[sample] - trial)[0] - values[sample]
                cost += miss * miss
            if cost < least:
                shift, least = trial, cost
        reach /= 10
    return shift


@_compiled
def overlap_sums(times: Floats, values: Floats, table: Any, shifts: Floats, spans: Any) -> Floats:
    """For each shift and its span of samples: the sums of 1, y, f, s, yy, yf, ys, ff, fs and ss.

    f is the shifted curve, and s its slope.
    """
    sums = np.empty((10, len(shifts)))
    for index in range(len(shifts)):
        y = f = s = yy = yf = ys = ff = fs = ss = 0.0
        for sample in range(spans[0, index], spans[1, index]):
            value = values[sample]
            fitted, slope = _look_up(table, times[sample] - shifts[index])
            y, f, s = y + value, f + fitted, s + slope
            yy, yf, ys = yy + value * value, yf + value * fitted, ys + value * slope
            ff, fs, ss = ff + fitted * fitted, fs + fitted * slope, ss + slope * slope
        for row, total in enumerate(
            (float(spans[1, index] - spans[0, index]), y, f, s, yy, yf, ys, ff, fs, ss)
        ):
            sums[row, index] = total
    return sums


@_compiled
def excess_misfits(
    times: Floats, values: Floats, table: Any, fits: Floats, spans: Any, usual: Floats, caps: Floats
) -> Floats:
    """For each column (shift, gain, offset): the squared misfits, each at most its cap, less the `usual`."""
    totals = np.zeros(fits.shape[1])
    for index in range(len(totals)):
        for sample in range(spans[0, index], spans[1, index]):
            fitted = _look_up(table, times[sample] - fits[0, index])[0]
            miss = fits[1, index] * fitted + fits[2, index] - values[sample]
            totals[index] += min(miss * miss, caps[sample]) - usual[sample]
    return totals


@_compiled
def bridged_pull(means: Floats, offers: Floats, penalty: Floats) -> Floats:
    """The sum of W b_k - v_ik in step 1 of Algorithm 3."""
    pull = np.zeros(len(penalty))
    for bridge in range(len(means)):
        for k in range(len(penalty)):
            pull[k] += penalty[k] * (2 * means[bridge, k] - offers[bridge, k])
    return pull


@_compiled
def move_offers(
    coefficients: Floats, means: Floats, ages: Floats, stale: int, theta: float, offers: Floats, gaps: Floats
) -> None:
    """Its steps 3 and 5. `gaps` gets the distances from the means, which grow a round older."""
    for bridge in range(len(means)):
        for k in range(len(coefficients)):
            gaps[bridge, k] = coefficients[k] - means[bridge, k]
            offers[bridge, k] += theta * gaps[bridge, k] * (ages[bridge, k] < stale)
            ages[bridge, k] += 1
