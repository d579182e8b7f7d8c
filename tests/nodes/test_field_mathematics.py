import math

import numpy as np
import pytest
from scipy import stats

from nodes.field import Kernel, Measure, consistency_bound, eigenbasis
from nodes.field.certificates import Sizes, distance_terms
from nodes.field.estimators import CentralizedField, reduced, shrink

GAUSSIAN, UNIFORM = Kernel(length=0.1), Measure()
LAPLACIAN, SPLINE = Kernel(kind="laplacian", length=0.1), Kernel(kind="spline", beta=5)
LINE, SQUARE = [0, 1], [[0, 1], [0, 1]]


def close(found, expected, tolerance=2e-3):
    return list(np.ravel(found)) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(
    ("kernel", "measure", "domain", "expected"),
    [
        (
            GAUSSIAN,
            UNIFORM,
            LINE,
            {0: 0.240938, 1: 0.214008, 2: 0.175757, 3: 0.133587, 9: 5.602e-3, 19: 2.568e-7},
        ),
        (GAUSSIAN, Measure(kind="normal"), LINE, {mode: 0.618034 * 0.381966**mode for mode in range(4)}),
        (LAPLACIAN, UNIFORM, LINE, {0: 0.187083, 1: 0.156046, 2: 0.121154, 3: 0.091324, 39: 1.320e-3}),
        (SPLINE, UNIFORM, LINE, {0: 2.12115e-2, 1: 8.1918e-4, 2: 1.26827e-4, 3: 3.5688e-5}),
        (Kernel(length=0.2), UNIFORM, SQUARE, {0: 0.193969, 1: 0.131993, 2: 0.131993, 3: 0.089819}),
    ],
)
def test_reference_eigenvalues(kernel, measure, domain, expected):
    assert close(eigenbasis(kernel, measure, domain, 40).eigenvalues[list(expected)], list(expected.values()))


def test_reference_eigenfunctions_and_dead_modes():
    basis = eigenbasis(GAUSSIAN, UNIFORM, LINE, 40)
    assert (len(basis), basis.eigenvalues.sum()) == (29, pytest.approx(1))
    assert close(basis([0, 0.25])[:, :3], [0.26616, 0.53153, 0.79530, 1.02050, 1.31863, 0.68142])


@pytest.mark.parametrize(
    ("kernel", "modes", "expected"),
    [
        (GAUSSIAN, 5, (0.43, 0.89)),
        (GAUSSIAN, 20, (1.2e-6, 1.5e-5)),
        (GAUSSIAN, 29, (3.5e-12, 7.2e-11)),
        (LAPLACIAN, 40, (0.022, 0.18)),
    ],
)
def test_reference_tail_constants(kernel, modes, expected):
    assert close(np.array(eigenbasis(kernel, UNIFORM, LINE, modes).tails) / 0.3, expected, 0.04)


@pytest.mark.parametrize(
    "kernel", [Kernel(length=0.6), Kernel(kind="laplacian", length=1), Kernel(kind="spline", beta=1)]
)
@pytest.mark.parametrize(
    "measure", [UNIFORM, Measure(kind="beta", a=0.7, b=3), Measure(kind="histogram", weights=(1, 0, 3))]
)
@pytest.mark.parametrize("domain", [[[1, 3]], [[0, 2], [1, 2]]])
def test_modes_are_orthonormal_eigenfunctions_by_monte_carlo(kernel, measure, domain):
    basis, rng = eigenbasis(kernel, measure, domain, 5), np.random.default_rng(1)
    points, probes = (measure.draw(rng, basis.domain, count) for count in (100_000, 4))
    rows = basis(points)
    assert np.allclose(rows.T @ rows / len(rows), np.eye(5), atol=0.1)
    integrals = kernel(probes, points) @ rows / len(rows)
    assert np.allclose(integrals, basis(probes) * basis.eigenvalues, atol=0.03 * basis.eigenvalues[0])


def test_the_stable_spline_is_positive_definite():
    points = np.array([[0.0], [1.0]])
    assert np.linalg.eigvalsh(SPLINE(points, points))[0] == pytest.approx(1.0e-7, rel=0.05)


def signal(x):
    return np.sin(8 * x) + 0.5 * np.cos(17 * x)


def test_the_fixed_case():
    basis, probes = eigenbasis(GAUSSIAN, UNIFORM, LINE, 20), [0.25, 0.5, 0.9]
    x = (np.arange(1, 201) * (math.sqrt(5) - 1) / 2 % 1) ** 1.1
    rows, y = basis(x), signal(x)
    z = rows.T @ y / 200
    best, b = (
        reduced(basis.eigenvalues, 0.3 / 200, rows.T @ rows / 200, z),
        shrink(basis.eigenvalues, 0.3 / 220, z),
    )
    assert close(CentralizedField(GAUSSIAN, 0.3, x[:, None], y)(probes), [0.6815, -1.0435, 0.3579])
    assert close(basis(probes) @ best, [0.6815, -1.0435, 0.3579])
    assert close(basis(probes) @ b, [0.7044, -1.0170, 0.3248])
    norm = np.linalg.norm(b)
    assert close(
        [norm, np.linalg.norm(b - best) / norm, np.abs(y - rows @ b).mean() / norm], [0.7284, 0.0686, 0.0544]
    )
    virtual = basis((np.arange(1, 181) * math.sqrt(2) % 1) ** 1.2)
    terms = distance_terms(
        basis.eigenvalues, 0.3, Sizes(180, 220, 220), virtual.T @ virtual, b[None], 0.3 / 180 - 0.3 / 220
    )
    assert close(terms, [0.005236, 0.1856])


def test_the_consistency_bound():
    basis, rng = eigenbasis(GAUSSIAN, UNIFORM, LINE, 20), np.random.default_rng(1)
    points, weights = basis.quadrature
    true = basis(points).T @ (weights * signal(points[:, 0]))
    truncation = math.sqrt(weights @ (signal(points[:, 0]) - basis(points) @ true) ** 2)
    gamma, bound = consistency_bound(1000, 0.1, 2, 1, true, basis.eigenvalues, truncation)
    x = rng.random(1000)
    rows, y = basis(x), signal(x) + rng.uniform(-0.5, 0.5, 1000)
    error = np.linalg.norm(
        reduced(basis.eigenvalues, gamma / 1000, rows.T @ rows / 1000, rows.T @ y / 1000) - true
    )
    assert close([bound, error], [5.29, 0.63], 0.02)


@pytest.mark.parametrize(
    ("measure", "law"), [(UNIFORM, stats.uniform), (Measure(kind="beta"), stats.beta(2, 2))]
)
def test_walks_keep_their_law(measure, law):
    path = measure.walk(np.random.default_rng(1), np.array([[0.0, 1.0]]), 5000, 30, 0.2)
    assert stats.kstest(path[:, -1, 0], law.cdf).pvalue > 1e-3
    assert (
        np.corrcoef(path[:, 0, 0], path[:, 1, 0])[0, 1]
        > 0.7
        > np.corrcoef(path[:, 0, 0], path[:, -1, 0])[0, 1]
    )
