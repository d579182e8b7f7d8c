import numpy as np
import pandas
import pytest
from support import repeatable_files, sized

import simulator
from simulator import InputError

NETWORK = sized("geometric", 40, keep="largest")
LIAR = """
class Mine(Behaviour):
    bias: float = 0
    scale: float = 1
    def generate(self, deployment):
        return Setup(self.scale * deployment.rng.random(deployment.size))
    def run(self, sensor):
        mean = yield sensor.average(sensor.reading + self.bias)
        sensor.report(estimate=mean, reading=sensor.reading, mine=str(sensor.role))
    def score(self, group):
        return Score(group.readings.mean(), metrics={"faulty": group.roles.count("faulty")})

class Sink(Behaviour):
    def run(self, sensor):
        sensor.report(estimate=(yield sensor.average(0.0, weight=0)), mine="other class")
"""


def test_a_share_of_liars_biases_the_mean_and_the_verdict_says_so(plugin):
    roles = {"faulty": {"who": "25%", "nodes": {"bias": 8}}}
    results = simulator.run({"network": NETWORK, "nodes": {"kind": plugin(LIAR), "scale": 3}, "roles": roles})
    readings = results.reported("reading")
    assert (results.status, results.metrics["faulty"]) == ("inexact", 10)
    assert results.nodes["estimate"] == pytest.approx(readings.mean() + 2)
    assert list(map(str, results.nodes["role"])) == results.nodes["mine"].tolist()
    assert readings[results.nodes["role"] == "faulty"].max() > 1  # it has inherited `scale`


def test_a_roles_keys_shape_its_readings_alone(plugin):
    scenario = {"network": NETWORK, "nodes": plugin(LIAR)}
    plain = simulator.run(scenario).reported("reading")
    results = simulator.run(scenario | {"roles": {"faulty": {"who": [3, 4], "nodes": {"scale": 10}}}})
    assert results.status == "converged"
    assert results.reported("reading") == pytest.approx(
        plain * np.where(np.isin(np.arange(40), [3, 4]), 10, 1)
    )


def test_a_role_may_run_another_class_and_relays_add_nothing(plugin):
    kind = plugin(LIAR)
    roles = {"relay": 10, "sink": {"who": [0], "nodes": kind.replace(":Mine", ":Sink")}}
    results = simulator.run({"network": NETWORK, "nodes": kind, "roles": roles})
    assert (results.nodes["mine"][0], list(results.nodes["role"]).count("relay")) == ("other class", 10)
    assert results.nodes["estimate"] == pytest.approx(np.nanmean(results.reported("reading")))


@pytest.mark.parametrize("kind", ["average", "max", "size", "parametric", "field", "delay"])
@pytest.mark.parametrize("changes", [[], [{"at": 1, "cut": 1}]])
def test_every_behaviour_converges_among_relays(kind, changes):
    scenario = {"network": sized("regular", 12, degree=4), "nodes": kind, "changes": changes}
    assert simulator.run(scenario | {"roles": {"relay": 3}}).status == "converged"


def test_saved_roles_repeat_also_in_a_sweep(plugin, tmp_path):
    roles = {"faulty": {"who": 5, "nodes": {"bias": 1}}, "relay": [1]}
    scenario = {"network": NETWORK, "nodes": plugin(LIAR), "roles": roles}
    simulator.run(scenario, out=tmp_path / "a", plots=False)
    simulator.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b", plots=False)
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")
    simulator.run(scenario | {"sweep": {"nodes.scale": [1, 5]}}, out=tmp_path / "c", plots=False)
    again = simulator.run(tmp_path / "c/scenario.yaml").runs["estimate_error"]
    assert again == pytest.approx(pandas.read_csv(tmp_path / "c/runs.csv")["estimate_error"])


@pytest.mark.parametrize(
    ("roles", "words"),
    [
        ({"a": [1], "b": [1]}, "roles.b.who: node '1' has another role"),
        ({"a": [99]}, "roles.a.who: no node is called '99'"),
        ({"a": "all", "b": 1}, "but 0 are without a role"),
        ({"a": {"who": 1, "nodes": {"dimenson": 2}}}, "roles.a.nodes.dimenson: unknown key. Did you mean"),
        ({"a": {"nodes": "max"}}, "roles.a.who: this key is required"),
    ],
)
def test_a_bad_role_is_explained(roles, words):
    with pytest.raises(InputError, match=words):
        simulator.run({"network": NETWORK, "nodes": "average", "roles": roles})
