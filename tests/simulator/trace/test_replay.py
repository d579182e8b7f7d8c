"""Which run a replay picks, and whose code it is willing to run."""

import hashlib
import json
import shutil

import pytest
from support import ROOT, simulate, sized

import simulator
from simulator import InputError, open_trace

TELLING = """
import helper

class Mine(Behaviour):
    word: str = ""

    def run(self, sensor):
        sensor.log(self.word)
        yield sensor.sleep(1)
"""


@pytest.fixture
def scenario(plugin, tmp_path):
    """Its helper leaves a mark whenever it is loaded."""
    (tmp_path / "helper.py").write_text(f"open({str(tmp_path / 'mark')!r}, 'w').close()")
    return {"network": sized("line", 1), "nodes": plugin(TELLING)}


def test_a_rows_keys_come_back_whatever_they_hold(scenario, tmp_path):
    words = ["it's a=b --run=7", "1e3", "null", '"{x: [', "=1+1\nnext"]
    groups = [
        {"seed": [1, 2], "radio.loss": [0, 0.1]},
        {"nodes.word": words},
        {"radio.delay": ["1 ms"], "time_limit": [9]},
    ]
    sweep = {"run": 3, "runs": 2, "sweep": {"together": groups}}
    simulator.run(scenario | sweep, out=tmp_path / "out", plots=False)
    traces = [open_trace(tmp_path / "out", row).where(event="log").table() for row in range(12, 21, 2)]
    assert [trace["text"][0] for trace in traces] == words


def test_traces_kept_in_a_sweep_of_format_1_still_open():
    folder = ROOT / "tests/saved/format-1/traced-sweep"
    assert [open_trace(folder, row).by_node()["sent"].sum() for row in (2, 7)] == [83, 38]
    assert open_trace(folder, 7, full=True).path.name.endswith("-full.parquet")


def relist(folder, name):
    """As someone would who passes on a folder with an edit."""
    meta = json.loads((folder / "meta.json").read_text())
    for listing in (meta["files"], meta["inputs"]):
        if name in listing:
            listing[name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    (folder / "meta.json").write_text(json.dumps(meta))


def test_another_users_code_runs_only_with_trust(scenario, tmp_path):
    simulator.run(scenario, out=tmp_path / "out", plots=False)
    (tmp_path / "mark").unlink()
    other = {"XDG_STATE_HOME": str(tmp_path / "other")}
    done = simulate("trace", tmp_path / "out", **other)
    assert done.returncode == 2 and not (tmp_path / "mark").exists()
    assert all(word in done.stderr for word in ("mine.py", "helper.py", "--trust"))
    assert simulate("trace", tmp_path / "out", "--trust", **other).returncode == 0
    (tmp_path / "mark").unlink()
    assert simulate("trace", tmp_path / "out", **other).returncode == 0  # the kept trace needs no code
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("edited", ["helper.py", "scenario.yaml"])
def test_ones_own_folder_may_move_but_not_change(scenario, tmp_path, edited):
    simulator.run(scenario, out=tmp_path / "out", plots=False)
    assert open_trace(shutil.copytree(tmp_path / "out", tmp_path / "moved")).path.exists()
    (tmp_path / "mark").unlink()
    with (tmp_path / "out" / edited).open("a") as file:
        file.write("\n# edited")
    relist(tmp_path / "out", edited)
    with pytest.raises(InputError, match=r"helper\.py.*\n.*--trust"):
        open_trace(tmp_path / "out")
    assert not (tmp_path / "mark").exists()


def test_code_that_the_folder_does_not_list_is_not_run_either(scenario, tmp_path):
    out = simulator.run(scenario, {"nodes": "max"}, out=tmp_path / "out", plots=False).folder
    (out / "scenario.yaml").write_text(json.dumps(scenario))
    relist(out, "scenario.yaml")
    with pytest.raises(InputError, match="--trust"):
        open_trace(out)
    assert not (tmp_path / "mark").exists()
