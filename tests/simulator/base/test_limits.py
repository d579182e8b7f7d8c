"""Oversized input, full disks and mangled files: each gets a message, and nothing is lost."""

import gzip
import json
import os
import subprocess
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SCENARIOS, SIMULATE, load, sized

import simulator
from simulator import InputError
from simulator.base import memory
from simulator.simulation.stages import prepare

resource = pytest.importorskip("resource")
SMALL = {"network": sized("ring", 30), "nodes": "average"}
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
RANGE = {"start": 0, "stop": 0.9, "count": 10_000}
OVERSIZED = {
    "bytes": ("#" * 2**21, "at most 1,048,576 bytes"),
    "nesting": ("a: " + "[" * 100_000, "nested more than 40"),
    "aliases": (ALIASES, "aliases expand"),
    "points": ({"sweep": {"radio.loss": RANGE, "radio.jitter": RANGE}}, "100,000,000 points"),
    "runs": ({"runs": 10**6, "sweep": {"radio.loss": RANGE}}, "runs: a sweep may have at most"),
    "nodes": ({"network": sized("ring", 10**9)}, "network.size: must be less than"),
    "links": ({"network": sized("complete", 20_000)}, "network.size: that makes"),
    "memory for nodes": ({"network": sized("geometric", 9_000_000)}, "network.size: this needs about"),
    "memory for a grid": ({"network": {"kind": "grid", "rows": 3000, "columns": 3000}}, "this needs about"),
    "memory for links": (
        {"network": sized("geometric", 20_000, degree=4000)},
        "network.degree: this needs about",
    ),
    "memory for entries": (
        {"nodes": {"kind": "average", "dimension": 10**6}},
        "nodes.dimension: this needs about",
    ),
    "memory for samples": ({"nodes": {"kind": "size", "samples": 10**6}}, "nodes.samples: this needs about"),
    "memory for a phase": (
        {"network": sized("ring", 200), "nodes": {"kind": "parametric", "case": "III", "parameters": 200}},
        "nodes: this needs about",
    ),
    "generator": (
        {"network": {"kind": "networkx", "generator": "path_graph", "args": [10**9]}},
        "network.args",
    ),
    "packed table": ({"network": {"kind": "links", "file": "huge.gz"}}, "larger than the limit of 256 MiB"),
    "graph file": ({"network": {"kind": "graph", "file": "huge.gml"}}, "larger than the limit of 256 MiB"),
    "memory for a table": (
        {"network": {"kind": "links", "file": "large.csv"}},
        "network.file: this needs about",
    ),
}


def limited(limit, amount, *arguments, **options):
    def restrict():
        resource.setrlimit(limit, (amount, amount))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    command = [SIMULATE, *map(str, arguments)]
    return subprocess.run(
        command, preexec_fn=restrict, env=environment, capture_output=True, text=True, **options
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    simulator.run(SMALL | {"nodes": "parametric"})  # compiles
    folder = tmp_path_factory.mktemp("oversized")
    (folder / "huge.gz").write_bytes(gzip.compress(b"1,2\n" * 2**18) * 10_000)
    for name, size in (("huge.gml", 2**33), ("large.csv", 2**27)):
        with (folder / name).open("wb") as file:
            file.truncate(size)
    return folder


@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_within_a_gibibyte(folder, name):
    given, words = OVERSIZED[name]
    (folder / "s.yaml").write_text(given if isinstance(given, str) else json.dumps(SMALL | given))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = limited(resource.RLIMIT_AS, 2**30, "s.yaml", cwd=folder, timeout=60)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False), (
        done.stderr
    )
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before.ru_utime < 10


def test_what_fits_is_not_refused(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 2**27)
    assert prepare(load({"network": sized("ring", 50_000), "nodes": "max"}))[0].size == 50_000
    with pytest.raises(InputError, match="size: this needs about"):
        prepare(load({"network": sized("ring", 500_000), "nodes": "max"}))


@pytest.mark.parametrize("room", [0, 2000, 100_000])
@pytest.mark.parametrize(
    "command",
    [
        ["s.yaml", "--out=out", "--overwrite", "--seed=2", "--trace"],
        ["s.yaml", "--out=out", "--overwrite", "--seed=2"],
        ["trace", "out"],
        ["report", "out"],
    ],
    ids=" ".join,
)
def test_a_full_disk_gets_a_message_and_earlier_results_stay_whole(tmp_path, command, room):
    (tmp_path / "s.yaml").write_text(json.dumps(SMALL))
    simulator.run(tmp_path / "s.yaml", out=tmp_path / "out", plots=False)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    done = limited(resource.RLIMIT_FSIZE, room, *command, cwd=tmp_path)
    assert (done.returncode, "error: cannot write" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_an_unwritable_folder_is_refused_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write to"):
        simulator.run(SMALL, out=tmp_path / "file" / "out")


GRAPH = nx.path_graph(3)
nx.set_edge_attributes(GRAPH, 0.5, "quality")
nx.set_node_attributes(GRAPH, 1.5, "Latitude")
nx.set_node_attributes(GRAPH, 2.5, "Longitude")
K7 = (
    '{"a": 1}\ndatetime,src,dst,channel,pdr\n2018-01-11T16:00:00,a,b,11,1.0\n2018-01-11T16:10:00,b,a,12,0.5\n'
)
READERS = {
    "positions.csv": ("id,x,y,z\na,0,0,1\nb,1.5,2,0\nc,3,1,1\n", {"kind": "positions", "range": 3}),
    "globe.csv": ("latitude;longitude\n45,5;7,25\n45,51;7,25\n", {"kind": "positions", "range": 3000}),
    "links.csv": ("source,target,quality\na,b,0.5\nb,c,1\n", {"kind": "links"}),
    "trace.k7": (K7, {"kind": "k7"}),
    "tossim.txt": ("gain\t0\t1\t-95\ngain\t1\t0\t-95\nnoise\t0\t-100\t4\n", {"kind": "tossim"}),
    "graph.gml": ("\n".join(nx.generate_gml(GRAPH)), {"kind": "graph"}),
    "graph.graphml": ("\n".join(nx.generate_graphml(GRAPH)), {"kind": "graph"}),
    "readings.csv": ("id,value\n0,1.5\n2,-3\n", None),
}
PIECES = [
    *",;\t \"'#-:[]{}&*!\n\n019a\0é",
    "",
    "",
    "",
    "1e999",
    "1e308",
    "NA",
    "nan",
    "inf",
    "true",
    "null",
    "\ufeff",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=4
)


def mangled(text, edits):
    for where, length, piece in edits:
        start = int(where * len(text))
        text = text[:start] + piece + text[start + length :]
    return text


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", READERS)
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)))
@given(edits=EDITS)
def test_a_mangled_file_gives_a_result_or_a_clear_error(tmp_path_factory, name, edits):
    (text, keys), file = READERS[name], tmp_path_factory.getbasetemp() / name
    file.write_text(mangled(text, edits), "utf-8")
    overrides = {"network": keys | {"file": file}} if keys else {"nodes.data": {"file": file}}
    with suppress(InputError):
        assert simulator.run(SMALL | {"nodes": "max", "time_limit": 5}, overrides).summary["nodes"] > 0


TEXTS = [path.read_text() for path in sorted(SCENARIOS.glob("*.yaml")) if not path.name.startswith("study")]
TEXTS = [text.partition("\n")[2] for text in TEXTS if ".py:" not in text and ".csv" not in text]


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 400)))
@given(st.sampled_from(TEXTS), EDITS)
def test_a_mangled_scenario_gives_a_valid_one_or_a_clear_error(tmp_path_factory, text, edits):
    (file := tmp_path_factory.getbasetemp() / "mangled.yaml").write_text(mangled(text, edits), "utf-8")
    with suppress(InputError):
        loaded = load(file)
        file.write_text(loaded.as_yaml(), "utf-8")
        assert load(file).scenario == loaded.scenario


EXTREMES = [0, -1, 1, 2, 1e-300, 1e-9, 0.999999, 1e12, 1e300, "auto", "all", None, [], {}, True]
KEYS = [
    *(f"radio.{key}" for key in ("loss", "delay", "jitter", "edge_loss")),
    *(f"consensus.{key}" for key in ("tolerance", "diameter", "stop")),
    *(f"network.{key}" for key in ("size", "degree", "range", "min_quality")),
    *(f"energy.{key}" for key in ("battery", "sending", "listening", "base")),
    *("clocks.drift", "clocks.late", "beacons.patience", "beacons.discover", "beacons.interval"),
    *("mobility.speed", "mobility.pause", "mobility.step", "changes", "trace", "seed"),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)))
@given(
    st.dictionaries(st.sampled_from(KEYS), st.sampled_from(EXTREMES), max_size=2),
    st.sampled_from(["lossy", "bursty", "ieee802154"]),
)
def test_extreme_values_give_a_result_or_a_clear_error(overrides, radio):
    scenario = {"network": sized("geometric", 6), "radio": radio, "nodes": "average", "time_limit": 20}
    with suppress(InputError):
        assert simulator.run(scenario, overrides).summary["sim_time"] <= 20
