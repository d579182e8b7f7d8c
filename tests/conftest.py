import textwrap

import pytest
from hypothesis import settings

import simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

PREAMBLE = "import numpy as np; from simulator import *"  # one line, so that tests can count the others


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """Keeps the key that seals plug-ins out of the real home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def plugin(tmp_path):
    """Writes a plug-in file, and returns the kind of its class `Mine`."""

    def write(source, name="mine.py"):
        (tmp_path / name).write_text(PREAMBLE + textwrap.dedent(source))
        return f"{tmp_path / name}:Mine"

    return write


@pytest.fixture
def play(plugin):
    """Runs `body` as the process of every sensor, by default on a line of two. Its first line is line 4."""

    def run(body, network=None, out=None, **keys):
        lines = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
        kind = plugin(f"\nclass Mine(Behaviour):\n    def run(self, sensor):\n{lines}\n")
        scenario = {"network": network or {"kind": "line", "size": 2}, "nodes": kind, **keys}
        return simulator.run(scenario, out=out, trace=out is not None, plots=False)

    return run
