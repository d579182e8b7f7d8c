"""Field regression while nodes and links come and go."""

from collections import Counter

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from support import sized

import simulator

CUT = [{"at": 5, "cut": [[7, 8]], "lasting": 25}]


def table(folder, size, seed=0):
    rng = np.random.default_rng(seed)
    sites = rng.uniform(0, 100, (size, 2))
    rows = np.column_stack([sites, 20 + np.sin(sites[:, 0] / 30) + rng.normal(0, 0.1, size)])
    np.savetxt(folder / "data.csv", rows, "%.17g", ",", header="x,y,value", comments="")
    return rows, {"kind": "field", "data": {"file": folder / "data.csv", "x": "x", "y": "y"}}


def assert_each_group_fits_its_own_readings(results, rows):
    nodes = results.nodes
    for group in set(nodes["group"][~np.isnan(nodes["group"])]):
        members = np.flatnonzero(nodes["group"] == group)
        (length,), (gamma,) = set(nodes["length"][members]), set(nodes["gamma"][members])
        sites, values = rows[members, :2], rows[members, 2]
        process = GaussianProcessRegressor(RBF(length), alpha=gamma, optimizer=None)
        expected = process.fit(sites, values - values.mean()).predict(sites) + values.mean()
        # The matrix method guesses the size, to about a tenth.
        allowed = 1e-3 if results.metrics["method"] == "gather" else 0.03
        assert np.allclose(nodes["estimate"][members], expected, rtol=0, atol=allowed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "keys", [{}, {"method": "matrix"}, {"refine": 2, "readings": [1, 3], "centre": True}]
)
def test_groups_that_meet_again_agree_on_one_basis(seed, keys):
    scenario = {
        "network": sized("line", 12),
        "nodes": {"kind": "field", **keys},
        "changes": CUT,
        "seed": seed,
    }
    results = simulator.run(scenario)
    assert results.status == "converged"
    assert len(np.unique(results.reported("coefficients"), axis=0)) == 1


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("auto", CUT),
        ("matrix", CUT),
        ("matrix", [{"at": 5, "cut": [[7, 8]], "lasting": 100}]),
        ("matrix", [{"at": 100, "crash": [11]}]),
        ("matrix", [{"at": 100, "crash": [11], "lasting": 2}]),
        ("matrix", [{"at": 100, "join": [11]}]),
    ],
)
def test_the_choice_and_the_field_are_those_of_the_nodes_that_are_up(tmp_path, method, changes):
    rows, nodes = table(tmp_path, 12)
    results = simulator.run(
        {"network": sized("line", 12), "nodes": nodes | {"method": method}, "changes": changes}
    )
    assert results.status == "converged"
    assert_each_group_fits_its_own_readings(results, rows)


@pytest.mark.parametrize("draws", [20, pytest.param(200, marks=pytest.mark.verify)])
def test_random_changes_end_in_a_true_verdict(tmp_path, draws):
    statuses = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        size, changes = int(rng.integers(4, 12)), []
        for _ in range(rng.integers(4)):
            node, lasting = int(rng.integers(size - 1)), {"lasting": float(rng.choice([2, 25, 200]))}
            crash, cut = {"crash": [node]}, {"cut": [[node, node + 1]]}
            change = [crash, crash | lasting, cut, cut | lasting, {"join": [node]}][rng.integers(5)]
            changes.append({"at": float(10 ** rng.uniform(0, 2.5)), **change})
        rows, nodes = table(tmp_path, size, seed)
        keys = [{}, {"method": "matrix"}, {"method": "diagonal", "basis": 12, "refine": 2}][seed % 3]
        scenario = {
            "network": sized(str(rng.choice(["line", "ring"])), size),
            "radio": {"loss": float(rng.choice([0, 0.2]))},
            "beacons": {"discover": bool(rng.random() < 0.3)},
        }
        results = simulator.run(scenario | {"nodes": nodes | keys, "changes": changes, "seed": seed})
        statuses.append(results.status)
        if results.status != "inexact" and "refine" not in keys:
            assert_each_group_fits_its_own_readings(results, rows)
    print(f"\n{Counter(statuses)}")
    assert set(statuses) == {"converged", "split", "inexact"}
