import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load, read_trace, repeatable_files, simulate, sized

import simulator

RADIOS = ["lossy", "bursty", "ieee802154", "lpl", "tsch", {"kind": "tsch", "schedule": "orchestra"}]
WIDE = {"network": sized("geometric", 20), "nodes": {"kind": "average", "dimension": 2000}}
FLOWS = {"consensus": {"average": "flow-updating"}}
FOR_EVER = {"time_limit": 1e9}


def seconds(nodes):
    """By state, from the default powers."""
    return (
        nodes["joules_sending"] / 0.05742,
        nodes["joules_listening"] / 0.062,
        nodes["joules_asleep"] / 0.18e-3,
    )


@pytest.mark.parametrize("radio", RADIOS)
def test_seconds_add_up_to_uptime_however_much_is_sent(play, radio):
    body = """
        while True:
            sensor.broadcast(bytes(int(sensor.rng.integers(9000))))
            sensor.send("1" if sensor.id == "0" else "0", 1.0)
            yield sensor.sleep(0.05)
    """
    changes = [{"at": 3, "crash": ["2"], "lasting": 4}, {"at": 11, "join": ["3"]}]
    nodes = play(body, sized("complete", 4), radio=radio, changes=changes, time_limit=20).nodes
    sending, listening, asleep = seconds(nodes)
    assert sending + listening + asleep == pytest.approx([20, 20, 16, 9])
    assert min(sending.min(), listening.min(), asleep.min()) >= 0
    assert nodes["duty_cycle"] == pytest.approx((sending + listening) / [20, 20, 16, 9])


def test_no_more_airtime_is_billed_than_has_passed():
    results = simulator.run(WIDE | FLOWS)
    assert results.status == "converged"
    assert results.nodes["joules"].max() <= 0.068 * results.summary["sim_time"]


def test_nodes_that_send_without_pause_die_on_time():
    results = simulator.run(WIDE | FLOWS | {"energy": {"battery": 5}})
    assert results.nodes["joules"] == pytest.approx(5, abs=1e-5)
    assert (results.nodes["died_at"] >= 5 / 0.068).all() and (results.nodes["died_at"] <= 5 / 0.06342).all()


@pytest.mark.parametrize("radio", RADIOS)
def test_a_node_dies_when_its_battery_is_empty_and_can_watch_it(play, radio):
    body = """
        while True:
            sensor.report(left=sensor.battery, at=sensor.now)
            for _ in range(5): sensor.broadcast(bytes(100))
            yield sensor.sleep(sensor.rng.exponential(9))
    """
    results = play(body, sized("complete", 3), radio=radio, energy={"battery": 2}, **FOR_EVER)
    assert results.nodes["joules"] == pytest.approx(2, abs=1e-5)
    assert sum(seconds(results.nodes)) == pytest.approx(results.nodes["died_at"])
    left = results.reports["left"][results.reports["id"] == "0"]
    assert left[0] == 2 and (np.diff(left) < 0).all() and left[-1] > 0


@pytest.mark.parametrize(("radio", "awake"), [("lossy", 1), ("lpl", 0.00512), ("tsch", 4 * 0.22 / 101)])
def test_an_idle_network_sends_nothing_and_lives_as_the_closed_form_says(play, radio, awake):
    keys = {"radio": radio, "energy": {"battery": 18_720}, **FOR_EVER}
    summary = play("yield sensor.sleep(1e10)", sized("regular", 50, degree=4), **keys).summary
    assert summary["transmissions"] == 0
    life = 18_720 / (awake * 0.068 + (1 - awake) * 0.18e-3)
    assert (summary["lifetime"]["first_death"], summary["sim_time"]) == pytest.approx((life, life), rel=1e-7)


@settings(max_examples=15)
@given(st.integers(2, 25), st.integers(0, 1000))
def test_lifetimes_agree_with_a_search_after_each_death(size, seed):
    scenario = {"network": sized("geometric", size, degree=4, connected=False), "nodes": "max", "seed": seed}
    scenario |= {"energy": {"battery": [1, 9]}, "consensus": {"stop": "never", "period": 1e5}}
    whole, early = (
        simulator.run(scenario, time_limit) for time_limit in ({"time_limit": 999}, {"time_limit": 5})
    )
    deaths, links = dict(zip(whole.nodes["id"], whole.nodes["died_at"], strict=True)), whole.links
    graph = nx.Graph(zip(links["source"], links["target"], strict=True))
    groups, times = list(nx.connected_components(graph)), sorted(deaths.values())

    def is_split(time):
        left = ([node for node in group if deaths[node] > time] for group in groups)
        return any(nodes and not nx.is_connected(graph.subgraph(nodes)) for nodes in left)

    expected = {
        "first_death": times[0],
        "half_dead": times[(size - 1) // 2],
        "split": next(filter(is_split, times), None),
    }
    assert {name: whole.summary["lifetime"][name] for name in expected} == expected
    for name, time in expected.items():
        assert early.summary["lifetime"]["projected"][name] == (time and pytest.approx(time, rel=1e-3))
    assert (early.summary["lifetime"]["first_death"], early.summary["lifetime"]["dead"]) == (None, 0)


def test_the_chattiest_network_dies_first_on_a_sleeping_radio(play):
    def life(gap):
        body = f"while True:\n    sensor.broadcast(1)\n    yield sensor.sleep(sensor.rng.exponential({gap}))"
        return play(body, radio="lpl", energy={"battery": 5}, **FOR_EVER).summary["lifetime"]["first_death"]

    assert life(3) < life(30) / 3


@pytest.mark.parametrize("radio", ["lossy", "ieee802154", "lpl", "tsch"])
def test_survivors_find_that_a_neighbour_is_flat_and_agree(radio, tmp_path):
    mains = [str(node) for node in range(20) if node != 7]
    energy = {"battery": {"lpl": 0.1, "tsch": 0.02}.get(radio, 0.5), "mains": mains}
    scenario = {
        "network": sized("geometric", 20, degree=8),
        "nodes": "average",
        "radio": radio,
        "energy": energy,
    }
    results = simulator.run(scenario, out=tmp_path, trace=True, plots=False)
    assert (results.status, results.summary["groups"]) == ("converged", [19])
    assert set(read_trace(tmp_path, "neighbour_lost")["target"]) == {"7"}
    assert np.isfinite(results.nodes["died_at"]).tolist() == [node == 7 for node in range(20)]


def test_a_silent_neighbour_that_lives_is_kept(play):
    body = """
        for _ in range(3000):
            if sensor.id == "0": sensor.broadcast(1)
            yield sensor.sleep(1)
        sensor.report(known=len(sensor.neighbours))
    """
    results = play(body, radio={"loss": 0.5}, energy={"battery": 1e4})
    assert results.nodes["known"].tolist() == [1, 1]
    assert 0 < results.nodes["sent"][1] < 500


def test_metrics_survive_the_last_death(plugin, tmp_path):
    source = """
        class Mine(Behaviour):
            def run(self, sensor):
                while True:
                    sensor.report(duty_cycle=int(sensor.now))
                    yield sensor.sleep(1)
            def score(self, group):
                return Score(metrics={"seconds": group.reported("duty_cycle").sum()})
    """
    scenario = {"network": sized("ring", 3), "nodes": plugin(source), "energy": {"battery": 0.7}}
    results = simulator.run(scenario, out=tmp_path / "out")
    assert (results.metrics["seconds"], results.summary["groups"]) == (30, [])
    assert (results.nodes["duty_cycle"][0], results.nodes["duty_cycle_simulated"][0]) == (10, 1)
    assert {"living-nodes.png", "energy-map.png"} <= {path.name for path in results.folder.iterdir()}


@pytest.mark.parametrize("nodes", ["average", "max", "size", "parametric", "field", "delay"])
def test_every_behaviour_has_a_verdict_when_all_die_early(nodes):
    results = simulator.run({"network": sized("ring", 4), "nodes": nodes, "energy": {"battery": 0.1}})
    assert (results.status, results.summary["lifetime"]["dead"]) == ("inexact", 4)


@pytest.mark.parametrize(
    ("mote", "awake", "asleep"),
    [("tmote-sky", 21.8, 54.5e-3), ("cc2538", 33, 1.3e-3), ("cc2650", 8.83, 1e-3), ("nrf52840", 7.9, 1.5e-3)],
)
def test_a_motes_currents_apply_unless_a_key_overrides_them(play, mote, awake, asleep):
    def milliamperes(**energy):
        return play("yield sensor.sleep(1000)", radio="lpl", energy=energy).nodes["joules"][0] / 3.3

    assert milliamperes(mote=mote) == pytest.approx(0.00512 * awake + 0.99488 * asleep)
    assert milliamperes(mote=mote, asleep=0) == pytest.approx(0.00512 * awake)


@pytest.mark.parametrize("radio", ["lpl", "tsch"])
def test_interpreted_radios_give_the_same_bytes(tmp_path, radio):
    (tmp_path / "s.yaml").write_text(
        f"network: {{kind: ring, size: 6}}\nnodes: max\nradio: {radio}\nenergy: {{battery: [0.002, 0.1]}}"
    )
    for flag in "01":
        simulate("s.yaml", "--out", flag, "--trace", "--no-plots", cwd=tmp_path, NUMBA_DISABLE_JIT=flag)
    assert repeatable_files(tmp_path / "0") == repeatable_files(tmp_path / "1")


def test_the_mote_limits_the_power_and_mains_must_name_nodes():
    scenario = {"network": sized("ring", 3), "nodes": "max", "radio": {"kind": "lpl", "power": 6}}
    load(scenario | {"energy": {"mote": "cc2538"}})
    with pytest.raises(simulator.InputError, match=r"cc2650 sends at most 5 dBm.*cc2538 or nrf52840"):
        load(scenario | {"energy": {"mote": "cc2650"}})
    with pytest.raises(simulator.InputError, match=r"energy\.mains: no node is called '9'"):
        simulator.run(scenario | {"radio": "lpl", "energy": {"mains": [9]}})
