"""The sink against numpy, and its frames against the depths of the tree."""

import networkx
import numpy as np
import pytest
from pyarrow import parquet
from support import load, sized

import simulator
from simulator.simulation.stages import prepare

BOTH = {"average": "sink", "extremes": "sink"}


def collect(network, nodes="average", consensus=BOTH, out=None, **keys):
    """The results, and the readings."""
    scenario = {"network": network, "nodes": nodes, "consensus": consensus, **keys}
    return simulator.run(scenario, out=out, plots=False), prepare(load(scenario))[1].readings


def readings_sent(folder):
    """Those frames with one addressee that are longer than a confirmation."""
    rows = parquet.read_table(folder / "trace.parquet").to_pylist()
    sizes = np.array([row["bytes"] for row in rows if row["event"] == "send" and row["target"]])
    return np.count_nonzero(sizes > sizes.min())


@pytest.mark.parametrize("sink", [0, 5, 10])
def test_without_loss_each_reading_takes_a_shortest_path_once(tmp_path, sink):
    consensus = {"average": {"kind": "sink", "node": sink}}
    results, readings = collect(sized("line", 11), consensus=consensus, out=tmp_path / "out", trace={})
    depths = sum(networkx.shortest_path_length(networkx.path_graph(11), sink).values())
    assert readings_sent(tmp_path / "out") == depths
    assert results.summary["given"]["sinks"] == [str(sink)]
    assert np.allclose(results.reported("estimate"), readings.mean(), rtol=1e-14)


def test_two_good_hops_are_preferred_to_a_poor_one(tmp_path):
    (tmp_path / "links.csv").write_text("source,target,quality\na,b,1\nb,c,1\na,c,0.3\n")
    for run in range(5):
        links = collect({"kind": "links", "file": tmp_path / "links.csv"}, run=run)[0].links
        sent = dict(zip(zip(links["source"], links["target"], strict=True), links["sent"], strict=True))
        assert sent["c", "b"] == sent["c", "a"] + 1  # broadcasts count on both


def test_full_queues_and_late_copies_lose_and_double_nothing():
    radio = {"loss": 0.5, "delay": {"kind": "exponential", "mean": 0.5}}
    for run in range(3):
        results, readings = collect(sized("line", 60), radio=radio, run=run)
        assert np.allclose(results.reported("estimate"), readings.mean(), rtol=1e-14)


def test_each_group_has_a_sink_and_both_protocols_share_the_named_one(tmp_path):
    (tmp_path / "links.txt").write_text("a b\nb c\nd e\n")
    consensus = {"average": {"kind": "sink", "node": "c"}, "extremes": "sink"}
    results, readings = collect({"kind": "links", "file": tmp_path / "links.txt"}, "max", consensus)
    assert (results.status, results.summary["given"]["sinks"]) == ("split", ["c", "d"])
    assert results.reported("estimate").tolist() == [readings[:3].max()] * 3 + [readings[3:].max()] * 2


def test_an_unknown_sink_is_refused():
    with pytest.raises(simulator.InputError, match=r"consensus.extremes.node.*no node is called '9'"):
        collect(sized("ring", 4), consensus={"extremes": {"kind": "sink", "node": 9}})


@pytest.mark.parametrize("nodes", ["average", "max"])
@pytest.mark.parametrize(
    ("changes", "gone"),
    [
        ([{"at": 2, "crash": [1, 7]}], [1, 7]),
        ([{"at": 2, "crash": [0]}], [0]),  # the sink
        ([{"at": 2, "crash": [0], "lasting": 3}], []),
        ([{"at": 2, "crash": [1], "lasting": 0.1}], []),
        ([{"at": 2, "cut": [[0, 1]]}], []),
        ([{"at": 1, "join": [5]}], []),
    ],
)
def test_the_result_is_that_of_the_survivors(nodes, changes, gone):
    for run in range(5):
        results, readings = collect(sized("grid", 25), nodes, changes=changes, radio={"loss": 0.2}, run=run)
        left = np.delete(readings, gone)
        assert results.status == "converged"
        expected = left.mean() if nodes == "average" else left.max()
        assert np.allclose(np.delete(results.reported("estimate"), gone), expected, rtol=1e-14)


def test_nodes_that_are_cut_off_choose_a_stand_in():
    results, readings = collect(sized("line", 7), changes=[{"at": 1, "crash": [3]}])
    assert results.status == "split"
    assert np.allclose(results.reported("estimate")[[0, 6]], [readings[:3].mean(), readings[4:].mean()])


@pytest.mark.parametrize("absent", [0, 2])
def test_a_node_that_skips_the_phase_is_not_waited_for(play, absent):
    body = """
        if sensor.newcomer:
            sensor.skip_phases(1)
        else:
            yield sensor.sleep(60)
            sensor.report(mean=(yield sensor.average(int(sensor.id))))
    """
    results = play(body, sized("ring", 5), consensus=BOTH, changes=[{"at": 1, "join": [absent]}])
    assert np.allclose(np.delete(results.reported("mean"), absent), (10 - absent) / 4)
