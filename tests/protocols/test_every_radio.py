"""One suite for every protocol over every radio. Estimates are compared with numpy, apart from the status."""

import numpy as np
import pytest
from support import BARBELL, load, sized

import simulator
from simulator.scenario.registry import installed
from simulator.simulation.stages import prepare

RADIOS = {"lossy": {"loss": 0.3, "jitter": 0.5}, "bursty": {}, "ieee802154": {}, "lpl": {}, "tsch": {}}
EXACT = [
    *(("average", name) for name in ("auto", "flow-updating", "ratio", "admm", "metropolis", "echo-tree")),
    *(("max", name) for name in ("flood", "trickle", "echo-tree")),
    *((kind, "sink") for kind in ("average", "max")),
]
BIASED = [("average", name) for name in ("pairwise", "push-sum", "broadcast")]


def attempt(kind, protocol, network, radio, dimension=1, **keys):
    """The results, and their worst relative error."""
    scenario = {"network": network, "radio": radio, "nodes": {"kind": kind, "dimension": dimension}}
    keys = {f"consensus.{'average' if kind == 'average' else 'extremes'}": protocol} | keys
    results, readings = simulator.run(scenario, keys), prepare(load(scenario, keys))[1].readings
    truth = readings.mean(axis=0) if kind == "average" else readings.max(axis=0)
    return results, np.abs(results.reported("estimate") / truth - 1).max()


def test_the_suite_covers_all_that_is_installed():
    assert set(RADIOS) == set(installed("radios"))
    assert {name for _, name in EXACT + BIASED} == set(installed("protocols"))


@pytest.mark.parametrize("radio", RADIOS)
@pytest.mark.parametrize(("kind", "protocol"), EXACT + BIASED)
@pytest.mark.parametrize(("size", "dimension"), [(1, 1), (2, 1), (30, 1), (12, 20)])
def test_every_protocol_over_every_radio(kind, protocol, radio, size, dimension):
    network = sized("geometric", size, degree=7)
    results, error = attempt(kind, protocol, network, {"kind": radio} | RADIOS[radio], dimension)
    assert results.status == ("converged" if error <= 1e-6 else "inexact")
    if (kind, protocol) in EXACT:
        assert error <= 1e-6
    else:  # see test_biased.py for how far off they are
        assert np.ptp(results.reported("estimate"), axis=0).max() == 0
    assert results.links["received"].sum() == results.summary["receptions"]


@pytest.mark.parametrize("stop", ["oracle", 3000])
@pytest.mark.parametrize(("kind", "protocol"), EXACT)
def test_other_ways_to_stop(kind, protocol, stop):
    results, error = attempt(
        kind, protocol, sized("geometric", 20), "ieee802154", 15, **{"consensus.stop": stop}
    )
    assert (results.status, error <= 1e-6) == ("converged", True)


@pytest.mark.parametrize(("kind", "protocol"), EXACT)
def test_relays_sets_and_phases_in_a_row(play, kind, protocol):
    body = """
        yield sensor.sleep(sensor.rng.uniform(0, 30))
        me = int(sensor.id)
        mean = yield sensor.average(me, weight=me % 3)
        sensor.report(mean=mean, low=(yield sensor.minimum(me - mean, weight=me > 0, keep=3)))
    """
    consensus = {"average" if kind == "average" else "extremes": protocol}
    results = play(body, sized("grid", 12), consensus=consensus, radio={"loss": 0.3})
    mean = np.average(range(12), weights=np.arange(12) % 3)
    assert results.status == "converged"
    assert np.allclose(results.reported("low"), np.array([1, 2, 3]) - mean, rtol=1e-5)


def test_broadcast_gossip_is_right_on_average():
    runs = [attempt("average", "broadcast", sized("complete", 5), "lossy", run=run)[0] for run in range(200)]
    errors = np.array([results.metrics["estimate"] - results.metrics["truth"] for results in runs])
    assert abs(errors.mean()) < 4 * errors.std() / 200**0.5 < 0.1


def test_only_ratio_crosses_one_way_links(tmp_path, caplog):
    cliques = [f"{a} {b}" for low in (0, 5) for a in range(low, low + 5) for b in range(low, low + 5)]
    (tmp_path / "links.txt").write_text("\n".join([*cliques, "0 5", "6 1"]))
    network = {"kind": "links", "file": tmp_path / "links.txt", "directed": True}
    for run in range(20):
        for kind in ("average", "max"):
            protocol = "ratio" if kind == "average" else "flood"
            results, error = attempt(
                kind, protocol, network, {"loss": 0.6}, run=run, **{"consensus.average": "ratio"}
            )
            assert (results.status, results.summary["groups"], error < 1e-6) == ("converged", [10], True)
    assert "listeners" in results.summary["given"]
    assert not caplog.text
    results, _ = attempt("average", "echo-tree", network, "lossy")
    assert (results.status, "ids" in results.summary["given"]) == ("split", True)
    assert "echo-tree assumes two-way links" in caplog.text


@pytest.mark.parametrize(
    ("kind", "protocol", "radio", "keys", "words"),
    [
        ("average", "push-sum", "ieee802154", {}, "push-sum assumes no loss"),
        ("max", "trickle", "bursty", {}, "trickle assumes independent loss"),
        ("average", "metropolis", "lossy", {"changes": [{"at": 5, "crash": 1}]}, "assumes a fixed network"),
    ],
)
def test_a_broken_assumption_is_said_and_the_run_goes_on(caplog, kind, protocol, radio, keys, words):
    assert attempt(kind, protocol, sized("complete", 5), radio, **keys)[0].status in ("converged", "inexact")
    assert words in caplog.text


LONG_OUTAGES = {"kind": "bursty", "good": 93, "bad": 40}
HARD = [
    (BARBELL, {"loss": 0.6}),
    (BARBELL, "bursty"),
    (BARBELL, LONG_OUTAGES),
    (sized("geometric", 100), "bursty"),
    (sized("ring", 20), {"kind": "bursty", "good": 23, "bad": 10}),
]


@pytest.mark.parametrize("runs", [1, pytest.param(200, marks=pytest.mark.verify)])
@pytest.mark.parametrize(("kind", "protocol"), [pair for pair in EXACT if pair[1] != "trickle"])
def test_exact_protocols_never_stop_falsely(kind, protocol, runs):
    worst = 0.0
    for network, radio in HARD:
        if protocol == "metropolis":  # each of its steps waits out every outage, so it gets smaller networks
            network = network | ({"args": [5, 0]} if network is BARBELL else {"size": network["size"] // 4})
        for run in range(runs):
            results, error = attempt(kind, protocol, network, radio, run=run)
            assert (results.status, error <= 1e-6) == ("converged", True), (network, radio, run)
            worst = max(worst, error)
    print(f"{protocol}, {kind}: {runs * len(HARD)} runs, worst error {worst / 1e-6:.3f} of the tolerance")


DENSE = [
    sized("geometric", 25),
    sized("geometric", 100, degree=30),
    sized("regular", 60, degree=12),
    sized("complete", 30),
    BARBELL,
]


@pytest.mark.parametrize("runs", [2, pytest.param(50, marks=pytest.mark.verify)])
@pytest.mark.parametrize("radio", ["ieee802154", "lpl", "tsch", {"kind": "tsch", "schedule": "minimal"}])
def test_the_momentum_of_the_default_is_safe_on_every_shared_channel(radio, runs):
    worst = max(attempt("average", "auto", each, radio, run=run)[1] for each in DENSE for run in range(runs))
    print(f"{radio}: {runs * len(DENSE)} runs, worst error {worst / 1e-6:.3f} of the tolerance")
    assert worst <= 0.5e-6


@pytest.mark.parametrize("runs", [3, pytest.param(300, marks=pytest.mark.verify)])
@pytest.mark.parametrize("network", [BARBELL, sized("ring", 100), sized("geometric", 100)])
def test_trickle_meets_its_deadline_under_independent_loss(network, runs):
    assert max(attempt("max", "trickle", network, {"loss": 0.6}, run=run)[1] for run in range(runs)) == 0


COUNTS = {
    "ratio": (422, 5433),
    "momentum": (261, 3740),
    "flow-updating": (143, 333),
    "admm": (160, 410),
    "echo-tree": (25, 55),  # the prototype's 46 and 61 include a wait for neighbours that it was not given
}


@pytest.mark.parametrize(("size", "runs"), [(100, 15), pytest.param(1000, 15, marks=pytest.mark.verify)])
def test_messages_until_agreement_at_30_percent_loss(size, runs):
    radio, found = {"loss": 0.3, "delay": {"kind": "exponential", "mean": 0.05}}, {}
    for name in COUNTS:
        protocol = {"kind": "ratio", "momentum": 0.6} if name == "momentum" else name
        stop = {"consensus.stop": "rounds" if name == "echo-tree" else "oracle"}  # the tree pays for its own
        attempts = [
            attempt("average", protocol, sized("geometric", size), radio, run=r, **stop) for r in range(runs)
        ]
        assert max(error for _, error in attempts) <= 1.000001e-6
        found[name] = np.median([results.summary["transmissions"] / size for results, _ in attempts])
    print(found)
    assert found == pytest.approx({name: counts[size == 1000] for name, counts in COUNTS.items()}, rel=0.3)
    assert found["echo-tree"] <= found["ratio"] / (30 if size == 1000 else 5)


BEHAVIOURS = [name for name in installed("behaviours") if name not in ("field", "delay")]


@pytest.mark.parametrize("radio", ["bursty", "ieee802154", "lpl", "tsch"])
@pytest.mark.parametrize(
    ("nodes", "size", "runs"),
    [
        *((name, 100, 1) for name in BEHAVIOURS),
        ("field", 12, 1),
        ("delay", 4, 1),
        *(pytest.param(name, 100, 10, marks=pytest.mark.verify) for name in BEHAVIOURS),
        *(pytest.param(name, 100, 3, marks=pytest.mark.verify) for name in ("field", "delay")),
    ],
)
def test_every_behaviour_converges_by_default(radio, nodes, size, runs):
    scenario = {"network": sized("geometric", size), "radio": radio, "nodes": nodes}
    assert [simulator.run(scenario, run=run).status for run in range(runs)] == ["converged"] * runs
