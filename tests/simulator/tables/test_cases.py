"""One small file for each kind that people really have, each beside its scenario in `cases/`."""

from pathlib import Path

import numpy as np
import pytest
from support import links_of, load

import simulator
from simulator import InputError
from simulator.simulation.stages import prepare

CASES = Path(__file__).with_name("cases")
MEANS = {
    "blank-rows-with-commas": (12, {}),
    "commented-header": (12, {}),
    "footer-line": (12, {}),
    "latin1": (12, {"nodes.data.encoding": "latin-1"}),
    "logger-two-unit-rows": (12, {}),
    "missing-value-code": (20, {"nodes.data.missing": [-999]}),
    "utf16": (12, {"nodes.data.encoding": "utf-16"}),
    "xlsx": (12, {}),
}
DELAYS = {
    "compact-timestamps": (14_400, {}),
    "date-and-time-columns": (14_400, {}),
    "two-digit-year-first": (14_400, {"nodes.data.time_format": "%y/%m/%d %H:%M:%S"}),
    "units-row-in-words": (0.005, {}),
    "wav": (0.000625, {}),
}
REFUSALS = {
    "adjacency-matrix": "kind: matrix",
    "cooja-csc": "kind: cooja",
    "latin1": "data.encoding",
    "missing-value-code": r"csv:3: .*`missing: \[-999\]`",
    "ns2-movements": "mobility.file",
    "rssi-matrix": "looks like a matrix",
    "two-digit-year-first": "time_format",
    "utf16": "data.encoding",
    "waypoints-as-nodes": "mobility.file",
}
RING = {(str(node), str((node + step) % 6)): 1 for node in range(6) for step in (1, -1)}


def both(*links):
    return {ends: quality for one, other, quality in links for ends in ((one, other), (other, one))}


LINKS = {
    "adjacency-matrix": (RING, {"network.kind": "matrix"}),
    "cooja-csc": (both(("1", "2", 1)), {"network.kind": "cooja"}),
    "degrees-minutes-seconds": (both(("a", "b", 1)), {}),
    "gml-edge-direction": (both(("0", "1", 1)) | {("1", "2"): 1}, {}),
    "gml-exponent": (both(("0", "1", 0.9), ("1", "2", 1e-5), ("2", "3", 1)), {}),
    "gml-graphics": (both(("a", "b", 1)), {}),
    "graphml-default-for-all": (both(("a", "b", 0.5)), {}),
    "graphml-default-only": (both(("a", "b", 0.5)), {}),
    "k7-dead-channel": ({("0", "1"): 0.5, ("1", "0"): 1}, {}),
    "k7-empty-channel": (both(("0", "1", 1)), {}),
    "names-with-spaces": (both(("1", "2", 1), ("2", "3", 1)), {}),
    "node-without-position": (both(("a", "b", 1)), {}),
    "rssi-matrix": (
        both(*[(*pair, 1) for pair in ("12", "13", "23")]),
        {"network.kind": "matrix", "network.values": "dbm"},
    ),
    "tossim-tabs-and-spaces": (both(("1", "2", 1), ("2", "3", 1), ("2", "4", 1)), {}),
}


def scenario(name):
    return CASES / name / "scenario.yaml"


def network_of(name, overrides=None):
    return prepare(load(scenario(name), overrides))[0]


def test_every_case_is_tested():
    assert {path.name for path in CASES.iterdir()} == {
        *MEANS,
        *DELAYS,
        *REFUSALS,
        *LINKS,
        "k7-close-measurements",
    }


@pytest.mark.parametrize("name", MEANS)
def test_means(name):
    mean, overrides = MEANS[name]
    results = simulator.run(scenario(name), overrides)
    assert results.status == "converged"
    assert results.nodes["estimate"] == pytest.approx(mean, rel=1e-4)


@pytest.mark.parametrize("name", DELAYS)
def test_delays(name):
    delay, overrides = DELAYS[name]
    assert np.diff(simulator.run(scenario(name), overrides).nodes["estimate"]) == pytest.approx(
        delay, rel=0.03
    )


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_name_the_key(name):
    with pytest.raises(InputError, match=REFUSALS[name]):
        network_of(name)


@pytest.mark.parametrize("name", LINKS)
def test_links(name):
    expected, overrides = LINKS[name]
    network = network_of(name, overrides)
    assert links_of(network) == pytest.approx(expected)
    assert set(network.ids) == {node for ends in expected for node in ends}


def test_positions():
    assert np.linalg.norm(np.diff(network_of("degrees-minutes-seconds").positions, axis=0)) == pytest.approx(
        1852, abs=1
    )
    assert network_of("gml-graphics").positions.tolist() == [[0, 0], [10, 0]]
    assert network_of("gml-exponent").positions[1].tolist() == [1e-5, 1]


def test_an_empty_list_keeps_a_value_that_looks_like_a_code():
    setup = prepare(load(scenario("missing-value-code"), {"nodes.data.missing": []}))[1]
    assert setup.readings.tolist() == [19, -999, 20, 21]


def test_a_link_that_is_dead_for_now_delivers_nothing():
    assert simulator.run(scenario("k7-close-measurements")).summary["receptions"] == 0
    assert simulator.run(scenario("k7-close-measurements"), {"network.start": 300}).summary["receptions"] > 0
