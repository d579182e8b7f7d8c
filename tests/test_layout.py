import re

from support import ROOT

import simulator


def imported(folder):
    texts = [path.read_text("utf-8") for path in (ROOT / folder).rglob("*.py")]
    return {
        name for text in texts for name in re.findall(r"^\s*(?:from|import) ([\w.]+)", text, re.MULTILINE)
    }


def test_plugins_use_only_public_names_and_the_simulator_none_of_theirs():
    assert not {name.split(".")[0] for name in imported("simulator")} & {"protocols", "nodes"}
    for folder in ("protocols", "nodes", "scenarios"):
        assert {name for name in imported(folder) if name.startswith("simulator")} == {"simulator"}


def test_every_public_name_exists():
    assert all(hasattr(simulator, name) for name in simulator.__all__)
