import numpy as np
import pytest
from support import load, sized

from simulator import InputError
from simulator.simulation.stages import prepare

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(text, size=3, kind="average", track=True, **keys):
        (tmp_path / "day.csv").write_text(text)
        nodes = {"kind": kind, "track": track, "data": {"file": str(tmp_path / "day.csv"), **keys}}
        return prepare(load({"network": sized("complete", size), "nodes": nodes}))[1].series

    return read


def held(series):
    """Just before the end of each interval, by both ways of asking."""
    times = series.moments() - 1e-3
    whole = np.array([series.at(time) for time in times])
    each = [[series.reading(node, time) for node in range(series.size)] for time in times]
    np.testing.assert_array_equal(whole, each)
    return whole


LONG = "a,{0},1\nb,{0},2\nc,{0},3\na,{1},4\nb,{1},\nc,{1},6\nc,{2},9\nb,{2},8\na,{2},7\n"
STAMPS = "2024-03-01 23:59:30", "2024-03-02 00:00:00", "2024-03-02 00:00:30"


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("a,b,c\n1,2,3\n4,,6\n7,8,9\n", {"columns": "all", "interval": "30 s"}),
        ("a,b,c,time\n1,2,3,100\n7,8,9,160\n4,NA,6,130\n", {"columns": "all"}),
        (
            "when,a,b,c,x\n{},1,2,3,z\n{},4,,6,z\n{},7,8,9,z\n".format(*STAMPS),
            {"columns": list("abc"), "time": "when"},
        ),
        ("id,time,value\n" + LONG.format(*STAMPS), {}),
        ("id,time,value\n" + LONG.format(5, 35, 65) + "a,65,7\n", {}),
        ("mote,n,t\n" + LONG.format(0, 0, 0), {"id": "mote", "value": "t", "interval": 30}),
    ],
)
def test_every_form_of_a_table_gives_the_same_series(read, text, keys):
    series = read(text, **keys)
    assert (series.moments().tolist(), series.end) == ([30, 60, 90], 90)
    np.testing.assert_array_equal(held(series), [[1, 2, 3], [4, NAN, 6], [7, 8, 9]])


def test_a_pause_in_a_wide_table_is_held_and_sampled_evenly(read):
    series = read("time,a,b,c\n0,1,1,1\n10,2,2,2\n20,3,3,3\n300,4,4,4\n", columns="all")
    assert series.moments().tolist() == list(range(10, 311, 10))
    assert held(series)[:, 0].tolist() == [1, 2, *[3] * 28, 4]


def test_a_node_that_falls_silent_while_others_go_on_has_a_gap(read):
    rows = [f"{node},{t},{t}\n" for t in range(40) for node in "abc" if node != "b" or not 5 < t < 30]
    text = "id,time,value\n" + "".join(rows)
    assert np.flatnonzero(np.isnan(held(read(text))[:, 1])).tolist() == list(range(15, 30))
    assert np.flatnonzero(np.isnan(held(read(text, hold=2))[:, 1])).tolist() == list(range(7, 30))
    assert (held(read(text, hold="next"))[5:30, 1] == 5).all()


@pytest.mark.parametrize("seed", range(5))
def test_loggers_with_times_of_their_own_match_a_search_of_the_rows(read, seed):
    rng = np.random.default_rng(seed)
    times = (30 * np.arange(20)[:, None] + rng.uniform(0, 29, 4) + rng.uniform(0, 1, (20, 4))).round(3)
    values = np.where(rng.random((20, 4)) < 0.2, NAN, rng.random((20, 4)))
    rows = [f"{node},{times[k, node]},{values[k, node]}\n" for k, node in np.ndindex(20, 4)]
    series = read("id,time,value\n" + "".join(rng.permutation(rows)), size=4)
    assert len(series.moments()) in (20, 21)
    assert np.ptp(np.diff(series.moments())) < 1e-9
    past = (times - times.min() <= series.moments()[:, None, None] - 1e-3).sum(axis=1)
    np.testing.assert_array_equal(held(series), np.where(past, values[past - 1, np.arange(4)], NAN))


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n", {"columns": "all"}, "data.time: name the column of times"),
        ("time,a,b\n0,2,3\n1,5,6\n", {}, "set `columns`"),
        ("time,a,b\n0,2,3\n1,5,6\n", {"columns": "all", "interval": 1}, "has a column `time`"),
        ("id,time,value\na,0,1\na,0,2\na,1,3\n", {}, "day.csv:3: node 'a' has another reading .* line 2"),
        ("id,time,value\na,0,1\nb,0,2\n", {}, "no node has readings at two times"),
        ("id,time,value\na,0,1\na,1e13,2\n", {"time_format": "number"}, "Times must be seconds"),
        ("time,a,b\n0,2,3\n1,5,6\n", {"columns": "all", "track": False}, "Add `track: true`"),
        ("id,time,value\na,0,1\na,1,3\n", {"track": False}, "track: true"),
    ],
)
def test_a_table_that_cannot_be_followed_is_explained(read, text, keys, words):
    with pytest.raises(InputError, match=words):
        read(text, **keys)


@pytest.mark.parametrize(
    ("heading", "cell", "warned"), [("time", "{}", True), ("Uhr", "12:0{}", True), ("batch", "{}", False)]
)
@pytest.mark.parametrize(("kind", "keys"), [("field", {"x": "x"}), ("parametric", {"regressors": ["x"]})])
def test_several_times_are_never_pooled_in_silence(read, caplog, kind, keys, heading, cell, warned):
    rows = [f"{node},{cell.format(t)},{node + t / 9},{node * t}\n" for t in range(3) for node in range(3)]
    read(f"id,{heading},x,value\n" + "".join(rows), kind=kind, track=False, **keys)
    assert ("track: true" in caplog.text) == warned
