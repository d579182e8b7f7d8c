"""A few runs and one browser of each make, shared by all the tests of the report."""

import csv
import shutil
from functools import cache
from importlib.metadata import version
from itertools import pairwise

import pytest
from support import ROOT, SCENARIOS, needs_program, sized

import simulator

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
RELOAD_ON_BACK = {"browser.sessionhistory.max_total_viewers": 0}  # as when a page has left the cache
SMALL = {"network": sized("geometric", 12, degree=5), "radio": {"loss": 0.3}, "nodes": "average"}
ODD_IDS = [
    "</script><script>alert(1)</script>",
    "'; drop",
    "=1+1",
    "<img src=x onerror=alert(1)>",
    "{{7*7}} $x$",
]
QUALITIES = [1, 0.95, 0.7, 0.55]
RUNS = {
    "busy": SMALL | {"network": sized("geometric", 30, degree=12), "radio": {"kind": "ieee802154"}},
    "crash": SMALL
    | {
        "time_limit": 900,
        "consensus": {"stop": "never"},
        "changes": [{"at": 601, "crash": [3], "lasting": 5}, {"at": 700, "crash": [4]}],
    },
    "epochs": SMALL
    | {
        "nodes": {"kind": "size", "epochs": 3, "epoch": 300},
        "network": sized("complete", 12),
        "changes": [{"at": 280, "crash": "50%"}],
    },
    "delay": SCENARIOS / "delay.yaml",
    "asleep": SMALL | {"network": sized("line", 4), "radio": "lpl", "energy": {"battery": 50}},
    "tracks": {"network": sized("ring", 5), "nodes": {"kind": "average", "track": True}},
    "field": {
        "network": sized("geometric", 8, degree=5),
        "nodes": {"kind": "field", "track": True, "dimension": 2},
    },
    "sweep": SMALL
    | {"nodes": "size", "runs": 3, "sweep": {"nodes.samples": [20, 80], "time_limit": [2, 1000]}},
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The results of one of the `RUNS`, or of `odd`, a split network whose ids are markup."""
    root = tmp_path_factory.mktemp("reports")

    @cache
    def make(name):
        scenario = RUNS.get(name)
        if name == "odd":
            rows = [(*ends, quality) for ends, quality in zip(pairwise(ODD_IDS), QUALITIES, strict=True)]
            rows += [("far", "away", 1)]
            with (root / "<b>.csv").open("w", newline="") as file:
                csv.writer(file).writerows(
                    [("source", "target", "quality"), *rows, *((b, a, q) for a, b, q in rows)]
                )
            scenario = root / "<i>odd.yaml"
            scenario.write_text("network: {kind: links, file: <b>.csv}\nnodes: average\n")
        return simulator.run(scenario, out=root / name, trace=name in ("busy", "crash")).folder

    return make


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(
            (program, width),
            marks=[needs_program(program), *[pytest.mark.verify] * ((program, width) != ("chromium", 1280))],
            id=f"{program}-{width}",
        )
        for program in ("chromium", "firefox-esr")
        for width in (1280, 390)
    ],
)
def tab(request, playwright):
    """With a list of all that the page logs, throws, asks or fetches."""
    program, width = request.param
    if (
        program != "chromium"
        and f"playwright=={version('playwright')}\n" not in (ROOT / "constraints.txt").read_text()
    ):
        pytest.skip("Firefox needs the Playwright of constraints.txt; newer ones send commands that it lacks")
    if program == "chromium":
        browser = playwright.chromium.launch(executable_path=shutil.which(program), args=QUIET)
    else:  # through WebDriver BiDi, which needs no special build
        browser = playwright.firefox.launch(
            executable_path=shutil.which(program), channel="moz-firefox", firefox_user_prefs=RELOAD_ON_BACK
        )
    page, faults = browser.new_page(viewport={"width": width, "height": 844}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on(
        "request",
        lambda sent: (
            sent.url.startswith(("data:", "about:")) or sent.is_navigation_request() or faults.append(sent)
        ),
    )
    yield page, faults
    browser.close()


@pytest.fixture
def visit(tab, folder):
    """Opens a report. The test fails if the page misbehaves, or is wider than the window."""
    page, faults = tab
    faults.clear()

    def load(name):
        page.goto("about:blank")
        page.goto(((folder(name) if isinstance(name, str) else name) / "report.html").as_uri())
        return page

    yield load
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []
