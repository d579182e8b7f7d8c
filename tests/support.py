import os
import subprocess
import sys
from pathlib import Path

import pytest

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
    kept = [path for path in Path(folder).iterdir() if path.name != "meta.json" and path.suffix != ".png"]
    return {path.name: path.read_bytes() for path in kept}


def sized(kind, size, **keys):
    return {"kind": kind, "size": size, **keys}


def load(source, overrides=None, assignments=()):
    return validate(Document.open(source, overrides, assignments))
