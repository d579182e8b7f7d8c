"""Fills the page's template from the files of a run or a sweep. All text is escaped on its way in."""

import base64
import csv
import hashlib
import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from simulator.output.folder import REPLAY, REPORT, Saved
from simulator.output.words import describe_network, run_facts, short

MOST_ROWS, MOST_COLUMNS = 500, 14
_DETAIL = ("_low", "_high", "_runs", "_converged")


def add_report(path: Path) -> Path:
    folder = Saved(path)
    with folder.adding(REPORT) as page, folder.reading():
        write_page(path, page, sorted(folder.files))
    return path / REPORT


def write_page(folder: Path, page: Path, names: Iterable[str]) -> None:
    """`names` are the folder's files that came from the run."""
    script = ""
    if (folder / "summary.json").exists():
        summary = json.loads((folder / "summary.json").read_bytes())
        title = f"{summary['status']}: {describe_network(summary['groups'], summary['mean_degree'])}"
        verdict = _table(run_facts(summary), "facts")
        replay, script = _replay(folder / REPLAY, summary), _asset("replay.js")
    else:
        title, verdict, replay = "a sweep", _sweep_table(folder / "summary.csv"), ""
    pictures = [
        f'<img alt="{escape(name)}" src="data:image/png;base64,{_base64((folder / name).read_bytes())}">'
        for name in names
        if name.endswith(".png") and (folder / name).exists()
    ]
    filled = Template(_asset("page.html")).substitute(
        title=escape(title),
        verdict=verdict,
        replay=replay,
        plots="\n".join(pictures) or "<p>None were drawn.</p>",
        scenario=escape((folder / "scenario.yaml").read_text("utf-8")),
        style=_asset("page.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    page.write_text(filled, "utf-8")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _table(rows: Iterable[Iterable[str]], kind: str) -> str:
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return f'<table class="{kind}">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def _sweep_table(path: Path) -> str:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = islice(csv.reader(file), MOST_ROWS + 1)
    means = [name for name in header if f"{name}_runs" in header]
    kept = [name for name in header if not any(name == mean + end for mean in means for end in _DETAIL)]
    kept = kept[: header.index("runs") + MOST_COLUMNS]

    def cell(row: dict[str, str], name: str) -> str:
        if name not in means or not row[name]:
            return row[name]
        reach = float(row[f"{name}_high"] or "nan") - float(row[name])
        return short(float(f"{float(row[name]):.4g}")) + f" ± {reach:.2g}" * (reach > 0)

    cells = ([cell(dict(zip(header, row, strict=True)), name) for name in kept] for row in rows)
    note = f"Means with 95% intervals, for up to {MOST_ROWS} points. summary.csv has every point and column."
    return f'<div class="wide">{_table([kept, *cells], "means")}</div><p class="note">{note}</p>'


def _replay(path: Path, summary: dict[str, Any]) -> str:
    with np.load(path) as file:
        arrays = dict(file)
    ids = arrays.pop("ids").tobytes().decode().split("\0")
    if "positions" not in arrays:
        from simulator.output.arrangement import arrange_pairs

        arrays["positions"] = arrange_pairs(len(ids), arrays["links"]).astype(np.float32)
    data = {"ids": ids, "causes": arrays.pop("causes").tolist(), "tolerance": float(arrays.pop("tolerance"))}
    data["arrays"] = {name: [array.dtype.name, _base64(array.tobytes())] for name, array in arrays.items()}
    kept, copies = len(arrays["cause"]), summary["receptions"] + sum(summary["drops"].values())
    nodes = (
        f"all {len(ids):,}"
        if len(ids) == summary["nodes"]
        else f"a patch of {len(ids):,} of the {summary['nodes']:,}"
    )
    thinning = (
        f"It shows {nodes} nodes at {len(arrays['times']):,} moments, ever further apart, "
        f"and {kept:,} of the {copies:,} copies of frames: the first few after each moment, "
        "less those dropped between strangers."
    )
    # With no "<" in it, no id can close the script element.
    return Template(_asset("replay.html")).substitute(
        thinning=thinning, data=json.dumps(data).replace("<", "\\u003c")
    )
