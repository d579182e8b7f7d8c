import numpy as np
import pytest
from support import load, sized

import simulator
from simulator import PluginError
from simulator.simulation.stages import prepare

CLAIM = """
class Mine(Behaviour):
    def generate(self, deployment):
        return Setup(np.arange(1.0, deployment.size + 1)[:, None], given={{"guess": np.array([3, 4])}})

    def run(self, sensor):
        mean = yield sensor.average(sensor.reading)
        {claim}

    def score(self, group):
        return Score(exact=group.readings.mean(axis=0))
"""
TWO_GROUPS = {"kind": "networkx", "generator": "caveman_graph", "args": [2, 3]}


@pytest.mark.parametrize(
    ("claim", "network", "status"),
    [
        ("sensor.report(estimate=mean)", sized("ring", 6), "converged"),
        ("sensor.report(estimate=mean); sensor.reading[:] = 0", sized("ring", 6), "converged"),
        ("sensor.report(estimate=mean * (1 + 2e-6 * (sensor.id == '4')))", sized("ring", 6), "inexact"),
        ("if sensor.id != '4': sensor.report(estimate=mean)", sized("ring", 6), "inexact"),
        ("pass", sized("ring", 6), "inexact"),
        ("sensor.report(estimate=mean)", TWO_GROUPS, "split"),
        ("sensor.report(estimate=mean + (sensor.id == '4'))", TWO_GROUPS, "inexact"),
    ],
)
def test_the_status_comes_from_the_truth(plugin, claim, network, status):
    results = simulator.run({"network": network, "nodes": plugin(CLAIM.format(claim=claim))})
    assert results.status == status
    assert results.summary["given"]["guess"] == [3, 4]


def test_what_is_given_cannot_carry_messages(plugin):
    kind = plugin(CLAIM.format(claim="sensor.given['guess'][0] = 1"))
    with pytest.raises(PluginError, match="read-only"):
        simulator.run({"network": sized("line", 2), "nodes": kind})


def test_at_the_time_limit_nodes_report_what_they_have():
    scenario = {"network": sized("ring", 50), "time_limit": 20, "nodes": "average"}
    results, readings = simulator.run(scenario), prepare(load(scenario))[1].readings
    estimates, truth = results.nodes["estimate"], results.metrics["truth"]
    assert (results.status, results.summary["sim_time"]) == ("time_limit", 20)
    errors = (estimates - truth) / min(truth, np.ptp(readings) / 2)
    assert results.history["error_max"][-1] == pytest.approx(np.abs(errors).max())
    assert results.history["error_rms"][-1] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_the_history_does_not_alter_the_run(monkeypatch):
    scenario = {"network": sized("geometric", 30), "radio": {"loss": 0.3}, "nodes": "average"}
    usual = simulator.run(scenario)
    monkeypatch.setattr("simulator.simulation.history.GROWTH", 0.5)
    sparse = simulator.run(scenario)
    assert usual.summary == sparse.summary
    assert len(sparse.history["time"]) < 100 < len(usual.history["time"]) < 500


def test_protocol_and_loss_change_neither_network_nor_data():
    scenario = {"network": sized("geometric", 30), "nodes": "average"}
    first, other = (
        simulator.run(scenario),
        simulator.run(scenario, {"radio.loss": 0.5, "consensus.average": "pairwise"}),
    )
    assert first.metrics["truth"] == other.metrics["truth"] != simulator.run(scenario, run=1).metrics["truth"]
    assert first.links["target"].tolist() == other.links["target"].tolist()


AGAIN = """
class Mine(Behaviour):
    def generate(self, deployment):
        return Setup(np.arange(6.0), given={{"changing": deployment.changing}})

    def run(self, sensor):
        yield sensor.average(sensor.reading * 1e3 - 2500, tolerance=1e-12)
        sensor.memory = sensor.next_phase
        sensor.report(estimate=(yield sensor.average(sensor.reading)))

    def score(self, group):
        return Score(exact=2.5, first_phase={first})
"""


@pytest.mark.parametrize(("first", "status"), [("0", "inexact"), ("group.memories[0]", "converged")])
def test_phases_that_the_nodes_dropped_are_not_judged(plugin, first, status):
    scenario = {"network": sized("ring", 6), "nodes": plugin(AGAIN.format(first=first))}
    results = simulator.run(scenario | {"consensus": {"stop": 45, "average": "flow-updating"}})
    assert (results.status, results.summary["given"]["changing"]) == (status, False)
