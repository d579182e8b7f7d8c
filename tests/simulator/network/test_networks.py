import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from support import SHARED, load, needs_shared, sized

import simulator
from simulator import InputError
from simulator.network.layout import Layout
from simulator.network.network import Network
from simulator.simulation.stages import prepare


def build(keys, seed=1):
    return prepare(load({"seed": seed, "network": keys, "nodes": "max"}))[0]


def graph_of(network):
    graph = nx.empty_graph(network.size)
    graph.add_edges_from(network.row[np.c_[network.source, network.target][network.mutual]].tolist())
    return graph


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (sized("ring", 7), nx.cycle_graph(7)),
        (sized("line", 7), nx.path_graph(7)),
        (sized("complete", 7), nx.complete_graph(7)),
        (sized("grid", 9), nx.grid_2d_graph(3, 3)),
        (sized("grid", 5), nx.grid_2d_graph(2, 3).subgraph([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)])),
        ({"kind": "grid", "rows": 2, "columns": 5}, nx.grid_2d_graph(2, 5)),
        (sized("regular", 8, degree=2), nx.cycle_graph(8)),
        (
            {"kind": "networkx", "generator": "grid_2d_graph", "args": {"m": 2, "n": 3}},
            nx.grid_2d_graph(2, 3),
        ),
    ],
)
def test_patterns(keys, expected):
    assert nx.is_isomorphic(graph_of(build(keys)), expected)


@pytest.mark.parametrize("kind", ["geometric", "grid", "ring", "line", "complete", "regular"])
@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("behaviour", ["average", "size"])
def test_tiny_networks_converge(kind, size, behaviour):
    results = simulator.run({"network": sized(kind, size), "radio": {"loss": 0.2}, "nodes": behaviour})
    assert (results.status, results.summary["groups"]) == ("converged", [size])


@given(st.integers(2, 300), st.floats(6, 30), st.integers(0, 1000))
def test_geometric_networks_are_connected_disk_graphs_of_the_asked_degree(size, degree, seed):
    network = build(sized("geometric", size, degree=degree), seed)
    within = squareform(pdist(network.positions) <= 50)
    assert (nx.to_numpy_array(graph_of(network)) == within).all()
    assert network.group_sizes.tolist() == [size]
    assert network.degree.mean() == pytest.approx(min(degree, size - 1), abs=1.001 / size)


def test_a_degree_too_low_to_connect_is_named():
    with pytest.raises(InputError, match=r"network\.degree: 1\.9 is too low"):
        build(sized("geometric", 500, degree=1.9))
    assert len(build(sized("geometric", 500, degree=1.9, connected=False)).group_sizes) > 1


@pytest.mark.parametrize(("size", "degree"), [(50, 3), (50, 6), (30, 27)])
def test_regular(size, degree):
    network = build(sized("regular", size, degree=degree))
    assert set(network.degree) == {degree}
    assert nx.is_connected(graph_of(network))


@given(st.integers(1, 40), st.floats(0, 0.4), st.integers(0, 1000), st.booleans())
def test_groups_and_diameters_agree_with_networkx(size, density, seed, keep_largest):
    rng = np.random.default_rng(seed)
    quality = rng.random((size, size)) * (rng.random((size, size)) < density**0.5) * (1 - np.eye(size))
    network = Network(Layout(size, *quality.nonzero(), quality[quality > 0]), 0.1, keep_largest)
    usable = nx.from_numpy_array((quality > 0.1) & (quality.T > 0.1))
    groups = sorted(nx.connected_components(usable), key=len, reverse=True)[: 1 if keep_largest else None]
    original = network.kept[network.row]
    assert [set(original[network.members(group)]) for group in range(len(network.diameter))] == groups
    assert network.diameter.tolist() == [nx.diameter(usable.subgraph(group)) for group in groups]
    assert (network.quality == quality[original[network.source], original[network.target]]).all()
    assert (network.target[network.back] == network.source).all()


def test_the_diameter_is_still_a_bound_when_the_budget_runs_out(monkeypatch):
    monkeypatch.setattr("simulator.network.network.SEARCH_BUDGET", 0)
    for keys in (sized("ring", 101), sized("regular", 200, degree=3), sized("geometric", 300)):
        network = build(keys)
        assert 1 <= network.diameter[0] / nx.diameter(graph_of(network)) <= 2


def test_one_way_links_carry_messages_but_join_no_group(play, tmp_path):
    (tmp_path / "links.csv").write_text("source,target\na,b\nb,a\nb,c\n")
    body = """
        sensor.broadcast("hello")
        top = yield sensor.maximum({"a": 2, "b": 1, "c": 0}[sensor.id])
        sensor.report(estimate=top, heard=(yield sensor.receive()).sender)
    """
    results = play(body, {"kind": "links", "file": tmp_path / "links.csv", "directed": True})
    assert (results.status, results.summary["groups"]) == ("split", [2, 1])
    assert (results.nodes["estimate"].tolist(), results.nodes["heard"].tolist()) == (
        [2, 2, 0],
        ["b", "a", "b"],
    )


def test_a_link_of_exactly_the_range_survives_rounding(tmp_path):
    (tmp_path / "p.csv").write_text("x,y\n0.1,0\n0.4,0\n0.7001,0\n")
    assert build({"kind": "positions", "file": tmp_path / "p.csv", "range": 0.3}).group_sizes.tolist() == [
        2,
        1,
    ]


@pytest.mark.parametrize(("suffix", "write"), [("gml", nx.write_gml), ("graphml", nx.write_graphml)])
def test_graph_files_keep_ids_direction_and_quality(tmp_path, suffix, write):
    graph = nx.DiGraph([("007", "no", {"prr": 0.5}), ("no", "007", {"prr": 0.9}), ("no", "c", {"prr": 1.0})])
    write(graph, tmp_path / f"g.{suffix}")
    network = build({"kind": "graph", "file": tmp_path / f"g.{suffix}", "quality": "prr"})
    assert (network.ids, network.group_sizes.tolist()) == (["007", "no", "c"], [2, 1])
    assert sorted(network.quality) == [0, 0.5, 0.9, 1]


@needs_shared
@pytest.mark.parametrize(
    ("keys", "size", "diameter"),
    [
        ({"kind": "graph", "file": "topology-zoo/Abilene.gml"}, 11, 5),
        ({"kind": "graph", "file": "topology-zoo/Abilene.graphml"}, 11, 5),
        ({"kind": "graph", "file": "topology-zoo/Cogentco.gml"}, 197, 28),
        ({"kind": "graph", "file": "topology-zoo/Cogentco.graphml"}, 197, 28),
    ],
)
def test_published_graphs(keys, size, diameter):
    network = build(keys | {"file": SHARED / "data" / keys["file"]})
    assert (network.size, network.diameter.tolist()) == (size, [diameter])


@needs_shared
@pytest.mark.parametrize(
    ("file", "columns", "size", "radius"),
    [
        ("intel-lab/mote_locs.txt", {"id": 1, "x": 2, "y": 3}, 54, 5.66),
        ("iotlab-grenoble/grenoble.csv", {"id": "mac"}, 250, 1.37),
        ("meuse/meuse.txt", {}, 155, 414),
    ],
)
def test_published_positions_connect_at_their_known_radius(file, columns, size, radius):
    keys = {"kind": "positions", "file": SHARED / "data" / file, **columns}
    assert build(keys | {"range": radius * 1.005}).group_sizes.tolist() == [size]
    assert len(build(keys | {"range": radius * 0.995}).group_sizes) > 1


def test_no_means_no_to_a_networkx_generator():
    keys = {"kind": "networkx", "generator": "grid_2d_graph", "args": {"m": 3, "n": 3, "periodic": "no"}}
    assert nx.is_isomorphic(graph_of(build(keys)), nx.grid_2d_graph(3, 3))
