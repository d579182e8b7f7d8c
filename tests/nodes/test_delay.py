import math
from datetime import datetime, timedelta

import numpy as np
import pytest
from support import SCENARIOS, SHARED, needs_shared, repeatable_files, sized

import simulator
from nodes.delay.keys import Signal
from simulator import InputError

VERIFY = pytest.mark.verify
RELAXED = {"nodes.method": "relaxed", "nodes.bridges": "elected"}
CYCLES = {
    "amplitude": 1,
    "frequency": 2 * math.pi,
    "decay": 0.2,
    "duration": 20,
    "samples": 400,
    "delays": [1, 5],
}


def pulse(overrides, **options):
    return simulator.run(SCENARIOS / "delay.yaml", overrides, **options)


@pytest.mark.parametrize("runs", [1, pytest.param(20, marks=VERIFY)])
@pytest.mark.parametrize("radio", [{"loss": 0}, {"loss": 0.3}, {"loss": 0.3, "jitter": "3 s"}])
@pytest.mark.parametrize("method", ["bridges", "relaxed"])
def test_both_methods_settle_on_the_centralized_fit(method, radio, runs):
    overrides = {f"radio.{key}": value for key, value in radio.items()} | (
        RELAXED if method == "relaxed" else {}
    )
    outcomes = [pulse(overrides, run=run) for run in range(runs)]
    for results in outcomes:
        ours, central = map(np.array, results.metrics["coefficients"].values())
        assert results.status == "converged"
        assert np.ptp(results.nodes["estimate"] - results.nodes["centralized"]) < 5e-4
        assert np.linalg.norm(ours - central) < 0.01 * np.linalg.norm(central)
        assert results.metrics["coefficient_spread"] < 0.002
        assert results.metrics["rounds"] < 1000
    error = np.median(
        [np.std(results.nodes["estimate"] - results.nodes["true_delay"]) for results in outcomes]
    )
    rounds = np.median([results.metrics["rounds"] for results in outcomes])
    print(f"\n{method}, {radio}: {runs} settled, median delay error {error:.4f}, median rounds {rounds}")
    assert error <= 0.002


@pytest.mark.parametrize(("rule", "bridges"), [("elected", "3689"), ("greedy", "369")])
def test_bridges_are_elected_over_the_radio_or_given(rule, bridges):
    results = pulse({"nodes.bridges": rule})
    assert results.status == "converged"
    assert results.nodes["id"][results.nodes["bridge"] == 1].tolist() == list(bridges)
    assert ("bridges" in results.summary["given"]) == (rule == "greedy")


def cycles(noise, run=0, **signal):
    nodes = {"kind": "delay", "noise": noise, "signal": CYCLES | signal}
    return simulator.run({"network": sized("ring", 7), "radio": {"loss": 0.3}, "nodes": nodes}, run=run)


@pytest.mark.parametrize("runs", [1, pytest.param(20, marks=VERIFY)])
@pytest.mark.parametrize(
    ("noise", "signal"),
    [
        (0.02, {}),
        (0.1, {}),
        (0.02, {"gains": [0.5, 1]}),
        (0.02, {"gains": [0.5, 1], "offsets": [-2, 2]}),
        (0.1, {"deaf": 1}),
    ],
)
def test_no_sensor_slips_a_cycle(noise, signal, runs):
    outcomes = [cycles(noise, run, **signal) for run in range(runs)]
    worst = max(results.metrics["delay_error_span"] for results in outcomes)
    margin = min(results.metrics["least_lobe_margin"] for results in outcomes)
    statuses = [results.status for results in outcomes]
    print(f"\n{noise}, {signal}: worst error {worst:.4f} periods, least margin {margin:.0f}")
    assert worst < 0.05
    assert margin > 0
    assert set(statuses) == {"converged"}
    for results in outcomes:
        deaf = [False] * 6 + ["deaf" in signal]
        assert results.nodes["silent"].tolist() == np.isnan(results.nodes["estimate"]).tolist() == deaf


@pytest.mark.parametrize("method", ["bridges", "relaxed"])
def test_silent_sensors_relay_between_the_others(tmp_path, method):
    nodes = {"kind": "delay", "method": method, "signal": {"deaf": 3}}
    (tmp_path / "links.csv").write_text("source,target\na,a\nb,b\nc,c\na,b\nb,x\nx,y\ny,z\nz,c\n")
    results = simulator.run({"network": {"kind": "links", "file": tmp_path / "links.csv"}, "nodes": nodes})
    assert results.nodes["silent"].tolist() == [0, 0, 0, 1, 1, 1]
    assert results.status == "converged"
    assert results.metrics["delay_error_span"] < 0.01


def records(signal, seed=1):
    """Three records on one even grid, late by 0, 0.3 and -0.2 units."""
    rng, times = np.random.default_rng(seed), np.arange(120) / 10
    return times, np.array([signal(times - late) + rng.normal(0, 0.05, 120) for late in (2, 2.3, 1.8)])


def from_table(folder, text, data, **keys):
    (folder / "records.csv").write_text(text)
    nodes = {"kind": "delay", "noise": 0.05, "data": {"file": folder / "records.csv", **data}, **keys}
    return simulator.run({"network": sized("line", 3), "nodes": nodes})


def long_table(times, values, spell=float):
    rows = [
        f"{name},{spell(t)},{y}"
        for name, own in zip("abc", values, strict=True)
        for t, y in zip(times, own, strict=True)
    ]
    return "\n".join(["id,time,value", *rows])


BUMP = records(Signal(amplitude=2, frequency=2, decay=0.6))


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=VERIFY) for seed in range(2, 11))])
def test_the_unit_and_origin_of_time_change_nothing_else(tmp_path, seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, 20, 400))
    values = [Signal(**CYCLES)(times - late) + rng.normal(0, 0.05, 400) for late in rng.uniform(1, 5, 3)]
    plain, moved = (from_table(tmp_path, long_table(t, values), {}) for t in (times, 1000 * times + 1e9))
    assert moved.nodes["estimate"] / 1000 == pytest.approx(
        plain.nodes["estimate"], abs=1e-4 * plain.metrics["length"]
    )
    for name in ("modes", "rounds", "reference"):
        assert moved.metrics[name] == plain.metrics[name]
    assert moved.summary["transmissions"] == plain.summary["transmissions"]


def stamp(form):
    return lambda t: (datetime(2024, 1, 31, 23, 59, 55) + timedelta(seconds=t)).strftime(form)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%Y %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d %b %Y %H:%M:%S.%f",
    ],
)
def test_timestamps_in_any_order(tmp_path, form):
    header, *rows = long_table(*BUMP, stamp(form)).splitlines()
    estimates = from_table(tmp_path, "\n".join([header, *reversed(rows)]), {}).nodes["estimate"]
    assert estimates - estimates[2] == pytest.approx([-0.2, 0.3, 0], abs=0.02)


def test_a_wide_table_with_gaps_and_different_lengths(tmp_path):
    values = BUMP[1].copy()
    values[0, 35:45], values[2, 90:] = np.nan, np.nan
    text = "North,East,West\n" + "\n".join(",".join(map(str, row)).replace("nan", "") for row in values.T)
    results = from_table(tmp_path, text, {"columns": ["north", 2, "West"]})
    table = results.tables["delays"]
    found = {
        (one, other): late
        for one, other, late in zip(table["id"], table["after"], table["delay"], strict=True)
    }
    assert (found["East", "North"], found["West", "North"]) == pytest.approx((3, -2), abs=0.2)


def test_an_ambiguous_delay_shows_in_the_margin(tmp_path):
    clear = from_table(tmp_path, long_table(*BUMP), {})
    times, values = records(lambda t: np.sin(3 * t))
    values[2, 30:] = np.nan  # a short record fits any cycle
    short = from_table(tmp_path, long_table(times, values), {}, max_rounds=20)
    assert short.nodes["lobe_margin"][2] < 6 < 500 < min(clear.nodes["lobe_margin"])
    assert short.nodes["ambiguous"][2] and not clear.nodes["ambiguous"].any()


def test_the_saved_choices_override_the_nodes_own(tmp_path):
    first = from_table(tmp_path, long_table(*BUMP), {})
    again = from_table(tmp_path, long_table(*BUMP), {}, **first.metrics["choices"])
    assert again.metrics["choices"] == first.metrics["choices"]
    assert again.nodes["estimate"] == pytest.approx(first.nodes["estimate"], abs=1e-4)
    assert from_table(tmp_path, long_table(*BUMP), {}, basis={"size": 30}, kappa=2).metrics["modes"] == 30


def test_the_prior_can_count_once_in_all():
    weak = {"nodes.basis.amplitude": 0.01, "nodes.signal.deaf": 2}
    each, once, counted = (pulse(weak | {"nodes.size_guess": guess}) for guess in (1, 9, "estimate"))
    sizes = [
        np.linalg.norm(results.metrics["coefficients"]["distributed"]) for results in (each, once, counted)
    ]
    assert {each.status, once.status, counted.status} == {"converged"}
    assert sizes[0] < 0.9 * sizes[1]
    assert sizes[2] == pytest.approx(sizes[1], rel=1e-3)


@pytest.mark.parametrize(
    ("overrides", "status"),
    [
        ({"nodes.kappa": 300, "nodes.max_rounds": 20}, "inexact"),
        ({"radio.delay": 100, "radio.loss": 0}, "converged"),
        ({"time_limit": 5}, "time_limit"),
        ({"time_limit": 120}, "time_limit"),
        ({"consensus.stop": "1 s"}, "converged"),
        ({"network": sized("line", 1), "nodes.bridges": "elected"}, "converged"),
        ({"network": sized("line", 1), **RELAXED}, "converged"),
        ({"nodes.basis": "spline", "nodes.start": "search"}, "converged"),
    ],
)
def test_the_status_of_odd_runs(overrides, status):
    assert pulse(overrides).status == status


def test_the_saved_scenario_repeats_the_run(tmp_path):
    pulse({}, out=tmp_path / "a")
    simulator.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b", plots=False)
    assert {"alignment", "fits", "shifts"} < {path.stem for path in tmp_path.glob("a/*.png")}
    assert repeatable_files(tmp_path / "a") == repeatable_files(tmp_path / "b")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"nodes.bridges": [3, 9]}, "nodes.bridges: no bridge covers the link between 4 and 6"),
        ({"nodes.bridges": [3, 6, 99]}, "no node is called '99'"),
        ({"nodes.method": "relaxed"}, "has no bridges"),
        ({"nodes.signal.amplitude": 0}, "nodes.noise: no record has a sample that stands out"),
        ({"nodes.basis.length": 1}, "belongs to `kind: sines`"),
        ({"nodes.basis": {"length": 1e-6}}, "Trim the records"),
    ],
)
def test_faults_are_refused(overrides, words):
    with pytest.raises(InputError, match=words):
        pulse(overrides)


@pytest.mark.parametrize(
    ("text", "data", "words"),
    [
        ("id,time,value\na,01/02/2024 10:00,1\n", {}, "csv:2: cannot be sure of the time"),
        (
            "id,time,value\na,2024-01-02 10:00Z,1\na,2024-01-02 11:00,1\n",
            {},
            "csv:3: .*some times have a time zone",
        ),
        ("a,b\n1,2\n3,4\n,\n5,6\n", {"columns": [1, 2]}, "csv:5: the empty row above may be a gap"),
        ("a,b\n1,2\n", {"columns": ["a", 1]}, "listed twice"),
        ("a,b,c,d\n1,2,3,4\n", {"columns": [1, 2, 3, 4]}, "4 ids for 3 nodes"),
    ],
)
def test_table_faults(tmp_path, text, data, words):
    with pytest.raises(InputError, match=words):
        from_table(tmp_path, text, data)


@needs_shared
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=VERIFY) for seed in range(2, 11))])
def test_real_records(seed):
    blast = simulator.run(SHARED / "scenarios/infrasound-delay.yaml", seed=seed)
    delays = blast.nodes["estimate"] - blast.nodes["estimate"][1]
    assert (blast.status, blast.nodes["id"].tolist()) == ("converged", ["sensor1", "sensor2", "sensor3"])
    assert delays == pytest.approx([17, 0, -22], abs=4)
    assert simulator.run(SHARED / "scenarios/theophylline-delay.yaml", seed=seed).status == "converged"


@pytest.mark.verify
@pytest.mark.parametrize("radio", ["ieee802154", "tsch"])
def test_links_that_pass_no_full_frame_do_not_use_up_the_rounds(radio):
    results = simulator.run({"network": {"kind": "geometric", "size": 50}, "radio": radio, "nodes": "delay"})
    assert (results.status, results.metrics["rounds"] < 500) == ("converged", True)
