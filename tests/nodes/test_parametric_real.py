"""Real readings, where a prior or a noise that is not given must not be made up."""

from pathlib import Path

import numpy as np
import pytest
from reference_model import exact_ridge
from scipy import stats
from support import repeatable_files, sized

import simulator
from nodes.parametric.inference import Prior, infer
from nodes.parametric.pooling import OwnRows, pool_exactly
from simulator import InputError

LAB = Path(__file__).parent / "data/parametric-lab.csv"
TREND = {"file": LAB, "value": "co2", "regressors": ["year"], "intercept": True}
TABLE = np.genfromtxt(LAB, delimiter=",", names=True)
LINE = stats.linregress(TABLE["year"], TABLE["co2"])


def in_lab(keys, out=None, **scenario):
    network = {"kind": "positions", "file": LAB, "range": 12}
    return simulator.run({"network": network, "nodes": {"kind": "parametric", **keys}, **scenario}, out=out)


def regress(folder, columns, values, ids=None, intercept=True, keys=(), **scenario):
    """On a complete network of 8 nodes, which hold the rows in turn."""
    table = np.column_stack([np.arange(len(values)) % 8 if ids is None else ids, values, columns])
    names = [f"x{index}" for index in range(table.shape[1] - 2)]
    np.savetxt(folder / "data.csv", table, "%.17g", ",", header=",".join(["id,value", *names]), comments="")
    data = {"file": folder / "data.csv", "regressors": names, "intercept": intercept}
    nodes = {"kind": "parametric", "data": data, **dict(keys)}
    return simulator.run({"network": sized("complete", 8), "nodes": nodes, **scenario})


def with_ones(columns):
    return np.column_stack([np.ones(len(columns)), columns])


def textbook(rows, values):
    """The estimate, its standard errors and the noise, for well-scaled rows."""
    solution, _, rank, _ = np.linalg.lstsq(rows, values)
    noise = np.linalg.norm(values - rows @ solution) / np.sqrt(len(rows) - rank)
    return solution, noise * np.linalg.norm(np.linalg.pinv(rows), axis=1), noise


def close(found, expected, tolerance=1e-5):
    return np.allclose(found, expected, rtol=tolerance, atol=0)


def sample(count, columns=2, seed=0):
    rng = np.random.default_rng(seed)
    regressors = rng.normal(3, 1, (count, columns))
    return regressors, 7 + regressors @ np.arange(1, columns + 1) + rng.normal(0, 0.3, count)


def test_a_trend_over_years_is_that_of_least_squares(tmp_path):
    results = in_lab({"data": TREND}, out=tmp_path / "a")
    assert results.status == "converged"
    assert close(results.reported("estimate"), [LINE.intercept, LINE.slope])
    assert close(results.reported("standard_error"), [LINE.intercept_stderr, LINE.stderr])
    assert close(results.nodes["covariance_1_1"], LINE.stderr**2)
    assert close(
        results.nodes["upper_1"] - results.nodes["lower_1"], 2 * stats.t.ppf(0.975, 52) * LINE.stderr
    )
    assert set(results.nodes["size_guess"]) == {54}
    assert set(results.summary["given"]) == {"neighbours", "diameter_bound", "protocol"}
    assert not {"guarantees", "share_gaining", "guess_min"} & {*results.metrics, *results.nodes}
    assert (tmp_path / "a/residuals.png").exists()
    simulator.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b", plots=False)
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")


def test_a_mean_pressure_is_not_shrunk():
    results = in_lab({"noise": 5, "data": {"file": LAB, "value": "P"}})
    assert results.status == "converged"
    assert close(results.reported("estimate"), TABLE["P"].mean(), 1e-10)
    assert close(results.reported("standard_error"), 5 / 54**0.5)
    assert not [name for name in results.metrics if "conflict" in name]


def test_the_old_defaults_can_be_given():
    results = in_lab({"data": TREND, "prior": 1, "noise": 1, "size_guess": 54})
    assert close(results.reported("estimate"), exact_ridge(with_ones(TABLE["year"]), TABLE["co2"], 1))


@pytest.mark.parametrize("keys", [{}, {"case": "II"}, {"case": "III"}, {"form": "information"}])
def test_columns_in_different_units_each_get_their_own_noise(keys):
    results = in_lab({"data": {"file": LAB, "value": ["P", "small"]}, **keys})
    columns = np.column_stack([TABLE["P"], TABLE["small"]])
    assert results.status == "converged"
    assert close(results.reported("estimate"), columns.mean(axis=0), 1e-8)
    assert close(results.reported("standard_error"), stats.sem(columns))


@pytest.mark.parametrize(
    ("keys", "conflicts"),
    [
        ({"prior": 1}, {"prior"}),
        ({"prior": 1, "noise": 1}, {"prior"}),
        ({"prior": 1, "noise": 0.01}, {"prior", "noise"}),
        ({"prior": 1e4, "noise": 0.01}, {"noise"}),
        ({"noise": 100}, {"noise"}),
        ({"prior": [100, 0.1], "prior_mean": [-3200, 1.8]}, set()),
        ({"prior": 1e4, "noise": 1.2}, set()),
        ({"prior": 1, "noise": 5, "data": {"file": LAB, "value": "P"}}, {"prior"}),
        ({"prior": 1, "noise": 5, "data": {"file": LAB, "value": "P"}, "case": "III"}, {"prior"}),
    ],
)
def test_the_summary_says_what_the_data_contradict(keys, conflicts):
    results = in_lab({"data": TREND, **keys}, consensus={"average": "echo-tree"})
    assert results.status == "converged"
    assert {name.split("_")[0] for name in results.metrics if name.endswith("_conflict")} == conflicts


@pytest.mark.parametrize("prior", [0.01, 2, 1e8])
@pytest.mark.parametrize("collinear", [False, True])
def test_a_prior_is_weighed_against_the_estimated_noise(tmp_path, prior, collinear):
    columns, values = sample(20)
    columns = np.column_stack([columns, 2 * columns[:, 0]]) if collinear else columns
    rows, results = with_ones(columns), regress(tmp_path, columns, values, keys={"prior": prior})
    noise = textbook(rows, values)[2]
    assert results.status == "converged"
    assert close(results.reported("estimate"), exact_ridge(rows, values, prior / noise))
    spread = np.linalg.pinv(np.vstack([rows / noise, np.eye(rows.shape[1]) / prior]))
    assert close(results.reported("standard_error"), np.linalg.norm(spread, axis=1), 1e-4)
    assert "guarantees" in results.metrics


def test_given_noise_levels_weigh_the_rows(tmp_path):
    (columns, values), levels = sample(16), np.geomspace(0.01, 10, 8)
    results = regress(tmp_path, columns, values, keys={"noise": levels.tolist()})
    inverse = np.linalg.pinv(with_ones(columns) / np.tile(levels, 2)[:, None])
    assert results.status == "converged"
    assert close(results.reported("estimate"), inverse @ (values / np.tile(levels, 2)))
    assert close(results.reported("covariance"), inverse @ inverse.T)


@pytest.mark.parametrize("keys", [{}, {"form": "measurement"}, {"case": "III"}, {"noise": [1, 2, 4]}, None])
def test_readings_in_the_scenario_are_real_too(keys):
    matrix, readings = [[1, 2000], [1, 2001], [1, 2005]], 500 + np.random.default_rng(0).normal(size=(3, 3))
    sensors = [{"reading": row, **({"matrix": matrix} if keys is None else {})} for row in readings.tolist()]
    nodes = {"kind": "parametric", "matrix": matrix, "sensors": sensors, **(keys or {})}
    results = simulator.run({"network": sized("line", 3), "nodes": nodes})
    levels = np.repeat(nodes.get("noise", [1, 1, 1]), 3)
    solution, errors, noise = textbook(np.tile(matrix, (3, 1)) / levels[:, None], readings.ravel() / levels)
    assert results.status == "converged"
    assert close(results.reported("estimate"), solution)
    assert close(results.reported("standard_error"), errors / noise if "noise" in nodes else errors)


DEPENDENT = {  # a third regressor, and the entries that it leaves undetermined
    "a copy": (lambda x: x[:, 0], [1, 3]),
    "a sum": (lambda x: x[:, 0] / 3 + 1000 * x[:, 1], [1, 2, 3]),
    "Fahrenheit": (lambda x: 32 + 1.8 * x[:, 1], [0, 2, 3]),
    "a constant": (lambda x: np.full(len(x), 0.1), [0, 3]),
    "zeros": (lambda x: np.zeros(len(x)), [3]),
}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_collinear_columns_give_the_shortest_solution_and_say_so(tmp_path, kind):
    (columns, values), (third, undetermined) = sample(20), DEPENDENT[kind]
    columns = np.column_stack([columns, third(columns)])
    results, (solution, errors, noise) = (
        regress(tmp_path, columns, values),
        textbook(with_ones(columns), values),
    )
    errors[undetermined] = np.inf
    assert results.status == "converged"
    assert np.allclose(results.reported("estimate"), solution, rtol=1e-5, atol=1e-12)
    assert close(results.reported("standard_error"), errors)
    assert close(results.nodes["noise"], noise)
    assert f"entries {', '.join(map(str, undetermined))}," in results.metrics["undetermined"]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_too_few_rows_leave_the_error_unknown(tmp_path, count):
    columns, values = sample(count, columns=3)
    results = regress(tmp_path, columns, values)
    assert results.status == "converged"
    assert close(results.reported("estimate"), np.linalg.lstsq(with_ones(columns), values)[0])
    assert not np.isfinite(results.reported("standard_error")).any()
    assert "noise_unknown" in results.metrics
    assert ("undetermined" in results.metrics) == (count < 4)


@pytest.mark.parametrize("keys", [{}, {"prior": 100}])
@pytest.mark.parametrize("truth", [[3, 0.1, -2], [0, 0.7, 0], [5, 0, 0], [0, 0, 0]])
def test_an_exact_fit_has_no_error(tmp_path, truth, keys):
    columns = sample(12)[0] + [2000, 0]
    results = regress(tmp_path, columns, with_ones(columns) @ truth, keys=keys)
    assert results.status == "converged"
    assert np.allclose(results.reported("estimate"), truth, rtol=0, atol=1e-9)
    assert results.reported("standard_error").max() < 1e-9
    assert results.nodes["passes"].max() <= 5


def test_relays_learn_the_fit_and_a_node_with_enough_rows_has_its_own(tmp_path):
    columns, values = sample(7)
    results = regress(tmp_path, columns, values, ids=[0, 0, 0, 0, 0, 3, 6])
    solution, errors, _ = textbook(with_ones(columns), values)
    assert close(results.reported("estimate"), solution)
    assert close(results.reported("standard_error"), errors)
    assert set(results.nodes["size_guess"]) == {3}
    assert close(results.nodes["local_1"][0], textbook(with_ones(columns[:5]), values[:5])[0][1])
    assert np.isnan(results.nodes["local_1"][1:]).all()


def test_each_group_fits_its_own_rows(tmp_path):
    columns, values = sample(16)
    network = {"kind": "networkx", "generator": "caveman_graph", "args": [3, 4]}
    results = regress(tmp_path, columns, values, network=network)
    assert results.status == "split"
    for group in (0, 1):
        own = np.arange(16) % 8 // 4 == group
        solution, errors, _ = textbook(with_ones(columns[own]), values[own])
        assert close(results.reported("estimate")[4 * group : 4 * group + 4], solution)
        assert close(results.reported("standard_error")[4 * group : 4 * group + 4], errors)
    assert np.isnan(results.reported("estimate")[8:]).all()


@pytest.mark.parametrize("at", [0.5, 4, 9])
def test_the_survivors_of_any_crash_fit_and_count_themselves(tmp_path, at):
    """Every node crashes in some run, and so does the one that the count rests on."""
    columns, values = sample(24)
    for node in range(8):
        results = regress(tmp_path, columns, values, changes=[{"at": at, "crash": [node]}])
        kept = np.arange(24) % 8 != node
        solution, errors, _ = textbook(with_ones(columns[kept]), values[kept])
        assert results.status == "converged"
        assert close(results.reported("estimate")[kept[:8]], solution)
        assert close(results.reported("standard_error")[kept[:8]], errors)


@pytest.mark.parametrize(
    "consensus", [{"average": "echo-tree", "extremes": "echo-tree"}, {"stop": "oracle"}, {"stop": 200}]
)
def test_other_ways_to_agree_reach_the_same_fit(tmp_path, consensus):
    columns, values = sample(20)
    columns = np.column_stack([columns, columns[:, 0]]) + 2000
    results = regress(tmp_path, columns, values, intercept=False, consensus=consensus, radio={"loss": 0.3})
    assert results.status == "converged"
    assert close(results.reported("estimate"), np.linalg.lstsq(columns, values)[0])


@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        ({"time_limit": 3}, "time_limit"),
        ({"consensus": {"stop": 1}}, "inexact"),
        ({"consensus": {"average": "push-sum"}, "radio": {"loss": 0.3}}, "inexact"),
    ],
)
@pytest.mark.parametrize("data", [TREND, {"file": LAB, "value": "P"}])
def test_unfinished_consensus_is_not_called_converged(data, scenario, status):
    assert in_lab({"data": data}, **scenario).status == status


def test_a_guess_of_the_size_changes_the_error_alone(tmp_path):
    columns, values = sample(16)
    solution, errors, noise = textbook(with_ones(columns), values)
    results = regress(tmp_path, columns, values, keys={"size_guess": 32, "noise": noise})
    assert close(results.reported("estimate"), solution)
    assert close(results.reported("standard_error"), errors / 2)
    results = regress(tmp_path, columns, values, keys={"counting": {"samples": 5}})
    assert results.status == "converged"
    assert close(results.reported("estimate"), solution)
    assert results.metrics["size_guess"] != 8


def test_a_guess_of_the_precision_stands_for_the_noise():
    results = in_lab({"data": {"file": LAB, "value": "P"}, "precision_guess": 4})
    assert results.status == "converged"
    assert close(results.reported("estimate"), TABLE["P"].mean(), 1e-10)
    assert close(results.reported("standard_error"), 0.5)
    assert close(results.metrics["covariance"]["centralized"], 0.25)


def test_a_prior_mean_alone_only_chooses_among_equal_fits(tmp_path):
    results = regress(tmp_path, [[1.0]], [10.0], keys={"prior_mean": [2, 0]})
    assert close(results.reported("estimate"), [6, 4])
    results = regress(tmp_path, [[1.0], [2.0]], [10.0, 11.0], keys={"prior_mean": [2, 0]})
    assert close(results.reported("estimate"), [9, 1])
    assert "prior_unused" in results.metrics


@pytest.mark.parametrize(
    ("sensors", "words"),
    [
        ([{"reading": 1, "noise": 2}, {"reading": 2}], "nodes.sensors.1: has no noise, though others do"),
        ([{"reading": 1e200}, {"reading": 2}], "nodes.sensors: holds 1e.200, and the limit"),
    ],
)
def test_faulty_readings_are_refused(sensors, words):
    with pytest.raises(InputError, match=words):
        simulator.run({"network": sized("line", 2), "nodes": {"kind": "parametric", "sensors": sensors}})


def wild_table(seed):
    """The signal's scale, its offset and the noise each range from 1e-6 to 1e6."""
    rng = np.random.default_rng(seed)
    scale, offset, noise = 10 ** rng.uniform(-6, 6, 3)
    count, width = rng.integers(12, 60), rng.integers(1, 4)
    units = 10 ** rng.uniform(-3, 3, width)
    columns = units * (rng.normal(size=(count, width)) + 10 ** rng.uniform(-1, 3, width))
    truth = np.append(offset, scale * rng.normal(size=width) / units)
    return columns, with_ones(columns) @ truth + rng.normal(0, noise, count), truth


@pytest.mark.parametrize("tables", [20, pytest.param(200, marks=pytest.mark.verify)])
def test_tables_of_any_scale_give_least_squares_and_honest_intervals(tmp_path, tables):
    covered, as_vector, by_entry = [], [], []
    for seed in range(tables):
        columns, values, truth = wild_table(seed)
        network, ids = sized("geometric", 12, degree=5), np.arange(len(values)) % 12
        results = regress(tmp_path, columns, values, ids, network=network, radio={"loss": 0.3}, seed=seed)
        assert results.status == "converged"
        estimates, rows = results.reported("estimate"), with_ones(columns)
        solution, exact = np.linalg.lstsq(rows, values)[0], exact_ridge(rows, values, 1e100)
        as_vector.append(np.linalg.norm(estimates - solution, axis=1).max() / np.linalg.norm(solution))
        by_entry.append(np.abs(estimates / solution - 1).max())
        # An entry that is lost in the rounding of far larger readings is beyond lstsq too.
        assert (np.abs(estimates - exact) <= np.maximum(1e-4 * np.abs(exact), np.abs(solution - exact))).all()
        covered += list((results.reported("lower")[0] <= truth) & (truth <= results.reported("upper")[0]))
    print(f"\nworst {max(as_vector):.0e}, by entry {np.sort(by_entry)[-2:]}, covering {np.mean(covered):.1%}")
    assert max(as_vector) <= 1e-4
    assert 0.92 <= np.mean(covered) <= 0.98 or tables < 200


def test_intervals_cover_with_few_rows():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        rows = np.column_stack([np.ones(4), rng.normal(size=(4, 2)), np.ones(4)])
        pooled = pool_exactly(OwnRows.first(OwnRows.extremes(rows)), rows[:, None])
        fit = infer(pooled, 4, Prior(None, np.zeros(2)), noise_given=False)
        covered.append(abs(fit.estimate[1]) <= fit.margin[1])
    assert 0.92 <= np.mean(covered) <= 0.98
