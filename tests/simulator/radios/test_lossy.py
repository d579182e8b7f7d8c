import re

import numpy as np
import pytest
from pyarrow import parquet
from scipy import stats
from support import ROOT, read_trace, sized

import simulator

CAUSES = ("loss", "weak_link", "not_neighbour", "not_started", "stale")


def flood(folder, radio, network=None, seconds=2000):
    scenario = {"network": network or sized("complete", 5), "radio": radio, "nodes": "max"}
    scenario["consensus"] = {"period": 1}
    results = simulator.run(
        scenario, {"consensus.stop": "never", "time_limit": seconds}, out=folder, trace=True, plots=False
    )
    return results, read_trace(folder, "send", "receive", "drop")


def test_each_receiver_loses_independently(tmp_path):
    _, trace = flood(tmp_path, {"loss": 0.3})
    received = np.bincount(trace["message"][trace["event"] == "receive"])[1:]
    expected = stats.binom.pmf(range(5), 4, 0.3) * len(received)
    assert stats.chisquare(np.bincount(4 - received), expected).pvalue > 1e-3


def test_quality_multiplies_the_chance_of_delivery(tmp_path):
    (tmp_path / "links.txt").write_text("a b 0.5\nb a 0.9\n")
    network = {"kind": "links", "file": tmp_path / "links.txt", "quality": 3, "directed": True}
    links = flood(tmp_path / "out", {"loss": 0.2}, network, 20_000)[0].links
    for sent, received, chance in zip(links["sent"], links["received"], (0.4, 0.72), strict=True):
        assert stats.binomtest(received, sent, chance).pvalue > 1e-3


@pytest.mark.parametrize(
    ("radio", "law"),
    [
        ({"delay": "2 ms", "jitter": "1 ms"}, stats.uniform(0.002, 0.001)),
        ({"delay": {"kind": "exponential", "mean": "3 s"}}, stats.expon(scale=3)),
    ],
)
def test_delays_follow_their_law_and_ticks_are_poisson(tmp_path, radio, law):
    _, trace = flood(tmp_path, radio, sized("line", 2))
    sent, heard = trace["event"] == "send", trace["event"] == "receive"
    delays = trace["time"][heard] - trace["time"][sent][trace["message"][heard] - 1]
    assert stats.kstest(delays, law.cdf).pvalue > 1e-3
    assert stats.kstest(np.diff(trace["time"][sent & (trace["source"] == "0")]), "expon").pvalue > 1e-3
    assert (np.diff(trace["time"]) >= 0).all()


@pytest.mark.parametrize(
    ("nodes", "protocol", "size"),
    [
        ({"kind": "max"}, "push-sum", 17 + 8 + 8),
        ({"kind": "max", "dimension": 40}, "push-sum", 3 * 17 + 8 + 320),
        ({"kind": "average"}, "push-sum", 17 + 8 + 4 + 16),
        ({"kind": "average"}, "flow-updating", 17 + 8 + 16 + 2 * (4 + 16)),
    ],
)
def test_bytes_are_those_a_frame_carries(nodes, protocol, size):
    consensus = {"average": protocol, "stop": 10}
    summary = simulator.run({"network": sized("ring", 5), "consensus": consensus, "nodes": nodes}).summary
    assert summary["bytes"] == size * summary["transmissions"] > 0


def test_the_rounds_rule_pays_for_its_fields(tmp_path):
    scenario = {"network": sized("ring", 5), "nodes": "average"}
    simulator.run(scenario, out=tmp_path, trace=True, plots=False)
    data, final = 8 + 2 * (4 + 16) + 4, 8 + 8
    assert set(read_trace(tmp_path, "send")["bytes"]) == {17 + data, 17 + data + 16, 17 + final}


def test_nothing_vanishes(play, tmp_path):
    rng = np.random.default_rng(1)
    rows = [f"{i} {j} {rng.uniform():.2f}" for i in range(12) for j in range(12) if rng.random() < 0.7]
    (tmp_path / "links.txt").write_text("\n".join(rows))
    body = """
        yield sensor.sleep(sensor.rng.uniform(0, 10))
        yield sensor.average(1.0) & sensor.maximum(2.0, rounds=2)
        while True:
            sensor.broadcast("hello")
            if message := (yield sensor.receive(timeout=0.5)):
                sensor.send(message.sender, "back")
            yield sensor.sleep(1)
    """
    network = {"kind": "links", "file": tmp_path / "links.txt", "quality": 3, "directed": True}
    radio = {"loss": 0.2, "jitter": 2}
    results = play(body, network, tmp_path / "out", radio=radio, time_limit=1000)
    links, summary, trace = results.links, results.summary, read_trace(tmp_path / "out")

    assert min(*map(summary["drops"].get, CAUSES), summary["in_flight"], (links["quality"] == 0).sum()) > 0
    assert (
        links["sent"] == links["received"] + sum(links[cause] for cause in CAUSES) + links["in_flight"]
    ).all()
    sends = trace["event"] == "send"
    assert (sends.sum(), trace["bytes"][sends].sum()) == (summary["transmissions"], summary["bytes"])
    assert (trace["event"] == "receive").sum() == summary["receptions"] == results.nodes["received"].sum()
    assert {cause: (trace["cause"] == cause).sum() for cause in summary["drops"]} == summary["drops"]
    assert results.nodes["sent"].tolist() == [
        (sends & (trace["source"] == n)).sum() for n in results.nodes["id"]
    ]
    broadcast = np.equal(trace["target"], None)
    for row, (source, target) in enumerate(zip(links["source"], links["target"], strict=True)):
        mine = (trace["source"] == source) & (
            (trace["target"] == target) | broadcast & (links["quality"][row] > 0)
        )
        assert (mine & sends).sum() == links["sent"][row]
        assert (mine & (trace["event"] == "receive")).sum() == links["received"][row]
        assert [(mine & (trace["cause"] == c)).sum() for c in CAUSES] == [links[c][row] for c in CAUSES]


def test_a_long_trace_streams_in_row_groups_and_pools_grow(tmp_path):
    results, trace = flood(tmp_path, {"delay": "20 s"}, sized("geometric", 200), 250)
    assert parquet.ParquetFile(tmp_path / "trace.parquet").num_row_groups > 1
    assert len(trace["time"]) == results.summary["transmissions"] + results.summary["receptions"]
    assert results.summary["in_flight"] == pytest.approx(20 * 200 * 12, rel=0.1)
    assert results.metrics["estimate"] == results.metrics["truth"]


def test_loss_grows_with_distance_as_in_cooja(tmp_path):
    (tmp_path / "sites.csv").write_text("id,x,y\na,0,0\nb,25,0\nc,75,0\n")
    network = {"kind": "positions", "file": tmp_path / "sites.csv", "range": 50}
    links = flood(tmp_path / "out", {"edge_loss": 0.5}, network, 20_000)[0].links
    for sent, received, chance in zip(
        links["sent"], links["received"], (0.875, 0.875, 0.5, 0.5), strict=True
    ):
        assert stats.binomtest(received, sent, chance).pvalue > 1e-3
    with pytest.raises(simulator.InputError, match="edge_loss: this network has no positions"):
        flood(tmp_path / "other", {"edge_loss": 0.5}, sized("regular", 10))


def test_bursts_follow_the_gilbert_elliott_chain(play, tmp_path):
    """One frame a second on a chain that, seen so, has a = 0.05 and b = 0.2."""
    rate = -np.log(0.75)
    radio = {"kind": "bursty", "good": 1 / (0.2 * rate), "bad": 1 / (0.8 * rate)}
    body = "for _ in range(50_000):\n    sensor.broadcast(None)\n    yield sensor.sleep(1)"
    play(body, out=tmp_path / "out", radio=radio)
    trace = read_trace(tmp_path / "out", "receive", "drop")
    lost, other = ((trace["cause"] == "burst")[trace["source"] == node] for node in "01")
    assert lost.mean() == pytest.approx(0.2, abs=4 * (7 * 0.16 / 50_000) ** 0.5)
    assert lost.sum() / (np.diff(lost.astype(int)) == 1).sum() == pytest.approx(5, rel=0.08)
    for lag in (1, 2, 5):
        assert np.corrcoef(lost[lag:], lost[:-lag])[0, 1] == pytest.approx(0.75**lag, abs=0.03)
    assert lost.reshape(-1, 200).mean(axis=1).var() / (0.16 / 200) == pytest.approx(7, rel=0.3)
    assert abs(np.corrcoef(lost, other)[0, 1]) < 0.04


def test_bursts_start_from_the_stationary_law(play):
    results = play("sensor.broadcast(None)\nyield sensor.sleep(1)", sized("complete", 100), radio="bursty")
    assert stats.binomtest(results.summary["drops"]["burst"], 9900, 0.2).pvalue > 1e-3


PAGE = (ROOT / "docs/radios.md").read_text("utf-8")
OWN_RADIO = "\n" + re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0].replace("EveryThird", "Mine")


def test_a_sleeping_radio_of_ones_own(plugin):
    source = "\n" + re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1].replace("Napping", "Mine")
    scenario = {"network": sized("geometric", 20), "nodes": "max", "consensus": {"period": 10}}
    summary = simulator.run(scenario, {"radio": plugin(source)}).summary
    assert summary["status"] == "converged"
    sending = 0.5 * summary["transmissions"] / 20 / summary["sim_time"]
    assert summary["duty_cycle"] == pytest.approx(0.01 + sending)


def test_a_radio_of_ones_own(plugin):
    scenario = {"network": sized("geometric", 20), "nodes": "average"}
    summary = simulator.run(scenario, {"radio": plugin(OWN_RADIO)}).summary
    assert summary["status"] == "converged"
    assert summary["drops"]["loss"] == (summary["receptions"] + summary["drops"]["loss"]) // 3
    with pytest.raises(simulator.PluginError, match=r"mine.py:\d+: IndexError.*Mine radio"):
        simulator.run(scenario, {"radio": plugin(OWN_RADIO.replace("radio[0] += 1", "radio[1] += 1"))})
