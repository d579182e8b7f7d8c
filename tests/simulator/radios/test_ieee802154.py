import numpy as np
import pytest
from scipy import stats
from support import read_trace, sized

import simulator
from simulator.network.channel import bit_error_rate, reception_rate
from simulator.radios.ieee802154 import Ieee802154

UNIT = 320e-6
BARE = {"csma": False, "acks": False}


def frame(size):
    """Code for a broadcast whose frame has so many bytes, without the PHY's 6."""
    return f"sensor.broadcast(bytes({size - 19}))"


def repeat(count, *lines, gap=0.1):
    return "\n    ".join([f"for _ in range({count}):", *lines, f"yield sensor.sleep({gap})"])


def plausible(hits, tries, chance):
    return stats.binomtest(int(hits), int(tries), chance).pvalue > 1e-3


@pytest.fixture
def air(play, tmp_path):
    def run(body, network=None, **radio):
        results = play(body, network, tmp_path / "out", radio={"kind": "ieee802154", **radio})
        return results, lambda *events: read_trace(tmp_path / "out", *events)

    return run


@pytest.fixture
def sites(tmp_path):
    """Nodes on a line, with the distances that give these decibels over the noise at the first."""

    def place(*decibels):
        metres = [0, *((-1) ** k * 10 ** ((40.4 - level) / 24) for k, level in enumerate(decibels))]
        (tmp_path / "sites.csv").write_text("x,y\n" + "".join(f"{x},0\n" for x in metres))
        return {"kind": "positions", "file": tmp_path / "sites.csv"}

    return place


FLAT = {"shadowing": 0, "asymmetry": 0}


@pytest.mark.parametrize(("size", "airtime"), [(20, 832e-6), (127, 4256e-6)])
def test_airtime_and_the_delay_on_an_idle_channel(air, size, airtime):
    _, trace = air(repeat(4000, f"if sensor.id == '0': {frame(size)}"))
    waits = trace("air")["latency"]
    assert trace("receive")["latency"] - waits == pytest.approx(airtime, abs=1e-7)
    assert (
        stats.chisquare(np.bincount(np.round((waits - 320e-6) / UNIT).astype(int), minlength=8)).pvalue > 1e-3
    )
    assert waits.mean() == pytest.approx(1440e-6, rel=0.03)


def test_a_busy_channel_is_given_up_after_five_assessments(play, tmp_path, monkeypatch):
    """With the threshold below any power, even silence is busy."""
    monkeypatch.setattr(Ieee802154, "_over_noise", lambda self, dbm: 0.0)
    results = play(repeat(2000, frame(20)), out=tmp_path / "out", radio="ieee802154")
    units = (read_trace(tmp_path / "out", "drop")["latency"] - 5 * 128e-6) / UNIT
    assert results.summary["drops"]["channel_busy"] == 4000
    assert units == pytest.approx(units.round(), abs=1e-3)
    assert units.mean() == pytest.approx(57.5, abs=1.1)
    assert units.max() <= 115


@pytest.mark.parametrize(("busy", "waits"), [(-80, True), (-70, False)])
def test_the_threshold_alone_says_whether_a_followed_frame_is_busy(air, sites, busy, waits):
    body = "yield sensor.sleep(0.003 * (sensor.id == '0'))\n" + repeat(200, frame(127))
    results, _ = air(body, sites(20), path_loss=FLAT, busy=busy)
    assert (results.summary["drops"]["half_duplex"] < 40) == waits


def test_two_nodes_that_start_together_collide_one_time_in_eight(air):
    results, _ = air(repeat(4000, frame(50)))
    assert plausible(results.summary["drops"]["half_duplex"] // 2, 4000, 1 / 8)


def test_acknowledgements_and_retries(air):
    results, trace = air(repeat(8000, "if sensor.id == '0': sensor.send('1', 1.0)"), loss=0.3)
    acks, tries = trace("ack"), np.bincount(trace("air")["message"].astype(int))[1:]
    assert plausible(results.summary["receptions"], 8000, 0.9919)
    assert plausible(np.equal(acks["cause"], None).sum(), 8000, 0.9323)
    assert (tries.max(), tries.mean()) == (4, pytest.approx(1.903, abs=0.045))
    assert len(set(trace("receive")["message"])) == results.summary["receptions"]
    assert results.summary["radio"] == {"frames_on_air": tries.sum(), "acks": len(acks["time"])}


def test_a_long_message_needs_all_its_fragments(air):
    results, trace = air(repeat(6000, "if sensor.id == '0': sensor.broadcast(bytes(792))", gap=0.2), loss=0.3)
    assert results.summary["radio"]["frames_on_air"] == 8 * 6000
    assert trace("air")["bytes"].max() == 133
    assert plausible(results.summary["receptions"], 6000, 0.7**8)


def test_the_queue_is_finite_and_keeps_its_order(air):
    body = "for k in range(20 * (sensor.id == '0')): sensor.send('1', k)\nyield sensor.sleep(1)\n"
    results, _ = air(body + "sensor.log(*(message.value for message in sensor.unread()))", queue=5)
    assert results.log["text"][1] == "0 1 2 3 4"
    assert results.summary["drops"]["queue_full"] == 15


@pytest.mark.parametrize("decibels", [-2, -1, 0])
def test_noise_alone_follows_the_error_curve(air, sites, decibels):
    results, _ = air(repeat(4000, f"if sensor.id == '1': {frame(50)}"), sites(decibels), path_loss=FLAT)
    assert plausible(results.summary["receptions"], 4000, reception_rate(decibels, 50))
    assert results.summary["receptions"] + results.summary["drops"]["weak_link"] == 4000


def overlap(air, network, offset, **radio):
    """Node 2 starts so long after node 1. Returns how many of each one's 2,000 frames reach node 0."""
    body = f"yield sensor.sleep({offset} * (sensor.id == '2'))\n" + repeat(
        2000, f"if sensor.id != '0': {frame(50)}"
    )
    links = air(body, network, path_loss=FLAT, **BARE, **radio)[0].links
    return links["received"][links["target"] == "0"].tolist()


def test_interference_counts_as_noise_piece_by_piece(air, sites):
    first, second = overlap(air, sites(30, 31), 28 * 32e-6, capture=-100)
    assert plausible(first, 2000, (1 - bit_error_rate(10**3 / (1 + 10**3.1))) ** (8 * 28))
    assert second == 0  # first come, first served


def test_an_equal_frame_does_little_harm_unless_capture_is_asked(air, sites):
    assert plausible(overlap(air, sites(35, 35), 1e-5, capture=-100)[0], 2000, 0.9374)


@pytest.mark.parametrize(
    ("levels", "offset", "radio", "received"),
    [
        ((30, 30), 1e-5, {}, [0, 0]),
        ((30, 20), 1e-5, {}, [2000, 0]),
        ((20, 35), 1e-3, {}, [0, 0]),
        ((30, 20), 1e-3, {"collisions": "destructive"}, [0, 0]),
        ((30, 30), 1e-3, {"collisions": "none"}, [2000, 2000]),
        ((30, 30), 56 * 32e-6, {"collisions": "destructive"}, [2000, 2000]),
    ],
)
def test_capture_and_the_collision_modes(air, sites, levels, offset, radio, received):
    assert overlap(air, sites(*levels), offset, **radio) == received


def test_a_frame_too_weak_to_decode_still_interferes(air, sites):
    sinr = 1 / (1 + 10**-0.6)
    assert plausible(overlap(air, sites(0, -6), 1e-5)[0], 2000, (1 - bit_error_rate(sinr)) ** 400)


STAR = {"kind": "networkx", "generator": "star_graph", "args": [200]}
TIME = 26 * 32e-6


@pytest.mark.parametrize("load", [0.1, 0.5, 1, 2])
@pytest.mark.parametrize("slotted", [False, True])
def test_aloha(play, load, slotted):
    body = f"""
        time = 0
        while sensor.id != "0" and (time := time + sensor.rng.exponential(200 / {load})) < 10_000:
            yield sensor.sleep(max((np.ceil(time) if {slotted} else time) * {TIME} - sensor.now, 0))
            {frame(20)}
        yield sensor.sleep(0.1)
    """
    results = play(body, STAR, radio={"kind": "ieee802154", "collisions": "destructive", **BARE})
    expected = load * np.exp(-load * (1 if slotted else 2))
    assert results.summary["receptions"] / 10_000 == pytest.approx(
        expected, abs=4 * (expected / 10_000) ** 0.5
    )


def test_slotted_senders_of_a_fixed_chance(play):
    body = repeat(10_000, f"if sensor.id != '0' and sensor.rng.random() < 0.2: {frame(20)}", gap=0.01)
    results = play(
        body, STAR | {"args": [5]}, radio={"kind": "ieee802154", "collisions": "destructive", **BARE}
    )
    assert plausible(results.summary["receptions"], 10_000, 5 * 0.2 * 0.8**4)


@pytest.mark.parametrize("nodes", [{"kind": "average", "dimension": 12}, {"kind": "size", "samples": 200}])
def test_long_vectors_travel_in_whole_frames_at_a_pace_that_fits(tmp_path, nodes):
    scenario = {"network": sized("complete", 12), "radio": "ieee802154", "nodes": nodes}
    scenario["consensus"] = {"average": "flow-updating"}  # whose frames are always full
    summary = simulator.run(scenario, out=tmp_path, trace=True, plots=False).summary
    sends = read_trace(tmp_path, "send")
    assert summary["status"] == "converged"
    assert sends["bytes"].max() <= 133
    assert len(set(sends["slice"])) > 10
    early = sends["time"] < np.quantile(sends["time"], 0.3)
    assert 0.14 < sends["bytes"][early].sum() * 32e-6 / sends["time"][early].max() < 0.22


def test_slices_keep_sets_whole(play):
    body = "sensor.report(estimate=(yield sensor.maximum(np.arange(5) * 100 + int(sensor.id), keep=6)))"
    results = play(body, sized("ring", 9), radio="ieee802154")
    assert (results.reported("estimate") == np.arange(5)[:, None] * 100 + np.arange(8, 2, -1)).all()
