"""motesim: estimation in simulated sensor networks. These are the public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulator.api import run
    from simulator.behaviour import Behaviour, Deployment, Process, Score, Setup
    from simulator.errors import BadKey, InputError, MotesimError, PluginError
    from simulator.protocol import (
        ANY_NEIGHBOUR,
        BROADCAST,
        SILENT,
        Floats,
        Frame,
        Node,
        Protocol,
        cancel_timer,
        finish,
        merge_extremes,
        omit_rows,
        set_timer,
    )
    from simulator.results import Results
    from simulator.scenario.settings import MAX_ENTRIES, Column, Duration, Settings, expecting
    from simulator.scoring import Group
    from simulator.sensor.mailbox import Message
    from simulator.sensor.sensor import Sensor
    from simulator.sweep.tables import SweepResults
    from simulator.tables.readings import DataFile

__all__ = [
    "ANY_NEIGHBOUR",
    "BROADCAST",
    "MAX_ENTRIES",
    "SILENT",
    "BadKey",
    "Behaviour",
    "Column",
    "DataFile",
    "Deployment",
    "Duration",
    "Floats",
    "Frame",
    "Group",
    "InputError",
    "Message",
    "MotesimError",
    "Node",
    "PluginError",
    "Process",
    "Protocol",
    "Results",
    "Score",
    "Sensor",
    "Settings",
    "Setup",
    "SweepResults",
    "cancel_timer",
    "expecting",
    "finish",
    "merge_extremes",
    "omit_rows",
    "run",
    "set_timer",
]

# Lightest first. Names load on demand, so that `simulate --help` need not wait for numba.
_HOMES = (
    "errors",
    "scenario.settings",
    "protocol",
    "behaviour",
    "sensor.mailbox",
    "sensor.sensor",
    "scoring",
    "api",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"simulator.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'simulator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
