import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load, sized

from simulator import InputError
from simulator.simulation.stages import prepare

CLEAN = "id,x,y,heat\nA1,0.5,0,21.5\n007,10.25,0,-3.25\nno,20,1.5,1250.75\n"
SPELLINGS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": lambda text: text.replace(",", " ").replace(".", ","),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "upper case": lambda text: text.replace("id,x,y,heat", "ID,X,Y, Heat"),
    "title": lambda text: "Survey of 3 May, north wing\n\n" + text,
    "spreadsheet title": lambda text: "Survey,,,\n,,,\n" + text,
    "comments": lambda text: "# made by hand\n" + text + "# the end\n",
    "commented header": lambda text: "# " + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "units": lambda text: text.replace("heat\n", "heat\n-,[m],[m],(C)\n"),
    "minus sign": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


def read(file, ids="id", x="x", y="y", value="heat"):
    network = {"kind": "positions", "file": file, "id": ids, "x": x, "y": y, "range": 15}
    nodes = {"kind": "average", "data": {"file": file, "id": ids, "value": value}}
    built, setup = prepare(load({"network": network, "nodes": nodes}))
    return built.ids, built.positions.tolist(), setup.readings.tolist()


EXPECTED = ["A1", "007", "no"], [[0.5, 0], [10.25, 0], [20, 1.5]], [21.5, -3.25, 1250.75]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them(tmp_path, spelling):
    file = tmp_path / "table.csv"
    file.write_bytes(SPELLINGS[spelling](CLEAN).encode())
    assert read(file) == read(file, 1, 2, 3, 4) == EXPECTED


def test_no_header_and_gzip(tmp_path):
    (tmp_path / "table.gz").write_bytes(gzip.compress(CLEAN.partition("\n")[2].encode()))
    assert read(tmp_path / "table.gz", 1, 2, 3, 4) == EXPECTED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("21.5", "warm"), r"csv:2: 'warm' is not a plain number"),
        (CLEAN.replace("21.5", "21,5"), "csv:2: 5 cells, where the table has 4"),
        (CLEAN.replace("007", "A1"), r"csv:3: the id 'A1' is repeated \(first on line 2\)"),
        (CLEAN.replace("10.25", ""), "csv:3: the coordinate is missing"),
        (CLEAN.replace("heat", "heats"), "no column 'heat'. Did you mean 'heats'"),
        (CLEAN + "Total,30,1,5\n", "csv:5: 'Total' looks like a row of totals"),
        ("id;x;y;heat\na;1;2;1,250\nb;1;2;900\n", "decimals or thousands"),
        ("id x y heat\na 1 2 3\nb 1 3\n", "csv:3: only 3 of 4 cells"),
        ("id,x,y,heat\n", "no rows of data"),
        ("", "is empty"),
    ],
)
def test_faults_name_their_line(tmp_path, text, words):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read(tmp_path / "table.csv")


def links(folder, text, **keys):
    (folder / "links.txt").write_text(text)
    return prepare(
        load({"network": {"kind": "links", "file": folder / "links.txt", **keys}, "nodes": "max"})
    )[0]


@pytest.mark.parametrize(
    ("text", "keys", "ids"),
    [
        ("from to\n1 2\n2 3\n", {}, "123"),
        ("1 2\n2 3\n3 2\n2 2\n", {}, "123"),
        ("1 2\n", {}, "12"),
        ("a b\nsource a\nb c\n", {}, ["a", "b", "source", "c"]),
        ("source,target\nm,s\n1,s\n1,2\n2,3\n3,4\n", {}, "ms1234"),
        ("a b\nb c\n", {}, "abc"),
        ("from to\na b\nb c\n", {"header": True}, "abc"),
        ("a b\nc d\n", {"header": False}, "abcd"),
        ("a b\nb c 0.5\nc d 1\n", {"quality": 3}, "bcd"),
        ("1 2\n1 3\n2 3\n", {}, "123"),
    ],
)
def test_link_tables(tmp_path, text, keys, ids):
    assert links(tmp_path, text, **keys).ids == list(ids)


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("from to\na b\nb c\n", {}, "cannot tell whether line 1"),
        ("1 2 90\n2 3 75\n", {"quality": 3}, "txt:1: .*Divide percentages"),
        ("1 2 0.9\n2 1 0.7\n", {"quality": 3}, "txt:2: .*given twice.*directed"),
        ("1 2.0\n2 3.0\n", {}, "2.0 and 2 both occur"),
        ("1 2\n2 3\n", {"quality": 3}, "no column 3"),
    ],
)
def test_link_faults(tmp_path, text, keys, words):
    with pytest.raises(InputError, match=words):
        links(tmp_path, text, **keys)


@pytest.mark.parametrize(
    ("text", "ids", "readings"),
    [
        ("id,value\n2,5\n0,7\n", "012", [7, np.nan, 5]),
        ("id,value\nb,5\n0,7\n", "b01", [5, 7, np.nan]),
        ("value\n5\nNA\n6\n", "012", [5, np.nan, 6]),
        ("value\n5\n\n6\n", "012", [5, 6, np.nan]),
    ],
)
def test_readings_find_generated_nodes(tmp_path, text, ids, readings):
    (tmp_path / "data.csv").write_text(text)
    nodes = {"kind": "max", "data": {"file": tmp_path / "data.csv"}}
    network, setup = prepare(load({"network": sized("line", 3), "nodes": nodes}))
    assert network.ids == list(ids)
    assert np.array_equal(setup.readings, readings, equal_nan=True)


def test_readings_of_unknown_nodes_are_refused_and_of_dropped_ones_noticed(tmp_path, caplog):
    (tmp_path / "links.csv").write_text("source,target\nx,y\na,b\nb,c\n")
    network = {"kind": "links", "file": tmp_path / "links.csv", "keep": "largest"}
    scenario = {"network": network, "nodes": {"kind": "max", "data": {"file": tmp_path / "data.csv"}}}
    (tmp_path / "data.csv").write_text("id,value\nx,1\nc,2\na,3\n")
    assert np.array_equal(prepare(load(scenario))[1].readings, [3, np.nan, 2], equal_nan=True)
    assert "outside the largest group" in caplog.text
    (tmp_path / "data.csv").write_text("id,value\na,1\nB,2\n")
    with pytest.raises(InputError, match="csv:3: no node is called 'B'"):
        prepare(load(scenario))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*',;\t "#-\n\n\n12a', "0.5", "source", "NA", "1e999"]), max_size=30))
def test_any_table_gives_a_network_or_a_clear_error(tmp_path_factory, pieces):
    with suppress(InputError):
        assert links(tmp_path_factory.getbasetemp(), "".join(pieces)).size > 0


@pytest.mark.parametrize("header", ["id,x,y,value", "name,x,y,value"])
def test_a_node_with_no_position_takes_its_reading_with_it(tmp_path, header):
    (tmp_path / "t.csv").write_text(f"{header}\na,0,0,1\nb,,,2\nc,1,0,3\n")
    scenario = {
        "network": {"kind": "positions", "file": tmp_path / "t.csv", "range": 5},
        "nodes": {"kind": "max", "data": {"file": tmp_path / "t.csv"}},
    }
    (tmp_path / "saved.yaml").write_text(load(scenario).as_yaml())
    network, setup = prepare(load(tmp_path / "saved.yaml"))
    assert (network.ids, setup.readings.tolist()) == (list("ac" if "id" in header else "02"), [1, 3])


def test_positions_that_happen_to_make_a_square_are_no_matrix(tmp_path):
    rows = "\n".join(",".join(map(str, row)) for row in np.random.default_rng(1).random((5, 5)))
    (tmp_path / "t.csv").write_text(f"x,y,a,b,c\n{rows}")
    network = {"kind": "positions", "file": tmp_path / "t.csv", "range": 5}
    assert prepare(load({"network": network, "nodes": "max"}))[0].size == 5


def test_a_long_table_may_be_irregular_anywhere(tmp_path):
    rows = [f"n{row},{row},0,{row}.5" for row in range(1000)]
    for odd in ('"n500", "500",0,500.5', "n500,500,0,500.5,,", "# a note\n\nn500,500,0,500.5"):
        (tmp_path / "t.csv").write_text("\n".join(["id,x,y,heat", *rows[:500], odd, *rows[501:]]))
        assert read(tmp_path / "t.csv")[::2] == (
            [f"n{row}" for row in range(1000)],
            [row + 0.5 for row in range(1000)],
        )
    (tmp_path / "t.csv").write_text(
        "\n".join(["id,x,y,heat", "", *rows[:500], "n500,500,0,hot", *rows[501:]])
    )
    with pytest.raises(InputError, match="csv:503: 'hot'"):
        read(tmp_path / "t.csv")
