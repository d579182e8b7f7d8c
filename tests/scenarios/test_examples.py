import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT, SCENARIOS, SHARED, needs_shared, simulate

import simulator
from simulator import PluginError
from simulator.scenario.document import Document
from simulator.sweep.plan import Plan

NAMES = sorted(path.stem for path in SCENARIOS.glob("*.yaml"))
TUTORIAL = {"variance": 30, "admm": 50, "lms": 50}
SLOW = (
    "gradient",
    "kalman",
    "study-field-a",
    "study-protocols",
    "study-delay",
    "study-field-b",
    "study-field-basis",
    "study-field-measure",
)


def examples(studies):
    names = [name for name in NAMES if name.startswith("study") == studies]
    return [pytest.param(name, marks=[pytest.mark.verify] * (name in SLOW)) for name in names]


@pytest.mark.parametrize("name", examples(studies=False))
def test_every_example_gives_its_status(name):
    assert simulator.run(SCENARIOS / f"{name}.yaml").status == {
        "push-sum": "inexact",
        "tracking": "tracked",
    }.get(name, "converged")


@pytest.mark.parametrize("name", examples(studies=True))
def test_every_study_runs_when_cut_down(name, tmp_path):
    plan = Plan(Document.open(SCENARIOS / f"{name}.yaml"))
    assert len(plan.points) > 1
    pins = shlex.split(plan.command(plan.points[0], 0))[3:]
    done = simulate(SCENARIOS / f"{name}.yaml", *pins, "--set=runs=1", "--no-plots", cwd=tmp_path)
    assert done.stdout.split()[:2] == ["status", "tracked:" if name == "study-tracking" else "converged:"]


def test_examples_can_be_listed_printed_and_copied(tmp_path):
    assert "by-hand" in simulate("examples").stdout
    assert simulate("examples", "size").stdout == (SCENARIOS / "size.yaml").read_text()
    assert simulate("examples", "sise").returncode == 2
    simulate("examples", "lms", "--to", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"lms.yaml", "lms.py"}


@pytest.mark.parametrize("name", TUTORIAL)
def test_the_tutorial_prints_the_examples_whole(name):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    code = (SCENARIOS / f"{name}.py").read_text()
    assert code in blocks
    assert (SCENARIOS / f"{name}.yaml").read_text() in blocks
    assert len(code.splitlines()) < TUTORIAL[name]


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("variance", "(sensor.reading - mean)", "(sensor.reading - maen)"),
        ("variance", "deployment.size", "deployment.sise"),
        ("variance", "group.readings.var()", "group.readings[999]"),
        ("admm", "frame.mine[0, k]", "frame.mine[1, k]"),
        ("lms", "samples[k, -1]", "samples[k, 9]"),
    ],
)
def test_an_exception_points_at_the_users_line(tmp_path, name, right, wrong):
    code = (SCENARIOS / f"{name}.py").read_text()
    (tmp_path / f"{name}.py").write_text(code.replace(right, wrong))
    line = code[: code.index(right)].count("\n") + 1
    with pytest.raises(PluginError, match=rf"^\S*{name}\.py:{line}: \w+Error"):
        simulator.run(shutil.copy(SCENARIOS / f"{name}.yaml", tmp_path))


def test_diffusion_beats_going_alone_and_follows_the_drift():
    together = simulator.run(SCENARIOS / "lms.yaml", {"radio.loss": 0.3})
    alone = simulator.run(SCENARIOS / "lms.yaml", {"radio.loss": 1, "nodes.drift": 0})
    # Steady-state LMS with unit regressors: mu sigma^2 M / (2 - mu (M + 2)).
    assert alone.metrics["final_squared_error"] == pytest.approx(0.05 * 0.09 * 3 / 1.75, rel=0.4)
    assert together.metrics["final_squared_error"] < alone.metrics["final_squared_error"] / 5
    assert together.history["error_rms"][together.history["time"] > 120].max() < 0.05
    assert together.status == "inexact"


def test_gossip_by_hand_is_biased_by_loss_but_its_maximum_is_not():
    clean, lossy = (simulator.run(SCENARIOS / "by-hand.yaml", {"radio.loss": loss}) for loss in (0, 0.3))
    assert lossy.status == "inexact"
    assert (lossy.nodes["estimate_1"] == clean.nodes["estimate_1"]).all()


@needs_shared
def test_the_intel_lab_agrees_on_its_temperature(caplog):
    results = simulator.run(SHARED / "scenarios/intel-average.yaml")
    truth = np.loadtxt(SHARED / "data/intel-lab/snapshot.csv", delimiter=",", skiprows=1)[:, 3].mean()
    nodes, main = results.nodes, results.nodes["group"] == 0
    assert (results.status, results.summary["groups"]) == ("split", [53, 1, 1])
    assert set(nodes["id"][~main]) == {"0", "5"}
    assert np.allclose(nodes["estimate"][main], truth, rtol=1e-6)
    assert np.isnan(nodes["estimate"][~main]).all()
    assert "line 2918" in caplog.text


@needs_shared
def test_the_intel_lab_counts_itself():
    runs = [simulator.run(SHARED / "scenarios/intel-size.yaml", seed=seed) for seed in range(60)]
    assert {(r.status, r.summary["nodes"], len(set(r.nodes["estimate"]))) for r in runs} == {
        ("converged", 53, 1)
    }
    assert np.std([results.metrics["estimate"] for results in runs]) == pytest.approx(2.7, abs=0.8)
