"""A user's radio: what it can do, and that its slips are errors at its own line."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import sized

import simulator
from simulator.engine.jit.compiler import build
from simulator.engine.jit.indexing import part

BASE = """
class Mine(Radio):
    def prepare(self, network, rng): return RadioState(np.zeros(1))
    def delivery(self): return 1.0
    def latency(self): return 0.01
"""
SLIPS = [
    ("for _ in range(10**6): schedule(world, 1.0, RADIO, index)", "too many events"),
    ("schedule(world, np.nan, RADIO, index)", "a delay must be"),
    ("schedule(world, 1.0, 0, index)", "from RADIO upwards"),
    ("schedule(world, 1.0, RADIO, 10**9)", "a frame that the radio holds"),
    ("set_alarm(world, 1.0, 0, -1)", "no node of this number"),
    ("hear(world, 10**9)", "no copy on this link"),
    ("for _ in range(10**6): hear(world, frame.first)", "heard twice"),
    ("count_dropped(world, frame, -1, LOSS)", "no copy on this link"),
    ("count_dropped(world, frame, frame.first, 99)", "no cause"),
    ("spend(world, 0, 1.0, 1.0)", "keeps_account"),
    ("world.radio[7] = 1", "IndexError"),
    ("wide(world.radio).b = 1", "too short"),
    ("frame.offset = 10**9", "may change only"),
    ("schedule(world, 1.0, RADIO, index)", "done with"),
]
# One radio for all, so that it compiles once. Its slips begin at line 18.
SLIPPING = (
    BASE.replace("np.zeros(1))", "np.array([self.slip]))")
    + """    slip: int = -1
    @staticmethod
    def transmit(world, index):
        count_sent(world, world.frames[index])
        for k in range(250 * (world.radio[0] < 0)):
            schedule(world, 0.002 * k + np.zeros(3).sum(), RADIO + 1, index)
        schedule(world, 0.6, RADIO, index)
    @staticmethod
    def occur(world, kind, index):
        frame, slip = world.frames[index], world.radio[0]
        if kind != RADIO:
            return False
"""
    + "".join(f"        if slip == {k}:\n            {line}\n" for k, (line, _) in enumerate(SLIPS))
    + """        for link in range(frame.first, frame.last):
            hear(world, link)
        return True
wide = named_state(a=float, b=int)
"""
)


@pytest.fixture(scope="module")
def slipping(tmp_path_factory):
    path = tmp_path_factory.mktemp("radio") / "slips.py"
    path.write_text("import numpy as np; from simulator import *" + SLIPPING)
    return f"{path}:Mine"


def test_an_event_for_each_strobe_has_room(slipping):
    assert (
        simulator.run({"network": sized("ring", 6), "nodes": "max", "radio": slipping}).status == "converged"
    )


@pytest.mark.parametrize("slip", range(len(SLIPS)))
def test_a_slip_is_an_error_at_the_users_line(slipping, slip):
    radio, consensus = {"kind": slipping, "slip": slip}, {"period": 1000}
    with pytest.raises(simulator.PluginError, match=SLIPS[slip][1]) as caught:
        simulator.run({"network": sized("ring", 6), "nodes": "max", "radio": radio, "consensus": consensus})
    line = 19 + 2 * slip if slip < len(SLIPS) - 2 else 13  # the last two show only once the handler returns
    assert f"slips.py:{line}:" in str(caught.value)


NAPPING = """
mote = named_state(naps=int, crashes=int)

class Mine(Radio):
    keeps_account = True
    def prepare(self, network, rng): return RadioState(np.zeros(0), mote.zeros(network.size))
    def delivery(self): return 1.0
    def latency(self): return 2.0
    def idle_listening(self, network): return 0.01
    def totals(self, world):
        return {name: sorted(mote(world.radio_nodes)[name]) for name in ("naps", "crashes")}
    @staticmethod
    def start(world, node):
        set_alarm(world, 1.0, 7, node)
    @staticmethod
    def alarm(world, kind, node):
        mote(world.radio_nodes[node]).naps += kind == 7
        spend(world, node, 0.0, 0.09)
        set_alarm(world, 1.0, 7, node)
    @staticmethod
    def crash(world, node):
        mote(world.radio_nodes[node]).crashes += 1
    @staticmethod
    def transmit(world, index):
        count_sent(world, world.frames[index])
        schedule(world, 4.0, RADIO, index)
    @staticmethod
    def occur(world, kind, index):
        frame = world.frames[index]
        hear(world, frame.first + kind - RADIO)
        more = frame.first + kind - RADIO + 1 < frame.last
        if more:
            schedule(world, 4.0, kind + 1, index)
        return not more
"""


def test_named_state_alarms_hooks_an_account_and_copies_one_by_one(play, plugin):
    body = "if sensor.id == '0': sensor.broadcast(1)\nyield sensor.sleep(99)"
    changes = [{"at": 2.5, "crash": ["3"], "lasting": 0.2}]
    keys = {"changes": changes, "time_limit": 10.5, "beacons": {"interval": "999 h"}}
    results = play(body, sized("complete", 4), radio=plugin(NAPPING, "radio.py"), **keys)
    assert results.summary["radio"] == {"naps": [9, 10, 10, 10], "crashes": [0, 0, 0, 1]}
    assert (results.summary["receptions"], results.summary["in_flight"]) == (2, 1)
    assert results.nodes["duty_cycle"][0] == pytest.approx(0.01 + 0.9 / 10.5)


def sum_of_part(array, start, count):
    return part(array, start, count).sum()


@pytest.mark.parametrize(("start", "count"), [(3, 2), (-1, 1), (5, 1), (1, -1)])
def test_a_checked_part_stays_within_its_array(start, count):
    total = build({sum_of_part: "f8(f8[::1], i8, i8)"}, "a test", checked=True)[0].call
    assert (total(np.arange(4.0), 2, 2), total(np.arange(4.0), 9, 0)) == (5, 0)
    with pytest.raises(IndexError):
        total(np.arange(4.0), start, count)


CHURN = {"changes": [{"every": 20, "crash": 2, "lasting": 0.05}], "time_limit": 300}
TALK = {"nodes": {"kind": "average", "dimension": 3}}
CHECKED = [
    {"radio": "bursty", **CHURN},
    {"radio": {"loss": 0.2}, "mobility": {"speed": 5}, "time_limit": 100},
    {"radio": {"jitter": 0.5}, "network": sized("geometric", 5000), "time_limit": 3},
    {"radio": "ieee802154", "mobility": {"speed": 5}, **CHURN, **TALK},
    {"radio": "ieee802154", "network": sized("geometric", 1500), "time_limit": 3},
    {"radio": "lpl", **CHURN, **TALK, "consensus": {"period": 0.5}},
    {"radio": "lpl", "energy": {"battery": [0.5, 3]}},
    {"radio": "tsch", **CHURN, **TALK},
    {
        "radio": {"kind": "tsch", "schedule": "orchestra"},
        "consensus": {"average": "pairwise", "period": 0.3},
        **CHURN,
    },
]
SCRIPT = """
import json, sys, simulator
for number, scenario in enumerate(json.loads(sys.argv[1])):
    results = simulator.run(scenario, out=f"{sys.argv[2]}/{number}", trace=True, plots=False)
    print(results.summary["receptions"])
"""


def test_built_in_code_stays_within_bounds(tmp_path, monkeypatch):
    """numba checks every index under this variable, and `part` and named state follow it."""
    base = {"network": sized("geometric", 25), "nodes": "average", "consensus": {"average": "flow-updating"}}
    scenarios = [base | keys for keys in CHECKED]
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    command = [sys.executable, "-c", SCRIPT, json.dumps(scenarios), tmp_path]
    checked = subprocess.run(command, capture_output=True, text=True)
    monkeypatch.undo()
    assert checked.returncode == 0, checked.stderr
    plain = [simulator.run(scenario).summary["receptions"] for scenario in scenarios]
    assert list(map(int, checked.stdout.split())) == plain
    assert min(plain) > 100
