"""No false stop: every verdict here is checked against numpy, apart from the simulator's own status."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from support import BARBELL, sized

import simulator
from protocols.pairwise import Pairwise
from simulator import Frame, Node

NETWORKS = {"geometric": sized("geometric", 100), "ring": sized("ring", 100), "barbell": BARBELL}
DENSE = {"complete": sized("complete", 100), "dense": sized("geometric", 100, degree=60)}
LOSSES = (0, 0.3, 0.6)
INPUTS = ("scalars", "scales", "near zero", "offset")
TOLERANCE = 1e-6


def readings(style, size, seed):
    rng = np.random.default_rng(seed)
    if style == "scalars":
        return rng.uniform(0, 2, (size, 1))
    if style == "scales":
        return rng.uniform(0, 2, (size, 3)) * [1e-3, 1, 1e3]
    if style == "offset":
        return np.column_stack([rng.uniform(0, 2, (size, 2)) + np.array([300, -1e5]), np.full(size, 0.3)])
    centred = rng.normal(size=size)
    centred -= centred.mean()
    return np.column_stack([centred, centred + 1e-9, np.eye(size)[seed % size], np.zeros(size)])


def trial(folder, network, loss, style, seed, protocol="flow-updating"):
    """The status, and the worst error as a share of the tolerance."""
    values = readings(style, 40 if network == "barbell" else 100, seed)
    np.savetxt(folder / "readings.csv", values, "%.17g", ",")
    data = {"file": folder / "readings.csv", "value": list(range(1, values.shape[1] + 1))}
    results = simulator.run(
        {
            "seed": seed,
            "network": (NETWORKS | DENSE)[network],
            "radio": {"loss": loss, "jitter": "1 ms"},
            "consensus": {} if protocol == "flood" else {"average": protocol},
            "nodes": {"kind": "max" if protocol == "flood" else "average", "data": data},
        }
    )
    truth = values.max(axis=0) if protocol == "flood" else values.mean(axis=0)
    largest = np.abs(values).max(axis=0)
    scale = np.minimum(np.maximum(np.abs(truth), largest / 1000), np.ptp(values, axis=0) / 2)
    allowed = np.maximum(TOLERANCE * scale, 1e-12 * largest + 1e-300)
    errors = np.abs(results.reported("estimate") - truth) / allowed
    return results.status, np.nan_to_num(errors, nan=np.inf).max()


def study(folder, protocol, losses, seeds, networks=NETWORKS):
    cases = product(networks, losses, INPUTS, range(seeds))
    outcomes = [trial(folder, *case[:3], seed, protocol) for seed, case in enumerate(cases)]
    for status, error in outcomes:
        assert (status == "converged") == (error <= 1)
    worst = max((error for status, error in outcomes if status == "converged"), default=0)
    statuses = Counter(status for status, _ in outcomes)
    print(
        f"\n{protocol}, loss {losses}: {dict(statuses)}; worst converged error {worst:.3f} of the tolerance"
    )
    return statuses


@pytest.mark.parametrize("seeds", [1, pytest.param(17, marks=pytest.mark.verify)])
@pytest.mark.parametrize(
    "protocol", ["auto", pytest.param("flow-updating", marks=pytest.mark.verify), "flood"]
)
def test_the_defaults_always_converge(tmp_path, protocol, seeds):
    assert study(tmp_path, protocol, LOSSES, seeds, NETWORKS | DENSE) == {"converged": 60 * seeds}


@pytest.mark.parametrize("seeds", [1, pytest.param(20, marks=pytest.mark.verify)])
@pytest.mark.parametrize("protocol", ["pairwise", "push-sum"])
def test_the_baselines_converge_without_loss(tmp_path, protocol, seeds):
    assert study(tmp_path, protocol, [0], seeds) == {"converged": 12 * seeds}


@pytest.mark.parametrize("seeds", [1, pytest.param(10, marks=pytest.mark.verify)])
@pytest.mark.parametrize("protocol", ["pairwise", "push-sum"])
@pytest.mark.verify
def test_the_baselines_are_called_inexact_under_loss(tmp_path, protocol, seeds):
    assert study(tmp_path, protocol, LOSSES[1:], seeds) == {"inexact": 24 * seeds}


@pytest.mark.parametrize("seeds", [3, pytest.param(100, marks=pytest.mark.verify)])
@pytest.mark.parametrize("network", [BARBELL, sized("line", 12), sized("complete", 3), sized("line", 2)])
def test_relays_weights_and_late_starts(play, network, seeds):
    body = """
        x = sensor.rng.normal(size=2)
        weight = 10 ** sensor.rng.uniform(-3, 3) * (sensor.id == "0" or sensor.rng.random() < 0.3)
        yield sensor.sleep(sensor.rng.uniform(0, 50))
        sensor.report(x=x, weight=weight, estimate=(yield sensor.average(x, weight)))
    """
    for seed in range(seeds):
        results = play(
            body, network, seed=seed, radio={"loss": 0.5, "delay": {"kind": "exponential", "mean": 1}}
        )
        truth = np.average(results.reported("x"), axis=0, weights=results.reported("weight"))
        assert results.status == "converged"
        assert np.allclose(results.reported("estimate"), truth, rtol=1e-6, atol=4e-9)


@pytest.mark.parametrize("protocol", ["auto", "flow-updating", "pairwise", "push-sum"])
def test_phases_in_a_row_entered_at_different_times(play, protocol):
    body = """
        x = float(sensor.id)
        yield sensor.sleep(20 * x)
        mean = yield sensor.average(x)
        yield sensor.sleep(30 * (7 - x))
        top = yield sensor.maximum(x - mean)
        sensor.report(estimate=[mean, top, (yield sensor.average((x - mean) ** 2))])
    """
    results = play(body, sized("ring", 8), consensus={"average": protocol})
    assert results.status == "converged"
    assert np.allclose(results.reported("estimate"), [3.5, 3.5, 5.25], rtol=2e-6)
    assert len(np.unique(results.reported("estimate"), axis=0)) == 1


def test_the_automatic_limit_outlasts_a_slow_but_healthy_run():
    keys = {"network": sized("line", 150), "consensus": {"average": "pairwise", "tolerance": 1e-9}}
    results = simulator.run({**keys, "nodes": "average"})
    assert results.status == "converged"
    assert results.summary["sim_time"] > 86_400


def test_pairwise_averaging_by_the_book():
    x = np.array([20.5, 13.5, 19.6, 18]).reshape(4, 1, 1)
    reply, blank = np.zeros((1, 1)), [None] * (len(Node._fields) - 1)
    for pairs, expected in (
        ("01 02 23 13", [18.3, 17.575, 18.15, 17.575]),
        ("03 12", [17.9375, 17.8625, 17.8625, 17.9375]),
    ):
        for asker, answerer in (map(int, pair) for pair in pairs.split()):
            Pairwise.packet(
                Node(x[answerer], *blank), Frame(x[asker], None, None, None, 0, False), range(1), reply
            )
            Pairwise.packet(Node(x[asker], *blank), Frame(reply, None, None, None, 0, True), range(1), None)
        assert np.allclose(x.ravel(), expected, rtol=1e-12)


def test_total_loss_ends_at_the_time_limit():
    results = simulator.run({"network": sized("line", 3), "radio": {"loss": 1}, "nodes": "average"})
    assert (results.status, results.summary["receptions"]) == ("time_limit", 0)
    assert np.isnan(results.nodes["finished_at"]).all()


def test_a_tolerance_below_rounding_still_ends(play):
    body = "sensor.report(estimate=(yield sensor.average((int(sensor.id) - 14.5) / 7, tolerance=1e-12)))"
    results = play(body, sized("ring", 30), time_limit="10 h")
    assert results.status != "time_limit"
    assert np.abs(results.nodes["estimate"]).max() < 1e-13
