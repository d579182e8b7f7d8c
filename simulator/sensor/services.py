"""The parts of a run that serve its sensors."""

from collections.abc import Callable
from dataclasses import dataclass

from simulator.sensor.clock import Clock
from simulator.sensor.journal import Journal
from simulator.sensor.knowledge import Knowledge
from simulator.sensor.meter import Meter
from simulator.sensor.phases import Phases
from simulator.sensor.post import Post
from simulator.sensor.processes import Processes
from simulator.sensor.steps import StepCalls
from simulator.sensor.tracks import Tracks


@dataclass(frozen=True, slots=True)
class Services:
    """All sensors share one. None of these parts holds the truth."""

    clock: Clock
    knowledge: Knowledge
    post: Post
    steps: StepCalls
    phases: Phases
    tracks: Tracks
    meter: Meter
    journal: Journal
    processes: Processes
    battery: Callable[[int, float], float]  # the joules that a node has left at a time
