import numpy as np
import pytest
from reference_model import EXPECTED, MATRIX, MODELS, PRIOR, exact_ridge
from scipy import stats
from support import SCENARIOS, SHARED, needs_shared, repeatable_files, sized

import simulator
from simulator import InputError


def estimate(network, keys, **scenario):
    nodes = {"kind": "parametric", **keys}
    return simulator.run({"network": network, "radio": {"loss": 0.3}, "nodes": nodes, **scenario})


def reference_keys(case):
    matrices, noises, readings = MODELS[case]
    sensors = [{"reading": reading} for reading in readings]
    if case != "III":
        noise = 10**0.5 if case == "I" else np.sqrt(noises).tolist()
        return {"prior": PRIOR, "matrix": MATRIX, "noise": noise, "sensors": sensors}
    for sensor, matrix, noise in zip(sensors, matrices, noises, strict=True):
        sensor |= {"matrix": matrix, "noise": noise if isinstance(noise, list) else noise**0.5}
    return {"prior": PRIOR, "sensors": sensors}


@pytest.mark.parametrize(
    ("case", "keys"),
    [
        *(
            (case, {"size_guess": 5, "form": form})
            for case in ("I", "II")
            for form in ("information", "measurement")
        ),
        ("I", {"precision_guess": 0.5}),
        ("II", {"precision_guess": 5 * (1 / 5 + 1 / 10 + 1 / 40) / 3}),
        ("I", {"size_guess": 5, "case": "III"}),
        ("III", {"size_guess": 5}),
    ],
)
def test_reference_values_over_the_radio(case, keys):
    results, expected = estimate(sized("line", 3), reference_keys(case) | keys), EXPECTED[case]
    nodes, metrics = results.nodes, results.metrics
    assert (results.status, metrics["case"]) == ("converged", keys.get("case", case))
    assert np.allclose(results.reported("estimate"), expected["guess 5"][:2], rtol=1e-6)
    assert np.triu(metrics["covariance"]["distributed"]).ravel()[[0, 1, 3]] == pytest.approx(
        expected["guess 5"][2:]
    )
    assert [nodes[name][0] for name in ("local_0", "local_1")] == pytest.approx(expected["local"][:2])
    assert [nodes[name][0] for name in ("guess_min", "guess_max")] == pytest.approx(expected["g3"], rel=1e-5)
    assert nodes["beats_alone"][0] == 1


@pytest.mark.parametrize("case", MODELS)
def test_by_default_nodes_count_themselves_and_match_the_centralized_pair(case):
    results = estimate(sized("line", 3), reference_keys(case))
    assert set(results.nodes["size_guess"]) == {3}
    assert "size_guess" not in results.summary["given"]
    covariances = results.reported("covariance").reshape(3, 4)[:, [0, 1, 3]]
    assert np.allclose(
        np.hstack([results.reported("estimate"), covariances]), EXPECTED[case]["centralized"], 1e-4
    )


def test_a_bad_guess_is_marked_at_the_sensor_that_loses():
    results = estimate(sized("line", 3), reference_keys("II") | {"size_guess": 1})
    assert results.nodes["beats_alone"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("keys", "numbers"),
    [
        ({"parameters": 2, "measurements": 5}, 2),
        ({"parameters": 5, "measurements": 2}, 2),
        ({"parameters": 2, "measurements": 5, "form": "measurement"}, 5),
        ({"parameters": 3, "noise": {"low": 1, "high": 2}}, 4),
        (
            {"parameters": 3, "noise": {"low": 1, "high": 2}, "precision_guess": 1, "size_guess": "estimate"},
            3,
        ),
        ({"parameters": 3, "case": "III"}, 9),
    ],
)
def test_the_payload_is_the_smallest_that_the_model_allows(keys, numbers):
    consensus = {"average": "push-sum", "stop": 5}
    summary = estimate(sized("ring", 5), {"size_guess": 5, **keys}, consensus=consensus).summary
    assert summary["bytes"] / summary["transmissions"] == 17 + 12 + 8 * (numbers + 1)


SCALES = {
    "plain": lambda u: u,
    "years": lambda u: np.column_stack([2015 + 10 * u[:, 0], u[:, 1]]),
    "years squared": lambda u: np.column_stack([2015 + 10 * u[:, 0], (2015 + 10 * u[:, 0]) ** 2]),
    "map metres": lambda u: [450_000, 5_400_000] + 100 * u,
    "timestamps": lambda u: [1.7e9, 0] + u * [1e4, 1e-6],
    "collinear": lambda u: np.column_stack([2015 + 10 * u[:, 0], 2 * (2015 + 10 * u[:, 0])]),
}


def badly_scaled(folder, case, scale, prior, seed=1):
    """The keys for 30 sensors, and the exact answer."""
    rng = np.random.default_rng(seed)
    hidden = rng.uniform(-1, 1, (30 if case == "III" else 6, 2))
    rows = np.column_stack([np.ones(len(hidden)), SCALES[scale](hidden)])
    noise = 2.0 ** rng.integers(-3, 1, 30) if case == "II" else np.full(30, 0.25)
    keys = {"prior": prior, "size_guess": 30, "noise": noise.tolist() if case == "II" else 0.25}
    if case == "III":
        values = 20 + hidden @ [3, -2] + rng.normal(0, 0.25, 30)
        np.savetxt(folder / "data.csv", np.column_stack([rows[:, 1:], values]), "%.17g", ",")
        keys["data"] = {"file": folder / "data.csv", "value": 3, "regressors": [1, 2], "intercept": True}
        return keys, exact_ridge(4 * rows, 4 * values, prior)
    values = 20 + hidden @ [3, -2] + noise[:, None] * rng.normal(size=(30, 6))
    keys |= {"matrix": rows.tolist(), "sensors": [{"reading": row} for row in values.tolist()]}
    return keys, exact_ridge(
        np.vstack([rows / level for level in noise]), (values / noise[:, None]).ravel(), prior
    )


@pytest.mark.parametrize("seeds", [1, pytest.param(20, marks=pytest.mark.verify)])
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("case", "form"),
    [("I", "auto"), ("I", "measurement"), ("II", "auto"), ("II", "measurement"), ("III", "auto")],
)
def test_every_node_equals_the_centralized_estimate_however_scaled(tmp_path, case, form, scale, seeds):
    for seed in range(seeds):
        for prior in (30, 1e3) if scale == "collinear" else (30, 1e6):
            keys, exact = badly_scaled(tmp_path, case, scale, prior, seed)
            results = estimate(sized("geometric", 30, degree=6), keys | {"form": form}, seed=seed)
            floor = np.sqrt(np.diag(results.metrics["covariance"]["centralized"])) / 1000
            assert results.status == "converged"
            assert (
                np.abs(results.reported("estimate") - exact) <= 1e-4 * np.maximum(np.abs(exact), floor)
            ).all()
            assert np.linalg.norm(
                results.reported("estimate") - exact, axis=1
            ).max() <= 1e-4 * np.linalg.norm(exact)


def test_a_magnified_error_is_not_called_converged(tmp_path):
    keys, exact = badly_scaled(tmp_path, "III", "map metres", 1e6)
    results = estimate(sized("geometric", 30, degree=6), keys, consensus={"stop": "oracle"})
    assert results.metrics["consensus_error"] <= 1e-6
    assert np.abs(results.reported("estimate") / exact - 1).max() > 1e-2
    assert results.status == "inexact"


@pytest.mark.parametrize("runs", [200, pytest.param(2000, marks=pytest.mark.verify)])
@pytest.mark.parametrize("case", MODELS)
def test_the_measured_error_covariance_matches_the_formula(case, runs):
    keys = reference_keys(case) | {"size_guess": 5, "prior_mean": [10, -10]}
    for sensor in keys["sensors"]:
        del sensor["reading"]
    outcomes = [estimate(sized("line", 3), keys, seed=len(case), run=run) for run in range(runs)]
    assert {results.status for results in outcomes} == {"converged"}
    found = {
        "guess 5": [results.reported("estimate")[0] for results in outcomes],
        "local": [[results.nodes["local_0"][0], results.nodes["local_1"][0]] for results in outcomes],
        "centralized": [results.metrics["centralized"] for results in outcomes],
    }
    for name, estimates in found.items():
        errors = np.array(estimates) - [results.metrics["truth"] for results in outcomes]
        products = errors[:, [0, 0, 1]] * errors[:, [0, 1, 1]]
        deviations = np.abs(products.mean(axis=0) - EXPECTED[case][name][2:]) / stats.sem(products)
        print(f"\nCase {case}, {name}: {products.mean(axis=0).round(3)}, off by {deviations.max():.1f} SE")
        assert deviations.max() < 4


def test_relays_are_not_counted_and_a_node_may_hold_several_rows(tmp_path):
    rows = np.array([[0, 1, 2.0], [0, 2, 2.5], [0, 4, 5.0], [0, 5, 5.5], [3, 3, 4.5], [7, 0, 1.0]])
    np.savetxt(tmp_path / "data.csv", rows, "%g", ",", header="id,x,value", comments="")
    data = {"file": tmp_path / "data.csv", "regressors": ["x"], "intercept": True}
    results = estimate(sized("ring", 12), {"data": data, "prior": 1, "noise": 1})
    assert set(results.nodes["size_guess"]) == {3}
    assert np.allclose(
        results.reported("estimate"), exact_ridge(np.c_[np.ones(6), rows[:, 1]], rows[:, 2], 1)
    )
    assert np.flatnonzero(~np.isnan(results.nodes["local_0"])).tolist() == [0, 3, 7]


@pytest.mark.parametrize("keys", [{}, {"case": "II"}, {"case": "III"}, {"size_guess": 2}])
@pytest.mark.parametrize(("model", "mean"), [({"prior": 1, "noise": 1}, 3), ({}, 4.5)])
def test_a_group_without_readings_has_no_estimate(tmp_path, keys, model, mean):
    (tmp_path / "data.csv").write_text("id,value\n0,3\n2,6\n")
    network = {"kind": "networkx", "generator": "caveman_graph", "args": [2, 3]}
    results = estimate(network, {"data": {"file": tmp_path / "data.csv"}, **keys, **model})
    assert results.status == "split"
    assert np.allclose(results.nodes["estimate_0"], [mean] * 3 + [np.nan] * 3, equal_nan=True)


@pytest.mark.parametrize("name", ["parametric-1", "parametric-2", "parametric-3"])
@pytest.mark.parametrize(
    ("overrides", "status"),
    [
        ({"network.size": 1}, "converged"),
        ({"time_limit": 3}, "time_limit"),
        ({"consensus.stop": 3}, "inexact"),
        ({"consensus.average": "push-sum", "network.size": 20}, "inexact"),
    ],
)
def test_unfinished_and_odd_runs_still_give_results_and_plots(tmp_path, name, overrides, status):
    results = simulator.run(SCENARIOS / f"{name}.yaml", overrides, out=tmp_path if name[-1] == "1" else None)
    assert results.status == status
    assert name[-1] != "1" or (tmp_path / "guess.png").exists()


def test_the_saved_scenario_repeats_the_run(tmp_path):
    scenario = {"network": sized("line", 3), "nodes": {"kind": "parametric", **reference_keys("III")}}
    simulator.run(scenario, out=tmp_path / "a", plots=False)
    simulator.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b", plots=False)
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"prior": [[1, 2], [2, 1]]}, "nodes.prior: is not positive definite"),
        ({"prior": [[1, 0.5], [0, 1]]}, "square and symmetric"),
        ({"prior": [[1, 0], [1]]}, "rows of equal length"),
        ({"prior": [1, 0]}, "nodes.prior: a standard deviation must be above 0"),
        ({"prior": [1, 1, 1], "matrix": MATRIX}, "nodes.matrix: implies 2 parameters, but prior implies 3"),
        ({"matrix": []}, "nodes.matrix: must be"),
        ({"noise": 0}, "nodes.noise: a standard deviation must be above 0"),
        ({"noise": [1, -1, 1]}, "found -1"),
        ({"noise": [1, 1]}, "lists 2 sensors, but the network has 3"),
        ({"noise": {"low": 0, "high": 1}}, "must be above 0"),
        ({"noise": [1, 2, 3], "case": "I"}, "differ as in Case II"),
        (
            {"matrix": MATRIX, "sensors": [{"reading": [1, 2]}] * 3},
            "sensors.0.reading: is for 2 measurements",
        ),
        ({"matrix": MATRIX, "sensors": [{"noise": [[1]]}] * 3}, "sensors.0.noise: is for 1 measurements"),
        ({"sensors": [{"reading": 1}, {}, {}]}, "all readings, or none"),
        ({"case": "III", "form": "measurement"}, "no distributed measurement form"),
        ({"case": "III", "precision_guess": 1}, "is for Cases I and II"),
        ({"size_guess": 0}, "`estimate` or a number above 0"),
        ({"counting": {"estimator": "unbiased", "samples": 1}}, "nodes.counting.samples: too few"),
    ],
)
def test_a_faulty_model_is_refused_before_the_run(keys, words):
    with pytest.raises(InputError, match=words):
        estimate(sized("line", 3), keys)


@needs_shared
def test_the_intel_lab_finds_its_temperature_gradient():
    table = np.loadtxt(SHARED / "data/intel-lab/snapshot.csv", delimiter=",", skiprows=1)
    exact = exact_ridge(np.c_[np.ones(52), table[:, 1:3]], table[:, 3], 30)
    results = simulator.run(SHARED / "scenarios/intel-gradient.yaml")
    assert (results.status, results.summary["nodes"]) == ("converged", 53)
    assert np.allclose(results.reported("estimate"), exact, rtol=1e-4, atol=0)
