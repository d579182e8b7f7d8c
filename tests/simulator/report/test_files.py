"""The files behind the report: the sample, the history, and the plots."""

import base64
import io
import json
import re
from itertools import combinations

import numpy as np
import pandas
import pytest
from defusedxml.ElementTree import fromstring
from fontTools.ttLib import TTFont
from support import read_trace, simulate, sized

import simulator
from simulator.output.figures import new_figure, save_figures
from simulator.output.labels import in_words
from simulator.output.plot_data import plot_data
from simulator.rebuild.report import add_report
from simulator.report.page import write_page
from simulator.simulation import sampler
from simulator.sweep.energy_plot import error_against_energy
from simulator.sweep.plots import make_figures, metric_figure
from simulator.sweep.tables import SweepResults

SMALL = {"network": sized("geometric", 12, degree=5), "radio": {"loss": 0.3}, "nodes": "average"}


def captions(folder):
    return json.loads((folder / "plots.json").read_text("utf-8"))


@pytest.mark.parametrize(
    "name",
    [
        "crash",
        "epochs",
        *(
            pytest.param(name, marks=pytest.mark.verify)
            for name in ("sweep", "delay", "asleep", "tracks", "field")
        ),
    ],
)
def test_every_plot_is_fit_for_a_paper(folder, name):
    assert set(captions(folder(name))) == {path.stem for path in folder(name).glob("*.png")}
    for plot, caption in captions(folder(name)).items():
        pdf, svg = (
            (folder(name) / f"{plot}.pdf").read_bytes(),
            (folder(name) / f"{plot}.svg").read_text("utf-8"),
        )
        assert re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1] == b"252"  # 3.5 inches
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf
        assert 'width="252pt"' in svg and "Status" not in svg
        font = TTFont(io.BytesIO(base64.b64decode(re.search(r"font/ttf;base64,([^)]*)", svg)[1])))
        words = "".join("".join(text.itertext()) for text in fromstring(svg).findall(".//{*}text"))
        assert "glyf" in font and set() < set(map(ord, words.replace("\n", ""))) <= set(font.getBestCmap())
        assert caption.endswith(".")
        numbers = pandas.read_csv(folder(name) / f"{plot}.plot.csv")
        assert len(numbers) and not numbers["line"].str.fullmatch(r"line \d+").any()


@pytest.mark.verify
def test_lines_differ_by_more_than_colour_and_axes_have_labels(plugin):
    own = plugin("""
        class Mine(Behaviour):
            def run(self, sensor):
                yield sensor.sleep(1)
            def score(self, group):
                return Score(series={"loss": [3, 2, 1], "loss_theory": [3, 2, 0]})
    """)
    for keys in (
        {"nodes": own},
        {"nodes": "parametric"},
        {"nodes": "size", "runs": 2, "sweep": {"radio.loss": [0, 0.1], "nodes.samples": [9, 10, 11]}},
    ):
        for figure in simulator.run(SMALL | keys).figures().values():
            for axes in [axes for axes in figure.axes if axes.axison and axes.get_label() != "<colorbar>"]:
                looks = {
                    line.get_label(): (str(line._unscaled_dash_pattern), line.get_marker())
                    for line in axes.lines
                }
                assert len(set(looks.values())) == len(looks)
                assert axes.get_xlabel() and axes.get_ylabel()


@pytest.mark.verify
def test_a_plots_csv_holds_the_numbers_of_the_tables(folder):
    drawn, epochs = (pandas.read_csv(folder("epochs") / name) for name in ("size.plot.csv", "epochs.csv"))
    lines = dict(list(drawn.groupby("line")))
    assert lines["estimate"]["y"].tolist() == epochs["estimate"].tolist()
    assert lines["95% interval"][["y", "y_end"]].values.tolist() == epochs[["lower", "upper"]].values.tolist()
    up = lines["nodes that are up"]
    assert (up["x"][up["y"] < 12].min(), up["y"].iloc[-1]) == (280, 6)
    drawn, summary = (
        pandas.read_csv(folder("sweep") / name) for name in ("mean-transmissions.plot.csv", "summary.csv")
    )
    means = drawn[drawn["line"].str.fullmatch(r"time_limit = [\d.]+")]
    assert sorted(means["y"]) == sorted(summary["transmissions"])
    assert (drawn["line"] == "includes runs that did not converge").sum() == 2


def test_each_epochs_error_is_against_its_own_truth(folder):
    history, epochs = (pandas.read_csv(folder("epochs") / f"{name}.csv") for name in ("history", "epochs"))
    assert epochs["truth"].tolist() == [12, 6, 6]
    for epoch in epochs.itertuples():
        last = history[history["time"] < epoch.time + 300].iloc[-1]
        assert last["error_max"] == pytest.approx(abs(epoch.estimate / epoch.truth - 1))
    assert history["tolerance"].isna().all()


def test_a_count_keeps_its_own_truth_while_the_next_is_under_way():
    nodes = {"kind": "size", "epochs": 2, "epoch": 300, "samples": 400}
    keys = {"network": sized("complete", 40), "changes": [{"at": 200, "crash": "50%"}]}
    results = simulator.run(keys | {"nodes": nodes, "consensus": {"stop": 100}})
    history, epochs = results.history, results.tables["epochs"]
    during = (history["time"] > 300) & (history["time"] < 400)
    assert list(epochs["truth"]) == [40, 20] and during.sum() > 3
    assert history["error_max"][during] == pytest.approx(abs(epochs["estimate"][0] / 40 - 1))


@pytest.mark.parametrize(("limits", "plain"), [((1.1, 2.9), True), ((0.03, 0.5), True), ((1e-9, 1), False)])
def test_a_short_logarithmic_axis_has_plain_numbers(tmp_path, limits, plain):
    figure = new_figure()
    figure.subplots().set(yscale="log", ylim=limits)
    save_figures(tmp_path, [("short", figure)])
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels(which="both")]
    assert sum(map(bool, labels)) >= 3
    assert any("^" in label for label in labels) != plain


def test_a_nodes_error_is_its_distance_from_the_truth(folder):
    nodes, metrics = (
        pandas.read_csv(folder("busy") / "nodes.csv"),
        json.loads((folder("busy") / "summary.json").read_text())["metrics"],
    )
    assert nodes["error"].tolist() == pytest.approx(
        (nodes["estimate"] / metrics["truth"] - 1).abs().tolist(), abs=1e-15
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"network": sized("ring", 9)},
        {"nodes": "size"},
        {"runs": 2, "nodes": "max", "sweep": {"radio.loss": [0, 0.5]}},
    ],
)
@pytest.mark.verify
def test_the_command_draws_the_same_plots_later(tmp_path, keys, caplog):
    first, later = (
        simulator.run(SMALL | keys, out=tmp_path / str(plots), plots=plots).folder for plots in (True, False)
    )
    assert not list(later.glob("*.png"))
    assert add_report(later) == later / "report.html"
    assert list(captions(later)) == list(captions(first))
    for name in captions(first):
        one, other = (pandas.read_csv(each / f"{name}.plot.csv") for each in (first, later))
        columns = ["line", "x", "y"] if name != "network" else ["x", "y"]
        if name == "network":
            one, other = (
                each[each["line"] == "nodes"].round(3).sort_values(["x", "y"]) for each in (one, other)
            )
        pandas.testing.assert_frame_equal(
            one[columns].reset_index(drop=True), other[columns].reset_index(drop=True), atol=2e-3
        )
    assert ("Running it again" in caplog.text) == (keys == {"nodes": "size"})


@pytest.mark.verify
def test_plots_that_need_a_replay_wait_until_it_is_allowed(tmp_path, plugin, monkeypatch, caplog):
    own = plugin("""
        class Mine(Behaviour):
            def run(self, sensor):
                yield sensor.sleep(1)
            def score(self, group):
                return Score(figures={"own": lambda figure, _: figure.subplots().plot([1, 2])})
    """)
    out = simulator.run(SMALL | {"nodes": own}, out=tmp_path / "out", plots=False).folder
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    add_report(out)
    assert (list(captions(out)), "--trust" in caplog.text) == (["error", "network"], True)
    add_report(out, trust=True)
    assert list(captions(out)) == ["own", "error", "network"]


def test_the_sample_knows_its_gaps(folder):
    with np.load(folder("busy") / "replay.npz") as file:
        covered, kept = file["covered"], file["arrived"][file["cause"] < 0]
    times = read_trace(folder("busy"), "receive")["time"]
    inside = [(start < times) & (times < end) for start, end in covered]
    assert 0 < np.sum(inside) < len(times)
    assert set(times[np.any(inside, axis=0)]) <= set(kept)


def test_the_sample_is_bounded_and_true_to_the_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_NODES", 20)
    monkeypatch.setattr(sampler, "MOST_BURSTS", 30)
    simulator.run(SMALL, {"network.size": 60}, out=tmp_path, trace=True)
    with np.load(tmp_path / "replay.npz") as file:
        sample = dict(file)
    ids, trace = (
        np.array(sample["ids"].tobytes().decode().split("\0")),
        read_trace(tmp_path, "receive", "drop"),
    )
    assert (len(ids), len(sample["times"]) <= 30) == (20, True)
    assert 0 < len(sample["cause"]) <= 30 * 3 * sampler.BURST
    kept = zip(
        sample["arrived"], ids[sample["source"]], ids[sample["target"]], sample["cause"] < 0, strict=True
    )
    assert set(kept) <= set(
        zip(trace["time"], trace["source"], trace["target"], trace["event"] == "receive", strict=True)
    )
    assert "a patch of 20 of the 60 nodes" in (tmp_path / "report.html").read_text("utf-8")


def test_a_folder_that_is_not_whole_gets_a_message(tmp_path):
    assert "holds no results" in simulate("report", tmp_path).stderr
    simulator.run(SMALL, out=tmp_path, plots=False)
    (tmp_path / "replay.npz").write_text("cut")
    done = simulate("report", tmp_path)
    assert (done.returncode, "not whole" in done.stderr) == (2, True)


def test_the_plots_of_a_sweep_of_many_keys_keep_their_words_apart_and_inside():
    together = {"radio.loss": [0, 0, 0.1], "consensus.average": ["auto", "ratio", "flow-updating"]}
    sweep = {"together": together, "network.size": [3, 4, 5, 6], "consensus.tolerance": [1e-3, 1e-4, 1e-5]}
    results = simulator.run({"network": {"kind": "ring"}, "nodes": "average", "sweep": sweep}, jobs=1)
    figures = dict(make_figures(results))
    assert next(iter(figures)) == "mean-transmissions"
    for name in ("mean-transmissions", "mean-consensus_error", "history"):
        figure = figures[name]
        figure.draw_without_rendering()
        (legend,) = figure.legends
        boxes = [legend.get_window_extent(), *(axes.get_tightbbox() for axes in figure.axes)]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())
    assert [label.get_text() for label in figures["mean-transmissions"].axes[-1].get_xticklabels()] == [
        "0, auto",
        "0, ratio",
        "0.1, flow-updating",
    ]
    drawn = pandas.DataFrame(plot_data(figures["mean-transmissions"])).query("~line.str.contains('interval')")
    expected = {
        (f"consensus.tolerance = {tolerance:g}", f"network.size = {size:g}", frames)
        for tolerance, size, frames in results.frame()[
            ["consensus.tolerance", "network.size", "transmissions"]
        ].values
    }
    assert set(drawn[["panel", "line", "y"]].itertuples(index=False, name=None)) == expected
    assert len(drawn) == 36 and len(figures["history"].axes) == 9


def test_lines_past_ten_differ_and_those_left_out_are_counted():
    sweep = {"radio.loss": [0, 0.1], "network.size": list(range(3, 25))}
    results = simulator.run({"network": {"kind": "ring"}, "nodes": "max", "sweep": sweep}, jobs=1)
    figure = metric_figure(results, "transmissions")
    assert len({(line.get_color(), line.get_marker()) for line in figure.axes[0].lines}) == 20
    assert figure.legends[0].get_title().get_text() == "(the first 20 of 22 lines)"


def test_a_sweep_of_averages_that_miss_leads_with_their_error():
    sweep = {"consensus.average": ["auto", "broadcast"]}
    results = simulator.run(
        {"network": {"kind": "ring", "size": 6}, "nodes": "average", "sweep": sweep}, jobs=1
    )
    assert next(make_figures(results))[0] == "mean-estimate_error"


def test_the_marks_of_error_against_energy_cover_each_other_nowhere():
    summary = {
        "consensus.period": np.arange(6.0) + 100,
        "settled_error": np.array([1, 1.001, 1.002, 1.003, 5, 9]),
        "joules_per_hour": np.array([1, 1.001, 1.002, 1.003, 5, 9]),
        **dict.fromkeys(("nodes", "alone_error"), np.ones(6)),
    }
    figure = error_against_energy(SweepResults([["consensus.period"]], [], {}, summary, {}, {}, []))
    figure.draw_without_rendering()
    boxes = [mark.get_window_extent() for mark in figure.axes[0].texts]
    assert len(boxes) == 6 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_name_gets_a_unit_only_among_the_metrics_of_its_own_behaviour():
    assert in_words("lag", {"alone_error"}) == "lag behind the truth (s)"
    assert (in_words("lag", {"variance"}), in_words("error", {"variance"})) == ("lag", "error")
    assert in_words("estimate_theory", {"squared_relative_error"}) == "estimated size, in theory (nodes)"
    assert in_words("truth_2", {"distance_to_centralized"}) == "truth, entry 2 (parameter's unit)"


def test_a_phase_is_marked_from_its_start_however_sparse_the_samples(play, tmp_path):
    play("yield sensor.sleep(5000)\nyield sensor.maximum(1)", out=tmp_path / "out")
    ((_, start, end),) = json.loads(np.load(tmp_path / "out/replay.npz")["about"].tobytes())["phases"]
    assert (start, end) == (5000, pandas.read_csv(tmp_path / "out/nodes.csv")["finished_at"].max())


def test_a_sweeps_headline_passes_over_the_truth_and_has_its_own_figures(tmp_path):
    keys = {"network": {"kind": "ring"}, "nodes": "max", "sweep": {"network.size": [3, 9]}}
    frames = simulator.run(keys, out=tmp_path / "out", plots=False, jobs=1).summary["transmissions"]
    write_page(tmp_path / "out", tmp_path / "page.html", "rings")
    page = (tmp_path / "page.html").read_text("utf-8")
    shown = re.findall(r"mean of frames sent</h2><p[^>]*>\s*(?:<[^>]*>)*([\d,]+)", page)
    assert shown == [f"{count:,.0f}" for count in frames]
