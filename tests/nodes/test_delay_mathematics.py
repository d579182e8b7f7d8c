import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SCENARIOS

from figures.delay import METHODS, method_errors
from nodes import delay
from nodes.delay import Record, SineBasis, SplineBasis
from nodes.delay.keys import Signal

BASIS = SplineBasis(window=1, beta=5, amplitude=100, size=3)
SIGNAL = Signal()


def neighbours_of(graph):
    return {str(node): [str(other) for other in graph[node]] for node in graph}


def test_the_reference_basis():
    assert SplineBasis(1, 5, 1, 4).eigenvalues == pytest.approx(
        [1.66908e-3, 1.92502e-4, 4.7890e-5, 1.7110e-5], 2e-3
    )
    expected = [[0, 0, 0], [0, 0, 0], [2.3315, 1.7184, -0.3599], [0.9414, -1.6618, 1.2086]]
    assert np.allclose(BASIS(np.array([-1, 0, 0.1, 0.3])), expected, atol=0.005)
    assert 2 * (100 / 1.5 / 0.05**2 + 1 / BASIS.eigenvalues) == pytest.approx([53345, 53437, 53751], rel=2e-5)
    assert SplineBasis(1, 5, 1, 3, pinned=False)(np.array([-1e-9, 0]))[:, 0] == pytest.approx(
        [0, 3.87], abs=0.01
    )


@pytest.mark.parametrize("basis", [BASIS, SplineBasis(1, 5, 1, 3, pinned=False), SineBasis(1, 0.05, 1)])
def test_a_curve_is_its_basis_times_its_coefficients(basis):
    rng = np.random.default_rng(1)
    coefficients, times = (
        rng.normal(size=len(basis.eigenvalues)) * basis.eigenvalues**0.5,
        rng.uniform(-1, 4, 5000),
    )
    expected = basis(times) @ coefficients
    assert np.allclose(basis.curve(coefficients)(times), expected, atol=1e-3 * np.abs(expected).max())


def test_the_sine_modes_rebuild_the_gaussian_kernel():
    basis, times = SineBasis(10, 0.2, 3), np.linspace(4, 6, 30)
    kernel = 3 * np.exp(-(np.subtract.outer(times, times) ** 2) / (2 * 0.2**2))
    assert np.allclose(basis(times) * basis.eigenvalues @ basis(times).T, kernel, atol=1e-3)


def test_the_fixed_case():
    times = 0.015 * (np.arange(1, 101) - 0.5)
    records = [Record(times, SIGNAL(times - late), 0.05) for late in (0.1, 0.237, 0.42)]
    fit = delay.joint_fit(records, BASIS)
    assert [delay.arrival_time(record) for record in records] == pytest.approx([0.1125, 0.2475, 0.4425])
    assert fit.shifts == pytest.approx([0.0969, 0.2338, 0.4170], abs=3e-4)
    assert fit.coefficients == pytest.approx([0.3046, 0.1841, -0.0696], abs=0.002)
    assert fit.cost == pytest.approx(136.2, abs=0.5)
    assert np.isnan(delay.arrival_time(Record(times, 0 * times, 0.05)))
    costs = [delay.joint_fit(records, BASIS, passes=passes).cost for passes in range(1, 8)]
    assert costs == sorted(costs, reverse=True)


def test_the_reference_bridges():
    links = np.loadtxt(SCENARIOS / "delay-links.csv", int, delimiter=",", skiprows=1)
    neighbours = neighbours_of(nx.Graph(links.tolist()))
    assert delay.greedy_bridges(neighbours) == {"3", "6", "9"}
    assert delay.local_bridges(neighbours) == {"3", "6", "8", "9"}


@given(st.integers(2, 25), st.floats(0, 0.5), st.integers(0, 1000))
def test_both_bridge_rules_are_valid_on_any_connected_graph(size, density, seed):
    graph = nx.compose(nx.random_labeled_tree(size, seed=seed), nx.gnp_random_graph(size, density, seed=seed))
    around = {node: {str(other) for other in [node, *graph[node]]} for node in graph}
    neighbours = neighbours_of(graph)
    for bridges in (delay.greedy_bridges(neighbours), delay.local_bridges(neighbours), {"0", "1"}):
        valid = all(around[one] & around[other] & bridges for one, other in graph.edges)
        assert (delay.uncovered_link(neighbours, bridges) is None) == valid
        assert valid or bridges == {"0", "1"}


@pytest.mark.parametrize(("runs", "slack"), [(12, 3), pytest.param(100, 0.5, marks=pytest.mark.verify)])
@pytest.mark.parametrize("gap", [False, True])
def test_the_comparison_of_methods(gap, runs, slack):
    medians = np.median(method_errors(gap, runs), axis=0)
    print(f"\ngap {gap}: {dict(zip(METHODS, medians.round(4).tolist(), strict=True))}")
    assert medians == pytest.approx([expected[gap] for expected in METHODS.values()], rel=slack)
