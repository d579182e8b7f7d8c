import csv
import io
import json
import re
import shutil
import subprocess
from itertools import pairwise

import duckdb
import numpy as np
import pytest
from pyarrow import parquet
from support import ROOT, SCENARIOS, SIMULATE, needs_program, read_trace, simulate, sized

import simulator
from simulator import InputError, MotesimError, open_trace
from simulator.scenario.registry import installed
from simulator.simulation import recorder

SMALL = {
    "network": sized("geometric", 8, degree=4),
    "radio": {"loss": 0.2, "jitter": 0.3},
    "nodes": "average",
}
ODD_IDS = ["</script>", "'; drop", "=1+1", "-3", "a\tb\x1b[2J"]


def save(folder, overrides=None, trace=False):
    return simulator.run(SMALL, overrides, out=folder, trace=trace, plots=False)


CASES = [
    *({"nodes": name} for name in installed("behaviours")),
    *({"consensus.average": name} for name in installed("protocols") if name not in ("flood", "trickle")),
    *({"nodes": "max", "consensus.extremes": name} for name in ("trickle", "echo-tree")),
    {"nodes": f"{SCENARIOS}/by_hand.py:ByHand"},
    {"radio": "bursty"},
    {"radio": "ieee802154", "nodes.dimension": 3},
    {"radio": "ieee802154", "consensus.average": "pairwise"},
    {"changes": [{"at": 9, "crash": 2, "lasting": 30}], "mobility": {"until": 50}},
]


@pytest.mark.parametrize("overrides", CASES, ids=lambda keys: "-".join(map(str, keys.values()))[-30:])
def test_a_recount_equals_the_summary_and_a_replay_the_recording(tmp_path, overrides):
    results = save(tmp_path / "traced", overrides, trace=True)
    save(tmp_path / "plain", overrides)
    trace, summary = read_trace(tmp_path / "traced"), results.summary
    sends = trace["event"] == "send"
    assert (sends.sum(), trace["bytes"][sends].sum()) == (summary["transmissions"], summary["bytes"])
    assert (trace["event"] == "receive").sum() == summary["receptions"]
    drops = trace["cause"][trace["event"] == "drop"]
    assert {cause: (drops == cause).sum() for cause in summary["drops"]} == summary["drops"]
    assert (trace["event"] == "report").sum() == len(results.reports["time"])
    assert (np.diff(trace["time"]) >= 0).all()
    replayed = open_trace(tmp_path / "plain")
    for name in ("trace.parquet", "replay.npz", "summary.json"):
        assert (tmp_path / "plain" / name).read_bytes() == (tmp_path / "traced" / name).read_bytes()
    links, nodes, heard = (
        replayed.by_link(),
        replayed.by_node(),
        results.links["sent"] > results.links["in_flight"],
    )
    for name in ("source", "target", "received", *(cause for cause, n in summary["drops"].items() if n)):
        assert links[name].tolist() == results.links[name][heard].tolist()
    assert all(nodes[name].tolist() == results.nodes[name].tolist() for name in ("id", "sent", "received"))


def test_notes_take_their_place_among_the_frames(play, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "ROWS", 8)
    body = """
        sensor.log("hello", 1)
        sensor.send(sensor.neighbours[0], {"x": np.arange(2)})
        yield sensor.receive()
        sensor.report(estimate=(yield sensor.minimum([int(sensor.id) + 5, -1])))
    """
    play(body, out=tmp_path / "out", trace={"payloads": True, "estimates": True})
    mine = open_trace(tmp_path / "out").where(node="1").table()
    own = [row for row in zip(*map(mine.get, ("event", "text", "source")), strict=True) if row[2] == "1"]
    assert [row[:2] for row in own if row[1] or row[0] == "phase_end"] == [
        ("log", "hello 1"),
        ("send", '{"x": [0, 1]}'),
        ("phase_start", "minimum(shape (2,))"),
        ("phase_end", None),
        ("report", '{"estimate": [5.0, -1.0]}'),
    ]
    values = {
        event: [list(v) for v in mine["values"][mine["event"] == event] if v is not None]
        for event in ("send", "estimate")
    }
    assert values["estimate"][-1] == [5, -1]
    assert {tuple(row) for row in values["send"]} <= {(5, -1), (6, -1)} and values["send"]


def test_estimates_explain_each_change_of_a_node(tmp_path):
    save(tmp_path, {"consensus.average": "broadcast", "trace": {"payloads": True, "estimates": True}})
    trace = open_trace(tmp_path).table()
    payload = {
        m: v[0]
        for m, v in zip(*(trace[c][trace["event"] == "send"] for c in ("message", "values")), strict=True)
    }
    rows = np.flatnonzero((trace["event"] == "estimate") & (trace["source"] == "3"))
    changes = [(before, row) for before, row in pairwise(rows) if trace["message"][row] > 0]
    assert len(changes) > 50
    for before, row in changes:
        assert trace["values"][row][0] == pytest.approx(
            (trace["values"][before][0] + payload[trace["message"][row]]) / 2
        )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "ROWS", 500)
        return save(tmp_path_factory.mktemp("trace") / "run", trace=True).folder


@pytest.mark.parametrize(
    ("filters", "condition"),
    [
        ({}, "true"),
        ({"node": 3}, "'3' in (source, target)"),
        (
            {"node": ["1", "2"], "event": "DROP"},
            "(source in ('1', '2') or target in ('1', '2')) and event = 'drop'",
        ),
        (
            {"since": "0.5 min", "until": 40, "cause": ["stale", "loss"]},
            "time between 30 and 40 and cause is not null",
        ),
        ({"message": 300}, "message = 300"),
        ({"since": 1e9}, "false"),
    ],
)
def test_filters_agree_with_duckdb(folder, filters, condition):
    found = open_trace(folder).where(**filters).table()
    expected = duckdb.sql(
        f"select time, event, source, target from '{folder}/trace.parquet' where {condition}"
    ).fetchall()
    assert (
        list(zip(*(found[name] for name in ("time", "event", "source", "target")), strict=True)) == expected
    )
    assert expected or condition == "false"


def test_latency_and_ratio_agree_with_a_join(folder):
    query = f"""
        with t as (from '{folder}/trace.parquet')
        select avg((c.event = 'receive')::int), avg(c.time - s.time) filter (c.event = 'receive')
        from t c join t s using (message) where s.event = 'send' and c.event in ('receive', 'drop')
        group by c.source, c.target order by c.source, c.target
    """
    links = open_trace(folder).by_link()
    assert np.allclose(
        duckdb.sql(query).fetchall(), np.column_stack([links["delivery_ratio"], links["latency_mean"]])
    )


def test_the_scenario_limits_a_trace_as_a_query_would(folder, tmp_path, caplog):
    limits = {"nodes": [2, 5], "events": ["drop", "report"], "since": 3, "until": "2 min"}
    save(tmp_path, {"trace": limits})
    expected = open_trace(folder).where(*limits.values()).table()
    assert open_trace(tmp_path).table()["time"].tolist() == expected["time"].tolist() != []
    assert "--full" in caplog.text
    assert len(open_trace(tmp_path, full=True).where(event="send").table()["time"]) > 100
    with pytest.raises(InputError, match=r"trace.nodes: no node is called '9'"):
        save(tmp_path / "other", {"trace": {"nodes": 9}})


def test_the_command_prints_each_format(folder):
    def show(*options):
        done = simulate("trace", folder, *options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    fate = read_trace(folder)["event"][read_trace(folder)["message"] == 7].tolist()
    assert [line.split()[1] for line in show("--message", 7).splitlines()] == ["event", *fate]
    assert [
        row["event"] for row in csv.DictReader(io.StringIO(show("--message", 7, "--format", "csv")))
    ] == fate
    assert [
        json.loads(line)["event"] for line in show("--message", 7, "--format", "jsonl").splitlines()
    ] == fate
    assert [line.split()[0] for line in show("--by", "node", "--node", 2).splitlines()] == ["id", "2"]
    assert len(show("--by", "link", "--since", "9 h").splitlines()) == 1
    for option, words in (
        ("--node=x", "no node is called"),
        ("--event=sent", "Did you mean 'send'"),
        ("--row=1", "one run"),
    ):
        done = simulate("trace", folder, option)
        assert (done.returncode, words in done.stderr) == (2, True)


def test_a_closed_pipe_ends_it_quietly(folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([SIMULATE, "trace", folder, "--format", "jsonl"], **pipes) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(), child.stderr.read()) == (0, b"")


def test_odd_ids_stay_text(tmp_path):
    with (tmp_path / "links.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *pairwise(ODD_IDS)])
    out = save(
        tmp_path / "out", {"network": {"kind": "links", "file": tmp_path / "links.csv"}}, trace=True
    ).folder
    for name in ODD_IDS:
        events = open_trace(out).where(node=name).table()
        assert ((events["source"] == name) | (events["target"] == name)).all() and len(events["time"])
    safe = {"</script>", "'; drop", "'=1+1", "-3", ODD_IDS[-1]}
    for options in ((), ("--by", "link")):
        rows = csv.DictReader(io.StringIO(simulate("trace", out, "--format", "csv", *options).stdout))
        assert {row["source"] for row in rows} == safe
    assert "\x1b" not in simulate("trace", out).stdout


def test_any_run_of_a_sweep_can_be_traced(tmp_path):
    sweep = simulator.run(
        SMALL | {"runs": 2, "sweep": {"radio.loss": [0, 0.5]}}, out=tmp_path / "s", plots=False
    )
    save(tmp_path / "one", {"radio.loss": 0.5, "run": 1}, trace=True)
    assert open_trace(sweep.folder, row=4).path.read_bytes() == (tmp_path / "one/trace.parquet").read_bytes()
    assert open_trace(sweep.folder, row=1).by_node()["sent"].sum() == sweep.runs["transmissions"][0]
    for row in (None, 5):
        with pytest.raises(InputError, match="Pick a row"):
            open_trace(sweep.folder, row)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("data.csv", "7", "8", "data.csv has changed"),
        ("out/scenario.yaml", "seed: 1", "seed: 2", "scenario.yaml has changed"),
        ("out/meta.json", '"numba": "', '"numba": "0.0.', "numba was 0.0."),
        ("out/summary.json", '"bytes": ', '"bytes": 1', "differs from the run .* in bytes"),
        ("out/meta.json", '"format_version": 1', '"format_version": 99', "has format 99"),
    ],
)
def test_a_changed_run_is_not_passed_off_as_the_old_one(tmp_path, file, old, new, words):
    (tmp_path / "data.csv").write_text("value\n5\n7\n")
    save(tmp_path / "out", {"nodes.data": {"file": tmp_path / "data.csv"}})
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    before = set((tmp_path / "out").iterdir())
    with pytest.raises(MotesimError, match=words):
        open_trace(tmp_path / "out")
    assert set((tmp_path / "out").iterdir()) == before


def test_a_replayed_trace_goes_with_its_run_and_a_users_file_stays(tmp_path):
    save(tmp_path)
    open_trace(tmp_path)
    simulator.run(SMALL, seed=2, out=tmp_path, overwrite=True, plots=False)
    assert not (tmp_path / "trace.parquet").exists()
    (tmp_path / "trace.parquet").write_text("mine")
    with pytest.raises(InputError, match="no run wrote"):
        open_trace(tmp_path)
    with pytest.raises(InputError, match="not a whole trace"):
        open_trace(tmp_path / "trace.parquet").table()


def test_the_docs_queries_run(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "results/average")
    monkeypatch.chdir(tmp_path)
    found = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/traces.md").read_text("utf-8"), re.DOTALL):
        exec(code, found)
    summary = json.loads((folder / "summary.json").read_text())
    assert dict(found["causes"].fetchall()) == found["drops"]["cause"].value_counts().to_dict()
    assert len(found["drops"]) == sum(summary["drops"].values())


FIELDS = (
    "frame.time_epoch",
    "wpan.src16",
    "wpan.src64",
    "wpan.dst16",
    "wpan.seq_no",
    "frame.len",
    "frame.protocols",
)


@needs_program("tshark")
@pytest.mark.parametrize(
    "overrides",
    [
        {"nodes.dimension": 5, "time_limit": 20},
        {"radio": "ieee802154", "consensus.average": "pairwise", "time_limit": 20},
        {"network": sized("ring", 66_000), "time_limit": 0.01},
    ],
)
def test_tshark_reads_the_capture(tmp_path, overrides):
    save(tmp_path, overrides, trace=True)
    capture = subprocess.check_output([SIMULATE, "trace", tmp_path, "--format", "pcap"])
    command = ["tshark", "-n", "-r", "-", "-T", "fields", *(f"-e{name}" for name in (*FIELDS, "_ws.expert"))]
    printed = subprocess.run(command, input=capture, capture_output=True, check=True).stdout.decode()
    events = ("air", "ack") if "radio" in overrides else ("send",)
    trace = parquet.read_table(tmp_path / "trace.parquet", filters=[("event", "in", events)]).to_pylist()
    expected = [row for row in trace for _ in range(-(-row["bytes"] // 133))]
    assert len(expected) > 100
    counts, latest = {}, {}
    for line, row in zip(printed.splitlines(), expected, strict=True):
        time, short, long, target, sequence, length, protocols, complaints = line.split("\t")
        assert (complaints, int(length) <= 125) == ("", True)
        sender = row["target" if row["event"] == "ack" else "source"]
        piece = row["message"], row.get("fragment")
        if row["event"] == "send" or (row["event"] == "air" and latest.get(sender) != piece):
            counts[sender], latest[sender] = counts.get(sender, -1) + 1, piece
        assert int(sequence) == counts[sender] % 256
        assert float(time) == pytest.approx(row["time"] - 352e-6 * (row["event"] == "ack"), abs=1e-9)
        if row["event"] != "ack":
            assert protocols == "wpan:data"
            assert int(short or long.replace(":", ""), 16) == int(row["source"])
            assert int(target, 16) == int(row["target"] or 0xFFFF)
