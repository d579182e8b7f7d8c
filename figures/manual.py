"""The manual's own pictures, and the table that compares the protocols."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

import simulator
from figures.page import ROOT
from simulator import Floats

PICTURES, SCENARIOS = ROOT / "results" / "figures", ROOT / "scenarios"
MEASURES = {
    "estimate_error": "worst error",
    "transmissions": "messages a node",
    "bytes": "kB a node",
    "joules": "J a node",
}


def compare_protocols() -> None:
    out = ROOT / "results" / "study-protocols"
    runs = simulator.run(
        SCENARIOS / "study-protocols.yaml", out=out, plots=False, overwrite=True, jobs=os.cpu_count()
    ).runs
    names, loss, size = (
        list(dict.fromkeys(runs["consensus.average"])),
        runs["radio.loss"],
        runs["network.size"],
    )

    def median(measure: str, name: str, rows: Floats) -> float:
        values = runs[measure] / {"estimate_error": 1, "bytes": 1000 * size}.get(measure, size)
        return float(np.median(values[rows & (runs["consensus.average"] == name)]))

    figure = Figure((12, 6), layout="constrained")
    views = ((loss, size == 100, "loss, at 100 nodes"), (size, loss == 0.3, "nodes, at 30% loss"))
    for row, (swept, held, label) in zip(figure.subplots(2, len(MEASURES)), views, strict=True):
        for axes, (measure, title) in zip(row, MEASURES.items(), strict=True):
            for name in names:
                found = [max(median(measure, name, held & (swept == x)), 1e-16) for x in np.unique(swept)]
                axes.semilogy(np.unique(swept), found, "o-", markersize=3, label=name)
            axes.set(xlabel=label, title=title, xticks=np.unique(swept))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(names), frameon=False
    )
    figure.savefig(PICTURES / "protocols.png", dpi=90)
    table = [f"| Protocol | {' | '.join(MEASURES.values())} | of which sending |", f"|{' --- |' * 6}"]
    for name in names:
        error, *costs = (
            median(each, name, (size == 100) & (loss == 0.3)) for each in (*MEASURES, "joules_sending")
        )
        table.append(
            f"| `{name}` | {error:.0e} | {costs[0]:,.0f} | {costs[1]:.1f} | {costs[2]:.0f} | {costs[3]:.3f} |"
        )
    page = ROOT / "docs" / "consensus.md"
    page.write_text(
        re.sub(
            r"\| Protocol \| worst.*?\n\n", "\n".join(table) + "\n\n", page.read_text("utf-8"), flags=re.S
        ),
        "utf-8",
    )


def photograph_report(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.goto((folder / "report.html").as_uri())
        page.fill("#scrub", "62")
        page.fill("#node", "17")
        page.locator("#replay").screenshot(path=PICTURES / "report.png")


def draw_all() -> None:
    compare_protocols()
    with TemporaryDirectory() as work:
        for name, file, picture in (
            ("size-epochs", "size", "size-epochs"),
            ("average", "error", "average-error"),
        ):
            folder = simulator.run(SCENARIOS / f"{name}.yaml", out=Path(work, name)).folder
            shutil.copy(folder / f"{file}.png", PICTURES / f"{picture}.png")
        photograph_report(folder)


if __name__ == "__main__":
    draw_all()
