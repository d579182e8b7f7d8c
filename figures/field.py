"""Experiments A, B and C of field regression."""

from typing import Any

import numpy as np

from figures.page import Entry, by_point, study
from nodes.field import Kernel, Measure, eigenbasis


def _medians(
    entry: Entry, results: Any, expected: dict[str, tuple[float, ...]], names: tuple[str, ...]
) -> None:
    for point, (label, values) in enumerate(expected.items()):
        for name, value in zip(names, values, strict=False):
            tolerance = 0.1 if name.startswith("certificate") else 0.15
            entry.expect(
                f"{label}: median `{name}`", value, np.nanmedian(by_point(results, name)[point]), tolerance
            )


def experiment_a() -> Entry:
    entry = Entry(
        "field-a", "The certificate (Figures 2.14, 2.15, 2.17)", "At 30% loss; 100 runs at each point."
    )
    results, (left, right) = study("study-field-a"), entry.panels(2)
    expected: dict[str, tuple[float, ...]] = {
        "S = 100": (0.243, 1.18),
        "S = 300": (0.157, 0.506),
        "S = 1000 ± 10%": (0.097, 0.254),
        "S = 3000": (0.055, 0.142),
        "S = 1000 ± 20%": (0.098, 0.335),
        "S = 1000, known": (0.096, 0.192),
    }
    _medians(entry, results, expected, ("error", "certificate"))
    entry.expect("least coverage", 1, np.nanmean(by_point(results, "covered"), axis=1).min(), absolute=0.05)
    errors, certificates = by_point(results, "error"), by_point(results, "certificate")
    for point in (4, 2, 5):
        left.plot(errors[point], certificates[point], ".", label=list(expected)[point])
    left.plot([0, 0.4], [0, 0.4], "k--", linewidth=1)
    left.set(xlabel="real error", ylabel="certificate")
    for values, label in ((certificates[:4], "certificate"), (errors[:4], "real error")):
        low, middle, high = np.nanpercentile(values, [5, 50, 95], axis=1)
        right.loglog([100, 300, 1000, 3000], middle, "o-", label=label)
        right.fill_between([100, 300, 1000, 3000], low, high, alpha=0.2)
    right.set(xlabel="sensors", ylabel="median, and 5 to 95%")
    left.legend()
    right.legend()
    return entry


def _bars(axes: Any, results: Any, labels: list[str], names: tuple[str, ...]) -> None:
    for name, marker in zip(names, "os^v", strict=False):
        axes.plot(
            np.ma.median(np.ma.masked_invalid(by_point(results, name)), axis=1), labels, marker, label=name
        )
    axes.set(xscale="log", xlabel="median")
    axes.invert_yaxis()
    axes.legend(fontsize=8)


def bases_and_measures() -> Entry:
    caption = (
        "Experiment A with other bases, and with sites that do not follow the measure; 50 runs at each point."
    )
    entry = Entry("field-variants", "Basis size, kernel and measure", caption)
    (left, right), bases, measures = entry.panels(2), study("study-field-basis"), study("study-field-measure")
    names = ("error_reduced", "certificate_reduced", "error", "certificate")
    by_basis: dict[str, tuple[float, ...]] = {
        "E = 5": (0.057, 0.167, 0.70, 540),
        "E = 10": (0.082, 0.232, 0.100, 48),
        "E = 15": (0.096, 0.255, 0.096, 1.25),
        "E = 20": (0.096, 0.255, 0.096, 0.260),
        "Laplacian, E = 10": (0.084, 0.233, 0.176, 230),
        "Laplacian, E = 40": (0.177, 0.454, 0.195, 100),
        "plane, E = 20": (0.127, 0.310, 0.159, 180),
        "plane, E = 60": (0.166, 0.432, 0.166, 5.7),
        "plane, E = 120": (0.166, 0.433, 0.166, 0.444),
    }
    _medians(entry, bases, by_basis, names)
    _bars(left, bases, list(by_basis), names)
    by_measure: dict[str, tuple[float, ...]] = {
        "Beta(1.2, 1.2)": (0.145,),
        "uniform to 0.8": (0.306,),
        "Beta(2, 2)": (0.394,),
        "Beta(2, 2), known": (0.094, 0.265),
    }
    _medians(entry, measures, by_measure, names[2:])
    alarms = dict(zip(by_measure, measures.summary["alarm"], strict=True))
    for label, expected in {"uniform to 0.8": 0.98, "Beta(2, 2)": 1, "Beta(2, 2), known": 0.01}.items():
        entry.expect(f"{label}: share of alarms", expected, alarms[label], absolute=0.12)
    _bars(right, measures, list(by_measure), names[2:])
    right.set_title("an alarm withholds the certificate", fontsize=10)
    return entry


def experiment_b() -> Entry:
    entry = Entry(
        "field-b", "Error against the size guess (Figure 2.18)", "1,000 sensors; 60 runs at each point."
    )
    results, axes = study("study-field-b"), entry.panels(1)
    guesses = results.summary["nodes.size_guess"]
    expected = zip(guesses, (0.75, 0.34, 0.126, 0.110, 0.113, 0.116, 0.124, 0.134), strict=True)
    _medians(
        entry,
        results,
        {f"guess {guess:g}": (value,) for guess, value in expected},
        ("truth_error_distributed",),
    )
    _medians(entry, results, {"any guess": (0.057,)}, ("truth_error_centralized",))
    for name in ("distributed", "centralized"):
        axes.loglog(
            guesses / 1000, np.median(by_point(results, f"truth_error_{name}"), axis=1), "o-", label=name
        )
    axes.set(xlabel="guess / size", ylabel="median relative distance to the truth")
    axes.legend()
    return entry


def eigenfunctions() -> Entry:
    caption = "The first four eigenfunctions, the eigenvalues, and four draws from each prior."
    entry = Entry("field-modes", "Kernels (Figures 2.1 to 2.10)", caption)
    cases = {
        "Gaussian": ({"length": 0.1}, "uniform", (0.240938, 0.133587)),
        "Gaussian, normal measure": ({"length": 0.1}, "normal", (0.618034, 0.618034 * 0.381966**3)),
        "Laplacian": ({"kind": "laplacian", "length": 0.1}, "uniform", (0.187083, 0.091324)),
        "stable spline": ({"kind": "spline", "beta": 5}, "uniform", (2.12115e-2, 3.5688e-5)),
    }
    x, rng = np.linspace(0, 1, 501), np.random.default_rng(1)
    for column, (name, (kernel, measure, expected)) in zip(entry.panels(4, 3).T, cases.items(), strict=True):
        basis = eigenbasis(Kernel.model_validate(kernel), Measure.model_validate(measure), [0, 1], 200)
        column[0].plot(x, basis(x)[:, :4])
        column[0].set_title(name)
        column[1].semilogy(1 + np.arange(min(len(basis), 40)), basis.eigenvalues[:40], ".")
        column[2].plot(x, basis(x) * basis.eigenvalues**0.5 @ rng.standard_normal((len(basis), 4)))
        for axes, label in zip(column, ("x", "mode", "x"), strict=True):
            axes.set_xlabel(label)
        for mode, value in zip((1, 4), expected, strict=True):
            entry.expect(f"{name}: eigenvalue {mode}", value, basis.eigenvalues[mode - 1], 2e-3)
    return entry


FIGURES = (experiment_a, bases_and_measures, experiment_b, eigenfunctions)
