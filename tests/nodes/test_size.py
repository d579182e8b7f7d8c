import numpy as np
import pytest
from scipy import stats
from support import sized

import simulator
from nodes.size.estimators import interval, maximum_likelihood


def test_reference_values():
    statistic = -np.log([0.95, 0.99, 0.90, 0.97]).sum()
    assert maximum_likelihood(statistic, 4) == pytest.approx(20.28774583, rel=1e-9)
    assert interval(statistic, 4, 0.95) == pytest.approx((5.527727922, 44.46705191), rel=1e-9)


@pytest.mark.parametrize("runs", [300, pytest.param(3000, marks=pytest.mark.verify)])
def test_estimates_over_the_radio_follow_the_inverse_gamma_law(runs):
    scenario = {
        "network": sized("grid", 12),
        "radio": {"loss": 0.3},
        "nodes": {"kind": "size", "samples": 10},
    }
    outcomes = [simulator.run(scenario, run=run) for run in range(runs)]
    assert {results.status for results in outcomes} == {"converged"}
    estimates = [results.nodes["estimate"][0] for results in outcomes]
    covered = sum(results.nodes["lower"][0] <= 12 <= results.nodes["upper"][0] for results in outcomes)
    print(f"\nthe 95% interval covered the size in {covered} of {runs} runs")
    assert stats.kstest(estimates, stats.invgamma(10, scale=120).cdf).pvalue > 1e-3
    assert stats.binomtest(covered, runs, 0.95).pvalue > 1e-3
    assert covered == sum(results.metrics["covered"] for results in outcomes)


def test_a_count_cut_short_gives_only_the_lower_limit():
    results = simulator.run({"network": sized("line", 100), "consensus": {"stop": "5 s"}, "nodes": "size"})
    assert results.status == "inexact"
    assert (results.nodes["lower"] < 100).all()
    assert np.isnan(results.nodes["upper"]).all()
