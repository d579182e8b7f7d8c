"""Counts and extremes through crashes and restarts, the reasons for `inexact`, and memory in long runs."""

import tracemalloc

import numpy as np
import pytest
from support import load, sized

import simulator
from simulator.output.words import run_facts
from simulator.simulation.stages import prepare

HALVED = {"network": sized("geometric", 200, degree=20), "changes": [{"at": 5, "crash": "50%"}]}


@pytest.mark.parametrize("protocol", ["flood", "trickle", "echo-tree"])
@pytest.mark.parametrize("seed", range(3))
def test_a_maximum_is_that_of_the_survivors(protocol, seed):
    scenario = {"network": sized("grid", 36), "radio": {"loss": 0.2}, "nodes": "max", "seed": seed}
    readings = prepare(load(scenario))[1].readings
    best = np.argsort(readings)[::-1]
    changes = [{"at": 6, "crash": [int(best[0])]}, {"at": 30, "crash": [int(best[1])]}]
    results = simulator.run(scenario, {"changes": changes, "consensus.extremes": protocol})
    assert results.status == "converged"
    assert set(np.delete(results.nodes["estimate"], best[:2])) == {readings[best[2]]}


def test_a_count_is_that_of_the_survivors():
    results = simulator.run(HALVED | {"nodes": {"kind": "size", "samples": 1000}})
    assert results.status in ("converged", "split")
    assert results.metrics["estimate"] == pytest.approx(results.summary["groups"][0], rel=0.12)


@pytest.mark.parametrize("at", [2, 10, 20, 25, 30, 200])
@pytest.mark.parametrize("count", [1, 4])
def test_a_rebooted_node_counts_once(at, count):
    exact = {"kind": "size", "scheme": "order", "smallest": 40, "samples": 1}  # it counts the distinct draws
    scenario = {"network": sized("geometric", 30), "changes": [{"at": at, "crash": count, "lasting": 2}]}
    for seed in range(3):
        results = simulator.run(scenario | {"nodes": exact}, seed=seed)
        assert (results.status, set(results.nodes["estimate"])) == ("converged", {30})


@pytest.mark.parametrize("seeds", [2, pytest.param(10, marks=pytest.mark.verify)])
@pytest.mark.parametrize("nodes", ["parametric", "field", "size"])
def test_the_estimators_outlive_a_reboot(nodes, seeds):
    scenario = {"network": sized("geometric", 30), "changes": [{"at": 20, "crash": 1, "lasting": 2}]}
    statuses = {simulator.run(scenario | {"nodes": nodes}, seed=seed).status for seed in range(seeds)}
    assert statuses == {"converged"}


def test_a_maximum_still_ends_among_nodes_that_never_stand_still():
    scenario = {"network": sized("geometric", 30), "mobility": {"speed": 3}, "time_limit": 5000}
    assert simulator.run(scenario | {"nodes": "max"}).status != "time_limit"


@pytest.mark.parametrize("nodes", ["average", "size"])
def test_a_change_that_comes_too_late_is_named(nodes):
    scenario = {"network": sized("grid", 16), "nodes": nodes}
    unharmed = simulator.run(scenario, {"changes": [{"at": 1e6, "crash": 1}]})
    ended = unharmed.summary["sim_time"]
    assert "reason" not in unharmed.summary
    for changes, words in (
        ([{"at": ended - 0.01, "crash": [5]}], "node 5 crashed or got cut off too late"),
        ([{"at": 3 * ended, "join": [5]}], "node 5 came to phase 0 after others had finished it"),
        ([{"at": 3 * ended, "crash": [5]}, {"at": 4 * ended, "restart": [6]}], "changed after phase 0"),
    ):
        results = simulator.run(scenario, {"changes": changes})
        assert results.status == "inexact"
        assert words in dict(run_facts(results.summary))["reason"]


LOOP = """
    for number in range({}):
        top = yield sensor.maximum(np.full(300, number + int(sensor.id)))
        assert top[0] == number + 3
    sensor.report(estimate=top[0])
"""


@pytest.mark.parametrize("protocol", ["flood", "trickle", "echo-tree"])
def test_a_newcomer_learns_the_results_of_closed_phases(play, protocol):
    changes = [{"at": 3000, "crash": [1], "lasting": 1}]
    results = play(LOOP.format(12), sized("ring", 4), changes=changes, consensus={"extremes": protocol})
    assert (results.status, set(results.nodes["estimate"])) == ("converged", {14})


@pytest.mark.parametrize("changes", [[], [{"at": 100, "crash": [1], "lasting": 1}]])
def test_memory_does_not_grow_with_the_phases(play, changes):
    def peak(phases):
        tracemalloc.start()
        assert play(LOOP.format(phases), sized("ring", 4), changes=changes).status == "converged"
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(1000) < 1.2 * peak(100)
