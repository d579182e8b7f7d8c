import numpy as np
import pytest
from support import sized

import simulator
from simulator import InputError, PluginError

PLUGIN = """
import math

import numpy as np

from simulator import Behaviour, Series, Setup


class Own(Behaviour):
    def run(self, sensor):
        own = sensor.rng.random()
        mean = sensor.track(own)
        while True:
            yield sensor.sleep(20)
            mean.update(own + math.sin(sensor.now / 500))


class Silent(Behaviour):
    def run(self, sensor):
        while True:
            yield sensor.sleep(20)


class Counter(Behaviour):
    def generate(self, deployment):
        return Setup(Series.of_steps(np.arange(50)[:, None] + np.arange(deployment.size) * 100.0, 0.1))

    def run(self, sensor):
        while True:
            sensor.report(seen=sensor.measure() % 100)
            yield sensor.sleep(0.05)


class Two(Behaviour):
    second: bool = True

    def generate(self, deployment):
        return Setup(Series.of_steps(deployment.rng.random((3, deployment.size)) + [[0], [5], [10]], 400))

    def run(self, sensor):
        mean = sensor.track(sensor.measure())
        square = sensor.track([sensor.reading**2, 1], weight=2)
        total = yield sensor.average(sensor.reading)
        if not self.second:
            square.pause()
        while (yield sensor.next_reading()):
            mean.update(sensor.measure())
            square.update([sensor.reading**2, 1], weight=2)
        sensor.report(first=total, last=sensor.reading, variance=square.value[0] - mean.value**2)


class Napper(Behaviour):
    def run(self, sensor):
        mean = sensor.track(float(sensor.id))
        mean.pause()
        yield sensor.sleep(500)
        sensor.report(asleep=mean.value)
        mean.resume()
        yield sensor.sleep(500)
        sensor.report(awake=mean.value)


class Wrong(Behaviour):
    fault: str

    def run(self, sensor):
        mean = sensor.track([1.0] * (1 + int(sensor.id) * (self.fault == "uneven")))
        yield sensor.sleep(1)
        if self.fault == "next":
            yield sensor.next_reading()
        while self.fault == "loop":
            sensor.track(1.0)
        mean.update({"nan": [math.nan], "shape": 1.0, "text": ["a"]}[self.fault])
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)

    def run(name, keys=None, **more):
        nodes = {"kind": f"{tmp_path / 'mine.py'}:{name}", **(keys or {})}
        return simulator.run({"network": sized("geometric", 12), "nodes": nodes, **more})

    return run


def test_a_behaviour_that_tracks_gets_the_verdict_and_one_that_does_not_keeps_the_limit(run):
    results = run("Own", time_limit=5000)
    table = results.tables["tracking"]
    assert results.status == "tracked"
    assert len(table["time"]) > 1000
    assert np.ptp(np.diff(table["time"])) == 0
    assert np.ptp(np.diff(results.history["time"])) == 0
    held = np.sin((np.ceil(table["time"] / 20) - 1) * 20 / 500)
    assert np.ptp(table["truth"] - held) < 1e-12
    assert results.metrics["tracking_error"] == pytest.approx(np.sqrt(np.mean(table["error_rms"] ** 2)))
    assert results.metrics["tracking_error"] < results.metrics["alone_error"] / 5
    assert run("Silent", time_limit=5000).status == "time_limit"


def test_a_node_sees_each_reading_from_its_time_on_and_never_before(run):
    results = run("Counter", clocks={"drift": 0})
    reports = results.reports
    assert (results.status, results.summary["sim_time"]) == ("time_limit", 5)
    assert (reports["seen"] == np.minimum(np.round(reports["time"] / 0.05) // 2, 49)).all()


def test_tracks_run_beside_each_other_and_beside_phases(run):
    results = run("Two")
    assert results.status == "tracked"
    assert np.allclose(results.nodes["variance"], results.nodes["last"].var(), atol=1e-9)
    assert np.allclose(results.nodes["first"], results.tables["tracking"]["truth"][0], rtol=1e-5)
    assert results.tables["tracking_2"]["truth_0"][-1] == pytest.approx(np.mean(results.nodes["last"] ** 2))


def test_every_track_is_judged(run):
    results = run("Two", {"second": False})
    assert results.status == "inexact"
    assert "in track 2" in results.summary["reason"]


def test_a_paused_node_sends_nothing(run):
    results = run("Napper")
    assert (results.nodes["asleep"] == np.arange(12)).all()
    assert np.allclose(results.nodes["awake"], 5.5)
    assert results.summary["transmissions"] == pytest.approx(12 * 500, rel=0.05)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("nan", "pass weight=0"),
        ("shape", "began with shape"),
        ("text", "a real number"),
        ("uneven", "the same calls"),
        ("next", "never change"),
        ("loop", "Call track once"),
    ],
)
def test_misuse_points_at_the_users_line(run, fault, words):
    with pytest.raises(PluginError, match=rf"mine\.py:\d+: .*{words}"):
        run("Wrong", {"fault": fault})


@pytest.mark.parametrize("protocol", ["push-sum", "metropolis", "echo-tree", "pairwise", "broadcast"])
def test_a_protocol_that_cannot_follow_is_refused_with_those_that_can(run, protocol):
    words = f"{protocol} cannot follow inputs that change. Choose from: admm, .*flow-updating, ratio"
    with pytest.raises(PluginError, match=words):
        run("Own", consensus={"average": protocol})
    with pytest.raises(InputError, match=words):
        nodes = {"kind": "average", "track": True}
        simulator.run({"network": sized("ring", 5), "nodes": nodes, "consensus": {"average": protocol}})
