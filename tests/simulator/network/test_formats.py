"""Matrices, graph files, K7 traces, Cooja's files, recorded movement, and networks of a user's own."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import ROOT, links_of, load, read_trace, simulate, sized

import simulator
from simulator import InputError, PluginError
from simulator.change.mobility import Waypoints
from simulator.network.testbeds import K7
from simulator.simulation.stages import prepare


@pytest.fixture
def build(tmp_path):
    def network(kind, text, name="file.txt", **keys):
        (tmp_path / name).write_text(text)
        return prepare(load({"network": {"kind": kind, "file": tmp_path / name, **keys}, "nodes": "max"}))[0]

    return network


@pytest.mark.parametrize("size", [2, 3, 4, 6, 250])
@pytest.mark.parametrize("labels", ["n{}", "{}", "1{}"])
@pytest.mark.parametrize(("header", "index"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_matrix_gives_its_links_and_is_never_taken_for_a_list(build, size, labels, header, index):
    rng, ids = np.random.default_rng(size), [labels.format(node) for node in range(size)]
    quality = (
        rng.uniform(0.1, 1, (size, size)).round(2)
        * (rng.random((size, size)) < 3 / size)
        * (1 - np.eye(size))
    )
    text = pd.DataFrame(quality, ids, ids).to_csv(header=header, index=index, sep=rng.choice(list(",;\t")))
    ids = ids if header or index else list(map(str, range(size)))
    expected = {(ids[one], ids[other]): quality[one, other] for one, other in np.argwhere(quality)}
    assert links_of(build("matrix", text)) == expected
    if size > 3 or header == index:
        with pytest.raises(InputError, match="kind: matrix"):
            build("links", text)


def test_a_matrix_of_an_odd_shape_is_not_taken_for_links(build):
    for text in ("a,b,c\n0,0.5,0\n1,0,0.2\n0,0.3,0\n", "0,1,0,a\n1,0,1,b\n" * 3):
        with pytest.raises(InputError, match="kind: matrix"):
            build("links", text)
    assert build("links", "0.1,0.2\n0.2,0.3\n", source=1, target=2).size == 3


def test_matrices_match_labels_and_turn_power_into_quality(build):
    assert links_of(build("matrix", "from,b,a\na,0.5,\nb,,0.25\n")) == {("a", "b"): 0.5, ("b", "a"): 0.25}
    links = links_of(build("matrix", "0 -60 -96.4\n-120 0 0\n0 0 0\n", values="dbm", missing=0))
    assert links == pytest.approx({("0", "1"): 1, ("0", "2"): 0.31}, abs=0.01)  # a bit error rate of 1.15e-3
    for text, keys, words in (
        ("0 -60\n-70 0\n", {}, "values: dbm"),
        ("0 -60\n0 0\n", {"values": "dbm"}, r"txt:2: from 1 to 0: .*missing: \[0\]"),
        ("0 1 1\n1 0\n1 1 0\n", {}, "txt:2: a matrix of 3 rows"),
        (",a,b\na,0,1\nc,1,0\n", {}, "does not name the same nodes"),
    ):
        with pytest.raises(InputError, match=words):
            build("matrix", text, **keys)


YED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
<key for="node" id="d0" yfiles.type="nodegraphics"/><key for="edge" id="d1" yfiles.type="edgegraphics"/>
<graph edgedefault="directed">NODES
<edge source="0" target="1"><data key="d1"><y:PolyLineEdge><y:Arrows source="none" target="none"/></y:PolyLineEdge></data></edge>
<edge source="2" target="1"><data key="d1"><y:ArcEdge><y:Arrows source="standard" target="none"/></y:ArcEdge></data></edge>
</graph></graphml>"""  # noqa: E501
YED_NODE = '<node id="{0}"><data key="d0"><y:ShapeNode><y:Geometry x="{0}e1" y="-5" width="0" height="10"/></y:ShapeNode></data></node>'  # noqa: E501
GML_NODES = "".join(
    f'node [ id {node} name "1e5 directed" graphics [ x {node}e+01 y 0 ] ] ' for node in range(3)
)
GRAPHS = {
    "yed.graphml": YED.replace("NODES", "".join(map(YED_NODE.format, range(3)))),
    "yed.gml": f'Creator "yFiles" graph [ directed 1 {GML_NODES} edge [ source 0 target 1 ] '
    'edge [ source 1 target 2 graphics [ targetArrow "standard" ] ] ]',
    "gephi.gml": f"graph [ {GML_NODES} edge [ source 1 target 0 w NaN ] "
    "edge [ source 1 target 2 directed 1 ] ]",
    "gephi.graphml": '<graphml><key id="x" for="node" attr.name="x"/><key id="y" attr.name="y">'
    '<default>0</default></key><graph edgedefault="undirected">'
    + "".join(f'<node id="{node}"><data key="x">{node}0</data></node>' for node in range(3))
    + '<edge source="0" target="1"/><edge source="1" target="2" directed="true"/></graph></graphml>',
}


@pytest.mark.parametrize("name", GRAPHS)
def test_each_edge_has_its_direction_and_each_node_its_place(build, name):
    network = build("graph", GRAPHS[name], name)
    assert set(links_of(network)) == {("0", "1"), ("1", "0"), ("1", "2")}
    assert network.positions.tolist() == [[0, 0], [10, 0], [20, 0]]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "lines"), [("g.gml", nx.generate_gml), ("g.graphml", nx.generate_graphml)])
def test_random_graphs_come_back(build, seed, name, lines):
    graph, rng = nx.gnp_random_graph(12, 0.3, seed, directed=seed % 2), np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: float(10 ** rng.uniform(-7, 0)) for edge in graph.edges}, "quality")
    expected = {
        (str(one), str(other)): value for one, other, value in graph.to_directed().edges(data="quality")
    }
    assert links_of(build("graph", "\n".join(lines(graph)), name)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_k7_agrees_with_a_plain_replay(tmp_path, seed):
    rng, rows, measurements = np.random.default_rng(seed), [], []
    for time in range(0, 600, 20):
        sender, channel = rng.integers(3), rng.choice(["11", "12", ""])
        heard = {node: rng.integers(11) / 10 for node in range(3) if node != sender and rng.random() < 0.7}
        for lag, (node, quality) in enumerate(heard.items()):
            rows.append(
                f"2020-01-01T00:{time // 60:02}:{time % 60 + 5 * lag:02},{sender},{node},{channel},{quality}"
            )
        measurements += [(time, sender, one, heard) for one in ("11", "12") if heard and channel in (one, "")]
    (tmp_path / "t.k7").write_text(
        "\n".join(['{"channels": [11, 12]}', "datetime,src,dst,channel,pdr", *rows])
    )
    layout = K7(file=tmp_path / "t.k7").lay_out(rng)

    def expected(time, sender, receiver, channel):
        own = [(when, heard) for when, *who, heard in measurements if who == [sender, channel]] or [(0, {})]
        return ([own[0][1]] + [heard for when, heard in own if when - measurements[0][0] <= time])[-1].get(
            receiver, 0
        )

    for time in range(0, 600, 10):
        quality = np.zeros(len(layout.source))
        for _, links, values in (step for step in layout.timeline if step[0] <= time):
            quality[links] = values
        by_channel = {tuple(row[1:4]): row[4] for row in layout.by_channel.tolist() if row[0] <= time}
        for link, ends in enumerate(zip(layout.source, layout.target, strict=True)):
            each = [
                expected(time, *(int(layout.ids[end]) for end in ends), channel) for channel in ("11", "12")
            ]
            assert quality[link] == pytest.approx(np.mean(each))
            assert [by_channel.get((channel, *ends), 0) for channel in (11, 12)] == each


def test_tossim_with_three_columns(build):
    assert links_of(build("tossim", "1 2 -50\n2\t1\t-50.5\n2 3 -150\n")) == {("1", "2"): 1, ("2", "1"): 1}


def cooja(medium, place='<pos x="{}" y="0"/>'):
    config = f"<mote><interface_config>{place}</interface_config>"
    config += "<interface_config><id>{}</id></interface_config></mote>"
    motes = "".join(config.format(x, name) for x, name in ((0, 7), (20, 3), (65, 1)))
    plugin = "<plugin><mote>0</mote></plugin>"
    return f"<simconf><simulation><radiomedium>{medium}</radiomedium>{motes}</simulation>{plugin}</simconf>"


UDGM = "org.contikios.cooja.radiomediums.UDGM<transmitting_range>40</transmitting_range>"
LOSSY = f"{UDGM}<success_ratio_tx>0.8</success_ratio_tx><success_ratio_rx>0.6</success_ratio_rx>"


def test_cooja(build):
    for place in ('<pos x="{}" y="0"/>', "<x>{}</x><y>0</y><z>0</z>"):
        assert links_of(build("cooja", cooja(LOSSY, place))) == pytest.approx(
            {("7", "3"): 0.72, ("3", "7"): 0.72}
        )
    assert len(links_of(build("cooja", cooja("")))) == 4
    edge = (
        "x.DirectedGraphMedium<edge><source>1</source><dest><radio>7</radio><ratio>0.5</ratio></dest></edge>"
    )
    assert links_of(build("cooja", cooja(edge))) == {("1", "7"): 0.5}


def moving(folder, text, network=None, **keys):
    (folder / "moves").write_text(text)
    network = network or {"kind": "positions", "range": 30}
    return {"network": network, "mobility": {"file": folder / "moves"}, "nodes": "max", **keys}


def follow(scenario):
    loaded = load(scenario)
    return Waypoints(loaded.scenario.mobility, prepare(loaded)[0], None)


NS2 = """# nodes: 2
$node_(0) set X_ 0.0\n$node_(0) set Y_ 0.0\n$node_(1) set X_ 20.0\n$node_(1) set Y_ 0.0\n$node_(1) set Z_ 0.0
$god_ set-dist 0 1 1
$ns_ at 5.0 "$node_(1) setdest 100.0 0.0 2.0"
$ns_ at 15.0 "$node_(1) setdest 40.0 10.0 1.0"
"""
MOVES = {
    NS2: [[20, 0], [20, 0], [30, 0], [40, 5], [40, 10]],
    "0 0 0\n0 20 0 5 20 0 15 40 0 25 40 10\n": [[20, 0], [20, 0], [30, 0], [40, 5], [40, 10]],
    "#node time x y\n0 0 0 0\n1 0 20 0\n1 10 30 0\n1 25 40 10\n": [
        [20, 0],
        [20, 0],
        [30, 0],
        [30, 0],
        [40, 10],
    ],
}


@pytest.mark.parametrize("text", MOVES, ids=["ns-2", "BonnMotion", "Cooja"])
def test_nodes_follow_a_recorded_movement(tmp_path, build, text):
    waypoints = follow(moving(tmp_path, text))
    assert [waypoints.positions(time).tolist() for time in (0, 5, 10, 20, 99)] == [
        [[0, 0], at] for at in MOVES[text]
    ]
    assert 25 <= waypoints.until < 28
    for kind, keys in (("positions", {"x": 2, "y": 3, "range": 9}), ("links", {})):
        with pytest.raises(InputError, match=r"mobility\.file"):
            build(kind, text, **keys)


def test_a_recorded_movement_cuts_a_link_on_time(tmp_path, play):
    keys = moving(tmp_path, NS2)
    del keys["nodes"]
    body = """
        while sensor.id == "0" and sensor.now < 30:
            sensor.broadcast(0)
            yield sensor.sleep(0.5)
    """
    links = play(body, **keys, out=tmp_path / "out").links
    assert links["link_down"].sum() > 0
    trace = read_trace(tmp_path / "out", "receive")
    assert 10 <= trace["time"].max() < 11.1  # node 1 is 30 m away at 10 s, and links are updated each second


def test_coojas_motes_move_by_their_place_and_keep_their_success_ratios(tmp_path):
    (tmp_path / "s.csc").write_text(cooja(LOSSY))
    waypoints = follow(moving(tmp_path, "1 4.0 30 0\n", {"kind": "cooja", "file": tmp_path / "s.csc"}))
    assert [waypoints.positions(time)[:, 0].tolist() for time in (0, 4)] == [[0, 20, 65], [0, 30, 65]]
    assert waypoints.strengths(np.array([20.0, 40, 41]))[1] == pytest.approx([0.72, 0.48, 0])
    with pytest.raises(InputError, match="moves node 1, but the network has 1 nodes"):
        follow(moving(tmp_path, NS2, sized("geometric", 1)))


def save_examples(page, folder):
    text = (ROOT / "docs" / page).read_text("utf-8")
    for name, content in re.findall(r"this as `([\w.]+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(content)
    return text


def test_check_prints_what_the_manual_shows(tmp_path):
    text, done = save_examples("files.md", tmp_path), simulate("check", "shed.yaml", cwd=tmp_path)
    assert f"```text\n{done.stdout}```" in text
    assert re.findall(r"line (\d)", done.stderr) == ["1", "3", "5"]


def test_the_manuals_own_network_runs(tmp_path):
    save_examples("scenarios.md", tmp_path)
    results = simulator.run(tmp_path / "star.yaml")
    assert (results.status, results.nodes["id"][0], results.summary["nodes"]) == ("converged", "hub", 9)
    assert results.links["quality"].tolist() == [0.9] * 16


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ("Layout(2, [0], [2], [1])", "numbered from 0 to 1"),
        ("Layout(2, [0, 0], [1, 1], [1, 1])", "repeat a link"),
        ("Layout(2, [0], [1], [90])", "between 0 and 1"),
        ("Layout(2, [0], [1], [])", "one entry for each link"),
        ("Layout.two_way(2, [(0, 1)], ['a', 'a'])", "different id"),
        ("Layout.two_way(2, [], positions=[0, 1])", "positions"),
        ("None", "must return a Layout"),
    ],
)
def test_a_faulty_layout_is_named(plugin, layout, words):
    kind = plugin(f"\nclass Mine(Topology):\n    def lay_out(self, rng):\n        return {layout}\n")
    with pytest.raises(PluginError, match=rf"mine\.py:3: .*{words}"):
        simulator.run({"network": kind, "nodes": "max"})
