"""Fills the page's templates from the files of a run or a sweep. Jinja escapes all text on its way in."""

import base64
import hashlib
import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from simulator.output.words import CAPTIONS
from simulator.report.run_page import describe_run
from simulator.report.saved_run import SavedRun
from simulator.report.sweep_page import describe_sweep

_REPLAY = ("data", "map", "timeline", "charts", "messages", "node", "table", "replay")


def write_page(
    folder: Path, page: Path, name: str, own: Container[str] | None = None, drawn: Path | None = None
) -> None:
    """`own` are the files that came from the run, if there may be others. Plots may be `drawn` elsewhere."""
    templates = Environment(
        loader=PackageLoader("simulator.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,}".format
    if (folder / "summary.json").exists():
        template, scripts, content = "run.html", ["plots", *_REPLAY], describe_run(SavedRun(folder))
    else:
        template, scripts, content = "sweep.html", ["plots"], describe_sweep(folder)
    script = '"use strict";\n' + "\n".join(_asset(f"{part}.js") for part in scripts)
    filled = templates.get_template(template).render(
        content,
        name=name,
        plots=list(_plots(drawn or folder, own)),
        scenario=(folder / "scenario.yaml").read_text("utf-8"),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    page.write_text(filled, "utf-8")


def _asset(name: str) -> str:
    return Path(__file__).with_name("assets").joinpath(name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _plots(folder: Path, own: Container[str] | None) -> Iterator[dict[str, Any]]:
    """Only files that lie in the folder are read, whatever the list of captions names."""
    captions = json.loads((folder / CAPTIONS).read_bytes()) if (folder / CAPTIONS).exists() else {}
    found = {path.stem: path for path in sorted(folder.glob("*.png")) if own is None or path.name in own}
    for name in [name for name in dict.fromkeys([*captions, *found]) if name in found]:
        files = [f"{name}.{end}" for end in ("png", "pdf", "svg", "plot.csv")]
        yield {
            "name": name,
            "caption": captions.get(name, ""),
            "picture": _base64(found[name].read_bytes()),
            "files": [file for file in files if (folder / file).exists()],
        }
