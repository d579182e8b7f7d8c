"""A plug-in's imports are part of the scenario, and its random draws follow the seed."""

import json
import random
import sys
from importlib.metadata import version

import numpy as np
import pytest
from support import simulate, sized

import simulator
from simulator import InputError, PluginError
from simulator.scenario.imports import package_versions

RING = {"network": sized("ring", 4)}
PLUG = """
from simulator import Behaviour, Score
{top}
class A(Behaviour):
    def run(self, s):
        s.report(estimate=(yield s.average(1.0)))
    def score(self, g):
        {inner}
        return Score(exact=1.0, metrics={{"k": {value}}})
"""
FORMS = {
    "from": ("from helper import K", "", "K", {"helper.py": "K = 1.0"}),
    "lazy": ("", "import helper as h", "h.K", {"helper.py": "K = 1.0"}),
    "chain": ("import one", "", "one.K", {"one.py": "from two import *\nimport plug", "two.py": "K = 1.0"}),
    "folder": ("import lib.deep.end", "", "lib.deep.end.K", {"lib/deep/end.py": "K = 1.0"}),
    "package": (
        "from lib import K",
        "",
        "K",
        {"lib/__init__.py": "from .end import K", "lib/end.py": "K = 1.0"},
    ),
    "by name": ("import importlib", "", "importlib.import_module('helper').K", {"helper.py": "K = 1.0"}),
}


def write(folder, top="", inner="", value="1.0", files=None):
    for name, text in {"plug.py": PLUG.format(top=top, inner=inner, value=value), **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return RING | {"nodes": f"{folder}/plug.py:A"}


@pytest.mark.parametrize("form", FORMS)
def test_an_edited_helper_is_another_scenario_and_is_saved_with_the_results(tmp_path, form):
    scenario, files = write(tmp_path / "own", *FORMS[form]), FORMS[form][-1]
    keys, edited = {"out": tmp_path / "out", "plots": False}, tmp_path / "own" / list(files)[-1]
    assert simulator.run(scenario, {"runs": 2}, **keys).runs["k"].tolist() == [1, 1]
    edited.write_text("K = 2.0")
    with pytest.raises(InputError, match="another scenario"):
        simulator.run(scenario, {"runs": 3}, **keys)
    results = simulator.run(scenario, {"runs": 3}, overwrite=True, **keys)
    assert (results.resumed, results.runs["k"].tolist()) == (0, [2, 2, 2])
    assert set(results.meta["inputs"]) == {"plug.py", *files}
    edited.unlink()
    assert simulator.run(tmp_path / "out/scenario.yaml", run=1).metrics["k"] == 2
    assert simulator.open_trace(tmp_path / "out", row=2).by_node()["sent"].sum() > 0
    assert not {"helper", "one", "two", "lib", "plug"} & set(sys.modules)


def test_a_file_beside_it_hides_neither_the_standard_library_nor_motesim(tmp_path):
    files = dict.fromkeys(["random.py", "nodes.py", "numpy/notes.py"], "raise SystemExit")
    scenario = write(tmp_path, "import random, nodes.aggregate, numpy", "", "numpy.float64(3)", files)
    assert set(simulator.run(scenario, out=tmp_path / "out", plots=False).meta["inputs"]) == {"plug.py"}


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("\nK = (", InputError, "helper.py:2: "),
        ("\nK = 1 / 0", PluginError, "helper.py:2: ZeroDivisionError"),
    ],
)
def test_a_fault_in_a_helper_names_its_line(tmp_path, source, error, words):
    with pytest.raises(error, match=words):
        simulator.run(write(tmp_path, "import helper", files={"helper.py": source}))


def test_two_different_helpers_of_one_name_are_refused(tmp_path):
    kinds = [write(tmp_path / k, "import helper", files={"helper.py": f"K = {k}"})["nodes"] for k in "12"]
    with pytest.raises(InputError, match=r"two different plug-in files are called helper\.py"):
        simulator.run(RING | {"sweep": {"nodes": kinds}})


@pytest.mark.verify
def test_packages_from_elsewhere_are_recorded_and_an_edit_there_is_noticed(tmp_path):
    files = {"far/outer.py": "from inner import K", "far/inner.py": "K = 1.0"}
    scenario = write(tmp_path, "import yaml, psutil, json, outer", "", "outer.K", files)
    (tmp_path / "s.yaml").write_text(json.dumps(scenario | {"runs": 2}))

    def run(*arguments):
        return simulate(*arguments, cwd=tmp_path, PYTHONPATH=str(tmp_path / "far"))

    assert "0 failed" in run("s.yaml", "--no-plots", "--jobs=1").stdout
    packages = json.loads((tmp_path / "results/s/meta.json").read_text())["packages"]
    assert list(packages) == ["inner", "outer", "psutil", "yaml"]
    assert (packages["psutil"], packages["yaml"]) == (version("psutil"), f"PyYAML {version('PyYAML')}")
    (tmp_path / "far/inner.py").write_text("K = 20.0")
    assert "inner was source" in run("trace", "results/s", "--row=1").stderr
    assert "0 were done already, 0 failed. All means are in results/s-2" in run("s.yaml", "--no-plots").stdout


def test_a_package_installed_outside_the_environment_goes_by_its_version(tmp_path, monkeypatch):
    files = {
        "far.py": "",
        "far-1.5.dist-info/METADATA": "Name: far\nVersion: 1.5",
        "far-1.5.dist-info/RECORD": "",
    }
    write(tmp_path, files=files)
    monkeypatch.syspath_prepend(tmp_path)
    assert package_versions(["far", "absent"]) == {"far": "1.5"}


DICE = """
import random
AT_IMPORT = np.random.rand()

class Mine(Behaviour):
    def generate(self, deployment):
        return Setup(np.random.normal(size=deployment.size))

    def run(self, sensor):
        yield sensor.sleep(1)
        sensor.report(draw=[np.random.rand(), random.gauss(0, 1), sensor.reading, compiled_draw(), AT_IMPORT])

    def score(self, group):
        return Score(metrics={"draw": group.reported("draw").mean(axis=0)})

import numba
compiled_draw = numba.njit(lambda: np.random.rand())
"""


def test_the_global_generators_follow_the_seed_and_are_left_as_they_were(plugin):
    scenario = {"network": sized("line", 2), "nodes": plugin(DICE), "seed": 4}
    np.random.seed(7), random.seed(7)
    first, sweep = simulator.run(scenario).metrics["draw"], simulator.run(scenario, {"runs": 2}).runs
    assert (np.random.rand(), random.random()) == (np.random.RandomState(7).rand(), random.Random(7).random())
    assert simulator.run(scenario).metrics["draw"] == first == [sweep[f"draw_{k}"][0] for k in range(5)]
    for other in (simulator.run(scenario, seed=5), simulator.run(scenario, run=1)):
        assert np.equal(other.metrics["draw"], first).tolist() == [False] * 4 + [True]
