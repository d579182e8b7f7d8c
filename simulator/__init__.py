"""motesim: estimation in simulated sensor networks. These are the public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulator.api import run
    from simulator.base.arrays import Floats
    from simulator.base.errors import BadKey, InputError, MotesimError, PluginError
    from simulator.base.events import ASLEEP, COLLISION, LOSS
    from simulator.base.settings import MAX_ENTRIES, Column, Duration, Settings, expecting
    from simulator.engine.jit.named import named_state
    from simulator.engine.radio_calls import count_dropped, count_sent, hear, schedule, set_alarm, spend
    from simulator.engine.state import RADIO, World
    from simulator.network.layout import Layout, Topology
    from simulator.network.readings import DataFile
    from simulator.network.series import MAX_STEPS, Series
    from simulator.network.series_file import SeriesFile
    from simulator.plugins.behaviour import Behaviour, Deployment, Process, Score, Setup, Widest
    from simulator.plugins.protocol import (
        ANY_NEIGHBOUR,
        BROADCAST,
        SILENT,
        Collector,
        Frame,
        Link,
        Node,
        Protocol,
        Situation,
        cancel_timer,
        finish,
        merge_extremes,
        omit_rows,
        set_timer,
    )
    from simulator.plugins.radio import Radio, RadioState
    from simulator.plugins.target import Comparison, FieldPicture, Moment, Target
    from simulator.sensor.mailbox import Message
    from simulator.sensor.sensor import Sensor
    from simulator.sensor.tracks import Tracker
    from simulator.simulation.results import Results
    from simulator.simulation.scoring import Group
    from simulator.sweep.tables import SweepResults
    from simulator.trace.query import Trace
    from simulator.trace.replay import open_trace

__all__ = [
    "ANY_NEIGHBOUR",
    "ASLEEP",
    "BROADCAST",
    "COLLISION",
    "LOSS",
    "MAX_ENTRIES",
    "MAX_STEPS",
    "RADIO",
    "SILENT",
    "BadKey",
    "Behaviour",
    "Collector",
    "Column",
    "Comparison",
    "DataFile",
    "Deployment",
    "Duration",
    "FieldPicture",
    "Floats",
    "Frame",
    "Group",
    "InputError",
    "Layout",
    "Link",
    "Message",
    "Moment",
    "MotesimError",
    "Node",
    "PluginError",
    "Process",
    "Protocol",
    "Radio",
    "RadioState",
    "Results",
    "Score",
    "Sensor",
    "Series",
    "SeriesFile",
    "Settings",
    "Setup",
    "Situation",
    "SweepResults",
    "Target",
    "Topology",
    "Trace",
    "Tracker",
    "Widest",
    "World",
    "cancel_timer",
    "count_dropped",
    "count_sent",
    "expecting",
    "finish",
    "hear",
    "merge_extremes",
    "named_state",
    "omit_rows",
    "open_trace",
    "run",
    "schedule",
    "set_alarm",
    "set_timer",
    "spend",
]

# Names load on demand, so that `simulate --help` need not wait for numba. Lightest home first.
_HOMES = (
    *(
        "base.errors",
        "base.settings",
        "base.events",
        "plugins.protocol",
        "plugins.target",
        "network.series",
        "plugins.behaviour",
        "plugins.radio",
    ),
    *("engine.state", "engine.radio_calls", "engine.jit.named", "sensor.sensor", "simulation.scoring", "api"),
)


def __getattr__(name: str) -> Any:
    homes = ["trace.replay"] if name in ("Trace", "open_trace") else _HOMES
    for home in homes if name in __all__ else ():
        if hasattr(module := import_module(f"simulator.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'simulator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
