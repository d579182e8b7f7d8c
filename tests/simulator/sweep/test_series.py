"""A behaviour's curves, averaged over a sweep's runs."""

import numpy as np
import pandas
import pytest
from scipy import stats
from support import sized

import simulator
from simulator import Behaviour, PluginError, Score, Setup
from simulator.sweep.series import mean_curves, pack


class Curves(Behaviour):
    rate: float = 0.1

    def generate(self, deployment):
        return Setup(truth=deployment.rng.exponential(size=100) * np.exp(-self.rate * np.arange(100)))

    def run(self, sensor):
        yield sensor.sleep(1)

    def score(self, group):
        series = {"error_now": group.truth, "error_now_theory": np.exp(-self.rate * np.arange(100))}
        return Score(series=series, metrics={"long": 2 * group.truth, "pair": group.truth[:2]})


ONE = {"network": sized("line", 1), "nodes": Curves}


def test_a_series_is_whole_in_one_table_and_one_plot(tmp_path):
    scenario = ONE | {"runs": 5, "sweep": {"nodes.rate": [0.1, 0.2]}}
    results = simulator.run(scenario, out=tmp_path)
    table = pandas.read_csv(tmp_path / "series.csv")
    assert list(table) == ["nodes.rate", "series", "x", "mean", "low", "high", "runs"]
    assert table["mean"].tolist() == pytest.approx(results.frame("series")["mean"].tolist(), rel=1e-12)
    for rate in (0.1, 0.2):
        runs = np.array([simulator.run(ONE, {"nodes.rate": rate}, run=k).metrics["long"] for k in range(5)])
        for name, values in (("long", runs), ("error_now", runs / 2), ("pair", runs[:, :2] / 2)):
            rows = table[(table["nodes.rate"] == rate) & (table["series"] == name)]
            expected = values.mean(0), *stats.t.interval(0.95, 4, values.mean(0), stats.sem(values))
            np.testing.assert_allclose(rows[["mean", "low", "high"]].T, expected, rtol=1e-9)
            assert (rows["x"].tolist(), set(rows["runs"])) == (list(range(values.shape[1])), {5})
    plots = {"series-error_now", "series-long", "mean-pair_0", "mean-pair_1"}  # with no error, no history
    assert {path.stem for path in tmp_path.glob("*.png")} == plots
    written = (tmp_path / "series.csv").read_bytes()
    assert simulator.run(scenario, out=tmp_path, plots=False).resumed == 10
    assert (tmp_path / "series.csv").read_bytes() == written


def test_one_run_has_its_series_too(tmp_path):
    results = simulator.run(ONE, out=tmp_path)
    rows = pandas.read_csv(tmp_path / "series.csv").query("series == 'error_now'")
    assert (2 * rows["value"]).tolist() == pytest.approx(results.metrics["long"])
    assert (tmp_path / "series-error_now.png").exists()
    assert len(results.frame("series")) == 200


def mean_of(*curves):
    runs = [type("Run", (), {"metrics": {}, "_score": Score(series={"a": curve})}) for curve in curves]
    return {name: column.tolist() for name, column in mean_curves(lambda: map(pack, runs))[0]["a"].items()}


def test_a_run_counts_only_where_it_has_a_value():
    table = mean_of([1, np.nan, 5, 7], [3, 4], [2, 6, np.inf], [])
    assert (table["mean"], table["runs"]) == ([2, 5, np.inf, 7], [3, 2, 2, 1])
    assert np.isnan(table["low"]).tolist() == [False, False, True, True]


def test_runs_with_their_own_times_meet_on_a_grid():
    assert mean_of(([1, 10, 100], [1, 2, 3]), ([1, 10], [3, 4]))["x"] == [1, 10, 100]
    table = mean_of(([0, 1, 4], [0, 2, 8]), ([0, 3], [0, 12]))
    assert (table["x"], table["mean"], table["runs"]) == ([0, 2, 4], [0, 6, 8], [2, 2, 1])


@pytest.mark.parametrize(
    ("series", "words"),
    [
        ({"a": np.zeros((3, 2))}, r"must be a vector.*\(3, 2\)"),
        ({"a": ([1, 2], [1])}, "two of one length"),
        ({"a": ([2, 1], [1, 1])}, "finite and increasing"),
        ({"../a": [1]}, "cannot be called"),
    ],
)
def test_an_unusable_series_is_reported_at_its_line(series, words):
    class Faulty(Curves):
        def score(self, group):
            return Score(series=series)

    with pytest.raises(PluginError, match=rf"test_series.py:\d+: .*{words}"):
        simulator.run(ONE | {"nodes": Faulty})
