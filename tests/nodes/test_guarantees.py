"""The parametric mathematics against reference values, and against the stacked measurement form (1.110)."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_model import EXPECTED, MODELS, PRIOR
from scipy.linalg import block_diag, eigh

from nodes.parametric import Model, g1, g1_all, g1_mean, g2, g3, g4, variance_ratios


def upper(matrix):
    return matrix[np.triu_indices(2)]


@pytest.mark.parametrize("case", MODELS)
def test_reference_values(case):
    model = Model.of(PRIOR, *MODELS[case])
    (local, local_covariance), eta = model.local(), model.relative_weights[0]
    found = {
        "local": [*local[0], *upper(local_covariance[0])],
        "centralized": [*model.centralized()[0], *upper(model.centralized()[1])],
        "guess 5": [*model.distributed(5)[0], *upper(model.distributed(5)[1])],
        "eta, lambda": [eta, model.weakest_mode],
        "mu": [variance_ratios(model, guess)[0] for guess in (5, 1)],
        "g1": g1(3, eta),
        "g2": g2(3, eta, model.weakest_mode),
        "g3": [end[0] for end in g3(model)],
    }
    for name, expected in EXPECTED[case].items():
        assert list(found[name]) == pytest.approx(expected, rel=1e-5 if name == "g3" else 1e-9), name


def scalar(variance, size=100):
    return Model.of(1, [1] * size, [variance] * size, [1] * size)


def test_more_reference_values():
    estimate, covariance = Model.of(PRIOR, *MODELS["III"]).unfinished([0.5, 0.5, 0], 5)
    expected = [1.017494090, 0.6756501182, 0.4795399292, 0.01089147092, 0.3707325252]
    assert [*estimate, *upper(covariance)] == pytest.approx(expected, rel=1e-9)
    assert g1(10, 0.5) == pytest.approx((0.2532056552, 19.74679434), rel=1e-9)
    for variance, guess, distance in (
        (1e2, 200, 0.25),
        (1e2, 50, 0.5),
        (1e13, 200, 0.5),
        (1e4, 50, 0.9900990099),
    ):
        model = scalar(variance)
        assert abs(model.centralized()[0] / model.distributed(guess)[0] - 1) == pytest.approx(
            distance, rel=1e-9
        )
        assert g4(model, guess).weighted == pytest.approx(distance, rel=1e-9)


def test_the_witnesses_of_the_errata():
    model = scalar(1000)
    assert [end[0] for end in g3(model)] == pytest.approx([0.5011313525, 221.4744513], rel=1e-9)
    assert (model.distributed(400)[1], model.local()[1][0]) == pytest.approx(
        (1.326530612, 0.9990009990), rel=1e-9
    )
    assert [variance_ratios(scalar(variance), 200)[0] > 1 for variance in (39_500, 39_700)] == [False, True]
    assert scalar(1).distributed(1)[1] == pytest.approx(0.2525)
    assert g1_mean(1e6)[0] == pytest.approx(0.500000125, rel=1e-9)

    model = Model.of(np.diag([1, 100]), [[[1, 1], [2, 1]]] * 4, [10] * 4, [[1, -2]] * 4)
    distributed = model.distributed(2)[0]
    gap = distributed - model.centralized()[0]
    assert np.linalg.norm(gap) / np.linalg.norm(distributed) == pytest.approx(1.384213649, rel=1e-9)
    assert np.linalg.norm(gap / [1, 10]) / np.linalg.norm(distributed / [1, 10]) == pytest.approx(
        0.8227499304
    )

    tall = Model.of(1, [[[1], [1]]] * 3, [1] * 3)
    assert (tall.distributed(1e12)[1], g3(tall)[1][0]) == (pytest.approx(1 / 6), np.inf)
    blind = Model.of(np.eye(2), [[1, 0]] * 3, [1] * 3)
    assert (blind.distributed(2)[1][1, 1], blind.local()[1][0, 1, 1]) == pytest.approx((1, 1))


class Oracle:
    """A random model, often singular, solved with the stacked gain and nothing else."""

    def __init__(self, seed, case):
        rng = np.random.default_rng(seed)
        self.size, count, self.shared = rng.integers(1, 7), rng.integers(1, 5), case != "III"
        root = rng.normal(size=(count, count)) + 0.1 * np.eye(count)
        self.prior = root @ root.T + 0.05 * np.eye(count)
        seen = rng.normal(size=(rng.integers(1, count + 1), count))
        level = 10 ** rng.uniform(-1, 3)

        def matrix():
            return rng.normal(size=(rng.integers(1, 6), len(seen))) @ seen * (rng.random() > 0.1)

        def noise(rows):
            factor = rng.normal(size=(rows, rows)) * (case == "III")
            return (
                level * (np.eye(rows) + factor @ factor.T) * (1 if case == "I" else 10 ** rng.uniform(-1, 1))
            )

        self.matrices = [matrix()] * self.size if self.shared else [matrix() for _ in range(self.size)]
        self.noises = [noise(len(rows)) for rows in self.matrices]
        self.readings = [rng.normal(0, 10, len(rows)) for rows in self.matrices]
        self.model = Model.of(self.prior, self.matrices, self.noises, self.readings)

    def solve(self, guess, sensors=slice(None)):
        stacked, noise = np.vstack(self.matrices[sensors]), block_diag(*self.noises[sensors])
        ratio = len(self.matrices[sensors]) / guess
        gain = self.prior @ stacked.T @ np.linalg.inv(stacked @ self.prior @ stacked.T + ratio * noise)
        rest = np.eye(len(self.prior)) - gain @ stacked
        return gain @ np.concatenate(
            self.readings[sensors]
        ), rest @ self.prior @ rest.T + gain @ noise @ gain.T

    def alone(self, sensor):
        return self.solve(1, slice(sensor, sensor + 1))

    def ratio(self, guess, rival):
        return eigh(self.solve(guess)[1], rival, eigvals_only=True)[-1]

    def beaten_throughout(self, interval, rival):
        guesses = np.geomspace(*np.clip(interval, 1e-4, 1e3), 7)
        return all(self.ratio(guess, rival) <= 1 + 1e-7 for guess in guesses)


ORACLES = st.builds(Oracle, st.integers(0, 10**6), st.sampled_from(["I", "II", "III"]))
GUESSES = st.floats(0.05, 50)


@given(ORACLES, GUESSES)
def test_the_estimators_equal_the_oracle(oracle, guess):
    pairs = [(oracle.model.distributed(guess), oracle.solve(guess))]
    pairs += [
        (mine, oracle.alone(sensor)) for sensor, mine in enumerate(zip(*oracle.model.local(), strict=True))
    ]
    for mine, theirs in pairs:
        assert np.allclose(mine[0], theirs[0], rtol=1e-7, atol=1e-9)
        assert np.allclose(mine[1], theirs[1], rtol=1e-7, atol=1e-9)


@settings(max_examples=150)
@given(ORACLES)
def test_g1_to_g3_hold_nest_and_are_sharp(oracle):
    model, size = oracle.model, oracle.size
    locals_ = [oracle.alone(sensor)[1] for sensor in range(size)]
    assert oracle.beaten_throughout(g1_mean(size), np.mean(locals_, axis=0))
    for eta, local, exact in zip(model.relative_weights, locals_, np.transpose(g3(model)), strict=True):
        nested = [
            g1_all(size, model.relative_weights),
            g1(size, eta),
            g2(size, eta, model.weakest_mode),
            exact,
        ]
        assert all(oracle.beaten_throughout(interval, local) for interval in nested)
        ends = np.clip(nested, 0, 1e12) * [-1, 1]
        assert (np.diff(ends, axis=0) >= -1e-6 * np.abs(ends[1:])).all()
        for guess in exact * [0.95, 1.05]:
            assert not 1e-4 < guess < 1e3 or oracle.ratio(guess, local) > 1 + 1e-11
        if oracle.shared:
            assert nested[2] == pytest.approx(exact, rel=1e-6)


@given(ORACLES, GUESSES)
def test_g4_bounds_the_distance_to_the_centralized_estimate(oracle, guess):
    distributed, bounds = oracle.solve(guess)[0], g4(oracle.model, guess)
    gap, precision = distributed - oracle.solve(oracle.size)[0], np.linalg.inv(oracle.prior)
    information = sum(
        c.T @ np.linalg.solve(r, c) for c, r in zip(oracle.matrices, oracle.noises, strict=True)
    )
    for norm in (precision, information, precision + information):
        assert (
            gap @ norm @ gap <= bounds.weighted**2 * (distributed @ norm @ distributed) * (1 + 1e-6) + 1e-15
        )
    assert np.linalg.norm(gap) <= bounds.euclidean * np.linalg.norm(distributed) + 1e-10
