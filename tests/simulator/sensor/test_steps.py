import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SCENARIOS, load, read_trace, repeatable_files, simulate, sized

import simulator
from simulator import PluginError
from simulator.engine.steps.parcels import shortened
from simulator.simulation.stages import prepare

MIX = """
def mix(value, theirs, weights, own, k):
    own[0][k] = len(theirs)
    return value + weights @ theirs - weights.sum() * value

class Mine(Behaviour):
    width: int = 2
    steps: int = 20
    timeout: float | None = None
    bits: int = 64
    compiled: bool = True
    def generate(self, deployment):
        return Setup(deployment.rng.normal(size=(deployment.size, self.width)))
    def run(self, sensor):
        counts = np.zeros(self.steps)
        keys = {"bits": self.bits, "compiled": self.compiled}
        value = yield sensor.iterate(mix, sensor.reading, self.steps, (counts,), self.timeout, 5, **keys)
        sensor.report(estimate=value, start=sensor.reading, counts=counts, degree=len(sensor.neighbours))
    def score(self, group):
        return Score(objects={"links": group.adjacency.toarray(), "recorded": group.recorded()})
"""


@pytest.fixture
def mix(plugin):
    kind = plugin(MIX)

    def run(nodes=None, out=None, **keys):
        scenario = {
            "network": sized("geometric", 20, keep="largest"),
            "nodes": {"kind": kind, **(nodes or {})},
        }
        return simulator.run(scenario | keys, out=out, plots=False)

    return run


def metropolis(links):
    degree = links.sum(axis=1)
    weights = links / (1 + np.maximum.outer(degree, degree))
    return weights + np.diag(1 - weights.sum(axis=1))


def after(results, steps):
    return np.linalg.matrix_power(metropolis(results.objects["links"]), steps) @ results.reported("start")


@pytest.mark.parametrize(
    ("radio", "nodes"),
    [
        ({}, {}),
        ({"delay": 0}, {}),
        ({"delay": 1}, {"timeout": 1}),
        ({"loss": 0.5, "jitter": 0.3}, {}),
        ({"loss": 0.3, "delay": {"kind": "exponential", "mean": 1}}, {"compiled": False}),
        ({"kind": "bursty"}, {}),
        ({"kind": "ieee802154"}, {}),
        ({"kind": "lpl"}, {"width": 30}),
        ({"kind": "tsch"}, {"width": 30}),
        ({"kind": "ieee802154"}, {"width": 100}),
        ({"kind": "ieee802154", "path_loss": "none"}, {"width": 1000, "steps": 5}),
    ],
)
def test_steps_that_wait_equal_the_matrix_iteration(mix, radio, nodes):
    results = mix(nodes, radio=radio)
    assert np.abs(results.reported("estimate") - after(results, nodes.get("steps", 20))).max() < 1e-13
    assert np.abs(results.objects["recorded"][:, 0] - after(results, 5)).max() < 1e-13


@pytest.mark.parametrize("loss", [0, 0.3])
def test_gradient_tracking_equals_the_matrix_iteration(loss):
    graph = nx.barbell_graph(6, 3)
    network = {"kind": "networkx", "generator": "barbell_graph", "args": [6, 3]}
    overrides = {"network": network, "radio.loss": loss, "nodes.steps": 200}
    results = simulator.run(SCENARIOS / "gradient.yaml", overrides)

    samples = prepare(load(SCENARIOS / "gradient.yaml", overrides))[1].readings
    order = list(map(int, results.nodes["id"]))
    weights = metropolis(nx.to_numpy_array(graph, order))

    def gradient(x):
        return 0.1 * x - (samples / (1 + np.exp(np.einsum("nsd,nd->ns", samples, x)))[..., None]).mean(axis=1)

    x = np.zeros((len(graph), 8))
    y = gradient(x)
    for _ in range(200):
        x, old = weights @ x - 0.3 * y, x
        y = weights @ y + gradient(x) - gradient(old)
    assert np.abs(results.reported("estimate") - x).max() < 1e-12


def test_timed_steps_lose_what_the_radio_loses(mix):
    results = mix({"timeout": 1, "steps": 200}, radio={"loss": 0.3})
    share = results.reported("counts").sum() / 200 / results.reported("degree").sum()
    assert share == pytest.approx(0.7, abs=0.01)
    assert (results.summary["sim_time"], results.summary["transmissions"]) == (
        200,
        200 * results.summary["nodes"],
    )


@pytest.mark.parametrize("keys", [{}, {"clocks": {"late": 5, "drift": 30}}])
def test_timed_steps_do_not_collide_on_an_idle_channel(play, keys):
    body = """
        heard = 0
        for _ in range(30):
            heard += len((yield sensor.exchange(1.0, timeout=10)))
        sensor.report(share=heard / 30 / len(sensor.neighbours))
    """
    results = play(body, sized("geometric", 50), radio="ieee802154", **keys)
    assert results.reported("share").mean() > 0.95


def test_a_little_loss_costs_little_time(play):
    body = "for _ in range(30): yield sensor.exchange(1.0)"
    none, little = (play(body, sized("geometric", 50), radio={"loss": loss}) for loss in (0, 0.001))
    assert none.summary["transmissions"] == 1500
    assert little.summary["sim_time"] < 3 * none.summary["sim_time"]


def test_a_long_message_crosses_weak_links_in_parts(play):
    body = """
        theirs = yield sensor.exchange(np.ones(200))
        sensor.report(heard=sum(map(np.sum, theirs.values())), all=len(sensor.neighbours))
    """
    results = play(body, sized("geometric", 30), radio="ieee802154")
    assert results.reported("heard").tolist() == (200 * results.reported("all")).tolist()


@given(st.floats(-60_000, 60_000) | st.floats(-1e-4, 1e-4))
def test_shorter_floats_are_numpys(value):
    assert (shortened(value, 16), shortened(value, 32)) == (
        float(np.float16(value)),
        float(np.float32(value)),
    )


def test_fewer_bits_save_bytes_and_cost_accuracy(mix):
    runs = {bits: mix({"bits": bits, "width": 8}) for bits in (64, 32, 16)}
    for bits, error in ((32, 1e-7), (16, 1e-3)):
        saved = runs[64].summary["bytes"] - runs[bits].summary["bytes"]
        assert saved == (64 - bits) * runs[bits].summary["transmissions"]
        assert (
            error / 100 < np.abs(runs[bits].reported("estimate") - after(runs[bits], 20)).max() < 10 * error
        )


SILENCE = """
def count(value, theirs, weights, own, k):
    own[0][k] = theirs[0, 0]
    if k % 3 == 2:
        return value + 1
    return value + 1, False

class Mine(Behaviour):
    timeout: float | None = 1
    def run(self, sensor):
        seen = np.zeros(7)
        sensor.report(estimate=(yield sensor.iterate(count, [0], 7, (seen,), self.timeout)), seen=seen)
"""


def test_a_silent_step_sends_nothing_and_its_last_row_stands(plugin):
    scenario = {"network": sized("line", 2), "nodes": plugin(SILENCE)}
    results = simulator.run(scenario)
    assert results.reported("seen").tolist() == [[0, 0, 0, 3, 3, 3, 6]] * 2
    assert (results.summary["transmissions"], results.reported("estimate").tolist()) == (6, [[7], [7]])
    with pytest.raises(PluginError, match="silent only with a timeout"):
        simulator.run(scenario, {"nodes.timeout": None})


@pytest.mark.parametrize("timeout", [None, 0.05])
@pytest.mark.parametrize(
    "change",
    [{"crash": 3}, {"crash": 3, "lasting": 20}, {"crash": 1, "lasting": 0.1}, {"join": 3}, {"cut": 5}],
)
def test_steps_go_on_through_changes(mix, change, timeout):
    results = mix(
        {"steps": 2000, "timeout": timeout}, radio={"loss": 0.1, "delay": 0.02}, changes=[{"at": 1} | change]
    )
    up = ~np.isnan(results.nodes["group"].astype(float))
    assert not np.isnan(results.nodes["finished_at"][up]).any()
    assert np.ptp(results.reported("estimate")[up], axis=0).max() < 1e-9
    if timeout is None:  # those that came later have caught up, and are waited for
        assert results.reported("counts")[up, -1].tolist() == results.reported("degree")[up].tolist()


def test_the_time_limit_hands_back_the_present_value(mix):
    results = mix({"timeout": 1}, time_limit=7.5)
    assert results.status == "time_limit"
    assert np.abs(results.reported("estimate") - after(results, 7)).max() < 1e-13
    assert np.isnan(results.objects["recorded"][:, 1:]).all()


def test_the_automatic_limit_follows_the_steps(mix):
    assert mix({"timeout": 50_000}).summary["sim_time"] == 1e6


def test_exchange_and_iterate_share_one_count_of_steps(play):
    body = """
        def add(value, theirs, weights, own, k):
            return value + theirs.sum(axis=0)
        for width in (1, 40):
            names = yield sensor.exchange(sensor.id)
            total = yield sensor.iterate(add, np.ones(width), 3)
        sensor.report(total=total.sum(), names=len(names))
    """
    results = play(body, sized("ring", 12), radio={"loss": 0.4})
    assert (set(results.reported("total")), set(results.reported("names"))) == ({40 * 27}, {2})


@pytest.mark.parametrize("compiled", [True, False])
def test_tracing_payloads_changes_nothing_and_shows_them(mix, tmp_path, compiled):
    keys = {"nodes": {"steps": 3, "compiled": compiled}, "radio": {"loss": 0.2}}
    traced = mix(out=tmp_path / "out", trace={"payloads": True}, **keys)
    assert traced.summary == mix(**keys).summary
    first = read_trace(tmp_path / "out", "send")["values"][: traced.summary["nodes"]]
    assert np.array_equal(np.stack(first), traced.reported("start"))


def test_an_exchanges_payload_is_in_the_trace(play, tmp_path):
    body = "for k in range(3): yield sensor.exchange({'k': k})"
    keys = {"network": sized("ring", 5), "radio": "ieee802154"}
    traced = play(body, out=tmp_path / "out", trace={"payloads": True}, **keys)
    assert traced.summary == play(body, **keys).summary
    texts = read_trace(tmp_path / "out", "send")["text"]
    assert {json.loads(text)["k"] for text in texts if text} == {0, 1, 2}


def test_interpreted_steps_give_the_same_bytes(tmp_path):
    arguments = (
        SCENARIOS / "lms.yaml",
        "--set=nodes.steps=20",
        "--set=radio.loss=0.2",
        "--no-plots",
        "--trace",
    )
    for name, plain in (("a", "0"), ("b", "1")):
        assert simulate(*arguments, "--out", tmp_path / name, NUMBA_DISABLE_JIT=plain).returncode == 0
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")


def test_random_numbers_in_a_step_follow_the_seed(play):
    body = """
        def draw(value, theirs, weights, own, k):
            return np.array([np.random.random(), own[0].random()])
        sensor.report(estimate=(yield sensor.iterate(draw, [0, 0], 2, (sensor.rng,))))
    """
    one, again, other = (play(body, seed=seed).reported("estimate") for seed in (1, 1, 2))
    assert (one == again).all() and (one != other).all()


@pytest.mark.parametrize(
    ("line", "call", "words"),
    [
        ("return value + theirs[5]", "[0], 2", r"mine\.py:5: IndexError.*node \d, in step 0"),
        ("return sorted({1: open})", "[0], 2", r"(?s)mine\.py:5: numba cannot compile.*compiled=False"),
        ("return value + self.kind", "[0], 2", r"(?s)mine\.py:5: numba cannot compile.*in `own`"),
        ("value += 1", "[0], 2", r"mine\.py:\d: .*must return"),
        ("return np.zeros(3)", "[0], 2", r"mine\.py:4: .*as long as"),
        ("return value", "np.zeros(1 + int(sensor.id)), 2", "different lengths"),
        ("return value", "[1e6], 2, bits=16", "too large for `bits`"),
        ("return value", "0, 2", r"mine\.py:6: .*takes a vector"),
        ("return value", "[0], 2, own=([1],)", r"mine\.py:6: .*holds a list"),
        ("return value", "[0], 2.5", r"mine\.py:6: .*whole number"),
    ],
)
def test_a_slip_in_a_step_is_explained(play, line, call, words):
    with pytest.raises(PluginError, match=words):
        play(f"def step(value, theirs, weights, own, k):\n    {line}\nyield sensor.iterate(step, {call})")


LOOP = """
import sys, numpy as np, simulator
from simulator import Behaviour
class Loop(Behaviour):
    def run(self, sensor):
        while True:
            yield sensor.exchange(np.zeros(1000), timeout=1.0 if sys.argv[2] == "timed" else None)
            yield sensor.sleep(1)
if __name__ == "__main__":
    network = {"kind": "regular", "size": 20, "degree": 6}
    keys = {"time_limit": int(sys.argv[1]), "radio": {"loss": 0.1}}
    simulator.run({"network": network, "nodes": "loop.py:Loop"} | keys)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.parametrize("how", [pytest.param("timed", marks=pytest.mark.verify), "waiting"])
def test_finished_steps_are_freed(tmp_path, how):
    (tmp_path / "loop.py").write_text(LOOP)
    _, long, short = (  # the first may compile
        int(subprocess.check_output([sys.executable, "loop.py", str(seconds), how], cwd=tmp_path))
        for seconds in (2, 1000, 100)
    )
    assert long < 1.2 * short


RESTARTS = """
import sys, numpy as np, simulator
from simulator import Behaviour
class Loop(Behaviour):
    def run(self, sensor):
        yield sensor.sleep(-sensor.now % 100)
        if sensor.newcomer:
            sensor.skip_phases(round(sensor.now / 100))
        while True:
            phase = sensor.average(np.full(50, sensor.rng.random()))
            yield sensor.exchange(np.zeros(1000), timeout=1.0)
            sensor.report(estimate=(yield phase)[0])
            yield sensor.sleep(-sensor.now % 100)
if __name__ == "__main__":
    keys = {"time_limit": int(sys.argv[1]), "changes": [{"every": 300, "crash": 1, "lasting": 50}]}
    network = {"kind": "regular", "size": 20, "degree": 6}
    results = simulator.run({"network": network, "nodes": "loop.py:Loop", "consensus": {"stop": 50}} | keys)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], len(results.reports["time"]))
"""


@pytest.mark.verify
def test_phases_steps_and_reports_through_restarts_take_no_more_memory_with_time(tmp_path):
    (tmp_path / "loop.py").write_text(RESTARTS)
    (_, _), (short, few), (long, many) = (  # the first may compile
        map(int, subprocess.check_output([sys.executable, "loop.py", str(seconds)], cwd=tmp_path).split())
        for seconds in (100, 4000, 40_000)
    )
    print(short, long, few, many)
    assert many > 9 * few > 6000
    assert long < 1.2 * short
