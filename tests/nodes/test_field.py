import numpy as np
import pytest
import yaml
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from support import SCENARIOS, SHARED, needs_shared, repeatable_files, sized

import simulator
from simulator import InputError

VERIFY = pytest.mark.verify


def study(runs, size=1000, guess=1.1, low=0.9, high=1.1, **keys):
    """Metrics of experiment A, as arrays over the runs."""
    keys |= {"size_guess": guess * size, "size_min": low and low * size, "size_max": high and high * size}
    overrides = {f"nodes.{key}": value for key, value in keys.items()} | {"network.size": size}
    outcomes = [simulator.run(SCENARIOS / "field-a.yaml", overrides, run=run) for run in range(runs)]
    assert {results.status for results in outcomes} == {"converged"}
    names = [name for name, value in outcomes[0].metrics.items() if not isinstance(value, str)]
    table = {name: np.array([results.metrics[name] for results in outcomes], float) for name in names}
    shown = ("error", "error_reduced", "certificate", "truth_error_distributed", "truth_error_centralized")
    covered = np.nansum(table["covered"])
    given = ~np.isnan(table["certificate"])
    medians = {
        name: np.nanmedian(table[name]).round(4).item() for name in shown if not np.isnan(table[name]).all()
    }
    print(f"\n{runs} runs of {size}, {keys}: {medians}, covered {covered} of {given.sum()}")
    return table


@pytest.mark.parametrize(
    ("keys", "error", "certificate", "coverage"),
    [
        pytest.param({}, 0.097, 0.254, (0.95, 1), marks=VERIFY),
        pytest.param({"confidence": 0}, 0.097, 0.133, (0.78, 1), marks=VERIFY),
        pytest.param({"low": 0.8, "guess": 1.2, "high": 1.2}, 0.098, 0.335, (0.95, 1), marks=VERIFY),
        pytest.param(
            {"low": 1, "guess": 1, "high": 1, "confidence": 0}, 0.096, 0.099, (0.43, 0.67), marks=VERIFY
        ),
        pytest.param({"measure": "beta"}, 0.094, 0.265, (0.95, 1), marks=VERIFY),
        pytest.param({"size": 100}, 0.243, 1.18, (0.95, 1), marks=VERIFY),
    ],
)
def test_experiment_a(keys, error, certificate, coverage):
    found = study(100, **keys)
    assert np.median(found["error"]) == pytest.approx(error, rel=0.15)
    assert np.nanmedian(found["certificate"]) == pytest.approx(certificate, rel=0.1)
    assert coverage[0] <= np.nanmean(found["covered"]) <= coverage[1]
    assert found["alarm"].mean() <= 0.05


@pytest.mark.parametrize("runs", [3, pytest.param(100, marks=VERIFY)])
def test_a_wrong_measure_raises_the_alarm_and_withholds_the_certificate(runs):
    found = study(runs, sites={"kind": "beta", "a": 2, "b": 2})
    assert found["alarm"].mean() >= 0.95
    assert (np.isnan(found["certificate"]) == found["alarm"]).all()


@VERIFY
@pytest.mark.parametrize(("guess", "error"), [(0.001, 0.75), (0.01, 0.34), (1, 0.113), (100, 0.134)])
def test_experiment_b(guess, error):
    found = study(60, guess=guess, low=None, high=None, virtual_pool=10)
    assert np.median(found["truth_error_distributed"]) == pytest.approx(error, rel=0.15)
    assert np.median(found["truth_error_centralized"]) == pytest.approx(0.057, rel=0.15)


@pytest.mark.parametrize(("runs", "slack"), [(3, 3), pytest.param(60, 1.25, marks=VERIFY)])
@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"refine": 1}, 0.014),
        ({"refine": 3}, 0.0013),
        ({"method": "matrix", "basis": 20}, 0.0012),
        ({"size": 200, "readings": [1, 9]}, 0.097),
        ({"size": 100, "readings": 10, "walk": 0.02}, 0.24),
        ({"size": 200, "repeats": 5}, None),
        ({"size": 300, "tune": True}, 0.157),
        ({"size": 300, "virtual_draws": 3, "virtual_pool": 50}, 0.157),
    ],
)
def test_the_variants_keep_their_error_and_their_coverage(keys, error, runs, slack):
    found = study(runs, **keys)
    assert error is None or error / slack < np.median(found["error_reduced"]) < error * slack
    assert np.nanmean(found["covered"]) >= 0.95


def test_refinement_stops_when_its_steps_grow():
    overrides = {"network.size": 20, "nodes.refine": 30}
    results = simulator.run(SCENARIOS / "field-b.yaml", overrides | {"nodes.size_guess": 1000})
    assert results.status == "converged"
    assert results.nodes["passes"][0] < 30
    assert np.abs(results.nodes["estimate"]).max() < 100


def gaussian_process(sites, values, length, gamma):
    model = GaussianProcessRegressor(RBF(length), alpha=gamma, optimizer=None).fit(
        sites, values - values.mean()
    )
    return lambda points: model.predict(points) + values.mean()


@needs_shared
@pytest.mark.parametrize("basis", [60, "auto"])
@VERIFY
def test_the_meuse_flood_plain(basis):
    table = np.loadtxt(SHARED / "data/meuse/meuse.txt", delimiter=",", skiprows=1, usecols=(0, 1, 5))
    results = simulator.run(SHARED / "scenarios/meuse-field.yaml", {"nodes.basis": basis})
    expected = gaussian_process(table[:, :2], table[:, 2], 500, 0.3)(table[:, :2])
    distance = np.linalg.norm(results.nodes["estimate"] - expected) / np.linalg.norm(
        expected - table[:, 2].mean()
    )
    print(f"\n{results.metrics['modes']} modes: {distance:.4f} from scikit-learn's fit")
    assert (results.status, results.metrics["method"]) == ("converged", "matrix")
    assert results.metrics["distance_at_sites"] == pytest.approx(distance)
    assert distance < 0.02


def survey(folder, rows, out=None, scenario=None, **keys):
    """Runs on a table of x, y and value, whose positions are also the network."""
    np.savetxt(folder / "sites.csv", rows, "%.17g", ",", header="x,y,value", comments="")
    network = {"kind": "positions", "file": folder / "sites.csv", "range": 900}
    nodes = {
        "kind": "field",
        "data": {"file": folder / "sites.csv"},
        "kernel": {"length": 700},
        "gamma": 0.3,
        **keys,
    }
    return simulator.run(
        {"network": network, "radio": {"loss": 0.3}, "nodes": nodes, **(scenario or {})}, out=out
    )


def sites(count=9):
    rng = np.random.default_rng(1)
    return np.column_stack(
        [rng.uniform(0, 1000, (count, 2)) + np.array([4e5, 5e6]), rng.normal(1000, 5, count)]
    )


def edited(edit):
    rows = sites()
    edit(rows)
    return rows


AWKWARD = {
    "plain": sites(),
    "repeated sites": edited(lambda rows: rows[:4, :2].__setitem__(..., rows[5, :2])),
    "one site for all": edited(lambda rows: rows[:, :2].fill(7)),
    "sites on a line": edited(lambda rows: rows[:, 1].fill(3)),
    "constant readings": edited(lambda rows: rows[:, 2].fill(21.3)),
    "a large offset": sites() + np.array([0, 0, 1e8]),
    "zero readings": edited(lambda rows: rows[:, 2].fill(0)),
    "missing readings": edited(lambda rows: rows[2:5, 2].fill(np.nan)),
    "one sensor": sites(1),
}


@pytest.mark.parametrize("method", ["auto", "matrix"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_give_the_gaussian_process(tmp_path, name, method):
    rows = AWKWARD[name]
    saved = method == "auto" and ("one" in name or "constant" in name)
    results = survey(tmp_path, rows, tmp_path / "out" if saved else None, method=method)
    held = rows[~np.isnan(rows[:, 2])]
    expected = gaussian_process(held[:, :2], held[:, 2], 700, 0.3)
    allowed = 0.02 * held[:, 2].std() + 1e-9
    assert results.status == "converged"
    assert np.allclose(results.nodes["estimate"], expected(rows[:, :2]), rtol=0, atol=allowed)
    assert np.isfinite([results.nodes["certificate"], results.nodes["certificate_reduced"]]).all()
    assert None not in results.metrics.values()
    grid = results.tables["field"]
    points = np.column_stack([grid["x"], grid["y"]])
    assert np.allclose(results.objects["distributed"](points), grid["distributed"])
    assert np.allclose(grid["centralized"], expected(points))


@pytest.mark.parametrize("method", ["auto", "matrix", "diagonal"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_can_be_tuned_to(tmp_path, name, method):
    rows = AWKWARD[name]
    results = survey(tmp_path, rows, kernel="gaussian", gamma=None, method=method)
    low, high = np.nanmin(rows[:, 2]), np.nanmax(rows[:, 2])
    assert results.status == "converged"
    assert np.abs(results.nodes["estimate"] - (low + high) / 2).max() <= 2 * (high - low) + 1e-9
    assert np.isfinite(results.metrics["leave_one_out_error"])


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_never_give_the_diagonal_method_a_nan(tmp_path, name):
    results = survey(tmp_path, AWKWARD[name], method="diagonal", refine=2)
    assert results.status == "converged"
    assert np.isfinite(results.nodes["estimate"]).all()


@pytest.mark.parametrize("method", ["auto", "matrix"])
def test_a_table_may_hold_the_sites_and_several_rows_for_a_node(tmp_path, method):
    rows = np.array([[0, 0.1, 1], [0, 0.4, 2], [0, 0.4, 2.5], [1, 0.7, 0], [3, 0.9, -1]])
    np.savetxt(tmp_path / "data.csv", rows, "%g", ",", header="id,t,value", comments="")
    nodes = {"kind": "field", "data": {"file": tmp_path / "data.csv", "x": "t"}, "kernel": {"length": 0.3}}
    results = simulator.run({"network": sized("ring", 4), "nodes": nodes | {"gamma": 0.3, "method": method}})
    expected = gaussian_process(rows[:, 1:2], rows[:, 2], 0.3, 0.3)([[0.1], [0.7], [0.9]])
    assert results.status == "converged"
    assert np.allclose(results.nodes["estimate"][[0, 1, 3]], expected, atol=0.01)
    assert len(np.unique(results.reported("coefficients"), axis=0)) == 1
    if method == "matrix":
        with pytest.raises(ValueError, match="only on the domain"):
            results.objects["distributed"]([2.0])


def test_a_rough_kernel_shows_what_its_modes_leave_unless_they_follow_the_sites(tmp_path):
    keys = {"kernel": {"kind": "laplacian", "length": 200}, "basis": 100}
    uniform = survey(tmp_path, sites(4), measure="uniform", **keys).metrics
    following = survey(tmp_path, sites(4), **keys).metrics
    assert (uniform["modes"], following["modes"]) == (100, 4)
    assert uniform["distance_at_sites"] > 0.01
    assert following["distance_at_sites"] < 1e-5


def test_too_many_measurements_are_scored_against_the_reduced_estimator():
    nodes = {"kind": "field", "readings": 500, "truth": "prior"}
    results = simulator.run({"network": sized("ring", 9), "nodes": nodes})
    assert (results.status, results.metrics["size_guess"]) == ("converged", 4500)
    assert results.metrics["reference"].startswith("reduced")
    assert results.metrics["error"] == pytest.approx(results.metrics["error_reduced"], rel=1e-3)


@pytest.mark.parametrize(
    "keys", [{}, {"method": "matrix"}, {"refine": 2, "readings": [1, 3], "centre": True}]
)
@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        ({"time_limit": 3}, "time_limit"),
        ({"consensus": {"stop": 3}}, "inexact"),
        ({"consensus": {"stop": "oracle", "tolerance": 1e-2}}, None),
    ],
)
def test_unfinished_consensus_gives_results_all_the_same(keys, scenario, status):
    results = simulator.run({"network": sized("ring", 30), "nodes": {"kind": "field", **keys}, **scenario})
    assert status in (None, results.status)
    assert status != "inexact" or np.isnan(results.reported("certificate")).all()


def test_separate_groups_choose_their_own_number_of_modes():
    results = simulator.run(
        {"network": sized("geometric", 60, degree=2.5, connected=False), "nodes": "field"}
    )
    assert results.status == "split"
    assert len(set(results.nodes["modes"])) > 1


def test_the_saved_scenario_repeats_the_run(tmp_path):
    text = (
        "{network: {kind: ring, size: 9}, nodes: {kind: field, kernel: spline, sites: beta, domain: [0, 2]}}"
    )
    simulator.run(yaml.safe_load(text), out=tmp_path / "a")
    simulator.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b", plots=False)
    assert {"field.csv", "coefficients.csv"} < set(repeatable_files(tmp_path / "a"))
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"domain": [[0, 1], [0, 1]]}, "nodes.domain: node 0 has a site outside it"),
        ({"domain": [[1, 0], [0, 1]]}, "low end below"),
        ({"kernel": "spline"}, "decays from 0"),
        ({"kernel": {"kind": "spline", "length": 1}}, "nodes.kernel.length: the spline kernel takes beta"),
        ({"measure": {"a": 3}}, "belongs to `kind: beta`"),
        ({"size_min": 20, "size_guess": 10}, "size_min <= size_guess"),
        ({"refine": 2}, "is for the diagonal method"),
        ({"readings": 3}, "is for generated readings"),
        ({"gamma": 0}, "nodes.gamma"),
        ({"method": "gather", "basis": 5}, "nodes.basis: has no effect on the gather method"),
        ({"data": None, "measure": "sites"}, "is for the real sites"),
        ({"dimension": 3}, "disagree"),
        ({"sites": "positions"}, "sites: must be one of auto, measure, network, uniform"),
        ({"measure": "site"}, "measure: must be one of auto, sites, uniform"),
    ],
)
def test_faults_are_refused_before_the_run(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        survey(tmp_path, sites(), **keys)
