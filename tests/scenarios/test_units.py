import re

import pytest
from support import ROOT, SCENARIOS

import simulator
from simulator.base.events import CAUSES

SECTIONS = dict(
    re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/units.md").read_text("utf-8"), re.M)
)
EXAMPLES = {
    "average": "`average` and `max`",
    "size": "`size`",
    "parametric-1": "`parametric`",
    "field-a": "`field`",
    "delay": "`delay`",
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_manual_gives_the_unit_of_every_column_and_field(example):
    results = simulator.run(SCENARIOS / f"{example}.yaml")
    fields = (results.summary[name] for name in ("metrics", "joules", "lifetime", "radio"))
    tables = [
        results.summary,
        *fields,
        results.nodes,
        results.links,
        results.history,
        *results.tables.values(),
    ]
    names = {
        re.sub(r"(_\d+)+$|(?<=distributed)_theory|(?<=ized)_theory|(?<=local)_theory", "", name)
        for table in tables
        for name in table
    }
    documented = re.findall(r"`([\w.]+)`", SECTIONS["Every run"] + SECTIONS[EXAMPLES[example]])
    assert names - {*documented, *CAUSES} == set()
