import heapq

import numpy as np
import pytest
from support import SHARED, needs_shared, repeatable_files, sized

import simulator
from simulator import InputError

PROTOCOLS = ["auto", "flow-updating", "admm", "ratio"]


def track(kind="average", size=20, keys=None, **more):
    nodes = {"kind": kind, "track": True, **(keys or {})}
    return simulator.run({"network": sized("geometric", size), "nodes": nodes, **more})


def save(folder, **columns):
    rows = zip(*(np.ravel(column) for column in np.broadcast_arrays(*columns.values())), strict=True)
    lines = [",".join(columns), *(",".join(map(str, row)) for row in rows)]
    (folder / "day.csv").write_text("\n".join(lines))
    return str(folder / "day.csv")


def long_table(folder, values, interval, **more):
    steps, size = values.shape
    return save(folder, id=np.arange(size), time=interval * np.arange(steps)[:, None], value=values, **more)


def alive(results):
    return ~np.isnan(results.nodes["group"].astype(float))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_after_a_step_the_nodes_become_exact_despite_loss(protocol):
    drift = {"shape": "step", "size": 5, "at": 900, "duration": 1800}
    results = track(size=50, keys={"drift": drift}, radio={"loss": 0.3}, consensus={"average": protocol})
    table = results.tables["tracking"]
    assert (results.status, results.summary["sim_time"]) == ("tracked", 1800)
    assert np.flatnonzero(np.diff(table["truth"])).tolist() == [29]
    assert table["error_max"][30] > 1e-4
    assert table["error_max"][-1] < 1e-9
    assert np.allclose(results.nodes["estimate"], table["truth"][-1], rtol=0, atol=1e-9)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_after_a_crash_the_rest_follow_the_survivors_mean(tmp_path, protocol):
    values = np.random.default_rng(1).normal(size=(3, 30))
    results = track(
        size=30,
        keys={"data": {"file": long_table(tmp_path, values, 600)}},
        radio={"loss": 0.3},
        consensus={"average": protocol},
        changes=[{"at": 700, "crash": "10%"}],
    )
    up = alive(results)
    assert (results.status, up.sum()) == ("tracked", 27)
    assert np.allclose(results.tables["tracking"]["truth"], [values[0].mean(), *values[1:, up].mean(axis=1)])
    assert np.allclose(results.nodes["estimate"][up], values[-1, up].mean(), rtol=0, atol=1e-6)


def test_a_gap_makes_a_relay_and_the_table_is_in_the_readings_unit(tmp_path):
    values = np.random.default_rng(2).normal(0, 50, (6, 10))
    values[0, 0] = values[2:4, 3] = values[4] = np.nan
    results = track(size=10, keys={"data": {"file": long_table(tmp_path, values, 300)}})
    table, known = results.tables["tracking"], np.arange(6) != 4
    assert results.status == "tracked"
    assert list(table)[:5] == ["time", "truth", "estimate", "error_rms", "error_max"]
    assert np.allclose(table["estimate"][known], np.nanmean(values[known], axis=1), rtol=0, atol=1e-6)
    assert np.allclose(table["error_alone"][known], np.nanstd(values[known], axis=1))
    assert np.isnan([table[name][4] for name in ("truth", "estimate", "error_rms")]).all()
    assert results.metrics["frames_per_hour"] == 2 * results.summary["transmissions"]
    assert results.metrics["joules_per_hour"] == 2 * results.summary["joules"]["total"]


def test_nodes_that_do_worse_than_going_alone_are_inexact(tmp_path):
    values = 10 * np.sin(np.arange(60)[:, None] / 3) + np.linspace(0, 0.1, 20)
    keys = {"data": {"file": long_table(tmp_path, values, 30)}}
    results = track(keys=keys, consensus={"period": 30})
    assert results.status == "inexact"
    assert "going alone is 0.0303 off" in results.summary["reason"]


def test_a_node_without_an_estimate_is_inexact(tmp_path):
    keys = {"data": {"file": long_table(tmp_path, np.arange(20.0).reshape(4, 5), 30)}}
    results = track(size=6, keys=keys, radio={"loss": 1})
    assert results.status == "inexact"
    assert "held no estimate at the end: 5" in results.summary["reason"]


def test_a_lone_node_follows_its_reading_and_a_relay_has_none(tmp_path):
    assert track(size=1).metrics["tracking_error"] == 0
    values = np.arange(12.0).reshape(2, 6)
    keys = {"data": {"file": long_table(tmp_path, values, 300)}}
    results = track(size=6, keys=keys, roles={"relay": {"who": ["0"]}})
    assert np.allclose(results.nodes["estimate"], 9)
    assert results.tables["tracking"]["truth"].tolist() == [3, 9]


def test_a_vector_is_followed_in_slices():
    keys = {"dimension": 12, "drift": {"shape": "step", "at": 300, "duration": 1200}}
    results = track(size=8, keys=keys, radio="ieee802154")
    table = results.tables["tracking"]
    assert results.status == "tracked"
    assert np.allclose(results.reported("estimate"), [table[f"truth_{k}"][-1] for k in range(12)], atol=1e-6)


def test_the_default_protocol_stays_steady_where_frames_are_short():
    results = track(size=25, radio="ieee802154", consensus={"period": 30})
    assert results.status == "tracked"
    assert results.tables["tracking"]["error_max"].max() < 2  # no node leaves the range of the readings


def test_the_lag_of_a_drifting_parameter_matches_its_closed_form():
    """See docs/tracking.md: T (1 + rho d / (2 alpha p)), less half an interval."""
    drift = {"shape": "ramp", "size": 1000, "interval": 2, "duration": 3000}
    results = simulator.run(
        {
            "network": sized("ring", 10),
            "radio": {"loss": 0.3},
            "consensus": {"average": {"kind": "admm", "rho": 4, "alpha": 0.8}, "period": 2},
            "nodes": {"kind": "parametric", "track": True, "noise": 0.001, "matrix": [[1]], "drift": drift},
        }
    )
    assert results.metrics["lag"] == pytest.approx(2 * (1 + 4 * 2 / (2 * 0.8 * 0.7)) - 1, rel=0.03)


def flow_updating_lag(size, loss, interval, steps, rng):
    """On a complete graph whose inputs all rise by 1 a second, in stairs."""
    flows, heard, estimates, behind = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size), []
    ticks = sorted((rng.exponential(), node) for node in range(size))
    for step in range(steps):
        while ticks[0][0] < (step + 1) * interval:
            time, node = ticks[0]
            heapq.heapreplace(ticks, (time + rng.exponential(), node))
            others = np.flatnonzero(np.arange(size) != node)
            estimates[node] = mean = (step * interval + (heard - flows)[node, others].sum()) / size
            flows[node, others] += mean - heard[node, others]
            heard[node, others] = mean
            reached = others[rng.random(size - 1) >= loss]
            flows[reached, node], heard[reached, node] = -flows[node, reached], mean
        behind.append(step * interval - estimates.mean())
    return np.mean(behind[steps // 4 :])


def test_the_lag_under_flow_updating_matches_a_numpy_model():
    drift = {"shape": "ramp", "interval": 4, "duration": 2000}
    scenario = {
        "network": sized("complete", 8),
        "radio": {"loss": 0.3},
        "consensus": {"average": "flow-updating"},
        "nodes": {"kind": "average", "track": True, "drift": drift},
    }
    expected = flow_updating_lag(8, 0.3, 4, 500, np.random.default_rng(1))
    assert simulator.run(scenario).metrics["lag"] == pytest.approx(expected, rel=0.05)


def regression(tmp_path, moving, size=14):
    """Far from the origin, with a gap at the start and one at the end."""
    rng = np.random.default_rng(3)
    x = 5e5 + rng.normal(size=(3 if moving else 1, size)) + np.zeros((3, 1))
    values = 1013 + np.arange(1, 4)[:, None] * (x - 5e5) + rng.normal(0, 0.1, (3, size))
    values[0, 1] = values[2, 4] = np.nan
    data = {"file": long_table(tmp_path, values, 900, x=x), "regressors": ["x"], "intercept": True}
    return x, values, data


@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize("crash", [[], [{"at": 1000, "crash": 2}]])
def test_a_regression_follows_least_squares_on_the_readings_of_the_moment(tmp_path, moving, crash):
    x, values, data = regression(tmp_path, moving)
    results = track("parametric", 14, {"data": data}, radio={"loss": 0.2}, changes=crash)
    used = alive(results) & ~np.isnan(values[-1])
    slope, level = np.polyfit(x[-1, used] - 5e5, values[-1, used], 1)
    assert (results.status, results.summary["given"]["fixed_regressors"]) == ("tracked", not moving)
    assert np.allclose(results.reported("estimate")[used], [level - 5e5 * slope, slope], rtol=1e-6)
    assert results.tables["tracking"]["truth_1"][-1] == pytest.approx(slope, rel=1e-8)


@pytest.mark.parametrize(
    "changes",
    [
        [],
        [{"at": 600, "crash": [str(node) for node in range(1, 8)]}],
        [{"at": 600, "crash": [str(node) for node in range(7)]}],  # one of these two takes the leader
        [{"at": 600, "join": 2}, {"at": 900, "crash": 2, "lasting": 300}],
        [
            {"at": 0, "cut": [[str(a), str(b)] for a in range(4) for b in range(4, 8)], "lasting": 900},
        ],
    ],
)
def test_the_count_behind_a_prior_is_agreed_again_after_a_change(tmp_path, changes):
    values = np.random.default_rng(4).normal(3, 1, (2, 8))
    keys = {"data": {"file": long_table(tmp_path, values, 2400)}, "prior": 0.5, "noise": 2}
    results = track("parametric", keys=keys, network=sized("complete", 8), changes=changes)
    up = alive(results)
    assert (results.nodes["size_guess"][up] == up.sum()).all()
    posterior = values[-1, up].sum() / 4 / (up.sum() / 4 + 4)
    assert np.allclose(results.reported("estimate")[up], posterior, rtol=1e-6)


def test_what_does_not_change_is_agreed_on_once():
    keys = {"case": "III", "parameters": 4}
    short, long = (track("parametric", 12, keys | {"drift": {"duration": d}}) for d in (1200, 2400))
    assert long.status == "tracked"
    assert long.summary["transmissions"] - short.summary["transmissions"] == pytest.approx(
        12 * 1200, rel=0.03
    )


@pytest.mark.parametrize(
    ("moving", "changes"), [(False, []), (False, [{"at": 1000, "crash": 2}]), (True, [])]
)
def test_a_field_follows_kernel_regression_on_the_readings_of_the_moment(tmp_path, moving, changes):
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 10, (3 if moving else 1, 14)) + np.zeros((3, 1))
    values = 1013 + np.sin(x / 2 + np.arange(3)[:, None]) + rng.normal(0, 0.05, (3, 14))
    values[0, 1] = values[2, 4] = np.nan
    keys = {
        "data": {"file": long_table(tmp_path, values, 900, x=x), "x": "x"},
        "kernel": {"length": 2},
        "gamma": 0.1,
    }
    results = track("field", 14, keys, radio={"loss": 0.2}, changes=changes)
    used = alive(results) & ~np.isnan(values[-1])
    sites, y, homes = x[-1, used], values[-1, used], x[(np.arange(14) == 1) * 1, np.arange(14)][used]
    near, cross = (np.exp(-((points[:, None] - sites) ** 2) / 8) for points in (sites, homes))
    field = y.mean() + cross @ np.linalg.solve(near + 0.1 * np.eye(len(y)), y - y.mean())
    assert results.status == "tracked"
    assert np.allclose(results.nodes["estimate"][used], field, rtol=0, atol=2e-3)
    assert results.tables["tracking"]["error_max"][-1] < 2e-3
    assert list(results.tables["tracking"]) == ["time", "error_rms", "error_max", "error_alone"]


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        ("average", {"track": False, "drift": {}}, "drift: .*Add `track: true`"),
        ("average", {"drift": {"at": 5}}, "is for `shape: step`"),
        ("average", {"drift": {"interval": "1 ms", "duration": "99 h"}}, "at most 10,000,000"),
        ("parametric", {"size_guess": 5}, "size_guess: has no effect"),
        ("field", {"method": "gather"}, "only `matrix` can track"),
    ],
)
def test_keys_that_do_not_suit_are_refused(kind, keys, words):
    with pytest.raises(InputError, match=words):
        track(kind, keys=keys)


def test_pictures_and_the_trace_do_not_alter_a_run(tmp_path):
    nodes = {"kind": "field", "track": True, "dimension": 2, "basis": 8, "drift": {"duration": 300}}
    scenario = {"network": sized("geometric", 10), "nodes": nodes}
    drawn = simulator.run(scenario, out=tmp_path / "a")
    traced = simulator.run(scenario, out=tmp_path / "b", trace=True, plots=False)
    assert simulator.run(scenario).metrics == drawn.metrics == traced.metrics
    assert repeatable_files(drawn.folder)["tracking.csv"] == repeatable_files(traced.folder)["tracking.csv"]
    assert {"tracking.png", "tracking_maps.png"} <= {path.name for path in drawn.folder.iterdir()}
    with np.load(drawn.folder / "replay.npz") as replay:
        assert replay["field_estimate"].shape == (len(replay["field_times"]), 31, 31)
        assert np.allclose(replay["track_estimates"][-1], drawn.nodes["estimate"], atol=1e-5)


@needs_shared
@pytest.mark.verify
def test_the_intel_lab_follows_its_day():
    results = simulator.run(SHARED / "scenarios/intel-day.yaml")
    table, day = results.tables["tracking"], np.loadtxt(SHARED / "data/intel-lab/day1.csv", delimiter=",")[1:]
    assert results.status == "tracked"
    assert np.allclose(table["truth"], day.mean(axis=1))
    assert np.sqrt(np.mean((table["estimate"] - day.mean(axis=1))[120:] ** 2)) < 0.025
    assert np.sqrt(np.mean(table["error_rms"][120:] ** 2)) < 0.025
    assert results.metrics["alone_error"] == pytest.approx(1.68, abs=0.01)


@needs_shared
@pytest.mark.verify
def test_the_intel_lab_follows_its_field():
    lab = SHARED / "data/intel-lab"
    network = {"kind": "positions", "file": str(lab / "mote_locs.txt"), "id": 1, "x": 2, "y": 3, "range": 8}
    data = {"file": str(lab / "day1.csv"), "header": True, "interval": 30, "columns": "all"}
    results = track("field", keys={"data": data}, network=network, radio={"loss": 0.3})
    assert results.status == "tracked"
    errors = results.tables["tracking"]["error_rms"][120:]
    assert np.sqrt(np.mean(errors**2)) < 0.1 * results.metrics["field_spread"]
