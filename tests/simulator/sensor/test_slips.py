import signal
import subprocess
import time

import numpy as np
import pytest
from support import SIMULATE, sized

import simulator
from simulator.output.words import run_facts

SPIN = """
class Mine(Behaviour):
    def run(self, sensor):
        yield sensor.sleep(1)
        print("spinning", flush=True)
        while sensor.now < 10:
            sensor.sleep(1)
"""
COMPILED_SPIN = """
def step(value, theirs, weights, own, k):
    if len(theirs) and k == own[0]:
        print("spinning")
        while value[0] < 1:
            value[0] = np.sin(value[0])
    return value

class Mine(Behaviour):
    def run(self, sensor):
        yield sensor.iterate(step, [0.0], 2, (1,))
"""


@pytest.mark.parametrize("source", [SPIN, COMPILED_SPIN], ids=["python", "compiled"])
def test_one_ctrl_c_ends_a_run_that_spins(plugin, tmp_path, source, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    (tmp_path / "s.yaml").write_text(f"network: {{kind: ring, size: 20}}\nnodes: {plugin(source)}")
    keys = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    hears = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (a background job ignores it)
    with subprocess.Popen([SIMULATE, "s.yaml"], preexec_fn=hears, **keys) as child:
        try:
            assert child.stdout.readline() == "spinning\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            _, errors = child.communicate(timeout=20)
        finally:
            child.kill()
    assert (child.returncode, "Traceback" in errors) == (130, False)
    assert ("mine.py:7: this sleep is not yielded" in errors) == (source is SPIN)
    assert not list(tmp_path.glob("results/*"))


def test_a_ctrl_c_that_lands_in_a_finalizer_still_ends_the_run(play):
    body = """
        class Doomed:
            def __del__(self):
                raise KeyboardInterrupt
        if sensor.id == "0":
            Doomed()
        while True:
            yield sensor.sleep(1)
    """
    with pytest.raises(KeyboardInterrupt):
        play(body, time_limit=5e6)


@pytest.mark.parametrize(("name", "meant"), [("scroe", "score"), ("Score", "score"), ("generat", "generate")])
def test_a_misspelt_method_gets_a_notice(plugin, caplog, name, meant):
    kind = plugin(
        f"\nclass Mine(Behaviour):\n  def run(self, s): yield s.sleep(1)\n  def {name}(self, x): pass"
    )
    simulator.run({"network": sized("line", 2), "nodes": kind})
    assert f"has a method {name}, but none called {meant}" in caplog.text


def test_sleeps_that_are_kept_get_no_notice(play, caplog):
    play("import time; time.sleep(0)\npause = sensor.sleep(1)\nyield pause")
    assert "not yielded" not in caplog.text


def test_the_summary_does_not_say_that_waiting_nodes_stopped(play):
    results = play(
        "sensor.report(estimate=(yield sensor.maximum(1)))\nif sensor.id == '0': yield sensor.receive()"
    )
    words = dict(run_facts(results.summary))["status"]
    assert (results.summary["waiting"], "stopped" in words, "1 still waiting" in words) == (1, False, True)


def test_a_messages_strength_follows_the_path_loss(play):
    body = """
        yield sensor.sleep(int(sensor.id))
        sensor.broadcast(sensor.position)
        yield sensor.sleep(30)
        for message in sensor.unread():
            sensor.report(distance=np.linalg.norm(message.value - sensor.position), dbm=message.strength)
    """
    radio = {"kind": "ieee802154", "power": -5, "path_loss": "ns-3"}
    results = play(body, sized("geometric", 20), radio=radio)
    reports = results.reports
    assert reports["dbm"] == pytest.approx(-5 - 46.6777 - 30 * np.log10(np.maximum(reports["distance"], 1)))
    assert "position" in results.summary["given"]
    assert play("sensor.broadcast(1)\nsensor.log((yield sensor.receive()).strength)").log["text"][0] == "None"


def test_a_moving_sensor_reads_its_position(play):
    body = """
        yield sensor.sleep(0.5)
        start = sensor.position
        yield sensor.sleep(1)
        sensor.report(moved=np.linalg.norm(sensor.position - start))
    """
    results = play(body, sized("geometric", 20), mobility={"speed": 0.01, "until": 10})
    assert results.reported("moved") == pytest.approx(0.01)
