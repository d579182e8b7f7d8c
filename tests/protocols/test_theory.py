"""Closed forms for the whole simulator. Means must lie within four standard errors."""

import math

import numpy as np
import pytest
from pyarrow import parquet
from scipy import stats
from support import sized

TRIALS = [1500, pytest.param(20_000, marks=pytest.mark.verify)]


def within_four_errors(samples, expected):
    print(
        f"\nmean {np.mean(samples):.5g} ± {stats.sem(samples):.2g}, theory {expected:.5g}, n = {len(samples)}"
    )
    return abs(np.mean(samples) - expected) < 4 * stats.sem(samples)


def contractions(play, folder, network, trials):
    """For phases of 2 s: the squared error after over that before, and the number of exchanges."""
    body = f"""
        for _ in range({trials}):
            x = sensor.rng.normal()
            sensor.report(before=x, after=(yield sensor.average(x)))
    """
    consensus = {"average": "pairwise", "stop": "2 s"}
    results = play(body, network, folder / "out", radio={"delay": 0}, consensus=consensus)
    before, after = (results.reports[name].reshape(trials, -1) for name in ("before", "after"))
    assert np.allclose(before.mean(axis=1), after.mean(axis=1))
    sends = parquet.read_table(folder / "out/trace.parquet", filters=[("event", "=", "send")])
    return after.var(axis=1) / before.var(axis=1), np.bincount(sends["phase"], minlength=trials) // 2


@pytest.mark.parametrize("trials", TRIALS)
def test_gossip_contracts_at_the_exact_rate_on_a_complete_graph(play, tmp_path, trials):
    ratios, exchanges = contractions(play, tmp_path, sized("complete", 10), trials)
    assert within_four_errors(exchanges, 20)
    assert within_four_errors(ratios / (1 - 1 / 9) ** exchanges, 1)
    assert within_four_errors(ratios[exchanges == 20], 0.09483)


def test_gossip_on_a_ring_obeys_the_bound_even_from_its_slowest_mode(play):
    body = """
        x = np.cos(2 * np.pi * int(sensor.id) / 20)
        for _ in range(200):
            sensor.report(after=(yield sensor.average(x)))
    """
    results = play(body, sized("ring", 20), radio={"delay": 0}, consensus={"average": "pairwise", "stop": 20})
    ratios = results.reports["after"].reshape(200, 20).var(axis=1) / 0.5
    second = 1 - (1 - math.cos(2 * math.pi / 20)) / 20
    assert second == pytest.approx(0.99755283)
    # The number of exchanges is Poisson. The mean decays like sqrt(second), which gives the lower bound.
    upper, lower = math.exp(-400 * (1 - second)), math.exp(-800 * (1 - second))
    assert lower < ratios.mean() < upper


@pytest.mark.parametrize("trials", TRIALS)
def test_flooding_a_ring_takes_the_predicted_time(play, trials):
    """Gamma(n - 1, 2q) has the right mean. But the source's first broadcast may reach both its neighbours,
    so the exact law is one wait of rate q (2 - q), then n - 3 or n - 2 of rate 2q.
    """
    q = 0.7
    first, both = q * (2 - q), q / (2 - q)
    body = f"""
        for _ in range({trials}):
            yield sensor.maximum(sensor.id == "0")
            if sensor.id == "0":
                sensor.report(done=sensor.now)
    """
    results = play(body, sized("ring", 20), radio={"delay": 0, "loss": 0.3}, consensus={"stop": "oracle"})
    times = np.diff(results.reports["done"], prepend=0)
    assert within_four_errors(times, 19 / 1.4)
    variance = 1 / first**2 + (18 - both + both * (1 - both)) / (2 * q) ** 2
    assert within_four_errors((times - 19 / 1.4) ** 2, variance)
    rng, draws = np.random.default_rng(1), 500_000
    exact = rng.exponential(1 / first, draws) + rng.gamma(18 - (rng.random(draws) < both), 1 / (2 * q))
    assert stats.ks_2samp(times, exact).pvalue > 1e-3
    assert "oracle" in results.summary["given"]


@pytest.mark.parametrize("size", [20, 21])
def test_forwarding_at_once_takes_half_the_ring(play, size):
    body = """
        if sensor.id != "0":
            yield sensor.receive()
        sensor.broadcast("news")
    """
    results = play(body, sized("ring", size), radio={"delay": 0.25})
    assert results.summary["sim_time"] == size // 2 * 0.25
