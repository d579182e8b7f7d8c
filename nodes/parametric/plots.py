"""The error of the three estimators, the error against the guess of the size, and a fit's residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nodes.parametric.guarantees import Interval
from nodes.parametric.model import Model
from simulator import Floats, Results

MOST_DOTS = 300
MOST_RESIDUALS = 5000


def estimators(variances: Mapping[str, Any], errors: Mapping[str, Any], figure: Any, _: Results) -> None:
    axes = figure.subplots()
    places = np.arange(len(variances))
    expected = [np.mean(variance) for variance in variances.values()]
    axes.hlines(
        expected, places - 0.35, places + 0.35, color="C0", linewidth=3, label="theory, over prior and noise"
    )
    if errors:
        each = errors["local"][:MOST_DOTS]
        axes.plot(
            np.linspace(-0.3, 0.3, len(each)),
            each,
            ".",
            color="0.65",
            zorder=1,
            label="this run, each sensor",
        )
        axes.plot(
            places, [np.mean(error) for error in errors.values()], "C1D", label="this run, mean over nodes"
        )
    axes.set_xticks(places, list(variances))
    axes.set(yscale="log", xlabel="estimator", ylabel="squared error (parameter's unit²)")
    figure.legend(loc="outside lower center")
    figure.set_figheight(3.1)
    figure.set_label("The error of a sensor alone (local), of the network, and of one computer with it all.")


def guesses(
    model: Model, used: float, local: Floats, intervals: Mapping[str, Interval], figure: Any, _: Results
) -> None:
    axes = figure.subplots()
    left, right = min(intervals["g1_mean"][0], used) / 3, max(2 * model.size, used) * 5
    grid = np.geomspace(left, right, 150)
    axes.plot(grid, [np.trace(model.distributed(guess)[1]) for guess in grid], label="distributed")
    axes.plot(used, np.trace(model.distributed(used)[1]), "C1o", label=f"guess used, {used:.4g}")
    axes.axhline(local.mean(), color="0.3", linestyle="--", label="alone, mean sensor")
    if local.min() < 0.99 * local.mean():
        axes.axhline(local.min(), color="0.3", linestyle="-.", label="alone, best sensor")
    axes.axvline(model.size, color="0.3", linestyle=":", label=f"true size, {model.size}")
    for name, words, alpha in (
        ("g3_all", "with this prior (G3)", 0.1),
        ("g1_all", "with any prior (G1)", 0.25),
    ):
        ends = np.clip(intervals[name], left, right)
        axes.axvspan(*ends, color="C2", alpha=alpha, linewidth=0, label=f"all gain {words}")
    axes.set(xscale="log", yscale="log", xlim=(left, right))
    axes.set(xlabel="guess of the number of sensors", ylabel="mean squared error\n(parameter's unit²)")
    figure.legend(loc="outside lower center", ncols=2, columnspacing=0.6, handlelength=2)
    figure.set_figheight(3.3)
    figure.set_label("The network's error for each guess of its size, and the guesses at which all gain.")


def residuals(rows: Floats, estimate: Floats, figure: Any, _: Results) -> None:
    """For rows [C y]: a curve or a funnel here shows that the model is wrong."""
    rows = rows[:: len(rows) // MOST_RESIDUALS + 1]
    axes, fitted = figure.subplots(), rows[:, :-1] @ estimate
    axes.plot(fitted, rows[:, -1] - fitted, ".", label="readings")
    axes.axhline(0, color="0.3", linestyle=":", label="perfect fit")
    axes.set(xlabel="fitted value (unit of the readings)", ylabel="reading less fitted value")
    figure.legend(loc="outside lower center", ncols=2)
    figure.set_label("The residuals of the nodes' fit. A curve or a funnel shows that the model is wrong.")
