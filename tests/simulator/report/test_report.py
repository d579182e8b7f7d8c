import csv
import shutil
from itertools import pairwise

import numpy as np
import pytest
from support import needs_program, read_trace, simulate, sized

import simulator
from simulator.simulation import sampler

SMALL = {"network": sized("geometric", 12, degree=5), "radio": {"loss": 0.3}, "nodes": "average"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
in_chromium = needs_program("chromium")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs, throws, asks or fetches anything."""
    page, faults = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, faults.append)
    page.on(
        "request",
        lambda sent: sent.url.startswith("data:") or sent.is_navigation_request() or faults.append(sent),
    )

    def load(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield load
    page.close()
    assert faults == []


def picture(page):
    return page.evaluate("document.getElementById('map').toDataURL()")


@in_chromium
def test_it_plays_scrubs_and_selects(visit, tmp_path):
    results = simulator.run(SMALL, out=tmp_path)
    page = visit(tmp_path)
    assert "converged" in page.inner_text("h1")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert "loss: 0.3" in page.inner_text("pre")
    start = picture(page)
    page.click("#play")
    while float(page.input_value("#scrub")) < 1.5:
        page.wait_for_timeout(50)
    page.click("#play")
    paused = page.input_value("#scrub")
    page.wait_for_timeout(200)
    assert (page.input_value("#scrub"), page.inner_text("#play")) == (paused, "Play")
    assert picture(page) != start
    page.fill("#scrub", page.get_attribute("#scrub", "max"))
    assert float(page.inner_text("#clock").split()[0]) == pytest.approx(results.summary["sim_time"], rel=1e-3)
    x, y = page.evaluate("places(0)[7]")
    page.click("#map", position={"x": x, "y": y})
    assert page.input_value("#node") == "7"
    error = abs(results.nodes["estimate"][7] / results.metrics["truth"] - 1)
    assert float(page.inner_text("#state").split()[-1].rstrip(".")) == pytest.approx(error, rel=0.5)
    assert len(page.get_attribute("#history polyline", "points").split()) > 50
    assert (
        page.locator("#sequence .received line").count() > page.locator("#sequence .dropped line").count() > 0
    )


@in_chromium
def test_odd_ids_stay_text(visit, tmp_path):
    ids = [
        "</script><script>alert(1)</script>",
        "'; drop",
        "=1+1",
        "<img src=x onerror=alert(1)>",
        "$title <!--",
    ]
    with (tmp_path / "<b>.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *pairwise(ids)])
    simulator.run(SMALL, {"network": {"kind": "links", "file": tmp_path / "<b>.csv"}}, out=tmp_path / "out")
    page = visit(tmp_path / "out")
    assert (page.evaluate("ids"), page.locator("script").count()) == (ids, 2)
    assert "<b>.csv" in page.inner_text("pre")
    page.fill("#node", "'; drop")
    assert "=1+1" in page.locator("#sequence text").all_text_contents()


@in_chromium
@pytest.mark.parametrize(
    "overrides",
    [
        {"network": sized("line", 1)},
        {"mobility": {"until": 20}, "changes": [{"at": 5, "crash": 3}]},
        {"radio": "ieee802154", "nodes": "size"},
        {"runs": 2, "sweep": {"radio.loss": [0, 0.5]}},
    ],
)
def test_the_command_makes_a_page_for_any_folder(visit, tmp_path, overrides):
    simulator.run(SMALL, overrides, out=tmp_path, plots=False)
    assert not (tmp_path / "report.html").exists()
    assert simulate("report", tmp_path).stdout.strip() == str(tmp_path / "report.html")
    page = visit(tmp_path)
    if "sweep" in overrides:
        assert page.locator(".means tr td:first-child").all_inner_texts() == ["radio.loss", "0", "0.5"]
    else:
        page.fill("#node", "0")
        page.fill("#scrub", page.get_attribute("#scrub", "max"))
        assert page.inner_text("#state").startswith("It")


def test_the_sample_is_bounded_and_true_to_the_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_NODES", 20)
    monkeypatch.setattr(sampler, "MOST_BURSTS", 30)
    simulator.run(SMALL, {"network.size": 60}, out=tmp_path, trace=True)
    with np.load(tmp_path / "replay.npz") as file:
        sample = dict(file)
    ids, trace = (
        np.array(sample["ids"].tobytes().decode().split("\0")),
        read_trace(tmp_path, "receive", "drop"),
    )
    assert (len(ids), len(sample["times"]) <= 30) == (20, True)
    assert 0 < len(sample["cause"]) <= 30 * 3 * sampler.BURST
    kept = zip(
        sample["arrived"], ids[sample["source"]], ids[sample["target"]], sample["cause"] < 0, strict=True
    )
    assert set(kept) <= set(
        zip(trace["time"], trace["source"], trace["target"], trace["event"] == "receive", strict=True)
    )
    assert "a patch of 20 of the 60 nodes" in (tmp_path / "report.html").read_text("utf-8")


def test_a_folder_that_is_not_whole_gets_a_message(tmp_path):
    assert "holds no results" in simulate("report", tmp_path).stderr
    simulator.run(SMALL, out=tmp_path, plots=False)
    (tmp_path / "replay.npz").write_text("cut")
    done = simulate("report", tmp_path)
    assert (done.returncode, "not whole" in done.stderr) == (2, True)
