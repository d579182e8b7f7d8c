import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import numpy as np
import pandas
import pytest
from scipy import stats
from support import SIMULATE, simulate, sized

import simulator
from simulator import InputError

SMALL = {"network": sized("geometric", 12), "nodes": "average", "runs": 3}

NOISY = """
import os, signal, sys, time

class Mine(Behaviour):
    data: DataFile
    pause: float = 0
    fault: str = "none"

    def generate(self, deployment):
        time.sleep(self.pause)
        if self.fault == "kill" and "multiprocessing" in str(sys.orig_argv):
            os.kill(os.getpid(), signal.SIGKILL)
        return Setup(deployment.read(self.data) + deployment.rng.normal(size=deployment.size))

    def run(self, sensor):
        assert self.fault != "raise"
        sensor.report(estimate=(yield sensor.average(sensor.reading)))

    def score(self, group):
        return Score(group.readings.mean(), metrics={"mean": group.readings.mean(), "note": "=1+1"})
"""


@pytest.fixture
def study(tmp_path, plugin):
    """A sweep with a plug-in and a data file beside it."""
    plugin(NOISY)
    (tmp_path / "data.csv").write_text("value\n1\n2\n3\n6\n")
    scenario = {
        "network": sized("ring", 4),
        "nodes": {"kind": "mine.py:Mine", "data": {"file": "data.csv"}, "pause": 0.03},
        "runs": 20,
        "sweep": {"radio.loss": [0, 0.3], "consensus.period": ["500 ms", 2]},
    }
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    return tmp_path / "s.yaml"


def sweep(study, out, *options):
    done = simulate(study, "--out", study.parent / out, "--no-plots", *options)
    assert done.returncode == 0, done.stderr
    return (study.parent / out / "runs.csv").read_bytes(), done.stdout


def saved_runs(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/.finished.sqlite?mode=ro", uri=True)) as store,
    ):
        return store.execute("SELECT count(*) FROM answers").fetchone()[0]
    return 0


@pytest.mark.verify
def test_one_worker_two_and_a_resume_after_kill_give_the_same_bytes(study):
    expected, _ = sweep(study, "one", "--jobs", 1)
    assert sweep(study, "two", "--jobs", 2)[0] == expected
    command = [SIMULATE, study, "--out", study.parent / "killed", "--no-plots", "--jobs", "2"]
    with subprocess.Popen(command, start_new_session=True) as process:
        deadline = time.monotonic() + 60
        while saved_runs(study.parent / "killed") < 30 and time.monotonic() < deadline:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    table, printed = sweep(study, "killed", "--jobs", 2)
    assert table == expected
    assert 30 <= int(re.search(r"(\d+) were done already", printed)[1]) < 80
    for name in ("summary.csv", "history.csv", "scenario.yaml"):
        assert (study.parent / "killed" / name).read_bytes() == (study.parent / "one" / name).read_bytes()


HIDE = """
import sys

def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({folder!r}):
        raise PermissionError(arguments[0])

sys.addaudithook(refuse)
"""


@pytest.mark.verify
def test_dask_workers_need_not_see_the_scenarios_folder(study, tmp_path_factory, monkeypatch):
    distributed = pytest.importorskip("distributed")
    (study.parent / "helper.py").write_text("SHIFT = 5")
    source = (study.parent / "mine.py").read_text().replace("data) +", "data) + helper.SHIFT +")
    (study.parent / "mine.py").write_text(source.replace("import os,", "import helper, os,"))
    expected = simulator.run(study, {"runs": 3}, out=study.parent / "here", plots=False).folder / "runs.csv"
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(HIDE.format(folder=str(study.parent)))
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    monkeypatch.setenv("PYTHONPATH", str(site))  # for the workers, and all that they start
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        monkeypatch.delenv("PYTHONPATH")
        with pytest.raises(PermissionError):
            client.run(open, str(study))
        table, _ = sweep(study, "dask", "--set=runs=3", "--scheduler", cluster.scheduler_address)
        assert table == expected.read_bytes()


def test_only_what_is_missing_runs_and_changes_never_mix(study, tmp_path):
    def run(**overrides):
        results = simulator.run(
            study,
            {"nodes.pause": 0, "runs": 2, **overrides},
            out=tmp_path / "out",
            plots=False,
            overwrite=True,
        )
        return results.resumed, len(results.runs["run"]), results.summary["mean"][0]

    first = run()
    assert (first[:2], run()[:2], run(runs=3)[:2]) == ((0, 8), (8, 8), (8, 12))
    assert run(runs=3, **{"sweep.radio.loss": [0, 0.1, 0.3]})[:2] == (12, 18)
    (tmp_path / "data.csv").write_text("value\n11\n12\n13\n16\n")
    with pytest.raises(InputError, match="another scenario"):
        simulator.run(study, {"nodes.pause": 0}, out=tmp_path / "out")
    assert run() == (0, 8, pytest.approx(first[2] + 10))
    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace("data) +", "data) + 5 +"))
    assert run() == (0, 8, pytest.approx(first[2] + 15))


@pytest.mark.verify
def test_failures_are_shown_and_the_other_runs_go_on(study):
    pins = ["--set", "sweep={nodes.fault: [kill, raise, none]}", "--set", "runs=2", "--jobs", 2]
    done = simulate(study, "--out", study.parent / "out", *pins)
    runs, summary = (pandas.read_csv(study.parent / f"out/{name}.csv") for name in ("runs", "summary"))
    assert done.returncode == 1
    assert runs["status"].tolist() == ["failed"] * 4 + ["converged"] * 2
    assert summary[["runs", "converged", "failed", "mean_runs"]].to_numpy().tolist() == [[0, 0, 2, 0]] * 2 + [
        [2, 2, 0, 2]
    ]
    assert "worker was killed" in done.stderr
    assert runs["note"][5] == "'=1+1"
    command = re.search(
        r"mine.py:16: AssertionError.*?To repeat it: simulate ([^\n]*)", done.stderr, re.DOTALL
    )[1]
    assert "mine.py:16: AssertionError" in simulate(*shlex.split(command), cwd=study.parent).stderr


def test_the_table_says_how_to_repeat_a_row(tmp_path):
    together = {"network.size": [9, 16], "consensus.tolerance": [1e-3, 1e-9]}
    keys = {"together": together, "radio": [{"loss": 0.2, "delay": "1 ms"}], "nodes": ["max", "size"]}
    results = simulator.run({**SMALL, "sweep": keys}, out=tmp_path, plots=False)
    assert results.runs["network.size"].tolist() == results.runs["nodes_found"].tolist() == [9] * 6 + [16] * 6
    simulate(*shlex.split(results.runs["command"][-2])[1:], "--no-plots", cwd=tmp_path)
    summary = json.loads((tmp_path / "results/scenario/summary.json").read_text())
    assert (summary["sim_time"], summary["metrics"]["estimate"]) == (
        results.runs["sim_time"][-2],
        results.runs["estimate"][-2],
    )
    assert simulator.run(tmp_path / "scenario.yaml", out=tmp_path, plots=False).resumed == 12


def test_an_override_inside_a_swept_block_is_refused():
    with pytest.raises(InputError, match=r"would replace the override of nodes\.dimension"):
        simulator.run({**SMALL, "sweep": {"nodes": ["max", "average"]}}, {"nodes.dimension": 2})


def test_runs_differ_but_are_paired_across_points():
    results = simulator.run({**SMALL, "sweep": {"consensus.average": ["flow-updating", "pairwise"]}})
    truth = results.runs["truth"].reshape(2, 3)
    assert truth[0].tolist() == truth[1].tolist()
    assert len(set(truth[0])) == 3
    assert truth[0, 2] == simulator.run(SMALL, run=2).metrics["truth"]


def test_means_intervals_and_the_mean_history():
    results, alone = simulator.run(SMALL), [simulator.run(SMALL, run=run) for run in range(3)]
    times = [one.summary["sim_time"] for one in alone]
    interval = stats.t.interval(0.95, 2, np.mean(times), stats.sem(times))
    assert [results.summary[f"sim_time{end}"][0] for end in ("", "_low", "_high")] == pytest.approx(
        [np.mean(times), *interval]
    )
    for row in (0, -1):
        expected = np.mean([one.history["error_rms"][row] for one in alone])
        assert results.history["error_rms"][row] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("key", "span", "values"),
    [
        ("network.size", {"start": 10, "stop": 100, "count": 3, "scale": "log"}, [10, 32, 100]),
        ("radio.loss", {"start": 0, "stop": 0.3, "count": 4}, [0, 0.1, 0.2, 0.3]),
        ("network.degree", {"start": 5, "stop": 6, "count": 3}, [5, 5.5, 6]),
        ("radio.delay", {"start": "1 ms", "stop": "100 ms", "count": 3, "scale": "log"}, [0.001, 0.01, 0.1]),
        ("seed", np.arange(2), [0, 1]),
    ],
)
def test_ranges(key, span, values):
    assert simulator.run({**SMALL, "runs": 1, "sweep": {key: span}}).summary[key].tolist() == values


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("radio.loss: [0, 2]", r"s.yaml:4: radio.loss: must be less(.|\n)*point \{radio.loss: 2\}"),
        ("radio.los: [0]", "s.yaml:4: radio.los: unknown key. Did you mean 'loss'"),
        ("network.degree: [9, 0.5]", "too low to connect"),
        ("radio.loss: 0.3", "s.yaml:4: sweep.radio.loss: give a list"),
        ("radio.loss: [0.1, 0.10]", "occurs twice"),
        ("radio.loss: {start: 0, stop: 1}", "sweep.radio.loss.count: this key is required"),
        ("radio.loss: {start: 0, stop: 1, count: 3, scale: log}", "above 0"),
        ("together: {seed: [1, 2], radio.loss: [0]}", "equally many"),
        ("runs: [1, 2]", "cannot be swept"),
        (
            "seed: {start: 0, stop: 999, count: 1000}\n  radio.loss: {start: 0, stop: 1, count: 99}",
            "the limit is 10,000",
        ),
    ],
)
def test_every_point_is_checked_before_the_first_runs(tmp_path, text, words):
    (tmp_path / "s.yaml").write_text(
        f"network: {{kind: geometric, size: 12}}\nnodes: max\nsweep:\n  {text}\n"
    )
    with pytest.raises(InputError, match=words):
        simulator.run(tmp_path / "s.yaml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "keys", [{}, {"consensus.average": ["pairwise", "push-sum"], "radio.loss": [0, 0.1]}]
)
def test_plots_come_as_png_and_pdf(tmp_path, keys):
    simulator.run({**SMALL, "sweep": keys}, out=tmp_path)
    assert {"mean-sim_time.png", "mean-sim_time.pdf", "history.png"} < {
        path.name for path in tmp_path.iterdir()
    }
