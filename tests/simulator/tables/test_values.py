"""Numbers, times and angles in their many spellings, and the files that hold them."""

import os
import random
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import wavfile
from support import load, sized

from simulator import InputError
from simulator.network.readings import DataFile, read_columns
from simulator.simulation.stages import prepare
from simulator.tables.keys import TableFile

DAY = 86400


@pytest.fixture
def column(tmp_path):
    def read(cells, ids=None, **keys):
        rows = (f"{ids[at] if ids else 'a'}\t{cell}\n" for at, cell in enumerate(cells))
        (tmp_path / "t.txt").write_text("id\tit\n" + "".join(rows), "utf-8")
        return TableFile(file=tmp_path / "t.txt", **keys).read_table({"id": "id", "it": "it"})

    return read


@pytest.mark.parametrize(
    ("first", "second", "seconds"),
    [
        ("2024-03-31 01:59:00 GMT+0100", "2024-03-31 03:00:00 GMT+0200", 60),
        ("Thu 01/02/2024", "Tue 13/02/2024", 12 * DAY),
        ("Thu 01/02/2024", "Fri 02/02/2024", DAY),
        ("00:01.500", "00:02.500", 1),
        ("59:59.5", "00:00.5", 1),
        ("2024-01-01 10.30", "2024-01-01 10.31", 60),
        ("23:59:50", "00:00:10", 20),
        ("11:59 PM", "12:01 AM", 120),
        ("23:00:00", "25:00:00", 7200),
        (
            "Sun Mar 31 2024 01:59:00 GMT+0100 (Central European Time)",
            "Sun Mar 31 2024 03:00:00 GMT+0200 (CEST)",
            60,
        ),
        ("Sun Dec 31 23:59:59 UTC 2023", "Mon Jan  1 00:00:01 UTC 2024", 2),
        ("Wed, 31 Jan 2024 23:00:00 -0330", "Thu, 01 Feb 2024 02:30:00 +0000", 0),
        ("2024-03-31T01:59:00+01:00", "2024-03-31T03:00:00.25+02:00", 60.25),
        ("20240131T235959Z", "20240201T000001Z", 2),
        ("20240131", "20240201", DAY),
        ("202401312359", "202402010001", 120),
        ("31.01.2024 10:00:00,5", "01.02.2024 10:00:01,0", DAY + 0.5),
        ("January 31st, 2024 1:00 pm", "February 1st, 2024 1:00 am", DAY / 2),
        ("Mar 31 23:00:00", "Apr 1 01:00:00", 7200),
        ("2024-01-31 10:00 CET", "2024-01-31 11:00 CET", 3600),
        ("31/01/2024 10:59:59.25", "31/01/2024 11:00:60.00", 60.75),
        ("31/01/2024 10:59:59.25", "31/01/2024 11:00:01.75", 2.5),
        ("1700000000", "1700000060.5", 60.5),
    ],
)
def test_times(column, first, second, seconds):
    assert np.diff(column([first, second]).times("it")) == pytest.approx(seconds, abs=1e-6)


@pytest.mark.parametrize(
    ("cells", "form", "seconds"),
    [
        (["24-01-30 10:00", "24-01-31 10:00"], "%y-%m-%d %H:%M", DAY),
        (["17-May-23 10:00", "18-May-23 10:00"], "%d-%b-%y %H:%M", DAY),
        (["01/02/2024", "02/02/2024"], "%m/%d/%Y", 31 * DAY),
        (["230517235900", "230518000100"], "%y%m%d%H%M%S", 120),
        (["45321.5", "45321.75"], "spreadsheet", DAY / 4),
        (["45321.5", "45321.75"], "number", 0.25),
        (["59:50", "00:10"], "%M:%S", 20),
        (["Feb 28 10:00", "Mar 1 10:00"], "%b %d %H:%M", DAY),
    ],
)
def test_doubtful_times_need_a_format(column, cells, form, seconds):
    with pytest.raises(InputError, match=r"txt:2: .*`time_format`"):
        column(cells).times("it")
    assert np.diff(column(cells, time_format=form).times("it")) == seconds


def test_each_node_passes_midnight_by_itself(column):
    cells = ["23:59:50", "00:00:10", "23:59:55", "00:00:05", "00:00:01"]
    assert (column(cells, "aabbc").times("it") - DAY).tolist() == [-10, 10, -5, 5, 1]
    assert (column(["01:00", "23:00"] * 2, "aabb").times("it") / 3600).tolist() == [1, 23, 1, 23]
    assert (column(["23:58", "23:59", "00:01", "00:02"], "aabb").times("it") - DAY).tolist() == [
        -120,
        -60,
        60,
        120,
    ]
    with pytest.raises(InputError, match="Sort the rows"):
        column(["20:00", "09:00"]).times("it")


@pytest.mark.parametrize(
    ("cells", "keys", "values"),
    [
        (["1,019.5", "998"], {}, [1019.5, 998]),
        (["1.019,5", "2.000"], {}, [1019.5, 2000]),
        (["1,250", "1,000,000"], {}, [1250, 1e6]),
        (["1,250", "0,5"], {}, [1.25, 0.5]),
        (["1,250", "900"], {"decimal": "point"}, [1250, 900]),
        (["1,250", "1.000"], {"decimal": "comma"}, [1.25, 1000]),
        (["1\xa0234,5", "1 000"], {}, [1234.5, 1000]),
        (["+3", "1E-3", ".5", "NaN", "n/a"], {}, [3, 0.001, 0.5, np.nan, np.nan]),
        (["3", "ERR", "-999.0"], {"missing": ["err", -999]}, [3, np.nan, np.nan]),
        (["3", "oops", "4"], {"skip": 3}, [3, 4]),
        (["-98", "-99", "-60"], {}, [-98, -99, -60]),
        (["500", "999", "0"], {}, [500, 999, 0]),
    ],
)
def test_numbers(column, cells, keys, values):
    assert np.array_equal(column(cells, **keys).readings("it"), values, equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1,250", "900"], "`decimal: point`"),
        (["1.5", "2.5", "2,5"], "txt:4: '2,5' does not suit"),
        (["0", "1400", "-999"], "txt:4: -999 lies far"),
        (["20", "21", "-9999", "-999"], "lies far"),
        (["20", "21", "9.96921e36"], "lies far"),
        (["20", "21", "32767"], "lies far"),
        (["offline", "21", "22"], "txt:2: 'offline' is not a plain number"),
    ],
)
def test_doubtful_numbers(column, cells, words):
    with pytest.raises(InputError, match=words):
        column(cells).readings("it")


def test_angles(column):
    cells = ["45°30'36\"S", "S 45° 30.6\N{PRIME}", "-45 30 36", "45.51S", "-45:30:36", "-45.51", "-0°30'"]
    assert column(cells).degrees("it", "NS") == pytest.approx([-45.51] * 6 + [-0.5])
    for text, words in (("45°30'E", "N or S"), ("45°70'N", "60 or more"), ("Nowhere", "not an angle")):
        with pytest.raises(InputError, match=words):
            column(["1°N", text]).degrees("it", "NS")


@pytest.mark.parametrize(
    "text",
    [
        "name id value\nMill a 1\nOld Stone Bridge b 2\n",
        "id value name\na 1 Mill\nb 2 Old Bridge 2\n",
        "id value name\na 1 Old Mill\nb 2\n",
        'id,note,value\na,"one, ""two""\nthree",1\nb,,2\n',
        "id,value\na,1\n#c,3\nid,value\nb,2\n",
        "| id | value |\n|---|---|\n| a | 1 |\n| b | 2 |\n",
        "sep=;\nid;value\na;1\nb;2\n",
        "id,tags,value\na,x;y,1\nb,y;z,2\n",
        "id,\tvalue\na,\t1\nb,\t2\n",
        "id,value\n,-\na,1\nb,2\n",
        "Value\nid,value\na,1\nb,2\n",
    ],
)
def test_cells_find_their_columns(tmp_path, text):
    (tmp_path / "t.txt").write_text(text)
    table = TableFile(file=tmp_path / "t.txt").read_table({"id": None, "value": "value"})
    assert (table.ids("id"), table.numbers("value").tolist()) == (["a", "b"], [1, 2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id value n\nSite 2 1 5\nb 2 6\n", "txt:2: 4 cells"),
        ('id,value,note\na,1,"x\nb,2,y\nc,3,z"\n', "txt:2: a quote is not closed"),
        ("id,value,n\na;1;1\nb,2,2\nc,3,3\n", "txt:2: .*separator"),
    ],
)
def test_cells_that_may_have_shifted_are_refused(tmp_path, text, words):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=words):
        TableFile(file=tmp_path / "t.txt").read_table({"id": None, "value": "value"})


FRAME = pd.DataFrame(
    {
        "id": ["007", "7", "no"],
        "number": [1, 2, 30],
        "time": pd.to_datetime(["2024-01-31 23:59:59.5", "2024-02-01 00:00:00.0", "2024-02-01 00:01:00.0"]),
        "value": [0.1 + 0.2, np.nan, -1e-300],
    }
)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_typed_files_keep_ids_floats_and_times(tmp_path, name):
    file = tmp_path / name
    FRAME.to_excel(file, index=False) if name.endswith("xlsx") else FRAME.to_parquet(file)
    table = TableFile(file=file).read_table({key: key for key in FRAME})
    assert (table.ids("id"), table.ids("number")) == (["007", "7", "no"], ["1", "2", "30"])
    assert (table.times("time") - DAY).tolist() == [-0.5, 0, 60]
    digits = 1e-15 * name.endswith("xlsx")  # its writer keeps 16
    assert table.readings("value") == pytest.approx(FRAME["value"].to_numpy(), rel=digits, abs=0, nan_ok=True)


def test_a_workbook_with_several_sheets_needs_one_named_if_several_suit(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for row in (
        ["Survey"],
        [],
        ["date", "time", "value"],
        *([t.date(), t.time(), 5] for t in FRAME["time"][1:]),
    ):
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book.save(file := tmp_path / "t.xlsx")
    assert len(TableFile(file=file).read_table({"time": None})) == 2
    book.copy_worksheet(book["Data"])
    book.save(file)
    with pytest.raises(InputError, match="has the sheets Data, Data Copy"):
        TableFile(file=file).read_table({"time": None})
    for sheet in ("data", 2):
        table = TableFile(file=file, sheet=sheet).read_table({"time": None})
        assert (table.times("time").tolist(), table.lines.tolist()) == ([0, 60], [4, 5])


@pytest.mark.parametrize(("kind", "zero"), [("u1", 128), ("i2", 0), ("f4", 0)])
def test_wav(tmp_path, kind, zero):
    wavfile.write(tmp_path / "t.wav", 8000, (np.array([[0, 1], [-99, 3]]) + zero).astype(kind))
    table = TableFile(file=tmp_path / "t.wav").read_table({"time": None, "left": 1})
    assert (table.times("time").tolist(), table.readings("left").tolist()) == ([0, 1 / 8000], [0, -99])


def test_all_columns_but_the_time(tmp_path):
    (tmp_path / "t.txt").write_text("when 3 4\n2024-01-31 10:00:00 1.5 2\n2024-01-31 10:00:30 NA 4\n")
    network = prepare(load({"network": sized("line", 2), "nodes": "max"}))[0]
    nodes, rows = read_columns(DataFile(file=tmp_path / "t.txt"), "all", "when", network)
    assert (network.ids, nodes.tolist()) == (["3", "4"], [0, 1, 1])
    assert rows.tolist() == [[36000, 1.5], [36000, 2], [36030, 4]]
    (tmp_path / "t.txt").write_text("1,2,3,4\n" + "1.5,2.5,3.5,4.5\n" * 3)
    with pytest.raises(InputError, match="cannot tell whether line 1"):
        read_columns(DataFile(file=tmp_path / "t.txt"), "all", None, network)


DATES = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H%M%S"),
    *(
        "%d.%m.%Y %H.%M.%S",
        "%a %d/%m/%Y %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%y-%m-%d %H:%M:%S",
        "%d/%m/%y %H:%M:%S",
    ),
    *("%B %d, %Y %H:%M:%S", "%y%m%d%H%M%S", "%Y-%m-%d %H:%M:%S GMT+0100", "%H:%M:%S"),
]
TITLES = [
    "Survey of 3 May",
    "Exported,2024",
    "# made by hand",
    "",
    "Site: north wing; 12 motes",
    "Value",
    "2024 run",
]


def random_table(rng):
    """The text, the columns to ask for, and the ids, times and values that it holds."""
    count, separator, form = rng.choice([1, 2, 3, 5, 30] * 8 + [700]), rng.choice(",;\t| "), rng.choice(DATES)
    stem, start = (
        rng.choice(["", "", "00", "n", "Site "]),
        datetime(2023, 1, 1) + timedelta(hours=rng.randrange(20_000)),
    )
    ids = [f"{stem}{node}" for node in rng.sample(range(1000), count)]
    step = rng.choice([1, 30, 3600] + [DAY] * ("%d" in form))
    values = [round(rng.uniform(-1, 1) * rng.choice([1, 50, 5e3, 5e6]), rng.randrange(4)) for _ in ids]
    marks, grouped = rng.choice([",.", ",.", ".,", "\xa0,"]), rng.choice(["", ","])
    columns = {
        "id": ("-", "", ids),
        "time": (
            "[s]",
            "TS",
            [(start + timedelta(seconds=step * row)).strftime(form) for row in range(count)],
        ),
        "value": (
            "(C)",
            "Volt",
            [f"{value:{grouped}}".translate(str.maketrans(",.", marks)) for value in values],
        ),
        "place": ("-", "", [rng.choice(["Mill", "Old Bridge", "St. John's, east"]) for _ in ids]),
    }
    names = rng.sample(list(columns)[: rng.choice([3, 4])], k=3)
    names = list(dict.fromkeys([*names, "id", "time", "value"]))
    rows = list(zip(*(columns[name][2] for name in names), strict=True))
    if headed := rng.random() < 0.8:
        units = [
            [columns[name][kind] for name in names] for kind in rng.sample([0, 1], rng.choice([0, 0, 1, 2]))
        ]
        rows = [[rng.choice([name, name.upper()]) for name in names], *units, *rows]
    always, padding = rng.random() < 0.2, " " * (rng.random() < 0.2)

    def spell(cell):
        return f'"{cell}"' if always or separator in cell or (not cell and separator == " ") else cell

    lines = rng.sample(TITLES, rng.choice([0, 0, 1, 2])) + [
        (separator + padding).join(map(spell, row)) for row in rows
    ]
    text = rng.choice(["\n", "\r\n", "\n\n"]).join(lines + rng.choice([[], [""], ["END"], [separator * 2]]))
    by_name = headed and rng.random() < 0.7
    wanted = {name: name if by_name else names.index(name) + 1 for name in ("id", "time", "value")}
    return text, wanted, (ids, [step * row for row in range(count)], values)


def test_random_tables_give_their_values_back_or_are_refused(tmp_path):
    file, refused, trials = tmp_path / "t.txt", 0, int(os.environ.get("FUZZ_EXAMPLES", 400))
    for seed in range(trials):
        text, wanted, expected = random_table(random.Random(seed))
        file.write_bytes(text.encode())
        try:
            table = TableFile(file=file).read_table(wanted)
            times, values = table.times("time"), table.readings("value")
            complete = ~np.isnan(times + values)
            ids = table.select(complete).ids("id")
        except InputError:
            refused += 1
            continue
        assert (
            ids,
            (times[complete] - times[complete][:1]).tolist(),
            values[complete].tolist(),
        ) == expected, text
    assert refused < 0.4 * trials  # a fifth of them have years of two digits
