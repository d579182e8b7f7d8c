"""The page in a browser, held against the run's tables and its trace."""

import io
import json
import re
import shlex
import shutil

import numpy as np
import pandas
import pytest
from scipy import stats
from support import ROOT, simulate, sized

import simulator
from simulator.rebuild.report import add_report

FATE = re.compile(
    r"Message (\d+), from node (\S+) to node (\S+): (received|dropped) at ([\d.e-]+) s(?:, as .+ \((\w+)\))?"
)


def table(folder, name):
    return pandas.read_csv(folder / f"{name}.csv", dtype={"id": str})


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def number(text):
    return float(re.search(r"[-+]?\d[\d,]*\.?\d*(e[-+]?\d+)?", text)[0].replace(",", ""))


def cells(page, name):
    return page.locator(f'#table td[data-name="{name}"]').all_inner_texts()


def go_to(page, share):
    page.fill("#scrub", str(round(share * int(page.get_attribute("#scrub", "max")))))


def picture(page):
    return page.evaluate("document.getElementById('map').toDataURL()")


def test_the_first_screen_has_the_answer_its_accuracy_and_its_cost(visit, folder):
    page, found = visit("busy"), summary(folder("busy"))
    assert "the mean of the readings" in page.inner_text("h1")
    figures = [number(text) for text in page.locator(".cards .figure").all_inner_texts()]
    assert figures[0] == pytest.approx(table(folder("busy"), "nodes")["estimate"].median(), rel=1e-5)
    assert figures[1:] == pytest.approx(
        [found["metrics"]["estimate_error"], found["transmissions"]], rel=5e-3
    )
    assert page.locator("#cost .figure").bounding_box()["y"] < 800
    colour = "getComputedStyle(document.getElementById('verdict')).backgroundColor"
    good = page.evaluate(colour)
    verdict = visit("crash").inner_text("#verdict")
    assert page.evaluate(colour) != good
    assert "Failed, time_limit: time ran out" in verdict and "had not finished at 900 s" in verdict


def test_each_copy_tells_its_own_fate_by_mouse_and_by_keyboard(visit, folder):
    trace = pandas.read_parquet(folder("busy") / "trace.parquet").query("event in ('receive', 'drop')")
    page = visit("busy")
    go_to(page, 0.5)
    page.fill("#node", "17")

    def check(kind):
        message, source, target, fate, time, cause = FATE.match(page.inner_text("#copy")).groups()
        rows = trace[(trace["message"] == int(message)) & (trace["target"] == target)]
        row = rows.loc[(rows["time"] - float(time)).abs().idxmin()]
        assert (row["source"], row["time"]) == (source, pytest.approx(float(time), rel=1e-7))
        assert (row["cause"] if row["event"] == "drop" else None) == cause
        assert fate == kind and "17" in (source, target)
        return message, target, time

    # Whatever lies on top at the middle of a mark is what the mouse points at.
    assert page.evaluate("""[...document.querySelectorAll("#sequence .copy")].every((mark) => {
        const far = mark.querySelector("rect").getBoundingClientRect();
        mark.closest(".wide").scrollBy(far.x - innerWidth / 2, 0);
        scrollBy(0, far.y - innerHeight / 2);
        const box = mark.querySelector("rect").getBoundingClientRect();
        const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return top.closest(".copy") === mark;
    })""")
    crosses = page.locator("#sequence .copy.dropped").all()[:3]
    assert crosses
    seen = set()
    for cross in crosses:
        cross.hover()
        seen.add(check("dropped"))
    assert len(seen) == len(crosses)
    page.mouse.move(0, 0)
    page.focus("#node")
    while not page.evaluate("document.activeElement.matches('.copy')"):
        page.keyboard.press("Tab")
    seen = set()
    for key in ["ArrowRight", "ArrowDown"] * 3:
        seen.add(check(page.evaluate("document.activeElement.classList[1]")))
        page.keyboard.press(key)
    assert len(seen) == 6


def test_the_table_sorts_searches_and_selects(visit, folder):
    page, nodes = visit("busy"), table(folder("busy"), "nodes")
    page.click('#table th[data-name="joules"] button')
    assert list(map(number, cells(page, "joules"))) == pytest.approx(sorted(nodes["joules"])[:20], rel=1e-5)
    page.locator('#table th[data-name="received"] button').press("Enter")
    page.keyboard.press("Enter")
    page.click("#next")
    assert list(map(number, cells(page, "received"))) == sorted(nodes["received"], reverse=True)[20:]
    page.fill("#search", "7")
    assert sorted(page.locator("#table tbody th").all_inner_texts()) == ["17", "27", "7"]
    page.locator('#table [data-node="27"]').press("Enter")
    for name in ("estimate", "error", "sent", "received", "joules"):
        assert number(page.inner_text(f'#own [data-name="{name}"]')) == pytest.approx(
            nodes[name][27], rel=5e-3
        )
    page.keyboard.press("Escape")
    assert (page.input_value("#node"), page.inner_text("#own"), page.is_visible("#messages")) == (
        "",
        "",
        False,
    )
    page.fill("#node", "30")
    assert page.inner_text("#state") == "There is no node “30”."


def test_a_short_crash_shows_on_the_time_line(visit, folder):
    page, trace = visit("crash"), pandas.read_parquet(folder("crash") / "trace.parquet")
    switches = trace[trace["event"].isin(["crash", "join"])]
    marks = page.locator("#timeline .switch").all()
    told = [
        re.match(r"Node (\d+) (\w+).* at (\d+) s", mark.get_attribute("aria-label")).groups()
        for mark in marks
    ]
    assert told == [
        (row.source, {"crash": "crashed", "join": "came"}[row.event], f"{row.time:g}")
        for row in switches.itertuples()
    ]
    page.fill("#node", "3")
    marks[0].click()
    assert page.inner_text("#state").startswith("At 601 s it is down. It crashed at 601 s, came up at 606 s.")
    marks[1].press("Enter")
    assert page.inner_text("#clock") == "606 s" and "is down" not in page.inner_text("#state")
    ticks = list(map(number, page.locator("#timeline .tick").all_text_contents()))
    assert len(ticks) >= 4 and ticks == sorted(set(ticks))
    assert page.locator("#timeline .phase").count() == trace["phase"].nunique() == 1
    assert page.locator("#verdict .apart").all_inner_texts()[-1] == "1 node ends down: 4"


def test_an_arrow_key_moves_one_moment_and_back_keeps_the_clock(visit, folder):
    page, times = visit("busy"), table(folder("busy"), "history")["time"].unique()
    page.focus("#scrub")
    for time in times[1:4]:
        page.keyboard.press("ArrowRight")
        assert number(page.inner_text("#clock")) == pytest.approx(time, rel=1e-4)
    start = picture(page)
    page.click("#play")
    while int(page.input_value("#scrub")) < 5:
        page.wait_for_timeout(50)
    page.click("#play")
    assert page.inner_text("#play") == "Play" and picture(page) != start
    page.goto((folder("crash") / "report.html").as_uri())
    page.go_back()
    page.wait_for_selector("#verdict.good")
    page.wait_for_selector("#table td")
    assert number(page.inner_text("#clock")) == pytest.approx(
        times[int(page.input_value("#scrub"))], rel=1e-4
    )


def test_a_gap_names_the_command_that_fills_it(visit, folder):
    page = visit("busy")
    go_to(page, 0.9)
    page.fill("#node", "17")
    assert page.locator("#timeline .gap").count() and "lacks" in page.inner_text("#gap")
    _, _, _, _, since, _, until, node = words = shlex.split(page.inner_text("#gap code"))
    assert node == "--node=17" and float(since) < float(until)
    if page.viewport_size["width"] == 390:  # once is enough to start a process
        printed = pandas.read_csv(
            io.StringIO(simulate(*words[1:], "--format=csv", cwd=folder("busy")).stdout)
        )
        trace = pandas.read_parquet(folder("busy") / "trace.parquet").query(
            "source == '17' or target == '17'"
        )
        assert len(printed) == trace["time"].between(float(since), float(until)).sum() > 0


@pytest.mark.parametrize("name", ["busy", "odd"])
def test_the_replay_lies_as_the_map_does_and_zooms(visit, folder, name):
    page, drawn = visit(name), table(folder(name), "network.plot")
    groups = table(folder(name), "nodes")["group"]
    mapped = drawn[drawn["line"] == "nodes"][["x", "y"]].to_numpy() * [1, -1]
    shown = np.array(page.evaluate("places(0)"))[groups == 0]
    mapped, shown = ((each - each.mean(axis=0)) / each.std(axis=0).max() for each in (mapped, shown))
    assert np.linalg.norm(mapped[:, None] - shown, axis=2).min(axis=1).max() < 1e-4
    x, y = page.evaluate("places(0)[3]")
    page.click("#map", position={"x": x, "y": y})
    assert page.input_value("#node") == table(folder(name), "nodes")["id"][3]
    whole = np.ptp(page.evaluate("places(0)"), axis=0)
    page.click("#zoom-in")
    page.press("#map", "+")
    assert np.ptp(page.evaluate("places(0)"), axis=0) == pytest.approx(4 * whole)
    before = page.evaluate("places(0)[0][0]")
    page.press("#map", "ArrowLeft")
    page.press("#map", "ArrowRight")
    page.press("#map", "ArrowRight")
    assert page.evaluate("places(0)[0][0]") != before or name == "odd"


def test_odd_text_stays_text_and_links_and_cut_off_nodes_are_told(visit, folder):
    page, ids = (
        visit("odd"),
        [name.removeprefix("'") if "=1" in name else name for name in table(folder("odd"), "nodes")["id"]],
    )
    assert page.locator("#table tbody th").all_text_contents() == ids
    assert (page.locator("script").count(), page.locator("img:not([alt])").count()) == (2, 0)
    assert page.inner_text("h1").startswith("<i>odd") and "<b>.csv" in page.inner_text("#scenario")
    assert sorted(page.locator("#verdict [data-node]").all_inner_texts()) == ["away", "far"]
    page.click('#verdict [data-node="far"]')
    assert "cut off from the largest group, with away" in page.inner_text("#state")
    page.fill("#node", "'; drop")
    assert "=1+1" in page.locator("#sequence text").all_text_contents()
    assert shlex.split(page.inner_text("#gap code"))[-1] == "--node='; drop"
    strokes = page.evaluate("""() => {
        const pen = document.getElementById("map").getContext("2d"), dashes = [];
        pen.lineTo = () => dashes.push(pen.getLineDash()[0] ?? 0);
        document.getElementById("zoom-reset").click();
        return dashes;
    }""")
    quality = table(folder("odd"), "links")["quality"]
    classes = [(quality >= 0.9).sum(), quality.between(0.6, 0.89).sum(), (quality < 0.6).sum()]
    assert [2 * strokes.count(dash) for dash in (0, 5, 1.5)] == classes
    assert "under 60%" in page.inner_text("#qualities")


@pytest.mark.verify
def test_delay_is_held_to_its_own_tolerance(visit, folder):
    page, nodes = visit("delay"), table(folder("delay"), "nodes")
    go_to(page, 1)
    allowed = number(page.inner_text("#within"))
    assert 1e-6 < nodes["error"].max() < allowed
    page.fill("#node", nodes["id"][nodes["error"].idxmax()])
    assert "within the tolerance" in page.inner_text("#state")
    assert page.evaluate("ids.every((_, node) => colouring(moments - 1).colourOf(node) === WITHIN)")
    assert list(map(number, cells(page, "estimate"))) == pytest.approx(nodes["estimate"].tolist(), rel=1e-5)


def test_plots_come_in_order_and_enlarge(visit):
    page = visit("epochs")
    assert page.locator(".plots figcaption b").all_inner_texts() == ["size.", "error.", "network."]
    small = page.locator(".plots img").first.bounding_box()["width"]
    page.locator(".enlarge").first.press("Enter")
    assert page.locator("#enlarged img").bounding_box()["width"] > 1.5 * small
    assert "count in each epoch" in page.inner_text("#enlarged")
    page.keyboard.press("Escape")
    assert not page.is_visible("#enlarged")
    page.locator(".enlarge").last.click()
    page.click("#enlarged button")
    assert not page.is_visible("#enlarged")


@pytest.mark.verify
def test_sleep_and_lifetime_are_shown(visit, folder):
    page, found = visit("asleep"), summary(folder("asleep"))
    assert f"{found['duty_cycle']:.2%}" in page.inner_text("#cost") and "first death" in page.inner_text(
        "#cost"
    )
    assert list(map(number, cells(page, "duty_cycle"))) == pytest.approx(
        table(folder("asleep"), "nodes")["duty_cycle"].tolist(), rel=1e-5
    )
    assert page.locator('figure[data-name="living-nodes"], figure[data-name="energy-map"]').count() == 2
    before = picture(page)
    page.select_option("#colour", label="duty cycle, at the end")
    assert picture(page) != before


@pytest.mark.verify
def test_tracking_is_shown_in_the_unit_of_the_data(visit, folder):
    page, found, rows = visit("tracks"), summary(folder("tracks")), table(folder("tracks"), "tracking")
    assert page.get_attribute("#verdict", "class") == "verdict good"
    assert number(page.inner_text("#accuracy .figure")) == pytest.approx(
        found["metrics"]["tracking_error"], rel=5e-3
    )
    assert page.locator(".plots figure").first.get_attribute("data-name") == "tracking"
    assert "unit of the data" in page.inner_text("#key") and not page.is_visible("#within")
    go_to(page, 1)
    held = []
    for node in "01234":
        page.fill("#node", node)
        held.append(number(page.inner_text("#state").partition("it holds")[2]))
    assert np.percentile(held, [0, 50, 100]) == pytest.approx(
        rows[["lowest", "estimate", "highest"]].iloc[-1].tolist(), rel=1e-5
    )
    assert page.get_attribute("#course .curve", "d").count("L") > 10


@pytest.mark.verify
def test_a_tracked_field_changes_in_the_replay(visit):
    page, seen = visit("field"), set()
    for share in (0.3, 0.6, 1):
        go_to(page, share)
        seen.add(page.evaluate("document.getElementById('field_estimate').toDataURL()"))
    assert len(seen) == 3


@pytest.mark.verify
def test_a_sweep_leads_with_its_metrics_and_pairs_its_runs(visit, folder):
    page, runs = visit("sweep"), table(folder("sweep"), "runs")
    names = page.eval_on_selector_all(
        "#means th[data-name]", "heads => heads.map((head) => head.dataset.name)"
    )
    assert names[0] == "squared_relative_error" and "nodes" not in names
    assert page.locator(".plots figure").first.get_attribute("data-name") == "mean-squared_relative_error"
    values = runs[names[0]].to_numpy().reshape(4, 3)

    def check(rows, expected):
        for row, sample in zip(rows.all_inner_texts(), expected, strict=True):
            mean, _, half = row.partition("±")
            low, high = stats.t.interval(0.95, 2, sample.mean(), stats.sem(sample))
            assert (number(mean), number(half)) == (
                pytest.approx(sample.mean(), rel=1e-3),
                pytest.approx((high - low) / 2, rel=0.05),
            )

    means = page.locator("#means tbody td:first-of-type")
    check(means, values)
    short = (runs["status"] != "converged").to_numpy().reshape(4, 3).any(axis=1)
    assert ["†" in text for text in means.all_inner_texts()] == short.tolist() == [True, False] * 2
    page.locator("#differences summary").last.press("Enter")
    check(page.locator("#differences details").last.locator("tbody td:first-of-type"), values[:3] - values[3])
    assert (
        page.locator("#troubles code").all_inner_texts()
        == runs["command"][runs["status"] != "converged"].tolist()
    )


@pytest.fixture(scope="session")
def mishaps(tmp_path_factory):
    root = tmp_path_factory.mktemp("mishaps")
    (root / "mine.py").write_text(
        "from simulator import *\n"
        "class Mine(Behaviour):\n"
        "    word: str = ''\n"
        "    def run(self, sensor):\n"
        "        assert self.word != '<b>bad</b>', self.word\n"
        "        yield sensor.sleep(1)\n"
        "    def score(self, group):\n"
        "        return Score(metrics={'<u>length': len(self.word)}, series={'loss': [3, 2, 1]})\n"
    )
    keys = {"network": sized("line", 2), "nodes": f"{root / 'mine.py'}:Mine", "runs": 2}
    return simulator.run(keys, {"sweep.nodes.word": ["$a", "=bcd", "<b>bad</b>"]}, out=root / "out").folder


@pytest.mark.verify
def test_a_sweep_shows_failed_runs_and_series_and_calls_no_unchecked_run_a_failure(visit, mishaps):
    page = visit(mishaps)
    assert "4 unchecked, 2 failed" in page.inner_text("#verdict")
    assert "0 converged" not in page.inner_text("body") and "†" not in page.inner_text("#means table")
    assert page.locator("#means tbody th").all_inner_texts() == ["$a", "=bcd", "<b>bad</b>"]
    assert page.locator("#means th[data-name]").first.inner_text() == "<u>length"
    assert all("<b>bad</b>" in text for text in page.locator("#troubles pre").all_inner_texts())
    assert page.locator("#troubles pre").count() == 2
    assert page.locator(".plots figure").first.get_attribute("data-name") == "series-loss"


@pytest.fixture(scope="session")
def made_later(tmp_path_factory):
    root = tmp_path_factory.mktemp("later")
    shutil.copytree(ROOT / "tests/saved/format-1/run", root / "format-1")
    for name, keys in {"alone": {"network": sized("line", 1)}, "moving": {"mobility": {"until": 20}}}.items():
        scenario = {"network": sized("geometric", 10, degree=6), "nodes": "max"} | keys
        simulator.run(scenario, out=root / name, plots=False)
    return [add_report(out).parent for out in sorted(root.iterdir())]


@pytest.mark.verify
def test_a_page_is_made_later_for_any_folder(visit, made_later):
    for out in made_later:
        page = visit(out)
        page.fill("#node", "0")
        go_to(page, 1)
        assert "its error is" in page.inner_text("#state")
        assert list(map(number, cells(page, "sent"))) == table(out, "nodes")["sent"].tolist()
        assert page.locator(".plots img").count() == 2
