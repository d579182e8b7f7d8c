"""Against the closed forms of TSCH, the charges measured on a CC2650, and TSCH-Sim's results."""

import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, SHARED, load, needs_shared, read_trace, sized

import simulator
from simulator.radios.cells import own_cells
from simulator.radios.tsch import SEQUENCE
from simulator.simulation.stages import prepare

F = 4.256e-3
MINIMAL, ORCHESTRA = ({"kind": "tsch", "schedule": name} for name in ("minimal", "orchestra"))


def often(count, line, gap=2):
    return f"for _ in range({count}):\n    if sensor.id == '0': {line}\n    yield sensor.sleep({gap})"


@pytest.mark.parametrize(
    ("radio", "duty_cycle", "days"),
    [(MINIMAL, 0.03143, 94), (ORCHESTRA, 0.01962, 143), ("tsch", 0.02614, 111)],
)
def test_idle_duty_cycles_and_lifetimes(play, radio, duty_cycle, days):
    summary = play("yield sensor.sleep(1000)", sized("regular", 40, degree=12), radio=radio).summary
    assert summary["duty_cycle"] == pytest.approx(duty_cycle, abs=5e-6)
    assert summary["lifetime"]["projected"]["half_dead"] / 86_400 == pytest.approx(days, abs=0.6)
    assert summary["radio"]["joining_joules"] == pytest.approx(20, abs=0.5)
    assert ("synchronised" in summary["given"], "cells" in summary["given"]) == (True, radio == "tsch")


def slot_costs(play, payload, **keys):
    """The duty cycle's seconds and the microcoulombs of each kind of slot, by difference from an idle run."""

    def run(line):
        nodes = play(
            often(100, line, 0.7), radio=MINIMAL | {"power": keys.get("power", 0)}, energy=energy
        ).nodes
        return np.array([nodes["duty_cycle"] * 70, nodes["joules"] / 3.3 * 1e6]).T

    energy = {"mote": "cc2650", "asleep": 0}
    idle = run("pass")
    slot = idle[0] / 1000
    send, receive = (run(f"sensor.broadcast(bytes({payload - 8}))") - idle) / 100 + slot
    asked, acked = (run(f"sensor.send('1', bytes({payload - 12}))") - idle) / 100 + slot
    return {
        "idle": slot,
        "receive": receive,
        "receive_and_ack": acked,
        "send": send,
        "send_and_hear_ack": asked,
    }


def test_the_radio_is_on_for_each_slots_own_time(play):
    seconds = [cost[0] for cost in slot_costs(play, 116).values()]
    assert seconds == pytest.approx([2.2e-3, 1.1e-3 + F, 1.9e-3 + F, F, F + 1e-3])


@needs_shared
def test_slots_cost_within_30_percent_of_a_measured_cc2650(play):
    fits = np.genfromtxt(
        SHARED / "data/hardware/cc2650-slot-charge.csv", delimiter=",", dtype=None, names=True
    )
    measured = {str(name): fixed + 125 * each for name, each, fixed in fits} | {"idle": fits[0][2]}
    ours = {name: cost[1] for name, cost in slot_costs(play, 116, power=5).items()}
    print(ours, measured)
    assert ours == pytest.approx(measured, rel=0.3)


def test_a_shared_cell_delivers_when_no_one_else_sends(play):
    body = """
        for _ in range(3000):
            if sensor.rng.random() < 0.1: sensor.broadcast(1)
            yield sensor.sleep(0.07)
    """
    results = play(body, sized("regular", 12, degree=4), radio=MINIMAL | {"loss": 0.1})
    share = results.summary["receptions"] / results.links["sent"].sum()
    assert share == pytest.approx(0.9 * 0.9**4, abs=0.02)


def test_cells_hop_over_the_sequence(play, tmp_path):
    play(often(64, "sensor.broadcast(1)", 0.07), out=tmp_path / "o", radio=MINIMAL)
    air = read_trace(tmp_path / "o", "air")
    assert air["slot"].tolist() == list(range(0, 7 * 64, 7))
    assert air["channel"].tolist() == [SEQUENCE[slot % 16] for slot in air["slot"]]
    assert air["time"] == pytest.approx(air["slot"] * 0.01 + 2.12e-3)


def test_a_backoff_window_doubles_in_a_shared_cell(play, tmp_path):
    results = play(often(400, "sensor.send('1', 1)", 20), out=tmp_path / "o", radio=MINIMAL | {"loss": 1})
    skipped = np.diff(read_trace(tmp_path / "o", "air")["slot"].reshape(400, 8)) // 7 - 1
    assert skipped.max(axis=0).tolist() == [3, 7, 15, 31, 31, 31, 31]
    assert (skipped.min(), results.summary["drops"]["loss"]) == (0, 400)


@given(st.integers(2, 60), st.integers(2, 12), st.integers(1, 20), st.integers(0, 100))
def test_no_two_nodes_within_two_hops_share_a_slot(size, degree, slots, seed):
    network = prepare(
        load(
            {
                "network": sized("geometric", size, degree=degree, connected=False),
                "nodes": "max",
                "seed": seed,
            }
        )
    )[0]
    cells, near = own_cells(network, slots, 16), np.eye(size)
    near[network.source, network.target] = 1
    assert ((near @ near > 0) & (cells.slot[:, None] == cells.slot) == np.eye(size)).all()
    assert cells.slot.max() < cells.length >= slots and cells.length % 2
    assert max(Counter(zip(cells.slot, cells.rank, strict=True)).values()) == 1


@pytest.mark.parametrize(("period", "cycles"), [("auto", 1), (5, 5)])
def test_a_node_ticks_in_its_own_cells_and_none_collide(tmp_path, period, cycles):
    scenario = {"network": sized("grid", 25), "radio": "tsch", "nodes": "max"}
    scenario["consensus"] = {"stop": 200, "period": period}
    results = simulator.run(scenario, out=tmp_path, trace=True, plots=False)
    air = read_trace(tmp_path, "air")
    assert {*np.diff(air["slot"][air["source"] == "7"])} == {101 * cycles}
    assert air["latency"] == pytest.approx(2.12e-3, abs=1e-6)
    assert not any(results.summary["drops"].values())


def test_each_channel_of_a_trace_has_its_own_quality(play, tmp_path):
    def rows(time, good):
        pairs = (("a", "b"), ("b", "a"))
        return [
            f"2024-01-01 {time},{a},{b},{c},-70,{0.9 if c == good else 0.3},100"
            for c in (11, 12)
            for a, b in pairs
        ]

    lines = ["datetime,src,dst,channel,mean_rssi,pdr,tx_count", *rows("00:00:00", 11), *rows("00:10:00", 12)]
    (tmp_path / "trace.k7").write_text("\n".join(lines))
    body = often(4000, "sensor.broadcast(1)", 0.3).replace("'0'", "'a'")
    network = {"kind": "k7", "file": tmp_path / "trace.k7"}
    play(body, network, tmp_path / "o", radio=MINIMAL | {"channels": [11, 12]}, beacons={"interval": "9 h"})
    air, arrived = read_trace(tmp_path / "o", "air"), read_trace(tmp_path / "o", "receive")["message"]
    good = (air["channel"] == 11) == (air["time"] < 600)
    for sent, chance in ((air["message"][good], 0.9), (air["message"][~good], 0.3)):
        assert stats.binomtest(int(np.isin(sent, arrived).sum()), len(sent), chance).pvalue > 1e-3


@pytest.mark.parametrize(("consensus", "most"), [({}, 3), ({"average": "echo-tree"}, 0.5)])
def test_the_joules_of_one_average(consensus, most):
    scenario = {
        "network": sized("geometric", 100),
        "radio": "tsch",
        "nodes": "average",
        "consensus": consensus,
    }
    for run in range(3):
        summary = simulator.run(scenario, run=run).summary
        print(summary["joules"]["total"] / 100)
        assert (summary["status"], summary["joules"]["total"] / 100 <= most) == ("converged", True)


def test_a_slotframe_that_would_not_hop_is_refused():
    with pytest.raises(simulator.InputError, match=r"radio\.slots: 8 shares a factor with 16"):
        load({"network": sized("ring", 3), "nodes": "max", "radio": MINIMAL | {"slots": 8}})


# Delivery, mean delay and duty cycle in TSCH-Sim, at its commit 20890b2be.
PEER = [(0.749, 0.030, 0.03785), (0.734, 0.030, 0.03848), (0.9575, 0.905, 0.02008), (0.974, 2.37, 0.01977)]


@pytest.mark.parametrize("which", [0, 2, *(pytest.param(k, marks=pytest.mark.verify) for k in (1, 3))])
def test_agreement_with_tsch_sim(tmp_path, monkeypatch, which):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    import tsch

    ours = tsch.ours(tsch.WORKLOADS[which], tmp_path, compiled=False)
    delivery, delay, duty_cycle = PEER[which]
    assert ours.delivery == pytest.approx(delivery, abs=0.015)
    assert ours.delay == pytest.approx(delay, rel=0.05)
    assert ours.duty_cycle == pytest.approx(duty_cycle, rel=0.01)
