import numpy as np
import pytest
from support import sized

from simulator import PluginError


def test_phases_run_side_by_side_and_keep_their_shapes(play):
    body = """
        x = float(sensor.id)
        mean, top, low = sensor.average([[x, 1], [2, -x]]), sensor.maximum([x]), sensor.minimum(x + 1, x > 0)
        yield mean & top & low
        sensor.report(mean=mean.value, top=top.value, low=low.value, cut=sensor.cut_short)
    """
    results = play(body, sized("grid", 7), radio={"loss": 0.3})
    assert results.status == "converged"
    assert np.allclose(results.reported("mean"), [[3, 1], [2, -3]])
    assert [set(results.nodes[name]) for name in ("top_0", "low", "cut")] == [{6}, {2}, {0}]
    assert "mean_1_0" in results.nodes


def test_many_open_phases(play):
    body = """
        phases = [sensor.maximum(k * int(sensor.id)) for k in range(20)]
        for phase in phases:
            yield phase
        sensor.report(estimate=[phase.value for phase in phases])
    """
    assert (play(body, sized("line", 4)).reported("estimate") == 3 * np.arange(20)).all()


@pytest.mark.parametrize("rounds", [1, 2, 5])
def test_a_phase_cut_short_has_heard_from_that_many_hops(play, rounds):
    body = f"""
        x = np.eye(40)[int(sensor.id)]
        sensor.report(estimate=(yield sensor.maximum(x, rounds={rounds})), cut=sensor.cut_short)
        yield sensor.maximum(0)
    """
    results = play(body, sized("line", 40), radio={"loss": 0.4})
    hops = np.abs(np.subtract.outer(range(40), range(40)))
    assert results.reported("estimate")[hops <= rounds].all()
    assert results.nodes["cut"].all()
    assert results.status == "inexact"


def test_a_looser_tolerance_stops_sooner(play):
    body = "yield sensor.average(float(sensor.id), tolerance={})"
    loose, tight = (play(body.format(tolerance), sized("ring", 20)) for tolerance in (1e-2, 1e-10))
    assert loose.status == tight.status == "converged"
    assert tight.metrics["consensus_error"] < 1e-10 < loose.metrics["consensus_error"] < 1e-2
    assert loose.summary["sim_time"] < tight.summary["sim_time"] / 2


@pytest.mark.parametrize("operation", ["average", "maximum", "minimum"])
@pytest.mark.parametrize("stop", ["rounds", "oracle"])
def test_a_group_of_relays_ends_with_no_estimate(play, operation, stop):
    body = f"sensor.report(estimate=(yield sensor.{operation}(5, weight=0)))"
    results = play(body, sized("line", 4), consensus={"stop": stop})
    assert results.status == "converged"
    assert np.isnan(results.nodes["estimate"]).all()


def test_the_oracle_stops_everyone_as_the_last_comes_within_tolerance(play):
    body = "yield sensor.average(float(sensor.id))"
    results = play(body, sized("ring", 12), consensus={"stop": "oracle", "average": "pairwise"})
    assert len(set(results.nodes["finished_at"])) == 1
    assert 0.7e-6 < results.metrics["consensus_error"] <= 1e-6


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (
            "yield sensor.maximum(1)",
            r"node 1 calls maximum\(a number\) but node 0 called average\(a number\)",
        ),
        ("yield sensor.average([1, 2])", r"node 1 calls average\(shape \(2,\)\) but node 0"),
        ("yield sensor.average(1, rounds=3)", "rounds=3"),
        ("pass", "node 0 calls average.* but node 1 has ended"),
    ],
)
def test_different_calls_in_one_phase_name_both_nodes(play, other, words):
    with pytest.raises(PluginError, match=words):
        play(f"if sensor.id == '0':\n    yield sensor.average(1)\nelse:\n    {other}")


def test_separate_groups_may_make_different_calls(play):
    body = """
        operation = sensor.average if int(sensor.id) < 3 else sensor.maximum
        sensor.report(estimate=(yield operation(float(sensor.id))))
    """
    results = play(body, {"kind": "networkx", "generator": "caveman_graph", "args": [2, 3]})
    assert results.status == "split"
    assert np.allclose(results.nodes["estimate"], [1, 1, 1, 5, 5, 5])


def test_the_automatic_limit_counts_from_the_latest_phase(play):
    results = play("for _ in range(5):\n    yield sensor.sleep(80_000)\n    yield sensor.maximum(1)")
    assert results.status == "converged"
