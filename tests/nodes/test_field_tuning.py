"""Real data with nothing tuned: the nodes' choice, the basis, and three dimensions."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from support import SHARED, needs_shared, sized

import simulator
from nodes.field import Kernel, Measure, eigenbasis, model

VERIFY = pytest.mark.verify


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def save(path, columns, rows):
    np.savetxt(path, rows, "%.17g", ",", header=",".join(columns), comments="")
    return path


def fit(folder, sites, values, nodes=None, **keys):
    """On a random network, whose neighbours are not neighbours in space."""
    axes, nodes = "xyz"[: sites.shape[1]], nodes or len(sites)
    rows = np.column_stack([np.arange(len(sites)) % nodes, sites, values])
    data = {"file": save(folder / "data.csv", ["id", *axes, "value"], rows)} | {axis: axis for axis in axes}
    network = sized("regular", nodes) if nodes > 6 else sized("ring", nodes)
    results = simulator.run({"network": network, "nodes": {"kind": "field", "data": data, **keys}})
    assert results.status == "converged"
    return results


def square(rng, count=150, axes=2):
    return rng.uniform(0, 1000, (count, axes))


def corner(rng):
    return np.vstack([square(rng, 149) / 10, [[1000, 1000]]])


def clusters(rng):
    return np.repeat(square(rng, 5) * 50, 30, axis=0) + rng.normal(0, 60, (150, 2))


def floors(rng):
    return np.column_stack([square(rng) / 25, 3.5 * rng.integers(5, size=150)])


def sphere(rng):
    points = rng.normal(size=(200, 3))
    return 6.4e6 * points / np.linalg.norm(points, axis=1, keepdims=True)


def fine(x, y):
    return 20 + np.sin(x / 50) * np.cos(y / 60)


def finer(x, y):
    return 20 + np.sin(x / 15) * np.cos(y / 20)


def rough(x, y):
    covariance = Matern(200, nu=0.5)(np.column_stack([x, y]))
    return np.linalg.cholesky(covariance) @ np.random.default_rng(5).normal(size=len(x))


# Sites, field and noise.
FIELDS = {
    "slope": (square, lambda x, y: x / 200 + np.sin(y / 300), 0.02),
    "waves": (square, lambda x, y: np.sin(x / 120) * np.cos(y / 100), 0.02),
    "fine": (square, fine, 0.02),
    "far": (corner, finer, 0.02),
    "plume": (square, lambda x, y: 400 + 90 * np.exp(-((x - 300) ** 2 + (y - 600) ** 2) / 2e4), 1),
    "front": (square, lambda x, y: np.tanh((x + y / 2 - 700) / 30), 0.05),
    "plane": (square, lambda x, y: 101_325 + 0.01 * x - 0.02 * y, 0.001),
    "noisy": (square, lambda x, y: 1e-6 * np.sin(x / 200 + y / 300), 1e-6),
    "rough": (square, rough, 0.01),
    "clusters": (clusters, lambda x, y: np.sin(x / 70) + np.cos(y / 90) + x / 2e4, 0.05),
    "stripes": (square, lambda x, y: np.sin(x / 40) + y / 1000, 0.1),
    "pipeline": (lambda rng: square(rng, 120, 1), lambda x: np.sin(x**2 / 2e4), 0.03),
    "building": (floors, lambda x, y, z: 18 + z / 3 + np.sin(x / 8) * np.cos(y / 11), 0.1),
    "planet": (sphere, lambda x, y, z: 300 - 50 * (z / 6.4e6) ** 2 + 5 * np.sin(x / 2e6), 0.5),
    "no noise": (lambda rng: square(rng, 60), lambda x, y: np.sin(x / 300) * y, 0),
    "few": (lambda rng: square(rng, 15), lambda x, y: np.hypot(x, y), 10),
    "many": (lambda rng: square(rng, 900), lambda x, y: fine(2 * x, y) + x / 500, 0.1),
}


def sample(name, seed=0):
    place, field, noise = FIELDS[name]
    rng = np.random.default_rng([seed, list(FIELDS).index(name)])
    sites = place(rng)
    return sites, field(*sites.T) + rng.normal(0, noise, len(sites))


def left_out_error(covariance, values):
    inverse = np.linalg.inv(covariance)
    return rms(inverse @ (values - values.mean()) / inverse.diagonal())


def against_scikit_learn(name, results, sites, values):
    """Our leave-one-out error over that of the likeliest of its fits from three starts."""
    side, fits = np.ptp(sites, axis=0).max(), []
    for length in (0.01, 0.1, 0.5) if len(sites) < 500 else (0.05,):
        kernel = ConstantKernel() * RBF(length, (1e-6, 1e3)) + WhiteKernel(0.1, (1e-8, 10))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits.append(GaussianProcessRegressor(kernel, normalize_y=True).fit(sites / side, values))
    best = max(fits, key=lambda found: found.log_marginal_likelihood_value_)
    theirs, metrics = left_out_error(best.kernel_(sites / side), values), results.metrics
    chosen = RBF(metrics["kernel.length"]) + WhiteKernel(metrics["gamma"])
    ours = left_out_error(chosen(sites), values)
    assert metrics["leave_one_out_error"] == pytest.approx(ours, rel=0.01)
    assert metrics["readings_spread"] == pytest.approx(values.std())
    expected = GaussianProcessRegressor(chosen, alpha=0, optimizer=None).fit(sites, values - values.mean())
    found = results.objects["distributed"](sites) - values.mean()
    assert rms(found - expected.predict(sites)) < 1e-4 * values.std()
    print(
        f"\n{name}: {ours / values.std():.3g} against {theirs / values.std():.3g}, ratio {ours / theirs:.3f}"
    )
    return ours / theirs


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in ("far", "building", "few") else VERIFY) for name in FIELDS],
)
def test_the_nodes_predict_as_well_as_a_tuned_gaussian_process(tmp_path, name):
    sites, values = sample(name)
    assert against_scikit_learn(name, fit(tmp_path, sites, values), sites, values) <= 1.25


@needs_shared
@pytest.mark.parametrize("name", ["meuse", "intel"])
def test_so_they_do_on_public_data(name):
    if name == "meuse":
        network = {"file": SHARED / "data/meuse/meuse.txt", "range": 500}
        data = {"file": network["file"], "value": "zinc"}
        values = np.loadtxt(data["file"], delimiter=",", skiprows=1, usecols=5)
    else:
        network = {"file": SHARED / "data/intel-lab/mote_locs.txt", "id": 1, "x": 2, "y": 3, "range": 12}
        data = {"file": SHARED / "data/intel-lab/snapshot.csv", "id": "mote", "value": "temperature"}
    scenario = {"network": {"kind": "positions", **network}, "nodes": {"kind": "field", "data": data}}
    results = simulator.run(scenario | {"radio": {"loss": 0.2}})
    sites = np.column_stack([results.nodes["x"], results.nodes["y"]])
    if name == "intel":
        table = np.genfromtxt(data["file"], delimiter=",", names=True)
        table = table[~np.isnan(table["temperature"])]
        sites, values = sites[table["mote"].astype(int) - 1], table["temperature"]
    assert results.status == "converged"
    assert against_scikit_learn(name, results, sites, values) <= 1.25


@pytest.mark.parametrize(
    ("name", "method", "allowed"),
    [
        ("fine", "auto", 0.05),
        ("far", "auto", 0.05),
        ("far", "matrix", 0.05),
        pytest.param("fine", "matrix", 0.05, marks=VERIFY),
    ],
)
def test_a_fine_field_and_a_far_site_are_followed(tmp_path, name, method, allowed):
    sites, values = sample(name)
    results, truth = fit(tmp_path, sites, values, method=method), FIELDS[name][1](*sites.T)
    assert rms(results.nodes["estimate"] - truth) < allowed * truth.std()
    assert results.metrics["modes"] > (100 if name == "fine" else 0)


def test_the_chosen_values_repeat_the_field_and_a_given_one_is_kept(tmp_path):
    sites, values = sample("few")
    free = fit(tmp_path, sites, values)
    length, gamma = free.metrics["kernel.length"], free.metrics["gamma"]
    typed = fit(tmp_path, sites, values, kernel={"length": length}, gamma=gamma)
    assert np.array_equal(typed.nodes["estimate"], free.nodes["estimate"])
    assert (set(free.nodes["length"]), set(free.nodes["gamma"])) == ({length}, {gamma})
    short = fit(tmp_path, sites, values, kernel={"length": 123.456}).metrics
    assert (short["kernel.length"], short["gamma"] != gamma) == (123.456, True)
    stiff = fit(tmp_path, sites, values, gamma=0.12345).metrics
    assert (stiff["gamma"], stiff["kernel.length"] != length) == (0.12345, True)


@pytest.mark.parametrize(("metres", "unit", "offset"), [(1e-6, 1e9, 0), (1e6, 1e-9, 0), (1, 1, 1e9)])
def test_units_and_offsets_change_nothing(tmp_path, metres, unit, offset):
    sites, values = sample("few")
    plain, other = fit(tmp_path, sites, values), fit(tmp_path, sites * metres, values * unit + offset)
    assert other.metrics["kernel.length"] == pytest.approx(plain.metrics["kernel.length"] * metres)
    assert np.allclose((other.nodes["estimate"] - offset) / unit, plain.nodes["estimate"], atol=1e-2)


def test_repeated_readings_reveal_the_noise_and_copied_rows_do_not(tmp_path):
    rng = np.random.default_rng(0)
    sites = np.tile(square(rng, 30), (40, 1))
    truth = np.sin(sites[:, 0] / 200)
    values = truth + rng.normal(0, 0.5, len(sites))
    results = fit(tmp_path, sites, values, 30)
    assert results.metrics["leave_one_out_error"] == pytest.approx(0.5, rel=0.06)
    assert rms(results.nodes["estimate"] - truth[:30]) < 0.08
    once, twice = (fit(tmp_path, np.tile(sites[:30], (n, 1)), np.tile(values[:30], n), 30) for n in (1, 2))
    assert twice.metrics["gamma"] == once.metrics["gamma"]


@pytest.mark.parametrize(
    "keys", [{"method": "matrix"}, {"method": "diagonal"}, {"method": "diagonal", "refine": 2}]
)
def test_the_leave_one_out_error_is_that_of_refitting_without_each_reading(tmp_path, keys):
    sites, values = sample("pipeline")
    keys |= {"kernel": {"length": 100}, "gamma": 0.3, "basis": 8, "measure": "uniform", "centre": False}
    keys |= {"domain": [0, 1000], "size_min": 4, "size_guess": 4, "size_max": 4}
    results = fit(tmp_path, sites, values, 4, **keys)
    basis, errors = results.objects["distributed"].basis, []
    for left in range(len(sites)):
        rows, kept = basis(np.delete(sites, left, axis=0)), np.delete(values, left)
        if keys["method"] == "matrix":
            b = np.linalg.solve(rows.T @ rows + np.diag(0.3 / basis.eigenvalues), rows.T @ kept)
        else:
            b = np.zeros(8)
            for _ in range(1 + int(results.nodes["passes"][0]) if "refine" in keys else 1):
                b = (b + rows.T @ (kept - rows @ b) / len(kept)) / (1 + 0.3 / len(sites) / basis.eigenvalues)
        errors.append(values[left] - basis(sites[left])[0] @ b)
    assert results.metrics["leave_one_out_error"] == pytest.approx(rms(errors))


def test_too_many_readings_to_gather_are_tuned_on_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "SAMPLE", 300)
    rng = np.random.default_rng(0)
    sites = square(rng, 4500)
    truth = np.sin(sites[:, 0] / 120) * np.cos(sites[:, 1] / 100)
    results = fit(tmp_path, sites, truth + rng.normal(0, 0.1, len(sites)), 5)
    assert (results.metrics["method"], results.summary["given"]["table_rows"]) == ("matrix", 300)
    assert results.metrics["leave_one_out_error"] < 0.105
    assert rms(results.objects["distributed"](sites) - truth) < 0.02


@pytest.mark.parametrize(("stop", "status", "modes"), [(3, "inexact", 30), (60, "converged", 250)])
def test_an_unfinished_flood_leaves_each_node_only_a_small_problem(tmp_path, stop, status, modes):
    sites = square(np.random.default_rng(0), 250)
    rows = np.column_stack([np.arange(250) % 25, sites, fine(*sites.T)])
    data = {"file": save(tmp_path / "data.csv", ["id", "x", "y", "value"], rows), "x": "x", "y": "y"}
    nodes = {"kind": "field", "data": data}
    results = simulator.run({"network": sized("ring", 25), "nodes": nodes, "consensus": {"stop": stop}})
    assert (results.status, results.nodes["modes"].max()) == (status, modes)


def placed(folder, columns, rows, reach, out=None, **keys):
    file = save(folder / "sites.csv", [*columns, "value"], rows)
    nodes = {"kind": "field", "data": {"file": file}, **keys}
    results = simulator.run(
        {"network": {"kind": "positions", "file": file, "range": reach}, "nodes": nodes}, out=out
    )
    assert results.status == "converged"
    return results


FLOORS = np.array([[x, y, z, 10 + z / 3] for z in (0, 30) for x in (0, 10) for y in (0, 10)])
GLOBE = np.array([[0, 0, 10], [0, 180, 30], [20, 10, 10], [-20, -10, 10], [20, -10, 10], [-20, 10, 10]])


@pytest.mark.parametrize("method", ["auto", "matrix"])
@pytest.mark.parametrize(
    ("columns", "rows", "reach", "length"),
    [("xyz", FLOORS, 40, 8), (("latitude", "longitude"), GLOBE, 1.3e7, 1e6)],
)
def test_floors_and_antipodes_are_told_apart(tmp_path, columns, rows, reach, length, method):
    out = tmp_path / "out" if (method, length) == ("auto", 8) else None
    results = placed(
        tmp_path, columns, rows, reach, out, kernel={"length": length}, gamma=0.01, method=method
    )
    assert np.allclose(results.nodes["estimate"], rows[:, -1], atol=0.2)
    assert len(results.tables["field"]["z"]) == 21**3


def test_flat_sites_stay_in_the_plane_and_the_height_can_be_left_out(tmp_path):
    assert "z" not in placed(tmp_path, "xyz", FLOORS[4:], 40).nodes
    assert "z" not in placed(tmp_path, ("latitude", "longitude"), GLOBE[2:] / 100 + 50, 1e6).nodes
    assert np.allclose(placed(tmp_path, "xyz", FLOORS, 40, dimension=2).nodes["estimate"], 15)
    with pytest.raises(ValueError, match="3 coordinates"):
        placed(tmp_path, "xyz", FLOORS, 40).objects["distributed"](np.zeros((3, 2)))


@pytest.mark.parametrize(
    "kernel", [Kernel(length=0.6), pytest.param(Kernel(kind="laplacian", length=1), marks=VERIFY)]
)
def test_modes_in_three_dimensions_are_orthonormal_eigenfunctions(kernel):
    measure, rng = Measure(kind="beta"), np.random.default_rng(1)
    basis = eigenbasis(kernel, measure, [[0, 2], [1, 2], [0, 1.5]], 6)
    points, probes = (measure.draw(rng, basis.domain, count) for count in (30_000, 4))
    rows = basis(points)
    assert np.allclose(rows.T @ rows / len(rows), np.eye(6), atol=0.1)
    assert np.allclose(rows.mean(axis=0), basis.means, atol=0.03)
    integrals = kernel(probes, points) @ rows / len(rows)
    assert np.allclose(integrals, basis(probes) * basis.eigenvalues, atol=0.03 * basis.eigenvalues[0])
