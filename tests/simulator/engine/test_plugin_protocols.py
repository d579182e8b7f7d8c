import json
import sys
import time
import types

import numpy as np
import pytest
from pyarrow import parquet
from support import simulate, sized

import simulator
from simulator import PluginError
from simulator.engine import kernel
from simulator.engine.jit import compiler

FAULTY = """
def spoil(row, when, fault):
    if when == fault:
        row[len(row)] = 1.0

class Mine(Protocol):
    computes = "extremes"
    fault: int = 0

    @staticmethod
    def start(node, value):
        node.state[0] = value
        spoil(value, 1, node.settings.fault)

    @staticmethod
    def tick(node, out):
        out[0] = node.state[0]
        if node.settings.fault == 2 and node.now > 3:
            raise ValueError("too late")
        return 7 if node.settings.fault == 3 else BROADCAST

    @staticmethod
    def packet(node, frame, entries, reply):
        node.state[0] = np.maximum(node.state[0], frame.values[0])
        if node.settings.fault == 4:
            node.links[frame.neighbour, 0, 0] = 1.0
        frame.values[0] = 1e9
"""


def test_handlers_are_bounds_checked_and_errors_name_their_line(plugin):
    scenario = {"network": sized("ring", 9), "consensus": {"extremes": plugin(FAULTY)}, "nodes": "max"}
    assert simulator.run(scenario).status == "converged"  # though it scribbles on the frames it hears
    faults = {
        1: r"mine.py:4: IndexError(.|\n)*called from .*mine.py:13",
        2: "mine.py:19: ValueError: too late",
        3: "mine.py:15: IndexError: return BROADCAST",
        4: "mine.py:26: IndexError",
    }
    for fault, words in faults.items():
        with pytest.raises(PluginError, match=words):
            simulator.run(scenario, {"consensus.extremes.fault": fault})


def test_the_loop_is_not_entered_again_after_a_handler_has_failed(play, plugin, monkeypatch):
    """A failed call can leave a pool full, and the next one would write past its end."""
    worlds, new_world = [], kernel.new_world
    monkeypatch.setattr(kernel, "new_world", lambda *given: worlds.append(new_world(*given)) or worlds[0])
    body = "try:\n    sensor.maximum(1)\nexcept Exception:\n    sensor.broadcast(1)\nyield sensor.sleep(1)"
    with pytest.raises(PluginError, match=r"faulty.py:4: IndexError"):
        play(
            body, sized("ring", 9), consensus={"extremes": {"kind": plugin(FAULTY, "faulty.py"), "fault": 1}}
        )
    assert (worlds[0].status[0].ticking, worlds[0].status[0].transmissions) == (1, 0)


def test_what_numba_cannot_compile_is_reported_at_its_line(plugin):
    kind = plugin(FAULTY.replace("out[0] = node.state[0]", "out[0] = node.stat[0]"))
    with pytest.raises(PluginError, match=r"mine.py:17: numba cannot compile.*stat"):
        simulator.run({"network": sized("ring", 3), "consensus": {"extremes": kind}, "nodes": "max"})


TIMED = """
class Mine(Protocol):
    computes = "extremes"

    @staticmethod
    def start(node, value):
        node.state[0] = value
        set_timer(node, 1.0 if value[0] == 0 else 5.0)

    @staticmethod
    def tick(node, out):
        return SILENT

    @staticmethod
    def timer(node, out):
        out[0] = node.state[0]
        return BROADCAST

    @staticmethod
    def packet(node, frame, entries, reply):
        if node.state[0, 0] == 1:
            set_timer(node, 10.0)
        else:
            cancel_timer(node)
"""


def test_timers_fire_and_can_be_moved_or_cancelled(play, plugin, tmp_path):
    consensus = {"extremes": plugin(TIMED, "timed.py"), "stop": 100}
    body = "yield sensor.maximum(int(sensor.id))"
    play(body, sized("complete", 3), tmp_path / "out", consensus=consensus, radio={"delay": 0.5})
    sends = parquet.read_table(tmp_path / "out/trace.parquet", filters=[("event", "=", "send")]).to_pydict()
    assert (sends["time"], sends["source"]) == ([1.0, 11.5], ["0", "1"])


EDITED = """
from helper import merge
class Mine(Protocol):
    computes = "extremes"

    @staticmethod
    def tick(node, out):
        out[0, 0] = node.state[0, 0]
        return BROADCAST

    @staticmethod
    def packet(node, frame, entries, reply):
        node.state[0, 0] = merge(node.state[0, 0], frame.values[0, 0])
"""


def test_compiling_happens_once_and_again_after_an_edit_in_another_file(plugin, tmp_path):
    scenario = {"network": sized("ring", 5), "consensus": {"extremes": plugin(EDITED)}, "nodes": "max"}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))

    new = time.time_ns()  # unknown to the cache, which outlives the tests

    def run(function):
        (tmp_path / "helper.py").write_text(
            f"def merge(a, b):\n    new = {new}\n    return {function}(a, b)\n"
        )
        done = simulate("s.yaml", "--no-plots", cwd=tmp_path, PYTHONPATH=".", PYTHONDONTWRITEBYTECODE="1")
        return "Compiling the Mine protocol" in done.stderr, done.stdout.split()[1]

    assert run("max") == (True, "converged:")
    assert run("max") == (False, "converged:")
    assert run("min") == (True, "inexact:")


@pytest.mark.parametrize(
    "edit",
    [
        ("x + 1", "x + 2"),
        ("x + 1", "x - 1"),
        ("K = 3", "K = 4"),
        ("[5.0]", "[6.0]"),
        ("y=7", "y=8"),
        ("(9)", "(0)"),
    ],
)
def test_every_reachable_edit_changes_the_cache_key(edit, monkeypatch):
    source = """
import numba, numpy as np
K = 3
TABLE = np.array([5.0])
@numba.njit
def jitted(x): return x + 1
def make(c): return lambda: c
closed = make(9)
def plain(y=7): return K * y * TABLE[0] * closed()
def entry(x): return library.jitted(x) + plain()
"""

    def key(text):
        module = types.ModuleType("library")
        module.library = module
        monkeypatch.setitem(sys.modules, "library", module)
        exec(text, vars(module))
        return list(compiler._describe(module.entry, set(), ()))

    assert key(source) == key(source) != key(source.replace(*edit))


@pytest.mark.verify
def test_compiled_code_serves_a_copy_of_the_file_in_another_process(tmp_path):
    for folder in ("one", "two"):
        simulate("examples", "admm", "--to", tmp_path / folder)
        done = simulate("admm.yaml", "--no-plots", cwd=tmp_path / folder)
        assert "converged" in done.stdout
    assert "Compiling" not in done.stderr


def test_long_vectors(play):
    results = play("sensor.report(estimate=(yield sensor.average(np.arange(3000) * int(sensor.id))))")
    assert np.allclose(results.reported("estimate"), np.arange(3000) / 2)
