"""Graphs, tables, classes and instances, wherever a scenario asks for a file or a kind."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable

import networkx as nx
import numpy as np
import pandas
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, field_validator
from support import load, repeatable_files, simulate, sized

import simulator
from nodes.aggregate import Average
from protocols.pairwise import Pairwise
from simulator import Behaviour, DataFile, InputError, PluginError, Score, Settings, Setup
from simulator.simulation.stages import prepare

LINE = {"network": sized("line", 3)}
VALUES = [0.1, 1 / 3, 1e-300]
SCALE = 2.0
seen = []


def scaled(x):
    return SCALE * x


class Inner(Settings):
    shift: float = 0.0


class Mine(Behaviour):
    noise: float = Field(1.0, ge=0)
    inner: Inner = Inner()
    data: DataFile | None = None
    shape: Callable = scaled

    @field_validator("noise")
    @classmethod
    def _not_seven(cls, noise):
        assert noise != 7, "not seven"
        return noise

    def generate(self, deployment):
        return Setup(deployment.read(self.data) if self.data else np.ones(deployment.size))

    def run(self, sensor):
        seen.append(sensor.id)
        x = self.shape(sensor.reading) * self.noise + self.inner.shift + 0 / (self.noise - 13)
        sensor.report(estimate=(yield sensor.maximum(x)))

    def score(self, group):
        return Score(metrics={"top": group.reported("estimate").max()})


@pytest.fixture(autouse=True)
def nothing_seen():
    seen.clear()


def readings(data, network=LINE["network"]):
    network, setup = prepare(load({"network": network, "nodes": {"kind": "average", "data": data}}))
    return dict(zip(network.ids, setup.readings.tolist(), strict=True))


def links(network):
    table = simulator.run({"network": network, "nodes": "max"}).links
    return sorted(zip(table["source"], table["target"], table["quality"].tolist(), strict=True))


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        np.array(VALUES),
        pandas.Series(VALUES, name="heat"),
        pandas.DataFrame({"value": VALUES}),
        pandas.DataFrame({"value": VALUES}).iloc[[2, 0, 1]],
        pandas.DataFrame({"id": [2, 1, 0], "value": VALUES[::-1]}).set_index("id"),
        pa.table({"value": VALUES}),
        {"value": VALUES},
        {"id": [2, 1, 0], "value": np.array(VALUES[::-1])},
        {"file": {"n": range(3), "heat": VALUES}, "id": "n", "value": "heat"},
        {"file": np.column_stack([[7, 8, 9], VALUES]), "value": 2},
        DataFile(file=pandas.Series(VALUES, name="heat"), value="heat"),
    ],
)
def test_every_form_of_readings_arrives_bit_for_bit(data):
    assert readings(data) == dict(zip("012", VALUES, strict=True))


@settings(max_examples=15)
@given(st.lists(st.lists(st.floats(-10, 10), min_size=2, max_size=2), min_size=3, max_size=3))
def test_the_rows_of_an_array_are_vectors(rows):
    assert list(readings(np.array(rows)).values()) == rows


@pytest.mark.parametrize("index", [None, "node"])
def test_labels_match_readings_to_a_graphs_nodes(index):
    names = ["b", "007", "<a & 'c'>"]
    series = pandas.Series([1.0, 2.0, 3.0], names).rename_axis(index)
    assert readings(series, nx.path_graph(names[::-1])) == dict(series)
    grid = pandas.Series({(0, 1): 5.0, (0, 0): 4.0})
    assert readings(grid, nx.grid_2d_graph(1, 2)) == {"(0, 0)": 4, "(0, 1)": 5}


def test_a_graph_keeps_its_order_directions_qualities_and_positions():
    graph = nx.DiGraph()
    graph.add_nodes_from([(name, {"pos": np.array([x, 1 / 3]), "notes": {}}) for x, name in enumerate("cab")])
    graph.add_edges_from([("a", "c", {"quality": np.float32(0.5), "prr": 1 / 3}), ("c", "a")])
    network, _ = prepare(load({"network": graph, "nodes": "max"}))
    assert (network.ids, network.positions.tolist()) == (list("cab"), [[x, 1 / 3] for x in range(3)])
    assert links(graph) == [("a", "c", 0.5), ("c", "a", 1)]
    for block in ({"kind": graph, "quality": "prr"}, {"kind": "graph", "file": graph, "quality": "prr"}):
        assert links(block) == [("a", "c", 1 / 3), ("c", "a", 1)]
    assert (
        simulator.run({"network": graph, "nodes": "max"}, {"network.keep": "largest"}).summary["nodes"] == 2
    )


@pytest.mark.parametrize(
    "network",
    [
        {"kind": "positions", "file": pandas.DataFrame({"x": [0, 1, 2], "y": 0.0}), "range": 1},
        {"kind": "positions", "file": np.array([[0, 0], [0, 1], [0, 2]]), "range": 1},
        {"kind": "links", "file": np.array([[0, 1], [1, 2]])},
        {"kind": "links", "file": nx.to_pandas_edgelist(nx.path_graph(3))},
        {"kind": "matrix", "file": nx.to_numpy_array(nx.path_graph(3))},
        {"kind": "matrix", "file": nx.to_numpy_array(nx.path_graph(3)) > 0},
        {"kind": "matrix", "file": nx.to_pandas_adjacency(nx.path_graph(3), nodelist=[1, 2, 0])},
        nx.MultiGraph([(0, 1), (1, 0), (1, 2), (2, 2)]),
    ],
)
def test_every_form_of_a_line(network):
    assert links(network) == links(LINE["network"])


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"network": nx.Graph([(1, "1")])}, "network: .*two nodes of the graph would be '1'"),
        ({"nodes.data": np.zeros((3, 2, 2))}, r"nodes.data: .*shape \(3, 2, 2\)"),
        ({"nodes.data": {"id": [0, 1], "value": [0.5]}}, "nodes.data: .*cannot be read as a table"),
        ({"nodes.data": {"value": [1, 2]}}, "nodes.data.file: this key is required"),
        ({"nodes.data": pandas.DataFrame({"valve": VALUES})}, "no column 'value'. Did you mean 'valve'"),
        ({"nodes": dict}, "dict is not a subclass of simulator.Behaviour"),
        ({"radio": Mine}, "Mine is not a subclass of simulator.Radio"),
        ({"nodes": Mine, "nodes.noise": 7, "runs": 2}, "nodes.noise: .*not seven"),
        ({"nodes": Mine, "sweep": {"nodes.shape": [abs]}}, "sweep over such instances"),
    ],
)
def test_unusable_objects(overrides, words):
    with pytest.raises(InputError, match=words):
        simulator.run(LINE | {"nodes": "average"}, overrides)


def test_classes_and_instances_are_kinds_and_take_overrides():
    def top(nodes, **overrides):
        return simulator.run(LINE | {"nodes": nodes}, overrides).metrics["top"]

    assert (top(Mine), sorted(seen)) == (2, ["0", "1", "2"])
    assert top(Mine(noise=2, inner=Inner(shift=1))) == top({"kind": Mine, "noise": 2.5}) == 5
    assert top(Mine(noise=2), **{"nodes.inner.shift": 3}) == top(Mine, **{"nodes.noise": 3.5}) == 7
    assert top(Mine(data=np.array([1, 9, 2]), shape=np.sqrt)) == 3


def test_installed_classes_are_saved_by_name(tmp_path):
    objects = {"nodes": Average(dimension=2), "consensus": {"average": Pairwise}}
    names = {"nodes": {"kind": "average", "dimension": 2}, "consensus": {"average": "pairwise"}}
    one, other = (
        simulator.run(LINE | keys, out=tmp_path / str(n), plots=False)
        for n, keys in enumerate((objects, names))
    )
    assert repeatable_files(one.folder) == repeatable_files(other.folder)


def test_saved_objects_repeat_and_trace_in_another_process(tmp_path):
    scenario = {
        "network": nx.path_graph("abc"),
        "nodes": Mine(noise=3, data=pandas.Series(VALUES), shape=lambda x: -x),
    }
    results = simulator.run(scenario, out=tmp_path / "first", plots=False)
    assert results.metrics["top"] == -3e-300
    assert sorted(name.rpartition(".")[2] for name in results.meta["inputs"]) == ["graphml", "parquet", "py"]
    assert nx.utils.edges_equal(
        nx.read_graphml(*results.folder.glob("*.graphml")).edges, scenario["network"].edges
    )
    moved = shutil.move(results.folder, tmp_path / "moved")
    done = simulate(moved / "scenario.yaml", "--out", tmp_path / "again", "--no-plots")
    assert repeatable_files(tmp_path / "again") == repeatable_files(moved), done.stderr
    assert simulator.open_trace(moved).by_node()["sent"].sum() == results.summary["transmissions"]
    with pytest.raises(InputError, match=r"nodes\.shape: its value is a Python object"):
        simulator.run(moved / "scenario.yaml", {"nodes.shape": 1})


def test_objects_can_be_swept_and_a_changed_global_is_another_scenario(tmp_path, monkeypatch):
    sweep = {
        "network": [nx.path_graph(3), nx.Graph(nx.cycle_graph(3), name="ring")],
        "nodes": [Mine, Mine(noise=2), Mine(shape=np.exp)],
        "nodes.data": [np.array([1, 2, 3]), pandas.Series([0, 0, 1])],
    }
    keys = {"out": tmp_path, "plots": False}
    results = simulator.run({"sweep": sweep}, **keys, jobs=1)
    assert results.runs["top"].tolist() == pytest.approx([6, 2, 12, 4, np.e**3, np.e] * 2)
    assert results.runs["network"][::6].tolist() == ["graph", "ring"]
    assert results.runs["nodes_found"].tolist() == [3] * 12
    assert results.runs["nodes"][:6:2].tolist() == ["Mine (1)", "{kind: Mine, noise: 2.0}", "Mine (3)"]
    assert simulator.run({"sweep": sweep}, **keys).resumed == 12
    assert simulator.open_trace(tmp_path, row=11).by_node()["sent"].sum() == results.runs["transmissions"][10]
    monkeypatch.setitem(globals(), "SCALE", 10.0)
    assert simulator.run({"sweep": sweep}, **keys, overwrite=True).runs["top"][:4].tolist() == [
        30,
        10,
        60,
        20,
    ]


def test_a_role_takes_objects_and_its_saved_keys_follow_the_swept_ones(tmp_path):
    roles = {"loud": {"who": [0], "nodes": {"inner": Inner(shift=10)}}, "other": {"who": [1], "nodes": Mine}}
    scenario = LINE | {"nodes": Mine, "roles": roles, "sweep": {"nodes.noise": [1, 2]}}
    assert simulator.run(scenario, out=tmp_path, plots=False).runs["top"].tolist() == [12, 14]
    assert simulator.run(tmp_path / "scenario.yaml", {"nodes.noise": 2}).metrics["top"] == 14


class Scaling(simulator.Protocol):
    computes = "extremes"

    @staticmethod
    def start(node, value):
        node.state[0] = scaled(value)

    @staticmethod
    def tick(node, out):
        return simulator.SILENT

    @staticmethod
    def packet(node, frame, entries, reply):
        pass


@pytest.mark.verify
def test_a_protocol_class_is_compiled_with_its_globals_as_they_now_are(monkeypatch):
    consensus = {"extremes": Scaling, "stop": 2}
    scenario = LINE | {"nodes": {"kind": "max", "data": np.ones(3)}, "consensus": consensus}
    for scale in (2.0, 3.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert simulator.run(scenario).nodes["estimate"].tolist() == [scale] * 3


@pytest.mark.verify
def test_objects_reach_dask_workers():
    distributed = pytest.importorskip("distributed")
    scenario = {"network": nx.path_graph(3), "nodes": Mine(data=np.array([1, 5, 2])), "runs": 2}
    keys = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **keys) as cluster:
        assert simulator.run(scenario, scheduler=cluster.scheduler_address).runs["top"].tolist() == [10, 10]


def test_an_error_in_a_snapshot_shows_its_line(tmp_path):
    with pytest.raises(PluginError, match=r"Mine-\w+.py:\d+: ZeroDivisionError.*\n.*x = self.shape\(sensor"):
        simulator.run(LINE | {"nodes": Mine(noise=13)}, out=tmp_path)


def test_what_cannot_be_copied_runs_but_is_not_saved(tmp_path):
    lock = threading.Lock()

    class Locking(Mine):
        def generate(self, deployment):
            with lock:
                return super().generate(deployment)

    assert simulator.run(LINE | {"nodes": Locking}).metrics["top"] == 2
    with pytest.raises(InputError, match=r"Locking uses something that cannot be saved .*lock"):
        simulator.run(LINE | {"nodes": Locking}, out=tmp_path)


SCRIPT = """
from __future__ import annotations
import dataclasses, enum, json, numba, numpy as np, pydantic, scipy.special, sys, simulator, helper
from helper import Base

class Mode(enum.Enum):
    UP = "up"

@dataclasses.dataclass
class Pair:
    a: float = 1.0

class Keys(pydantic.BaseModel):
    gain: float = 2.0

twice = numba.njit(lambda x: 2 * x)
TABLE, WORDS = np.arange(4.0), {"x", "y", "z"}

class Mine(Base):
    keys: Keys = Keys()
    mode: Mode = Mode.UP
    period: simulator.Duration = 0.001

    def run(self, sensor):
        yield sensor.sleep(1)
        total = helper.one() + twice(Pair().a) + TABLE.sum() + len(WORDS)
        total += scipy.special.gamma(3) + np.fft.fft([1])[0].real
        sensor.report(x=total * self.keys.gain * (self.mode is Mode.UP and sensor.id in {"0", "1", "2"}))

scenario = {"network": {"kind": "line", "size": 1}, "nodes": Mine(keys={"gain": 3})}
if sys.argv[1] == "used":
    simulator.run(scenario)
results = simulator.run(scenario, {"runs": 2}, out="out", plots=False)
print(json.dumps([results.resumed, results.runs["x"].tolist(), list(results.meta["packages"])]))
"""
HELPER = """
import simulator
def one(): return 1
class Base(simulator.Behaviour):
    def score(self, group): return simulator.Score(metrics={"x": group.reported("x").sum()})
"""


@pytest.mark.verify
def test_a_new_session_resumes_the_same_class_and_needs_no_module_of_the_users(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER)
    for session, history in enumerate(("fresh", "used")):
        (tmp_path / f"{history}.py").write_text("\n" * session + SCRIPT)
        command, environment = [sys.executable, f"{history}.py", history], {"PYTHONHASHSEED": str(session)}
        printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | environment)
        resumed, values, packages = json.loads(printed)
        assert (resumed, values) == (2 * session, [45, 45])
        assert "scipy" in packages and "helper" not in packages
    assert simulator.run(tmp_path / "out/scenario.yaml", run=0).metrics["x"] == 45
