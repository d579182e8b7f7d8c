import numpy as np
import pytest
from scipy import stats
from support import read_trace, sized

import simulator


@pytest.mark.parametrize("radio", ["lossy", "ieee802154"])
def test_a_full_frame_costs_244_microjoules_and_the_times_add_up(play, radio):
    nodes = play("sensor.broadcast(bytes(108))\nyield sensor.sleep(10)", radio=radio).nodes
    assert nodes["joules_sending"] == pytest.approx(244.4e-6, rel=1e-3)
    assert nodes["joules_sending"] / 0.05742 + nodes["joules_listening"] / 0.062 == pytest.approx(10)
    assert nodes["joules"] - nodes["joules_sending"] - nodes["joules_listening"] == pytest.approx(0.06)


def test_a_lower_power_costs_less_and_acknowledgements_count(play):
    body = "if sensor.id == '0': sensor.send('1', bytes(104))\nyield sensor.sleep(1)"
    nodes = play(body, radio={"kind": "ieee802154", "power": -10}).nodes
    assert nodes["joules_sending"] == pytest.approx([4256e-6 * 0.0363, 352e-6 * 0.0363])


def test_listening_empties_two_cells_in_three_and_a_half_days(play, tmp_path):
    keys = {"energy": {"battery": 18_720, "base": 0}, "beacons": {"interval": "1 h"}, "time_limit": "100 h"}
    results = play("yield sensor.sleep(1e6)", out=tmp_path / "out", **keys)
    crashes = read_trace(tmp_path / "out", "crash")
    assert crashes["time"] / 86_400 == pytest.approx([3.49, 3.49], abs=0.005)
    assert list(crashes["text"]) == ["battery"] * 2
    assert results.nodes["joules"] == pytest.approx(18_720, abs=1e-3)
    assert (results.status, results.summary["groups"]) == ("inexact", [])


def test_a_busy_node_runs_flat_first_and_stays_down(play):
    body = """
        while sensor.now < 100:
            sensor.broadcast(bytes(100 * (sensor.id == "0")))
            yield sensor.sleep(0.1)
    """
    energy = {"battery": 0.1, "listening": 0, "base": 0}
    nodes = play(body, energy=energy, changes=[{"at": 90, "restart": "all"}]).nodes
    assert np.isnan(nodes["group"]).tolist() == [True, False]
    assert nodes["joules"][0] == pytest.approx(0.1, abs=3e-4)


def test_clocks_drift_and_timers_follow_them(play):
    body = "yield sensor.sleep(3600)\nsensor.report(local=sensor.now)"
    nodes = play(body, sized("ring", 2000), clocks={"drift": 30}).nodes
    ppm = (3600 / nodes["finished_at"] - 1) * 1e6
    assert nodes["local"] == pytest.approx(3600, rel=1e-12)
    assert np.abs(ppm).max() == pytest.approx(90)
    assert stats.kstest(ppm / 30, "norm").pvalue > 1e-3
    fast, slow = (nodes["finished_at"][np.abs(ppm - rate).argmin()] for rate in (40, -40))
    assert slow - fast == pytest.approx(0.288, abs=0.002)


def test_a_fast_clock_ticks_more_often(play):
    body = "yield sensor.maximum(1)"
    nodes = play(body, sized("ring", 30), clocks={"drift": 100_000}, consensus={"stop": 5000}).nodes
    assert np.ptp(nodes["finished_at"]) > 1000
    assert np.abs(nodes["sent"] - 5000).max() < 4 * 5000**0.5


def test_late_starts_are_uniform_and_do_no_harm(tmp_path):
    scenario = {"network": sized("geometric", 200), "clocks": {"late": 500}, "nodes": "average"}
    assert simulator.run(scenario, out=tmp_path, trace=True, plots=False).status == "converged"
    assert stats.kstest(read_trace(tmp_path, "phase_start")["time"] / 500, "uniform").pvalue > 1e-3
