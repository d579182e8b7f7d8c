"""Figures 1.3 and 1.4, and the guaranteed intervals. All are closed forms, so they need no network."""

import numpy as np

from figures.page import Entry
from nodes.parametric import Model, g1, g1_all, g1_mean, g3


def _scalar(variance: float) -> Model:
    return Model.of(1, [1] * 100, [variance] * 100, [1] * 100)


def _distance(variance: float, guess: float) -> float:
    model = _scalar(variance)
    return abs(model.centralized()[0][0] / model.distributed(guess)[0][0] - 1)


def guesses() -> Entry:
    entry = Entry(
        "parametric-guess",
        "Error against the size guess (Figures 1.3, 1.4)",
        "One parameter and 100 sensors.",
    )
    left, right = entry.panels(2)
    grid = np.linspace(1, 300, 300)
    for power in range(2, 6):
        model = _scalar(10**power)
        variances = [model.distributed(guess)[1].item() for guess in grid]
        left.plot(grid, variances, label=f"σ² = 1e{power}")
        entry.expect(f"best guess at σ² = 1e{power}", 100, grid[np.argmin(variances)], absolute=0.5)
    left.axhline(1, color="k", linestyle="--", label="alone")
    left.set(xlabel="guess", ylabel="error variance", ylim=(0.45, 1.3))
    for variance, highest in ((1000, 221.4744513), (39_600, 200)):
        entry.expect(
            f"highest guess that gains at σ² = {variance}", highest, g3(_scalar(variance))[1][0], 1e-9
        )
    ratios = np.linspace(1, 3, 21)
    curves = {
        "A": (1e2, 0, 0),
        "B": (1e2, 1, 0.25),
        "C": (1e2, -1, 0.5),
        "D": (1e13, 1, 0.5),
        "E": (1e4, -1, 1 / 1.01),
    }
    for name, (noise, power, expected) in curves.items():
        distances = [_distance(noise, 100 * ratio**power) for ratio in ratios]
        right.plot(ratios, distances, label=f"{name}: guess S q^{power}, σ² = {noise:.0e}")
        entry.expect(f"curve {name} at q = 2", expected, distances[10], absolute=1e-9)
    right.plot(ratios, ratios - 1, "k:", label="F: the bound q - 1")
    right.set(xlabel="q = S_max / S_min", ylabel="relative distance to the centralized estimate")
    left.legend(loc="upper left", ncols=3, fontsize=8)
    right.legend(fontsize=8)
    return entry


def intervals() -> Entry:
    caption = "The guesses that beat going alone for any prior (G1), with a harmonic mean variance of 10."
    entry = Entry("parametric-intervals", "Guaranteed intervals", caption)
    variances = np.array([5, 10, 20, 20, 10])
    nested = {"every sensor": g1_all(5, 10 / variances), "the mean": g1_mean(5)}
    series = {
        "noisier sensors, S = 10": {f"σ² = {variance}": g1(10, 10 / variance) for variance in (10, 20, 30)},
        "more sensors, σ² = 10": {f"S = {size}": g1(size, 1) for size in (10, 20, 30)},
        "five unequal sensors": nested
        | {f"σ² = {variance}": g1(5, 10 / variance) for variance in (5, 10, 20)},
    }
    for axes, (title, bars) in zip(entry.panels(3), series.items(), strict=True):
        low, high = np.transpose(list(bars.values()))
        axes.barh(list(bars), high - low, 0.5, low)
        axes.set(title=title, xlabel="guess", xscale="log", xlim=(0.1, 80))
    for end, expected, found in zip(
        ("lower", "upper"), (0.2532056552, 19.74679434), g1(10, 0.5), strict=True
    ):
        entry.expect(f"{end} end for S = 10, σ² = 20", expected, found, 1e-9)
    return entry


FIGURES = (guesses, intervals)
