"""Fixed networks on which an exact protocol could stop falsely or never, and what the default costs."""

import numpy as np
import pytest
from support import BARBELL, sized

import simulator


def graph(generator, *args):
    return {"kind": "networkx", "generator": generator, "args": list(args)}


def average(network, protocol="auto", **keys):
    return simulator.run({"network": network, "nodes": "average", **keys}, {"consensus.average": protocol})


def frames(network, seeds, **keys):
    """A node, as the median over seeds."""
    runs = [simulator.run({"network": network, "nodes": "average", **keys}, seed=s) for s in range(seeds)]
    assert {results.status for results in runs} == {"converged"}
    return np.median([results.summary["transmissions"] / results.summary["nodes"] for results in runs])


@pytest.mark.parametrize("protocol", ["auto", "flow-updating", "ratio", "echo-tree"])
@pytest.mark.parametrize("offset", [0, 1e4, -1e7, 1e9])
def test_an_offset_does_not_loosen_the_result(play, protocol, offset):
    body = f"sensor.report(estimate=(yield sensor.average({offset} + 3 * int(sensor.id))))"
    results = play(body, sized("line", 30), radio={"loss": 0.2}, consensus={"average": protocol})
    assert results.status == "converged"
    assert np.abs(results.nodes["estimate"] - offset - 43.5).max() <= 43.5e-6


@pytest.mark.parametrize("protocol", ["push-sum", "broadcast"])
def test_an_offset_does_not_hide_a_bias(play, protocol):
    body = "yield sensor.average(1e9 + 3 * int(sensor.id))"
    assert (
        play(body, sized("ring", 9), radio={"loss": 0.2}, consensus={"average": protocol}).status == "inexact"
    )


@pytest.mark.parametrize(
    ("protocol", "size", "radio"),
    [
        ("auto", 300, "lossy"),
        ("auto", 100, "ieee802154"),
        ("flow-updating", 150, "lossy"),
        ("flow-updating", 40, "ieee802154"),
        ("admm", 100, "lossy"),
        pytest.param("flow-updating", 300, "lossy", marks=pytest.mark.verify),
        pytest.param("flow-updating", 100, "ieee802154", marks=pytest.mark.verify),
    ],
)
def test_complete_networks(protocol, size, radio):
    assert average(sized("complete", size), protocol, radio=radio).status == "converged"


def test_nodes_that_discover_their_neighbours_through_outages():
    keys = {"beacons": {"discover": True}, "radio": {"kind": "bursty", "loss": 0.2}}
    assert {average(sized("line", 5), seed=seed, **keys).status for seed in range(40)} == {"converged"}


@pytest.mark.parametrize("protocol", ["trickle", {"kind": "trickle", "suppress": 2}, "echo-tree"])
def test_late_clocks(protocol):
    scenario = {"network": sized("geometric", 20), "nodes": "max", "clocks": {"late": 300}}
    runs = (simulator.run(scenario, {"consensus.extremes": protocol}, seed=seed) for seed in range(40))
    assert {results.status for results in runs} == {"converged"}


@pytest.mark.parametrize("protocol", ["trickle", "echo-tree"])
def test_a_behaviour_that_enters_late(play, protocol):
    body = """
        yield sensor.sleep(5000 * (sensor.id == "5"))
        sensor.report(top=(yield sensor.maximum(int(sensor.id))))
    """
    results = play(body, sized("line", 6), radio={"loss": 0.3}, consensus={"extremes": protocol})
    assert set(results.nodes["top"]) == {5}


def test_the_tree_does_not_wait_for_silence_where_nothing_can_change():
    assert average(sized("grid", 9), "echo-tree", radio={"loss": 0.3}).summary["sim_time"] < 100


@pytest.mark.parametrize("protocol", ["auto", "flow-updating"])
def test_the_period_allows_for_a_slow_radio(protocol):
    results = average(sized("geometric", 50), protocol, radio={"delay": 100}, time_limit=200_000)
    assert (results.status, results.summary["given"]["longest_period"]) == ("converged", 100)


@pytest.mark.parametrize("protocol", ["auto", "ratio", "flow-updating"])
def test_the_tightest_tolerance(protocol):
    keys = {"consensus": {"tolerance": 1e-12}, "time_limit": 50_000}
    assert average(sized("geometric", 100), protocol, **keys).status == "converged"


@pytest.mark.parametrize("protocol", ["auto", "metropolis", "flow-updating", "ratio", "admm"])
@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_an_average_cut_short_has_heard_from_that_many_hops(play, protocol, rounds):
    body = f"sensor.report(estimate=(yield sensor.average(np.eye(8)[int(sensor.id)], rounds={rounds})))"
    near = np.abs(np.subtract.outer(range(8), range(8))) <= rounds
    for seed in range(10):
        results = play(
            body, sized("line", 8), seed=seed, radio={"loss": 0.3}, consensus={"average": protocol}
        )
        assert results.reported("estimate")[near].all()


def test_finished_neighbours_do_not_jam_a_straggler():
    scenario = {"network": sized("geometric", 60), "radio": "ieee802154"}
    finished = simulator.run(scenario | {"nodes": {"kind": "max", "dimension": 300}}).nodes["finished_at"]
    assert finished.max() < 2 * np.median(finished)


@pytest.mark.parametrize(("radio", "chosen"), [("lossy", "admm"), ("ieee802154", "ratio")])
def test_the_results_say_what_auto_chose(radio, chosen):
    (keys,) = average(sized("geometric", 50), radio=radio).summary["given"]["protocol"]
    named = average(sized("geometric", 50), keys, radio=radio)
    assert (keys["kind"], named.status, "protocol" in named.summary["given"]) == (chosen, "converged", False)


@pytest.mark.parametrize(
    ("network", "keys", "most"),
    [
        (sized("ring", 300), {"radio": {"loss": 0.2}}, 2200),
        (sized("geometric", 100), {"radio": "ieee802154"}, 400),
        pytest.param(sized("grid", 2500), {"radio": {"loss": 0.2}}, 1150, marks=pytest.mark.verify),
        pytest.param(sized("geometric", 20_000), {"radio": {"loss": 0.2}}, 1900, marks=pytest.mark.verify),
        pytest.param(
            sized("geometric", 100),
            {"radio": "ieee802154", "nodes": "field"},
            20_000,
            marks=pytest.mark.verify,
        ),
    ],
)
def test_the_frames_of_the_default(network, keys, most):
    print(found := frames(network, 5, **keys))
    assert found <= most


@pytest.mark.parametrize(
    ("network", "lossy", "shared"),
    [
        (BARBELL, 386, 1344),
        (graph("barbell_graph", 10, 3), 329, 394),
        (graph("barbell_graph", 20, 10), 2009, 1516),
        (graph("star_graph", 50), 20, 54),
        (sized("regular", 100, degree=3), 131, 109),
    ],
)
def test_the_default_is_never_much_worse_than_flow_updating(network, lossy, shared):
    """The figures are the frames that it took in release 0.1.0, on the same seeds."""
    assert frames(network, 5, radio={"loss": 0.2}) <= 1.25 * lossy
    assert frames(network, 5, radio="ieee802154") <= 1.25 * shared


@pytest.mark.parametrize("protocol", ["flow-updating", {"kind": "admm", "rho": "auto", "alpha": 0.99}])
def test_leaves_that_take_turns_in_their_hubs_frames_stop_soon(protocol):
    """A frame addresses three of the fifty, so a round takes 17 ticks, and a star needs a few rounds."""
    assert frames(graph("star_graph", 50), 5, radio="ieee802154", consensus={"average": protocol}) < 8 * 17
