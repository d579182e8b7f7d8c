import numpy as np
import pytest
from scipy import optimize, stats
from support import load, sized

from simulator import InputError
from simulator.network.channel import HARDWARE, Channel, PathLoss, bit_error_rate, reception_rate
from simulator.network.testbeds import tossim_quality
from simulator.simulation.stages import prepare

ONE, OTHER = np.arange(100_000), np.arange(100_000) + 100_000


def channel(**keys):
    return Channel(PathLoss(**keys), 95.4, np.random.default_rng(1))


@pytest.mark.parametrize(
    ("decibels", "errors", "rates"),
    [
        (-7, 0.17525, (0, 0, 0)),
        (-4, 3.9163e-2, (0.0017, 0, 0)),
        (-2, 5.1970e-3, (0.4344, 0.1244, 0.0050)),
        (-1, 1.1489e-3, (0.8320, 0.6314, 0.3110)),
        (0, 1.6153e-4, (0.9745, 0.9374, 0.8486)),
        (1, 1.2912e-5, (0.9979, 0.9948, 0.9870)),
        (2, 5.1314e-7, (0.9999, 0.9998, 0.9995)),
        (5, 7.386e-14, (1, 1, 1)),
    ],
)
def test_the_error_curve(decibels, errors, rates):
    assert bit_error_rate(10 ** (decibels / 10)) == pytest.approx(errors, rel=1e-4, abs=0)
    assert [reception_rate(decibels, size) for size in (20, 50, 127)] == pytest.approx(rates, abs=5e-5)


def test_the_curves_cross_where_they_should():
    for size, rate, decibels in ((20, 0.5, -1.863), (50, 0.5, -1.246), (127, 0.5, -0.708), (20, 0.99, 0.403)):
        found = optimize.brentq(lambda x, size=size, rate=rate: reception_rate(x, size) - rate, -4, 3)
        assert found == pytest.approx(decibels, abs=1e-3)
    assert tossim_quality(np.array([4, 5, 6])) == pytest.approx([0.068, 0.786, 0.991], abs=1e-3)


def test_path_loss_and_shadowing():
    power = 10 * np.log10(channel().strengths(np.array([0.2, 1, 50, 54.4]), 0)[0])
    assert power[:3] == pytest.approx([-55, -55, -95.78], abs=0.01)
    assert reception_rate(power[3] + 95.4, 50) == pytest.approx(0.5, abs=0.01)
    shadowed = channel(asymmetry=0)
    for metres, share in ((30, 0.939), (50, 0.587), (100, 0.056)):
        gain = shadowed.strengths(np.full(len(ONE), metres), shadowed.fading(ONE, OTHER))[0]
        assert (gain > 10 ** ((-95.4 - 1.246) / 10)).mean() == pytest.approx(share, abs=0.005)


def test_asymmetry_by_link_and_by_hardware():
    by_link = channel()
    assert (
        stats.kstest((by_link.fading(ONE, OTHER) - by_link.fading(OTHER, ONE))[:3000], "norm").pvalue > 1e-3
    )
    by_node = channel(shadowing=0, asymmetry=0, hardware="high")
    (noise, both), (_, power) = HARDWARE["high"]
    expected = np.array([[noise + power, -2 * both], [-2 * both, noise + power]])
    assert np.cov(by_node.fading(ONE, OTHER), by_node.fading(OTHER, ONE)) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("path_loss", ["auto", "aisle", "ns-3", {"hardware": "high"}, "none"])
def test_a_geometric_network_keeps_its_degree_under_any_path_loss(path_loss):
    radio = {"kind": "ieee802154", "path_loss": path_loss}
    network, _ = prepare(load({"network": sized("geometric", 150), "radio": radio, "nodes": "max"}))
    assert network.group_sizes.tolist() == [150]
    assert network.degree.mean() == pytest.approx(12, abs=0.03)
    assert (network.quality[network.mutual] > 0.1).all()


def test_every_pair_within_reach_is_found():
    network, _ = prepare(load({"network": sized("geometric", 600), "radio": "ieee802154", "nodes": "max"}))
    one, other = np.nonzero(~np.eye(600, dtype=bool))
    lengths = np.linalg.norm(network.positions[one] - network.positions[other], axis=1)
    gain, _ = network.channel.strengths(lengths, network.channel.fading(one, other))
    assert np.array_equal(np.sort(gain[gain > 0]), np.sort(network.gain[network.gain > 0]))


def test_path_loss_needs_positions_and_positions_need_it_or_a_range(tmp_path):
    radio = {"kind": "ieee802154", "path_loss": "aisle"}
    with pytest.raises(InputError, match="no positions"):
        prepare(load({"network": sized("regular", 10), "radio": radio, "nodes": "max"}))
    (tmp_path / "sites.csv").write_text("x,y\n0,0\n3,0\n900,0\n")
    scenario = {"network": {"kind": "positions", "file": tmp_path / "sites.csv"}, "nodes": "max"}
    assert prepare(load(scenario, {"radio": "ieee802154"}))[0].group_sizes.tolist() == [2, 1]
    with pytest.raises(InputError, match="range: this key is required"):
        prepare(load(scenario))
