import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import sized

import simulator
from nodes.size import codes, estimators, law
from nodes.size.counting import Counting, Evidence
from simulator import InputError

PRIOR = {"shape": 3, "rate": 0.1}
SCHEMES = {
    "average": {"scheme": "average"},
    "max": {"scheme": "max"},
    "min": {"scheme": "min"},
    "12 bits": {"scheme": "max", "bits": 12},
    "range": {"scheme": "range"},
    "top 4": {"scheme": "order", "largest": 4},
    "two-sided": {"scheme": "order", "smallest": 2, "largest": 3},
}


def count(network, keys, **scenario):
    return simulator.run(
        {"network": network, "radio": {"loss": 0.3}, "nodes": {"kind": "size", **keys}, **scenario}
    )


@pytest.mark.parametrize(
    ("keys", "result", "statistic", "expected"),
    [
        (
            {"scheme": "average", "samples": 5, "prior": PRIOR},
            [0.1, -0.3, 0.2, 0.25, -0.15],
            0.1125,
            [22.22222222, 22, 3.694273838, 57.03334220, 13.33333333, 25.88235294, 21.17647059],
        ),
        (
            {"scheme": "max", "samples": 4, "prior": PRIOR},
            1 - np.array([[0.95], [0.99], [0.90], [0.97]]),
            0.1971633534,
            [20.28774583, 20, 5.527727922, 44.46705191, 15.21580937, 23.55606746, 20.19091497],
        ),
        (
            {"scheme": "range", "samples": 2},
            [[0.02, 1 - 0.95], [0.10, 1 - 0.99]],
            0.1891045091,
            [21.66413725, 22, 6.289641593, 46.86947413],
        ),
        (
            {"scheme": "order", "largest": 4, "samples": 1},
            1 - np.array([[[0.99, 0.9, 0.85, 0.82]]]),
            0.1984509387,
            [21.71806256, 22, 7.130289925, 45.71747438, 3 / 0.18],
        ),
    ],
)
def test_reference_values(keys, result, statistic, expected):
    counting = Counting(**keys)
    evidence = counting.evidence(np.array(result))
    found = counting.estimates(evidence)
    names = ["ml", "integer", "lower", "upper", "unbiased", "mmse", "map"][: len(expected)]
    assert evidence.statistic == pytest.approx(statistic, rel=1e-9)
    assert [found[name] for name in names] == pytest.approx(expected, rel=1e-9)


def test_more_reference_values_and_the_witnesses_of_the_errata():
    assert estimators.maximum_likelihood(1.2e-7, 1) == pytest.approx(8333333.333, rel=1e-9)
    assert (estimators.integer(1.2e-7, 1), estimators.integer(1 / 1.47, 1)) == (8333333, 2)
    assert law.moments(20, 5) == pytest.approx((25, 625 / 3, 700 / 3))
    assert law.moments(20, 1) == (math.inf,) * 3
    assert estimators.posterior(0.25, 5, 1, 3, 0.1, 0.95)[:2] == pytest.approx((20, 160 / 7))
    assert [law.cdf(m / 40, 20, m) for m in (10, 20)] == pytest.approx([0.0318, 0.00345], rel=2e-3)


def error_moments(size, shape, kept):
    """The mean and the mean square error of the estimate, by quadrature of the exact law."""

    def exceeds(estimate):
        return (
            law.cdf(shape * (1 / (estimate - np.arange(kept))).sum(), size, shape, kept)
            if estimate > start
            else 1
        )

    start = kept - 1 + 0.05
    pieces = [(0, size), (size, 5 * size), (5 * size, np.inf)]
    first, second = (
        sum(integrate.quad(lambda x, p=power: p * x ** (p - 1) * exceeds(x), *piece)[0] for piece in pieces)
        for power in (1, 2)
    )
    return first, second - 2 * size * first + size**2


def test_errors_at_equal_payload():
    assert error_moments(20, 20, 1) == pytest.approx((21.0526, 25.731), rel=3e-5)
    assert error_moments(20, 10, 2) == pytest.approx((21.0263, 24.419), rel=3e-5)
    errors = [error_moments(20, 10 // kept, kept)[1] for kept in (1, 2, 5, 10)]
    assert errors == pytest.approx([66.67, 63.28, 53.24, 36.92], abs=0.006)
    ratios = [
        error_moments(size, 10, 2)[1] / law.moments(size, 20).mean_square_error for size in (5, 20, 100, 1000)
    ]
    assert ratios == pytest.approx([0.784, 0.949, 0.990, 0.999], abs=6e-4)


@pytest.mark.parametrize(("size", "kept"), [(5, 5), (7.5, 3), (100, 100), (40, 20), (1e7, 10)])
def test_one_column_follows_the_beta_law(size, kept):
    for level in (1e-3, 0.3, 0.975):
        statistic = -math.log1p(-stats.beta.ppf(level, kept, size - kept + 1))
        assert law.cdf(statistic, size, 1, kept) == pytest.approx(level, rel=1e-7)


@pytest.mark.parametrize(("statistic", "shape", "kept"), [(0.4, 2, 3), (9.0, 1, 4), (2e-3, 5, 2)])
@pytest.mark.parametrize("prior", [(3, 0.1), (0.5, 1e-3)])
def test_integer_estimates_agree_with_brute_force(statistic, shape, kept, prior):
    sizes = np.arange(kept, 200_000)
    likelihood = shape * sum(np.log(sizes - j) for j in range(kept)) - sizes * statistic
    density = likelihood + stats.gamma.logpdf(sizes, prior[0], scale=1 / prior[1])
    mass = np.exp(density - density.max())
    quantiles = sizes[np.searchsorted(mass.cumsum() / mass.sum(), [0.025, 0.975])]
    assert estimators.integer(statistic, shape, kept) == sizes[likelihood.argmax()]
    found = estimators.posterior(statistic, shape, kept, *prior, 0.95)
    assert found[:2] == pytest.approx((sizes[density.argmax()], np.average(sizes, weights=mass)))
    assert found[2:] == pytest.approx(quantiles, rel=1e-3)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_ten_million_nodes_cost_no_accuracy(scheme):
    """The converged result is sampled from its law, and goes through the nodes' own arithmetic."""
    size, rng = 10**7, np.random.default_rng(1)
    counting = Counting(samples=20_000, prior={"shape": 1, "rate": 1e-12}, **SCHEMES[scheme])
    sides = [kept for kept in counting.sides if kept]
    if sides:
        spacings = rng.exponential(1 / size, (20_000, len(sides), max(sides)))
        result = np.floor(-np.expm1(-spacings.cumsum(axis=2)) * 2**53) / 2**53
    else:
        result = rng.normal(0, size**-0.5, 20_000)
    found = counting.estimates(counting.evidence(codes.encode(result) if counting.bits == 12 else result))
    error = (counting.shape * counting.kept) ** -0.5
    for name in ("ml", "integer", "map", "mmse"):
        assert found[name] == pytest.approx(size, rel=4 * error)
    assert found["unbiased"] == pytest.approx(size, rel=0.1)
    assert (found["upper"] - found["lower"]) / found["ml"] == pytest.approx(2 * 1.96 * error, rel=0.01)
    assert (found["credible_lower"], found["credible_upper"]) == pytest.approx(
        (found["lower"], found["upper"]), 1e-3
    )


@pytest.mark.parametrize("size", [2, 1000, 10**7])
def test_twelve_bits_hardly_bias_the_count(size):
    minima = stats.expon.ppf((np.arange(10**6) + 0.5) / 10**6, scale=1 / size)
    sent = codes.encode(-np.expm1(-minima))
    assert 0 <= sent.min() < sent.max() < 4096
    assert -np.log1p(-codes.decode(sent)).mean() == pytest.approx(minima.mean(), rel=1e-4)


def test_twelve_bits_save_bytes():
    summary = count(sized("ring", 5), {"samples": 21, "bits": 12}, consensus={"stop": 20}).summary
    assert summary["bytes"] / summary["transmissions"] == 17 + 8 + 32


@pytest.mark.parametrize("runs", [150, pytest.param(2000, marks=pytest.mark.verify)])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_intervals_cover_the_size_over_the_radio(scheme, runs):
    keys = {"samples": 10, **SCHEMES[scheme]}
    seed = list(SCHEMES).index(scheme)
    outcomes = [count(sized("grid", 12), keys, seed=seed, run=run) for run in range(runs)]
    assert {results.status for results in outcomes} == {"converged"}
    covered = sum(results.nodes["lower"][0] <= 12 <= results.nodes["upper"][0] for results in outcomes)
    print(f"\n{scheme}: the 95% interval covered the size in {covered / runs:.2%} of {runs} runs")
    assert (
        0.93 <= covered / runs <= 0.97 if runs >= 2000 else stats.binomtest(covered, runs, 0.95).pvalue > 1e-3
    )
    assert covered == sum(results.metrics["covered"] for results in outcomes)
    unbiased = [results.nodes["unbiased"][0] for results in outcomes]
    assert abs(np.mean(unbiased) - 12) < 4 * stats.sem(unbiased)


@pytest.mark.parametrize("size", range(1, 6))
@pytest.mark.parametrize("sides", [(4, 0), (2, 2), (1, 3)])
def test_small_networks_are_counted_exactly(size, sides):
    nodes = count(sized("line", size), {"scheme": "order", "smallest": sides[0], "largest": sides[1]}).nodes
    if size < 4:
        assert {*nodes["estimate"], *nodes["lower"], *nodes["upper"]} == {size}
    else:
        assert (nodes["lower"] >= 4).all()
        assert (nodes["upper"] >= nodes["lower"]).all()
        assert (nodes["ml"] != size).all()


def test_the_integer_estimator_rounds_its_interval_outwards():
    found = Counting(samples=4, estimator="integer").estimates(Evidence(0.1971633534))
    assert [found[name] for name in ("estimate", "lower", "upper")] == [20, 5, 45]


@pytest.mark.parametrize("scheme", ["average", "max", "two-sided"])
@pytest.mark.parametrize(
    ("keys", "scenario"), [({"rounds": 2}, {}), ({}, {"consensus": {"stop": "5 s"}}), ({}, {"time_limit": 5})]
)
def test_a_count_cut_short_gives_only_lower_limits(scheme, keys, scenario):
    results = count(sized("line", 60), {"prior": PRIOR, **SCHEMES[scheme], **keys}, **scenario)
    assert results.status == ("time_limit" if "time_limit" in scenario else "inexact")
    assert (results.nodes["lower"] < 60).all()
    assert np.isnan([results.nodes["upper"], results.nodes["credible_upper"]]).all()


def test_unfinished_averages_on_a_ring_count_the_effective_size(play):
    body = """
        weights = np.eye(20)[int(sensor.id)]
        for _ in range(51):
            if sensor.id == "0":
                sensor.report(weights=weights)
            weights = (weights + sum((yield sensor.exchange(weights)).values())) / 3
    """
    reports = play(body, sized("ring", 20), radio={"loss": 0.2}).reports
    weights = np.column_stack([reports[f"weights_{node}"] for node in range(20)])
    found = [law.effective_size(weights[step]) for step in (0, 1, 2, 10, 50)]
    assert found == pytest.approx([1, 3, 4.263157895, 9.239467414, 18.64797961], rel=1e-9)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"estimator": "unbiased", "samples": 1}, "nodes.samples: too few.*at least 2"),
        ({"estimator": "unbiased", "samples": 2, "scheme": "average"}, "at least 3"),
        (
            {"estimator": "map", "samples": 1, "scheme": "average", "prior": {"shape": 0.2, "rate": 1}},
            "at least 2",
        ),
        ({"estimator": "mmse"}, "needs a prior"),
        ({"scheme": "order"}, "Set smallest, largest or both"),
        ({"largest": 3}, "nodes.largest: is for `scheme: order`"),
        ({"scheme": "range", "bits": 12}, "nodes.bits"),
    ],
)
def test_impossible_settings_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        count(sized("line", 3), keys)


@pytest.mark.parametrize("size", [1, 3, 30])
def test_the_plot_is_drawn(tmp_path, size):
    results = simulator.run(
        {"network": sized("ring", size), "nodes": {"kind": "size", "scheme": "range"}}, out=tmp_path
    )
    assert (tmp_path / "size.png").exists()
    assert results.history["exact_count"][0] == 1
