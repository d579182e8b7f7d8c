import numpy as np
import pytest
from support import sized

from simulator import PluginError
from simulator.sensor.payload import snapshot

SENDER = """
if sensor.id == "0":
    yield sensor.sleep(5)
    sensor.send("1", "first")
    sensor.send("1", "second")
    return
"""


@pytest.mark.parametrize(
    "wait",
    [
        "assert (yield sensor.receive(timeout=1)) is None",
        "yield sensor.receive() | sensor.sleep(1)",
        "yield (sensor.receive() | sensor.receive(timeout=100)) | sensor.sleep(1)",
        "sensor.receive()",
    ],
)
@pytest.mark.parametrize("pause", [0, 10])
def test_a_receive_that_was_given_up_loses_no_later_message(play, wait, pause):
    listener = (
        f"{wait}\nyield sensor.sleep({pause})\nfor _ in range(2): sensor.log((yield sensor.receive()).value)"
    )
    assert play(SENDER + listener).log["text"].tolist() == ["first", "second"]


def test_a_receive_can_be_waited_on_again(play):
    listener = (
        "r = sensor.receive()\nyield r | sensor.sleep(1)\nyield sensor.sleep(9)\nsensor.log(*(yield r))"
    )
    assert play(SENDER + listener).log["text"].tolist() == ["0 first 5.002"]


def test_ties_lose_nothing_and_keep_the_order(play):
    body = """
        if sensor.id == "0":
            for number in range(300):
                yield sensor.sleep(sensor.rng.integers(3))
                sensor.send("1", number)
        while sensor.now < 1000:
            pause, arrival = sensor.sleep(sensor.rng.integers(3)), sensor.receive()
            if arrival in (yield pause | arrival):
                sensor.report(number=arrival.value.value)
    """
    assert play(body, radio={"delay": 0}).reports["number"].tolist() == list(range(300))


def test_a_frame_beats_a_timeout_at_the_same_instant(play):
    body = "wait = sensor.receive(timeout=0.5)\nsensor.broadcast(1)\nsensor.log((yield wait).value)"
    assert play(body, radio={"delay": 0.5}).log["text"].tolist() == ["1", "1"]


def test_nodes_share_no_memory_through_a_message(play):
    body = """
        if sensor.id == "0":
            value = {"x": np.zeros(2)}
            sensor.broadcast(value)
            value["x"] += 100
        else:
            value = (yield sensor.receive()).value
            value["x"] += 1
            sensor.report(estimate=value["x"])
    """
    assert play(body, sized("complete", 3)).reported("estimate")[1:].tolist() == [[1, 1], [1, 1]]


def test_payload_sizes():
    assert (
        snapshot(("ask", 1.5, np.zeros(3, np.float32), {"é": 7}, b"ab", True))[1] == 3 + 8 + 12 + 10 + 2 + 1
    )


def test_messages_flow_while_a_phase_runs(play):
    body = """
        def answer():
            while True:
                sensor.report(heard_at=(yield sensor.receive()).time)
        sensor.spawn(answer())
        phase = sensor.average(float(sensor.id))
        yield sensor.sleep(1)
        sensor.broadcast("hello")
        sensor.report(estimate=(yield phase))
    """
    results = play(body)
    assert results.nodes["heard_at"].tolist() == [1.002, 1.002]
    assert np.allclose(results.nodes["estimate"], 0.5)


def test_a_silent_network_ends_the_run_with_a_notice(play, caplog):
    results = play("yield sensor.receive()")
    assert (results.status, results.summary["sim_time"]) == ("unchecked", 0)
    assert "still waiting: 0, 1" in caplog.text


STEPS = """
    yield sensor.sleep({stagger} * int(sensor.id))
    for step in range(200):
        heard = yield sensor.exchange((sensor.id, step), timeout={timeout})
        assert all(value == (name, step) for name, value in heard.items())
        sensor.report(count=len(heard), step=step)
"""


def test_exchange_without_a_timeout_gets_every_value_despite_loss(play):
    results = play(STEPS.format(stagger=3, timeout=None), sized("ring", 6), radio={"loss": 0.5, "jitter": 2})
    assert results.reports["count"].tolist() == [2] * 1200


def test_timed_exchanges_stay_in_step_under_loss(play):
    results = play(STEPS.format(stagger=0, timeout=1), sized("ring", 10), radio={"loss": 0.3})
    assert results.reports["count"].mean() == pytest.approx(1.4, abs=4 * (0.42 / 2000) ** 0.5)
    assert results.summary["sim_time"] == 200


def test_late_nodes_catch_up_with_timed_exchanges(play):
    reports = play(STEPS.format(stagger=3.3, timeout=1), sized("ring", 6)).reports
    assert (reports["count"][reports["step"] > 30] == 2).all()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sensor.send(1, 'x')", "no link with 1. Its neighbours are: '1'"),
        ("sensor.broadcast(sensor)", "a Sensor cannot go on air"),
        ("yield sensor.sleep(-1)", "zero or more"),
        ("yield sensor.average(np.nan)", "pass weight=0"),
        ("yield sensor.average(None)", "a real number"),
        ("yield sensor.average(1, weight=-1)", "a weight must be"),
        ("yield sensor.average(1, rounds=0)", "whole number"),
        ("yield sensor.maximum(4096, bits=12)", "from 0 to 4095"),
        ("yield sensor.maximum([1, 2], keep=(1, 2, 3))", "one number for each place"),
        ("sensor.report(sent=1)", "Report another name"),
        ("sensor.report(x=np.zeros(1 + int(sensor.id)))", r"shape \(2,\), but was"),
        ("self.shared = 1", "frozen"),
        ("np.linalg.inv(np.zeros((2, 2)))", "LinAlgError"),
        ("yield sensor.broadcast(1)", "Yield only what waits"),
    ],
)
def test_a_slip_is_reported_at_its_line(play, line, words):
    with pytest.raises(PluginError, match=rf"(?s)mine\.py(:5|\", line 5).*{words}"):
        play(f"yield sensor.sleep(1)\n{line}")
