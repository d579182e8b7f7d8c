"""How far off the biased protocols end, against plain models of them and with bounds on both sides."""

import numpy as np
import pytest
from support import sized

import simulator

SIZE, RUNS, STEPS = 6, 300, 600


def model(protocol, loss, rng):
    """The errors of many runs on a complete network, with readings uniform on (0, 2)."""
    x, weight, run = rng.uniform(0, 2, (20 * RUNS, SIZE)), np.ones((20 * RUNS, SIZE)), np.arange(20 * RUNS)
    truth = x.mean(axis=1)
    for _ in range(STEPS):
        one = rng.integers(SIZE, size=len(run))
        other, heard = (one + rng.integers(1, SIZE, len(run))) % SIZE, rng.random(x.shape) >= loss
        if protocol == "broadcast":
            x += heard * (x[run, one][:, None] - x) / 2
        elif protocol == "pairwise":
            half = heard[run, other] * (x[run, one] - x[run, other]) / 2
            x[run, other] += half
            x[run, one] -= heard[run, one] * half
        else:
            for held in (x, weight):
                held[run, one] /= 2
                held[run, other] += heard[run, other] * held[run, one]
    return x[:, 0] / weight[:, 0] - truth


@pytest.mark.parametrize("protocol", ["pairwise", "push-sum", "broadcast"])
def test_the_bias_under_loss_is_that_of_a_plain_model(protocol):
    scenario = {"network": sized("complete", SIZE), "radio": {"loss": 0.3}, "nodes": "average"}
    runs = (simulator.run(scenario, {"consensus.average": protocol}, run=run) for run in range(RUNS))
    errors = np.array([results.metrics["estimate"] - results.metrics["truth"] for results in runs])
    assert errors.std() == pytest.approx(model(protocol, 0.3, np.random.default_rng(0)).std(), rel=0.2)
    assert abs(errors.mean()) < 4 * errors.std() / RUNS**0.5


def test_push_sum_keeps_an_estimate_however_long_it_loses_weight():
    scenario = {"network": sized("ring", 40), "radio": {"loss": 0.6}, "nodes": "average"}
    results = simulator.run(scenario, {"consensus": {"average": "push-sum", "stop": 20_000}})
    assert np.ptp(results.nodes["estimate"]) < 1e-6
    assert 1e-4 < results.metrics["estimate_error"] < 0.5
