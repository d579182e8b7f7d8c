"""Against the closed forms of low-power listening, with ContikiMAC's constants."""

import subprocess

import numpy as np
import pytest
from scipy import stats
from support import needs_program, read_trace, sized

import simulator
from simulator.trace.pcap import as_pcap

T, F, GAP = 0.125, 4.256e-3, 0.397e-3
IDLE = 0.64e-3 / T
STROBE = 28 * (F + GAP)


def often(count, line, who="0"):
    """At times that keep no step with the checks."""
    return f"""
        for _ in range({count}):
            if sensor.id in {who.split()}: {line}
            yield sensor.sleep(1 + sensor.rng.random())
    """


def test_an_idle_node_checks_for_half_a_percent_of_its_time(play):
    results = play("yield sensor.sleep(1000)", radio="lpl")
    assert results.summary["duty_cycle"] == pytest.approx(0.00512)
    assert results.nodes["joules"] == pytest.approx(1000 * (IDLE * 0.068 + (1 - IDLE) * 0.18e-3))
    assert results.summary["lifetime"]["projected"]["first_death"] / 86_400 == pytest.approx(410, abs=1.5)


def test_a_broadcast_is_28_copies_and_each_hearer_takes_one_at_its_own_check(play, tmp_path):
    results = play(
        often(1000, "sensor.broadcast(bytes(108))"), sized("complete", 4), tmp_path / "o", radio="lpl"
    )
    nodes, time = results.nodes, results.summary["sim_time"]
    assert set(read_trace(tmp_path / "o", "air")["strobes"]) == {28}
    assert nodes["joules_sending"][0] / 0.05742 * 0.06342 / 1000 == pytest.approx(8.3e-3, abs=0.05e-3)
    extra = (nodes["joules_listening"][1:] / 0.062 - IDLE * time) / 1000
    assert extra == pytest.approx((F + GAP) / 2 + F, rel=0.03)
    delays = read_trace(tmp_path / "o", "receive")["latency"].reshape(1000, 3)
    assert delays.mean() == pytest.approx(69.1e-3, rel=0.04)
    assert np.ptp(delays, axis=1).mean() > 0.01


def test_a_unicast_stops_at_its_acknowledgement(play):
    results = play(often(2000, "sensor.send('1', bytes(104))"), radio="lpl")
    assert results.nodes["joules_sending"][0] / 0.05742 / 2000 == pytest.approx(69.1e-3, rel=0.04)
    assert results.summary["receptions"] == results.summary["radio"]["acks"] == 2000


def test_tries_follow_the_chance_of_frame_and_acknowledgement(play, tmp_path):
    body = often(3000, "sensor.send('1', 1.0)") + "    yield sensor.sleep(5)"
    results = play(body, out=tmp_path / "o", radio={"kind": "lpl", "loss": 0.4, "retries": 2})
    assert stats.binomtest(results.summary["receptions"], 3000, 1 - 0.4**3).pvalue > 1e-3
    confirmed = np.equal(read_trace(tmp_path / "o", "ack")["cause"], None).sum()
    assert stats.binomtest(int(confirmed), 3000, 1 - (1 - 0.6**2) ** 3).pvalue > 1e-3


def test_senders_in_range_take_turns_and_hidden_ones_collide(play):
    body = """
        yield sensor.sleep(0.001 * int(sensor.id))
        if sensor.id != "1": sensor.broadcast(bytes(108))
        yield sensor.sleep(10)
    """
    assert play(body, sized("complete", 3), radio="lpl").summary["receptions"] == 4
    hidden = play(body, sized("line", 3), radio="lpl")
    assert (hidden.summary["receptions"], hidden.summary["drops"]["collision"]) == (0, 2)
    assert hidden.nodes["joules_listening"][1] / 0.062 - IDLE * 10.002 == pytest.approx(12.5e-3)


def test_a_run_that_ends_within_a_strobe_leaves_the_other_copies_in_flight(play):
    body = "if sensor.id == '0': sensor.broadcast(1)\nyield sensor.sleep(0.06)"
    summary = play(body, sized("complete", 30), radio="lpl").summary
    assert summary["receptions"] + summary["in_flight"] == 29
    assert 5 < summary["in_flight"] < 25


def test_a_long_message_needs_all_its_fragments(play):
    results = play(often(1500, "sensor.broadcast(bytes(300))"), radio={"kind": "lpl", "loss": 0.2})
    assert stats.binomtest(results.summary["receptions"], 1500, 0.8**3).pvalue > 1e-3


def test_links_below_the_wake_threshold_make_no_neighbours():
    scenario = {"network": sized("geometric", 40, degree=8), "nodes": "max"}
    results = simulator.run(scenario | {"radio": {"kind": "lpl", "wake": -90}})
    links = results.links
    assert results.status == "converged"
    assert links["quality"][links["neighbours"]].min() > 0.999
    assert results.summary["mean_degree"] == pytest.approx(8, abs=1)


@needs_program("tshark")
@pytest.mark.parametrize("radio", ["ieee802154", "lpl", "tsch"])
def test_a_capture_numbers_fragments_and_shows_strobes_and_channels(play, tmp_path, radio):
    body = "if sensor.id == '0': sensor.broadcast(bytes(214))\nyield sensor.sleep(5)"
    play(body, out=tmp_path / "o", radio=radio)
    capture = b"".join(as_pcap(simulator.open_trace(tmp_path / "o")))
    fields = ("wpan.seq_no", "wpan-tap.ch_num", "wpan-tap.asn", "_ws.expert")
    command = ["tshark", "-n", "-r", "-", "-T", "fields", *(f"-e{name}" for name in fields)]
    printed = subprocess.run(command, input=capture, capture_output=True, check=True).stdout.decode()
    sequence, channel, slot, complaints = zip(
        *(line.split("\t") for line in printed.splitlines()), strict=True
    )
    copies, air = 28 if radio == "lpl" else 1, read_trace(tmp_path / "o", "air")
    assert (sequence, set(complaints)) == (("0",) * copies + ("1",) * copies, {""})
    if radio == "tsch":
        assert (list(map(int, channel)), list(map(int, slot))) == (
            air["channel"].tolist(),
            air["slot"].tolist(),
        )
