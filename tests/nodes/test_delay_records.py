"""Hard records: ambiguous, weak, faulty and long ones, with and without a given noise."""

from collections import Counter

import numpy as np
import pytest
from delay_problems import KINDS, correlation_delay, problem
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, sized

import simulator
from nodes.delay.screening import is_structured, outliers

VERIFY = pytest.mark.verify
LATE = np.array([0, 13, 31, -20])  # in samples


def align(folder, values, **keys):
    names = [f"s{index}" for index in range(len(values))]
    np.savetxt(folder / "records.csv", np.transpose(values), "%.9g", ",", header=",".join(names), comments="")
    nodes = {"kind": "delay", "data": {"file": folder / "records.csv", "columns": names}, **keys}
    return simulator.run({"network": sized("complete", len(values)), "nodes": nodes})


def delays(results):
    return results.nodes["estimate"] - results.nodes["estimate"][0]


def copies(shape, noise, seed=1, count=300):
    clean = shape(np.arange(count) - LATE[:, None])
    return clean + np.random.default_rng(seed).normal(0, noise, clean.shape)


def bump(t):
    return np.exp(-(((t - 130) / 10) ** 2) / 2)


def burst(t):
    return np.sin(t / 3) * np.exp(-(((t - 130) / 25) ** 2) / 2)


def assert_clear_and_right(results, allowed, nodes=slice(None), late=LATE):
    assert results.status == "converged"
    assert delays(results)[nodes] == pytest.approx(late[nodes], abs=allowed)
    assert not results.nodes["ambiguous"][nodes].any()


@needs_shared
@pytest.mark.parametrize("overrides", [{}, {"nodes.noise": None}])
@pytest.mark.parametrize(("case", "allowed"), [("slip", 0.005), ("silent", 0.02), ("dropout", 0.01)])
def test_records_that_once_went_wrong(case, allowed, overrides):
    results = simulator.run(SHARED / f"cases/estimators/{case}.yaml", overrides)
    assert_clear_and_right(results, allowed, late=LATE / 100)


@pytest.mark.parametrize("seed", range(3))
def test_a_modulated_tone_never_slips_unflagged(tmp_path, seed):
    results = align(tmp_path, copies(lambda t: np.sin(0.3 * t) * (1 + 0.3 * np.sin(0.015 * t)), 0.1, seed))
    misses = (delays(results) - LATE)[results.nodes["ambiguous"] == 0]
    assert len(misses) >= 2
    assert np.ptp(misses) < 0.5


@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
def test_a_pure_tone_is_flagged(tmp_path, noise):
    results = align(tmp_path, copies(lambda t: np.sin(0.3 * t), noise))
    assert results.nodes["ambiguous"].all()
    assert results.tables["delays"]["ambiguous"].all()
    assert (results.metrics["ambiguous"], results.metrics["ambiguous_ids"]) == (4, "s0, s1, s2, s3")


@pytest.mark.parametrize(
    "shape", [bump, burst, lambda t: np.tanh((t - 150) / 8), lambda t: 1.0 * (abs(t - 130) < 15)]
)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_clean_and_weak_records(tmp_path, shape, noise):
    assert_clear_and_right(align(tmp_path, copies(shape, noise)), 0.1 + 12 * noise)


@pytest.mark.parametrize(("scale", "level"), [(1, 0), (1e-6, 0), (1e6, 1e8)])
def test_the_noise_is_estimated_in_any_unit(tmp_path, scale, level):
    results = align(tmp_path, level + scale * copies(burst, 0.1))
    assert_clear_and_right(results, 0.5)
    assert results.metrics["noise"] == pytest.approx(0.1 * scale, rel=0.15)
    assert "noise" not in results.summary["given"]


def test_a_given_noise_that_is_far_too_small_is_replaced(tmp_path):
    results = align(tmp_path, copies(burst, 0.1), noise=1e-6)
    assert_clear_and_right(results, 0.5)
    assert "rougher than the given noise" in results.metrics["notice"]


@pytest.mark.parametrize("noise", [None, 0.05])
@pytest.mark.parametrize("samples", [[0], [130], [200, 201], range(100, 112), range(260, 300)])
def test_dropped_samples_cost_nothing(tmp_path, samples, noise):
    values = 20 + copies(burst, 0.05)
    values[1:3, samples] = 0
    results = align(tmp_path, values, noise=noise)
    assert_clear_and_right(results, 0.3)
    assert results.nodes["outliers"].tolist() == [0, len(samples), len(samples), 0]
    assert results.metrics["modes"] < 150


BROKEN = {
    "stuck": lambda rng: np.full(300, 7.0),
    "hiss": lambda rng: rng.normal(0, 30, 300),
    "hum": lambda rng: 10 * np.sin(1.1 * np.arange(300)),
    "wander": lambda rng: rng.normal(size=300).cumsum(),
    "ramp": lambda rng: np.arange(300.0),
    "crackle": lambda rng: 50.0 * (rng.random(300) < 0.1),
}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=VERIFY) for seed in range(2, 11))])
@pytest.mark.parametrize(("shape", "noise"), [(bump, None), (burst, 0.05)])
@pytest.mark.parametrize("fault", BROKEN)
def test_one_broken_sensor_spoils_no_other(tmp_path, fault, shape, noise, seed):
    values = copies(shape, 0.05, seed)
    values[3] = BROKEN[fault](np.random.default_rng(seed))
    results = align(tmp_path, values, noise=noise)
    assert_clear_and_right(results, 1, slice(3))
    assert sum(results.nodes[flag][3] for flag in ("silent", "unmatched", "ambiguous")) == 1


@pytest.mark.parametrize("gain", [-1, 1000, 0.001])
def test_a_sensor_that_is_wired_backwards_or_has_another_unit(tmp_path, gain):
    values = copies(bump, 0.05)
    values[2] *= gain
    results = align(tmp_path, values)
    assert_clear_and_right(results, 1)
    assert results.nodes["gain"][2] / results.nodes["gain"][0] == pytest.approx(gain, rel=0.1)


def test_a_white_signal_is_not_taken_for_noise(tmp_path):
    white = np.random.default_rng(1).normal(size=400)
    assert_clear_and_right(align(tmp_path, copies(lambda t: white[t + 50], 0.5, count=200)), 0.3)


def test_a_click_at_every_sensor_is_no_outlier(tmp_path):
    assert_clear_and_right(align(tmp_path, copies(lambda t: 1.0 * (t == 60), 0.02, count=120)), 0.3)


def test_noise_alone_gives_no_delay_and_no_success(tmp_path):
    results = align(tmp_path, copies(lambda t: 0 * t, 1, count=120))
    assert (results.status, results.metrics["silent"]) == ("inexact", 4)


@pytest.mark.parametrize(
    "kind",
    [kind if kind == "noise" else pytest.param(kind, marks=VERIFY) for kind in KINDS if kind != "tone"],
)
def test_long_records(tmp_path, kind):
    case = problem(3, count=20_000, kind=kind, noise=0.1)
    assert_clear_and_right(align(tmp_path, case.values), case.period / 20, late=case.delays)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seeds", [(20, 24, 35, 50), pytest.param(range(200), marks=VERIFY)])
def test_tiny_and_degenerate_records_end_in_a_verdict_or_a_refusal(tmp_path, seeds):
    for seed in seeds:
        rng, rows, kind = np.random.default_rng(seed), ["id,time,value"], seed % 9
        for name in "abc":
            count = int(rng.choice([1, 2, 3, 5, 17, 40]))
            t = np.sort(rng.uniform(0, 10, count)) if seed % 2 else np.arange(count) * 1.0
            t = np.round(t / 3) if kind == 1 else t
            t[count // 2 :] += 1e6 * (kind == 2)
            wave, click = np.sin(t), np.arange(count) == count // 2
            shapes = *[wave] * 3, rng.normal(size=count).round(), t, click, 1e12 * wave, 1e-12 * wave, t > 3
            rows += [f"{name},{time},{float(value)}" for time, value in zip(t, shapes[kind], strict=True)]
        (tmp_path / "records.csv").write_text("\n".join(rows))
        keys = {"max_rounds": 20, "noise": [None, 0.05][seed // 18 % 2], "calibrate": seed % 5 > 0}
        nodes = {"kind": "delay", "data": {"file": tmp_path / "records.csv"}, **keys}
        try:
            status = simulator.run({"network": sized("line", 3), "nodes": nodes}).status
        except simulator.InputError as error:
            assert "stands out" in str(error), seed
        else:
            assert status in ("converged", "inexact"), seed


@given(st.integers(0, 1000), st.floats(1, 30), st.floats(0, 0.2), st.integers(0, 199), st.floats(5, 1e9))
def test_a_spike_is_an_outlier_and_a_pulse_is_not(seed, width, noise, where, size):
    rng, times = np.random.default_rng(seed), np.arange(200.0)
    pulse = np.exp(-(((times - rng.uniform(20, 180)) / (1.5 * width)) ** 2) / 2)
    values = pulse + rng.normal(0, noise, 200)
    assert not outliers(times, values)[pulse > 0.3].any()
    values[where] += size
    assert outliers(times, values)[where]


def test_white_noise_seldom_seems_structured_and_a_faint_tone_does():
    noise = np.random.default_rng(1).normal(size=(500, 300))
    assert sum(map(is_structured, noise)) <= 2
    assert all(map(is_structured, noise[:50] + np.sin(np.arange(300))))


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(1000, 1360), marks=VERIFY)])
def test_against_cross_correlation(tmp_path, seeds):
    counts = {kind: Counter() for kind in KINDS}
    for seed in seeds:
        case, count = problem(seed), counts[KINDS[seed % 4]]
        results = align(tmp_path, case.values)
        count["inexact runs"] += results.status != "converged"
        flagged = results.nodes["ambiguous"] == 1
        for node in (1, 2):
            found = {
                "delay": np.nan if flagged[0] or flagged[node] else delays(results)[node],
                "plain": correlation_delay(case.values[node], case.values[0]),
                "phat": correlation_delay(case.values[node], case.values[0], phat=True),
            }
            count.update(
                name for name, late in found.items() if abs(late - case.delays[node]) < case.period / 4
            )
            count["unflagged"] += not np.isnan(found["delay"])
    total = sum(counts.values(), Counter())
    print("", *(f"{kind}: {dict(count)}" for kind, count in (counts | {"all": total}).items()), sep="\n")
    assert total["delay"] >= max(total["plain"], total["phat"])
    assert total["delay"] >= 0.98 * total["unflagged"]
