"""Behaviour, protocols, radio, network and changes, drawn together at random. A draw's number repeats it."""

import time
from collections import Counter

import networkx
import numpy as np
import pytest
from combinations import draws
from combinations.oracles import BEHAVIOURS, Survivors
from support import load

import simulator
from simulator.scenario.registry import installed
from simulator.simulation.stages import prepare

RIGHT = ("converged", "split")


def draw(number, folder):
    rng, shares = np.random.default_rng(number), np.array(list(BEHAVIOURS.values()))
    size = int(rng.integers(1, draws.MOST_NODES + 1))
    nodes, check = list(BEHAVIOURS)[rng.choice(len(shares), p=shares / shares.sum())](rng, size, folder)
    roles = nodes.pop("roles", {})
    return draws.draw_surroundings(rng, size, folder) | {"nodes": nodes, "roles": roles}, check


def survivors(results, setup):
    """The groups, found anew from the links between the nodes that are up."""
    ids, links = results.nodes["id"].astype(int), results.links
    up = ~np.isnan(results.nodes["group"])
    graph = networkx.DiGraph()
    graph.add_nodes_from(ids[up].tolist())
    for source, target, used in zip(links["source"], links["target"], links["neighbours"], strict=True):
        if used:
            graph.add_edge(int(source), int(target))
    for group in networkx.strongly_connected_components(graph):
        rows = np.flatnonzero(np.isin(ids, list(group)))
        yield Survivors(ids[rows], rows, results, setup)


def is_exact(scenario):
    """Whether it promises the right result on a fixed network."""
    consensus = scenario.consensus
    late = consensus.extremes.kind == "trickle" and scenario.radio.outage()
    hasty = getattr(scenario.nodes, "timeout", None)
    return consensus.average.kind in draws.EXACT_AVERAGES and not (late or hasty)


def is_misused(scenario):
    """`metropolis` keeps nodes in step, so one that comes late can hold it up for good. Users are told."""
    return scenario.changing and scenario.consensus.average.kind == "metropolis"


def attempt(number, folder):
    """Returns the status, if all is well."""
    scenario, check = draw(number, folder)
    print(f"draw {number}: {scenario}")
    loaded, written = load(scenario), number % 10 == 0
    results = simulator.run(scenario, out=folder / "out" if written else None, trace=written, plots=False)
    if results.status in RIGHT:
        groups = list(survivors(results, prepare(loaded)[1]))
        assert (len(groups) > 1) == (results.status == "split")
        for group in groups:
            check(group)
    if "time_limit" not in scenario and not is_misused(loaded.scenario):
        assert results.status != "time_limit", "it never ended by itself"
        if is_exact(loaded.scenario) and not loaded.scenario.changing:
            assert results.status in RIGHT, results.metrics
    return results.status


def test_the_draws_cover_all_that_is_installed(tmp_path):
    assert set(draws.RADIOS) == set(installed("radios"))
    assert {*draws.EXACT_AVERAGES, *draws.BIASED_AVERAGES, *draws.EXTREMES} == set(installed("protocols"))
    drawn = {draw(number, tmp_path)[0]["nodes"]["kind"] for number in range(200)}
    assert drawn >= set(installed("behaviours"))


@pytest.mark.parametrize("number", range(30))
def test_a_sample_of_the_draws(number, tmp_path):
    attempt(number, tmp_path)


@pytest.mark.verify
def test_two_thousand_draws(tmp_path_factory):
    began = time.process_time()
    found = Counter(attempt(number, tmp_path_factory.mktemp("draw")) for number in range(2000))
    print(f"{dict(found)} in {time.process_time() - began:.0f} CPU s")
    assert sum(found[status] for status in RIGHT) > 1000  # or the oracles would have had little to check
