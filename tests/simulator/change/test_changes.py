import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SCENARIOS, load, read_trace, sized

import simulator
from simulator import InputError
from simulator.simulation.stages import prepare

BASE = {"network": sized("geometric", 100), "radio": {"loss": 0.3}, "nodes": "average"}


def run_and_compare(overrides):
    """The run, and the worst distance of a survivor from its group's mean, which numpy finds."""
    results, readings = simulator.run(BASE, overrides), prepare(load(BASE, overrides))[1].readings
    group, estimates = results.nodes["group"], results.nodes["estimate"]
    errors = (
        estimates[group == g] / readings[group == g].mean() - 1 for g in range(int(np.nanmax(group)) + 1)
    )
    return results, max(np.abs(each).max() for each in errors)


@pytest.mark.parametrize("runs", [4, pytest.param(100, marks=pytest.mark.verify)])
@pytest.mark.parametrize("radio", [{"loss": 0.3}, "bursty", "ieee802154"])
def test_after_a_tenth_has_crashed_the_rest_end_at_their_mean(radio, runs):
    for run in range(runs):
        changes = [{"at": 5 + run * 37 % 140, "crash": "10%"}]
        results, error = run_and_compare({"changes": changes, "radio": radio, "run": run})
        assert np.isnan(results.nodes["estimate"]).sum() == 10
        assert results.status in ("converged", "split")
        assert error < 1e-6


@pytest.mark.parametrize("protocol", ["flow-updating", "ratio", "admm"])
@pytest.mark.parametrize(
    "keys",
    [
        {"changes": [{"at": 30, "join": 10}]},
        {"changes": [{"at": 30, "crash": 5, "lasting": 2}]},
        {"changes": [{"at": 30, "crash": 5}, {"at": 100, "restart": "all"}]},
        {"changes": [{"at": 20, "cut": "30%"}, {"at": 120, "mend": "50%"}]},
        {"changes": [{"every": 10, "until": 100, "cut": 3, "lasting": 30}]},
        {"beacons": {"discover": True}},
        {"mobility": {"speed": 2, "until": 60}},
    ],
)
def test_the_healing_protocols_end_at_the_mean(protocol, keys):
    results, error = run_and_compare(keys | {"consensus.average": protocol})
    assert results.status == "converged"
    assert error < 1e-6


def test_a_network_cut_in_two_is_scored_by_halves():
    results, error = run_and_compare(
        {"network": sized("ring", 12), "changes": [{"at": 9, "cut": [[0, 1], [4, 5]]}]}
    )
    assert (results.status, results.summary["groups"]) == ("split", [8, 4])
    assert error < 1e-6


@pytest.mark.parametrize("protocol", ["flow-updating", "ratio", "admm"])
def test_a_node_that_loses_its_last_neighbour_returns_to_its_own_reading(protocol):
    keys = {"network": sized("line", 8), "changes": [{"at": 30, "crash": [1]}], "consensus.average": protocol}
    results, error = run_and_compare(keys)
    assert (results.status, results.summary["groups"], error < 1e-6) == ("split", [6, 1], True)


def test_a_crash_that_comes_too_late_shows_in_the_status():
    ended = simulator.run(BASE, {"changes": [{"at": 1e6, "crash": 1}]}).summary["sim_time"]
    assert simulator.run(BASE, {"changes": [{"at": ended - 0.01, "crash": 10}]}).status == "inexact"


def test_the_result_of_a_cut_off_node_does_not_overrule_the_rest():
    changes = [{"at": 0, "cut": [[0, 1]], "lasting": 100}]
    results, _ = run_and_compare({"network": sized("line", 30), "changes": changes})
    readings = prepare(load(BASE, {"network": sized("line", 30)}))[1].readings
    assert results.status == "inexact"
    assert results.nodes["estimate"][0] == readings[0]
    assert results.nodes["estimate"][1:] == pytest.approx(readings[1:].mean(), rel=0.03)


def test_a_crashed_node_is_silent_and_restarts_with_nothing(play, tmp_path):
    body = """
        def chatter():
            while True:
                try:
                    sensor.broadcast("here")
                    yield sensor.sleep(1)
                except Exception:
                    pass
        sensor.spawn(chatter())
        sensor.log("start", sensor.newcomer, sensor.memory, len(sensor.unread()) < 40)
        sensor.memory = "old"
        while sensor.now < 200:
            yield sensor.exchange(1, timeout=5)
    """
    changes = [{"at": 50, "crash": [1], "lasting": 50}]
    results = play(body, sized("line", 3), tmp_path / "out", changes=changes)
    trace = read_trace(tmp_path / "out")
    down = (trace["time"] > 50.01) & (trace["time"] < 100)
    assert not (down & (trace["source"] == "1")).any()
    assert set(trace["cause"][down & (trace["target"] == "1") & (trace["event"] != "neighbour_lost")]) == {
        "node_down"
    }
    assert results.log["text"].tolist() == ["start False None True"] * 3 + ["start True None True"]
    assert (down & (trace["event"] == "neighbour_lost")).sum() == 2
    assert (trace["event"] == "neighbour_gained").sum() == 4


def test_an_exchange_stops_waiting_for_the_dead(play):
    body = """
        for _ in range(50):
            sensor.report(heard=len((yield sensor.exchange(1))))
            yield sensor.sleep(1)
    """
    nodes = play(body, sized("line", 3), changes=[{"at": 10, "crash": [2]}]).nodes
    assert nodes["heard"][:2].tolist() == [1, 1]


def test_beacons_find_exactly_the_two_way_links(play, tmp_path):
    (tmp_path / "links.txt").write_text("a b 0.9\nb a 0.5\nb c 1\nc b 0.05\nc d 1\n")
    network = {"kind": "links", "file": tmp_path / "links.txt", "quality": 3, "directed": True}
    results = play(
        "yield sensor.sleep(500)\nsensor.log(*sensor.neighbours)", network, beacons={"discover": True}
    )
    assert results.log["text"].tolist() == ["b", "a", "", ""]
    assert "neighbours" not in results.summary["given"]


def test_moving_nodes_keep_their_speed_and_hear_those_in_range(tmp_path):
    scenario = BASE | {"network": sized("geometric", 30), "mobility": {"speed": 3}, "time_limit": 200}
    results = simulator.run(scenario, {"consensus.stop": "never"}, out=tmp_path, plots=False)
    with np.load(tmp_path / "replay.npz") as sample:
        places, times = sample["positions"], np.floor(sample["times"])
    moved = np.linalg.norm(np.diff(places, axis=0), axis=2)[np.diff(times) == 1]
    assert (np.median(moved), moved.max()) == pytest.approx((3, 3), rel=1e-4)
    links = results.links
    apart = np.linalg.norm(
        places[-1, links["source"].astype(int)] - places[-1, links["target"].astype(int)], axis=1
    )
    assert ((links["quality"] > 0) == (apart <= 50)).all()


@pytest.mark.parametrize("radio", [{"loss": 0.3}, "bursty"])
def test_a_count_in_epochs_follows_a_network_that_halves_and_doubles(radio):
    results = simulator.run(SCENARIOS / "size-epochs.yaml", {"radio": radio})
    table = results.tables["epochs"]
    assert results.status == "converged"
    assert table["truth"].tolist() == [100] * 3 + [50] * 3 + [100] * 3
    assert np.abs(table["estimate"] / table["truth"] - 1).max() < 0.3
    assert ((table["lower"] < table["truth"]) & (table["truth"] < table["upper"])).sum() >= 7


@settings(max_examples=60)
@given(
    st.lists(
        st.fixed_dictionaries({"at": st.integers(0, 150)}).flatmap(
            lambda when: st.sampled_from(["crash", "restart", "join", "cut", "mend"]).flatmap(
                lambda action: st.sampled_from([1, 2, "50%", "all"]).map(lambda who: when | {action: who})
            )
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(["flow-updating", "ratio", "echo-tree", "pairwise"]),
    st.sampled_from(["lossy", "ieee802154"]),
    st.sampled_from(
        [{"kind": "average", "dimension": 3}, {"kind": "size", "epochs": 3, "epoch": 60}, "parametric"]
    ),
)
def test_any_changes_keep_the_books_and_the_groups_true(changes, protocol, radio, nodes):
    scenario = {
        "network": sized("geometric", 8, degree=4),
        "radio": radio,
        "nodes": nodes,
        "changes": changes,
    }
    results = simulator.run(scenario, {"consensus.average": protocol, "time_limit": 3000})
    links, up = results.links, results.nodes["id"][~np.isnan(results.nodes["group"])]
    assert links["received"].min() >= 0
    assert links["received"].sum() == results.summary["receptions"]
    graph = nx.empty_graph(up)
    graph.add_edges_from(zip(*(links[end][links["neighbours"]] for end in ("source", "target")), strict=True))
    assert sorted(map(len, nx.connected_components(graph)), reverse=True) == results.summary["groups"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mobility": {"until": 5, "step": 0}}, "mobility.step: must be greater"),
        ({"changes": [{"at": 1}]}, "exactly one of crash"),
        ({"changes": [{"crash": 1}]}, "changes.0.at: say when"),
        ({"changes": [{"at": 1, "crash": 0.1}]}, "a share such as 10%"),
        ({"changes": [{"at": 1, "crash": ["x"]}]}, "changes.0.crash: no node is called 'x'"),
        (
            {"changes": [{"at": 1, "cut": [[0, 5]]}], "network": sized("ring", 9)},
            "no link between '0' and '5'",
        ),
        ({"changes": [{"every": 1, "crash": 1}]}, "never stops changing"),
        (
            {"mobility": {"until": 5}, "network": sized("regular", 10)},
            "mobility: needs a network with a range",
        ),
        ({"mobility": {"until": 5}, "consensus.stop": "oracle"}, "oracle needs a fixed network"),
    ],
)
def test_faults_in_changes(keys, words):
    with pytest.raises(InputError, match=words):
        simulator.run(BASE, keys)
