import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from simulator.scenario.document import Document
from simulator.scenario.model import validate

ROOT = Path(__file__).parents[1]
SCENARIOS = ROOT / "scenarios"
SHARED = ROOT.parent / "shared"
SIMULATE = str(Path(sys.executable).with_name("simulate"))
BARBELL = {"kind": "networkx", "generator": "barbell_graph", "args": [20, 0]}

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public data sets are not beside the project"
)


def simulate(*arguments, cwd=None, **environment):
    command = [SIMULATE, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)


def repeatable_files(folder):
    kept = [
        path
        for path in Path(folder).iterdir()
        if not path.name.endswith(("meta.json", "plots.json", ".plot.csv", ".png", ".pdf", ".svg", ".html"))
    ]
    return {path.name: path.read_bytes() for path in kept}


def read_trace(folder, *events):
    """With pyarrow alone."""
    table = parquet.read_table(
        folder / "trace.parquet", filters=[("event", "in", events)] if events else None
    )
    return {name: table[name].to_numpy() for name in table.column_names}


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


def sized(kind, size, **keys):
    return {"kind": kind, "size": size, **keys}


def load(source, overrides=None, assignments=()):
    return validate(Document.open(source, overrides, assignments))


def links_of(network):
    """The quality of each one-way link, by the ids of its ends."""
    links = zip(network.source, network.target, network.quality, strict=True)
    return {(network.id_of[one], network.id_of[other]): quality for one, other, quality in links if quality}
