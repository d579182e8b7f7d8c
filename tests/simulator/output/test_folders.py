import csv
import json
import signal
import subprocess
import time

import pytest
from support import SCENARIOS, SIMULATE, repeatable_files, simulate, sized

import simulator
from simulator import InputError

SMALL = {"network": sized("ring", 5), "nodes": "max"}

EVERYTHING = """
class Mine(Behaviour):
    def run(self, sensor):
        yield sensor.sleep(sensor.rng.exponential())
        x = sensor.rng.normal(size=9)
        mean = yield sensor.average(x, weight=sensor.id != "2", tolerance=1e-2)
        sensor.report(estimate=mean)
        sensor.log((yield sensor.exchange(1)))
        sensor.report(estimate=mean + (yield sensor.minimum(x)))
"""


@pytest.mark.parametrize(
    "protocol",
    [
        "auto",
        f"{SCENARIOS}/admm.py:RelaxedAdmm",
        *(pytest.param(name, marks=pytest.mark.verify) for name in ("flow-updating", "pairwise", "push-sum")),
    ],
)
def test_results_are_identical_rerun_resaved_traced_and_interpreted(tmp_path, plugin, protocol):
    scenario = {
        "network": sized("geometric", 5, degree=3),
        "radio": {"loss": 0.2, "jitter": 0.5},
        "consensus": {"average": protocol},
        "nodes": plugin(EVERYTHING, "nodes.py"),
    }
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))

    def files(source, out, *options, **environment):
        done = simulate(source, "--out", out, "--no-plots", *options, cwd=tmp_path, **environment)
        assert done.returncode == 0, done.stderr
        return repeatable_files(tmp_path / out)

    traced = files("s.yaml", "first", "--trace")
    assert {"reports.csv", "log.csv", "nodes.py", "trace.parquet"} < set(traced)
    assert files("s.yaml", "interpreted", "--trace", NUMBA_DISABLE_JIT="1") == traced
    (tmp_path / "nodes.py").unlink()
    assert files("first/scenario.yaml", "saved", "--trace") == traced
    del traced["trace.parquet"]
    assert files("first/scenario.yaml", "untraced") == traced


def test_the_default_folder_is_reused_only_by_the_same_run(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps(SMALL))
    folders = [
        simulate("s.yaml", "--no-plots", "--seed", seed, cwd=tmp_path).stdout.split()[-1] for seed in "1212"
    ]
    assert folders == ["results/s", "results/s-2"] * 2
    assert len(list((tmp_path / "results").iterdir())) == 2


def test_other_results_are_replaced_only_on_request(tmp_path):
    simulator.run(SMALL, out=tmp_path, trace=True, plots=False)
    (tmp_path / "notes.txt").write_text("mine")
    before = repeatable_files(tmp_path)
    with pytest.raises(InputError, match="results of another scenario"):
        simulator.run(SMALL, seed=2, out=tmp_path, plots=False)
    simulator.run(SMALL, out=tmp_path, plots=False)
    assert repeatable_files(tmp_path) == before
    simulator.run(SMALL, seed=2, out=tmp_path, plots=False, overwrite=True)
    assert set(before) - set(repeatable_files(tmp_path)) == {"trace.parquet"}


@pytest.mark.parametrize("name", ["nodes.csv", "meta.json", "scenario.yaml"])
@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_file_that_no_run_wrote_is_never_replaced(tmp_path, name, earlier_run):
    if earlier_run:
        simulator.run(SMALL, out=tmp_path, plots=False)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="no run wrote"):
        simulator.run(SMALL, out=tmp_path, plots=False, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"


def test_a_plugin_in_the_output_folder_stays_the_users(tmp_path, plugin):
    simulator.run(SMALL, {"nodes": plugin(EVERYTHING)}, out=tmp_path, plots=False)
    simulator.run(SMALL, out=tmp_path, plots=False, overwrite=True)
    assert (tmp_path / "mine.py").exists()


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_earlier_results_whole(tmp_path, interruption):
    out = simulator.run(SMALL, out=tmp_path / "out", plots=False).folder
    before = repeatable_files(out)
    (tmp_path / "s.yaml").write_text(json.dumps(SMALL | {"time_limit": 1e9, "consensus": {"stop": "never"}}))
    command = [SIMULATE, tmp_path / "s.yaml", "--out", out, "--overwrite", "--trace"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + 60
            while not any(path.stat().st_size > 1000 for path in out.rglob("trace.parquet")):
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(interruption)
            assert "Traceback" not in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert repeatable_files(out) == before


def test_ids_stay_text_in_tables_and_plots(tmp_path):
    (tmp_path / "links.csv").write_text('source,target\n=1+1,-5\n-5,"a,""b"""\n-5,$\\x$\n007,-5\n')
    network = {"kind": "links", "file": tmp_path / "links.csv"}
    results = simulator.run({"network": network, "nodes": "max"}, out=tmp_path / "out")
    with (results.folder / "nodes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ["'=1+1", "-5", 'a,"b"', "$\\x$", "007"]
    assert [float(row["estimate"]) for row in rows] == results.nodes["estimate"].tolist()
    assert results.nodes["id"][0] == "=1+1"
    assert (results.folder / "network.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "network",
    [sized("line", 1), sized("regular", 500), {"kind": "networkx", "generator": "empty_graph", "args": [3]}],
)
def test_plots_are_drawn_for_odd_networks(tmp_path, network):
    simulator.run({"network": network, "nodes": "max"}, out=tmp_path)
    assert {path.name for path in tmp_path.glob("*.png")} == {"network.png", "error.png"}


@pytest.mark.parametrize("protocol", ["echo-tree", pytest.param("flow-updating", marks=pytest.mark.verify)])
def test_a_real_radio_and_changes_give_the_same_interpreted(tmp_path, protocol):
    """Interpreted, numpy also checks every index."""
    scenario = {
        "network": sized("geometric", 6, degree=4),
        "radio": {"kind": "ieee802154", "loss": 0.1},
        "consensus": {"average": protocol, "period": 0.02},
        "nodes": {"kind": "average", "dimension": 2},
        "beacons": {"interval": 0.05, "patience": 0.3},
        "clocks": {"drift": 1000},
        "changes": [{"at": 0.3, "crash": 1, "lasting": 0.5}],
        "trace": {"payloads": True, "estimates": True},
        "time_limit": 2,
    }
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    for flag in "01":
        assert (
            simulate("s.yaml", "--no-plots", "--out", flag, cwd=tmp_path, NUMBA_DISABLE_JIT=flag).returncode
            == 0
        )
    assert repeatable_files(tmp_path / "0") == repeatable_files(tmp_path / "1")
