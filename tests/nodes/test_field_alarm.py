import numpy as np
import pytest
from support import sized

import simulator
from nodes.field import Kernel, eigenbasis
from nodes.field.alarm import alarm
from nodes.field.behaviour import FieldRegression
from nodes.field.certificates import Sizes
from nodes.field.measures import draw_sites


@pytest.mark.parametrize("draws", [400, pytest.param(4000, marks=pytest.mark.verify)])
@pytest.mark.parametrize(
    ("axes", "sensors", "keys"),
    [
        (1, 30, {}),
        (1, 1000, {}),
        (2, 10, {}),
        (2, 30, {}),
        (2, 400, {}),
        (3, 30, {}),
        (2, 100, {"measure": "beta"}),
        (2, 20, {"readings": [1, 9]}),
        (1, 100, {"readings": 10, "walk": 0.02}),
    ],
)
def test_the_false_rate_is_one_in_a_hundred_when_the_size_is_known(axes, sensors, keys, draws):
    keys, rng, alarms = FieldRegression(**keys), np.random.default_rng(1), 0
    basis = eigenbasis(Kernel(length=0.1), keys.law, [[0, 1]] * axes, 150)
    for _ in range(draws):
        sites = draw_sites(keys.reading_range, keys.walk, basis.measure, basis.domain, rng, sensors)[1]
        counts = Sizes(*[sensors] * 3), Sizes(*[len(sites)] * 3)
        alarms += alarm(keys, basis, 0.3, *counts, basis(sites).mean(axis=0))
    print(f"\n{axes} axes, {sensors} sensors: {alarms / draws:.2%}")
    assert alarms / draws <= (0.02 if draws > 400 else 0.035)
    assert draws == 400 or alarms / draws >= 0.003


@pytest.mark.parametrize(("runs", "most"), [(8, 0), pytest.param(100, 3, marks=pytest.mark.verify)])
def test_few_sensors_in_the_plane_raise_no_alarm(runs, most):
    scenario = {"network": sized("regular", 30), "nodes": {"kind": "field", "dimension": 2}}
    alarms = sum(simulator.run(scenario, run=run).metrics["alarm"] for run in range(runs))
    print(f"\n{alarms} alarms in {runs} runs")
    assert alarms <= most


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_wrong_measure_raises_it_there_too(dimension):
    nodes = {"kind": "field", "dimension": dimension, "sites": {"kind": "uniform", "high": 0.6}}
    results = simulator.run({"network": sized("regular", 60), "nodes": nodes})
    assert (results.status, results.metrics["alarm"], results.metrics["certificate"]) == (
        "converged",
        True,
        None,
    )
