import gzip

import numpy as np
import pytest
from support import SHARED, load, needs_shared, read_trace, sized

import simulator
from simulator import InputError
from simulator.simulation.stages import prepare

K7 = """{"channels": [11, 12], "node_count": 3}
datetime,src,dst,channel,mean_rssi,pdr,tx_count
2018-01-11T16:00:00.0,a,b,11,-70,1.0,100
2018-01-11T16:00:01.0,a,c,11,-90,0.4,100
2018-01-11T16:00:10.0,b,a,11,-70,1.0,100
2018-01-11T16:10:00.0,a,b,12,-80,0.6,100
2018-01-11T16:20:00.0,a,c,11,-85,0.8,100
"""


def network_of(**keys):
    return prepare(load({"network": keys, "nodes": "max"}))[0]


@pytest.mark.parametrize(
    ("keys", "before", "after"),
    [
        ({"channel": 11}, (1, 0.4), (0, 0.8)),
        ({}, (0.8, 0.2), (0.3, 0.4)),
        ({"start": "20 min"}, (0.3, 0.4), (0.3, 0.4)),
    ],
)
def test_k7_quality_follows_the_trace_and_a_missing_row_is_zero(play, tmp_path, keys, before, after):
    (tmp_path / "t.k7.gz").write_bytes(gzip.compress(K7.encode()))
    body = (
        "while sensor.id == 'a' and sensor.now < 2400:\n    sensor.broadcast(1)\n    yield sensor.sleep(0.5)"
    )
    play(body, {"kind": "k7", "file": tmp_path / "t.k7.gz", **keys}, tmp_path / "out")
    trace = read_trace(tmp_path / "out", "receive", "drop")
    for span, expected in ((trace["time"] < 1200, before), (trace["time"] > 1200, after)):
        copies = (span & (trace["source"] == "a") & (trace["target"] == node) for node in "bc")
        assert [(trace["event"][rows] == "receive").mean() for rows in copies] == pytest.approx(
            expected, abs=0.035
        )


def test_tossim_gains_meet_the_receivers_floor(tmp_path):
    (tmp_path / "t.txt").write_text(
        "gain\t0\t1\t-95\ngain\t1\t0\t-95\nnoise\t0\t-100\t4\nnoise\t1\t-101\t4\n"
    )
    network = network_of(kind="tossim", file=tmp_path / "t.txt")
    assert network.quality[np.argsort(network.row[network.source])] == pytest.approx([0.991, 0.786], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "text", "keys", "words"),
    [
        ("k7", K7, {"channel": 26}, "only channels 11, 12"),
        ("k7", K7, {"start": "2 h"}, "lasts only 1,200 s"),
        ("k7", K7.replace("0.4", "40"), {}, "t:4: .*Divide percentages"),
        ("k7", K7.replace("pdr", "prr"), {}, "network.file: .*no column 'pdr'"),
        (
            "k7",
            K7.replace("2018-01-11T16:00:00.0", "43111.67"),
            {},
            "t:3: cannot be sure of the time '43111.67'",
        ),
        ("k7", K7.replace("T16:20:00.0", " 16:20 CST"), {}, "t:7: cannot be sure of the time"),
        ("tossim", "gain 0 1 -90\nloss 1 0 -90\n", {}, "t:2: a row must start"),
    ],
)
def test_faults(tmp_path, kind, text, keys, words):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=words):
        network_of(kind=kind, file=tmp_path / "t", **keys)


def test_degrees_become_metres(tmp_path):
    """On the WGS 84 ellipsoid at 45 degrees, a degree spans 111,132 m northwards and 78,847 m eastwards."""
    (tmp_path / "t.csv").write_text(
        "id;Latitude;Longitude\na;45;179,9950\nb;45,01;179,9950\nc;45;-179,9950\n"
    )
    network = network_of(kind="positions", file=tmp_path / "t.csv", range=1200)
    assert network.positions[1:] - network.positions[0] == pytest.approx(
        np.array([[0, 1111.32], [788.47, 0]]), abs=0.1
    )
    assert network.degree[network.node_at].tolist() == [2, 1, 1]
    with pytest.raises(InputError, match="holds degrees"):
        network_of(kind="positions", file=tmp_path / "t.csv", range=1, x="longitude", y="latitude")
    with pytest.raises(InputError, match=r"csv:2: 179.995 cannot be a latitude"):
        network_of(kind="positions", file=tmp_path / "t.csv", range=1, latitude=3, longitude=2)


FILES = {
    "intel-lab/mote_locs.txt": (54, {"kind": "positions", "id": 1, "x": 2, "y": 3, "range": 6}),
    "intel-lab/connectivity.txt": (55, {"kind": "links", "quality": 3, "directed": True}),
    "intel-lab/snapshot.csv": (52, {"kind": "positions", "id": "mote", "range": 8}),
    "k7-grenoble/grenoble.k7.gz": (50, {"kind": "k7"}),
    "iotlab-grenoble/grenoble.csv": (250, {"kind": "positions", "id": "mac", "range": 1.5}),
    "tossim-grid/15-15-sparse-mica2-grid.txt": (225, {"kind": "tossim"}),
    "meuse/meuse.txt": (155, {"kind": "positions", "range": 420}),
    **{f"topology-zoo/Abilene.{end}": (11, {"kind": "graph"}) for end in ("gml", "graphml")},
    **{f"topology-zoo/Cogentco.{end}": (197, {"kind": "graph"}) for end in ("gml", "graphml")},
}
RECORDS = {
    "intel-lab/day1.csv": (52, 2880, {"columns": list(range(1, 53)), "header": True}),
    "intel-lab/subsfin-head2880.txt": (52, 2880, {"columns": list(range(1, 53))}),
    "infrasound-array/beamd.csv": (3, 2048, {"columns": ["sensor1", "sensor2", "sensor3"]}),
    "theophylline/Theoph.csv": (12, 11, {"id": "subject", "value": "conc"}),
}


@needs_shared
@pytest.mark.parametrize("radio", ["lossy", "ieee802154"])
@pytest.mark.parametrize("name", FILES)
def test_every_public_network_runs(name, radio):
    size, keys = FILES[name]
    results = simulator.run(
        {"network": keys | {"file": SHARED / "data" / name}, "radio": radio, "nodes": "max"}
    )
    assert (results.summary["nodes"], results.status) == (
        size,
        "split" if "connectivity" in name else "converged",
    )


@needs_shared
def test_every_public_record_loads_and_no_file_is_left_out():
    for name, (size, length, keys) in RECORDS.items():
        nodes = {"kind": "delay", "noise": 0.1, "data": keys | {"file": SHARED / "data" / name}}
        assert np.shape(prepare(load({"network": sized("ring", size), "nodes": nodes}))[1].readings) == (
            size,
            length,
            2,
        )
    files = {f"{path.parent.name}/{path.name}" for path in SHARED.glob("data/*/*") if path.name != "LICENSE"}
    assert {name for name in files if not name.startswith("hardware/")} == {*FILES, *RECORDS}  # no networks
