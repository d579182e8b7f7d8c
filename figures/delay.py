"""Time delays: the two-sensor methods against the joint fit, and how fast the nodes settle."""

import numpy as np

import simulator
from figures.page import ROOT, Entry, by_point, study
from nodes import delay
from nodes.delay.keys import Signal
from simulator import Floats

METHODS = {  # median errors with full records and with a gap
    "arrival times": (0.0125, 0.013),
    "cross-correlation": (0.0018, 0.0047),
    "inner product": (0.018, 0.069),
    "kernel distance": (0.0049, 0.087),
    "mu distance": (0.0029, 0.0074),
    "joint fit": (0.0015, 0.0012),
}
ROUNDS = {
    "bridges, κ = 0.1": 45,
    "bridges, κ = 0.5": 24,
    "bridges, κ = 2": 50,
    "bridges, κ = 10": 192,
    "bridges, 30% loss": 35,
    "relaxed": 32,
    "relaxed, 30% loss": 37,
    "relaxed, loss, late": 60,
}


def method_errors(gap: bool, runs: int) -> Floats:
    """The absolute error of the first delay difference, as [run, method]."""
    signal, basis = Signal(gap=(0.22, 0.6) if gap else None), delay.SplineBasis(1, 5, 100, 3)
    errors, shifts = [], np.arange(701) / 1000
    for seed in range(runs):
        readings, delays = signal.record(np.random.default_rng(seed), 11, 0.05)
        records = [delay.Record(rows[:, 0], rows[:, 1], 0.05) for rows in np.array(readings)]
        first, second = records[:2]
        found = [
            delay.arrival_time(first) - delay.arrival_time(second),
            delay.cross_correlation_delay(first, second, step=0.001, largest=0.6),
            delay.kernel_delay(first, second, basis, shifts, "inner"),
            delay.kernel_delay(first, second, basis, shifts, "kernel"),
            delay.kernel_delay(first, second, basis, shifts, "mu"),
            -np.diff(delay.joint_fit(records, basis).shifts)[0],
        ]
        errors.append(np.abs(np.array(found) + np.diff(np.array(delays))[0]))
    return np.array(errors)


def methods() -> Entry:
    caption = "100 runs. With the gap, the first sensor misses the signal's negative lobe."
    entry = Entry("delay-methods", "Methods for a delay (Figures 2.24, 2.25)", caption)
    for axes, gap, title in zip(entry.panels(2), (False, True), ("full records", "with a gap"), strict=True):
        errors = method_errors(gap, 100)
        axes.boxplot(
            errors, tick_labels=list(METHODS), orientation="horizontal", whis=(5, 95), showfliers=False
        )
        axes.set(xscale="log", xlim=(5e-5, 0.5), xlabel="absolute error", title=title)
        for (name, expected), found in zip(METHODS.items(), np.median(errors, axis=0), strict=True):
            entry.expect(f"{name}, {title}: median error", expected[gap], found, 0.5)
    return entry


def settling() -> Entry:
    caption = (
        "Twenty runs each. A run has settled once its delay differences stay within 0.0005 of centralized. "
        "The expected rounds are for common rounds, and also ask that the coefficients be within 1%."
    )
    entry = Entry("delay-settling", "Settling on the centralized fit (Figures 2.22, 2.23)", caption)
    results, (left, right) = study("study-delay", ("converged", "inexact")), entry.panels(2)
    one = simulator.run(ROOT / "scenarios" / "delay.yaml")
    for index, (name, target) in enumerate(zip(one.nodes["id"], one.nodes["centralized"], strict=True)):
        shifts = one.reports["estimate"][one.reports["id"] == name]
        left.plot(shifts[~np.isnan(shifts)][:80], f"C{index}")
        left.axhline(target, color=f"C{index}", linestyle=":", linewidth=1)
    left.set(xlabel="round", ylabel="shift", title="one run; centralized shifts dotted")
    rounds = by_point(results, "rounds_to_settle")
    right.boxplot(
        [row[~np.isnan(row)] for row in rounds],
        tick_labels=list(ROUNDS),
        orientation="horizontal",
        whis=(0, 100),
    )
    right.set(xlim=(0, None), xlabel="rounds to settle")
    for (name, expected), found in zip(
        ROUNDS.items(), np.median(np.nan_to_num(rounds, nan=np.inf), axis=1), strict=True
    ):
        entry.expect_within_factor(f"{name}: median rounds", expected, found, 2)
    early = {
        name: int(count) for name, count in zip(ROUNDS, np.isnan(rounds).sum(axis=1), strict=True) if count
    }
    inexact = (by_point(results, "status") == "inexact").sum(axis=1)
    for name, count in zip(ROUNDS, inexact, strict=True):
        entry.caption += f" With {name}, {count} of {rounds.shape[1]} runs ended `inexact`." * int(count > 0)
    for name, count in early.items():
        entry.caption += (
            f" With {name}, runs that stop by themselves first ({count}) count as never settling."
        )
    entry.expect("median delay error", 0.0014, np.median(results.runs["delay_error_rms"]), 0.3)
    return entry


FIGURES = (methods, settling)
