"""One run: the sensors' SimPy processes and the compiled loop, kept in step.

At equal times the loop goes first: frames and protocol timers in the order they were scheduled, then
a tick. SimPy's events follow, in SimPy's order. Sensors start at time 0 in the user's order.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from simulator.base.errors import PluginError
from simulator.base.streams import Streams
from simulator.change.batteries import Batteries
from simulator.change.director import Director
from simulator.change.keys import BEACON_SHARE
from simulator.engine.arrays import Timing
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.engine.state import ALL_WITHIN, DRAINED, FINISHED, HEARD, ITERATED, SENDING, STEPPED
from simulator.network.network import Network
from simulator.plugins.behaviour import Setup
from simulator.radios.ledger import Ledger
from simulator.scenario.model import Scenario
from simulator.scenario.trace_keys import TraceKeys
from simulator.sensor.cast import Cast
from simulator.sensor.clock import Clock
from simulator.sensor.crew import Crew
from simulator.sensor.journal import Journal
from simulator.sensor.knowledge import Knowledge
from simulator.sensor.meter import Meter
from simulator.sensor.phases import Phases
from simulator.sensor.post import Post
from simulator.sensor.processes import Processes
from simulator.sensor.services import Services
from simulator.sensor.steps import StepCalls
from simulator.sensor.tracks import Tracks
from simulator.simulation.history import History, Sample, least_gap
from simulator.simulation.recorder import Recorder, Write
from simulator.simulation.sampler import Sampler
from simulator.simulation.tracking import Onlooker
from simulator.simulation.truth import Truth

DAY = 86_400.0


@contextmanager
def _explaining_yields() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "Invalid yield value" not in str(error):
            raise
        raise PluginError(
            f"{str(error).strip()}\nYield only what waits: send, broadcast and report do not."
        ) from error


class Simulation:
    """Builds the parts of a run and wires them together. None of them holds this object."""

    def __init__(
        self,
        scenario: Scenario,
        network: Network,
        setup: Setup,
        cast: Cast,
        write_trace: Write | None,
        sampled: bool,
    ) -> None:
        self.scenario, self.network, self.setup, self.cast = scenario, network, setup, cast
        consensus, radio, beacons = scenario.consensus, scenario.radio, scenario.beacons
        self._streams = streams = Streams(scenario.seed, scenario.run)
        self.worst_delivery = radio.delivery() * network.quality[network.mutual].min(initial=1.0)
        if network.timeline or (scenario.mobility and network.channel):
            self.worst_delivery = radio.delivery() * network.min_quality
        limit = scenario.time_limit
        self.clock = clock = Clock(self._time_allowance(), True) if limit == "auto" else Clock(limit, False)
        rates, self._waits = scenario.clocks.draw(network, streams.generator("hardware"))
        interval = beacons.seconds_between(radio, network)
        # Where no beacons are sent, protocols still use the patience, for neighbours that send at their pace.
        spacing = (
            interval if scenario.changing or beacons.interval != "auto" else max(1.0, interval * BEACON_SHARE)
        )
        patience = beacons.seconds_of_patience(spacing, self.worst_delivery, radio)
        timing = Timing(rates, interval, patience, scenario.clocks.late, scenario.probing)
        self._listening = patience  # any less, and a node could start before it has met a neighbour
        self.kernel = kernel = Kernel(network, radio, streams, timing, scenario.changing)
        self.live = live = Live(kernel)
        self.ledger = Ledger(scenario.energy, kernel, live, streams.generator("hardware", 1))
        self._batteries = Batteries(self.ledger, kernel, clock, live)
        sampler = Sampler(live) if sampled else None
        self.recorder = Recorder(kernel, scenario.trace or TraceKeys(), write_trace, sampler)
        remarks = self.recorder.remarks
        self.truth = Truth(kernel, clock, live, cast.relays)
        self.phases = Phases(consensus, kernel, clock, live, remarks, self.truth)
        self.tracks = Tracks(
            consensus,
            kernel,
            clock,
            partial(self.phases.protocol_for, endless=True),
            consensus.why_no_tracking,
        )
        self.knowledge = Knowledge(setup, live, streams, consensus.tolerance)
        self.journal = Journal(network.size, remarks)
        self._post = Post(kernel, clock, live, remarks)
        self.steps = StepCalls(kernel, clock, remarks, consensus.period_seconds)
        services = Services(
            clock,
            self.knowledge,
            self._post,
            self.steps,
            self.phases,
            self.tracks,
            Meter(setup.series, network.row, clock),
            self.journal,
            Processes(clock, network.id_of, live.changing),
            self.ledger.battery,
        )
        self.crew = Crew(cast, live, remarks, services)
        gap = least_gap(network.size, consensus.period_seconds, clock.deadline)
        self.history = History(scenario.nodes, kernel, self.phases, self.truth, self.recorder, gap)
        shown = sampler.nodes if sampler else None
        self.onlooker = Onlooker(setup, kernel, clock, live, self.crew, self.tracks, self.history, shown)

    def _time_allowance(self) -> float:
        """How long one phase may take before the automatic limit ends the run.

        A random walk mixes within about diameter x links steps, and no protocol here is slower. Loss
        stretches each step, and 20 + log(1 / tolerance) such spans are ample to get within the tolerance.
        """
        network, radio, consensus = self.network, self.scenario.radio, self.scenario.consensus
        links = np.bincount(network.group[network.source[network.listens]], minlength=len(network.diameter))
        step = (consensus.period_seconds + 2 * radio.latency()) / (self.worst_delivery or math.inf)
        mixing = float(((network.diameter + 1) * links).max()) * (step + radio.outage())
        fixed = consensus.stop if isinstance(consensus.stop, float) else 0.0
        return max(DAY, mixing * (20 - math.log(consensus.tolerance))) + fixed + self.scenario.clocks.late

    @_explaining_yields()
    def begin(self) -> None:
        """Start every sensor, and run it up to its first wait."""
        scenario = self.scenario
        if scenario.changing:
            self._direct_changes()
        self.live.start_radios()
        if scenario.consensus.diameter:
            self.live.bound_diameter(scenario.consensus.diameter)
        self.clock.start_queued()
        self.crew.start_all(self._waits + self._listening * scenario.beacons.discover)
        self.clock.start_queued()

    def _direct_changes(self) -> None:
        scenario, parts = self.scenario, (self.kernel, self.clock, self.live)
        batteries = self._batteries if self.ledger.limited else None
        director = Director(*parts, self.crew, batteries, partial(self._advance, -math.inf), self._listening)
        director.begin(scenario.changes, scenario.mobility, scenario.beacons.discover, self._streams)

    @_explaining_yields()
    def run(self, show_progress: Callable[[Sample, float], None]) -> None:
        """Until every sensor's process has returned, nothing is left to happen, or time is up."""
        clock, kernel, history, crew = self.clock, self.kernel, self.history, self.crew
        chores, agenda, step, advance, never = clock.chores, clock.agenda, clock.step, self._advance, math.inf
        while crew.awaited:
            while chores:
                chores.popleft()()
            next_step = agenda[0][0] if agenda else never
            if next_step <= history.due and next_step <= clock.deadline:
                if kernel.due <= next_step:
                    advance(next_step)
                else:
                    step()
            elif kernel.due <= (pause := min(history.due, clock.deadline)):
                advance(pause)
            elif next_step == kernel.due == never:
                clock.move_to(max(clock.now, kernel.time[0]))
                break
            elif pause == clock.deadline:
                clock.move_to(pause)
                if not self.steps.renew_limit():
                    clock.expired = True
                    break
            else:
                clock.move_to(pause)
                history.sample(pause)
                show_progress(history.samples[-1], self._share_done())
        kernel.flush_trace()

    def _share_done(self) -> float:
        """Whichever is furthest along: the nodes, the time, or the error on its way to the tolerance."""
        scenario, sample = self.scenario, self.history.samples[-1]
        shares = [1 - self.crew.awaited / self.network.size]
        if scenario.time_limit != "auto" or self.setup.series:
            shares.append(sample.time / self.clock.deadline)
        if scenario.consensus.stop in ("rounds", "oracle") and sample.error_max >= 0:
            tolerance = scenario.consensus.tolerance
            shares.append(0.8 * math.log(min(max(sample.error_max, tolerance), 1)) / math.log(tolerance))
        return max(shares)

    @_explaining_yields()
    def end(self) -> None:
        """At the time limit, hand waiting sensors their present estimates, so that they can report."""
        self.onlooker.close()
        if self.clock.expired:
            self.phases.stop_all()
            self._advance(-math.inf)
            self.steps.stop_all()
            while self.clock.peek() <= self.clock.now:
                self.clock.step()
        self.ledger.bill(self.clock.now)
        self.history.close(self.clock.now)
        self.kernel.flush_trace()

    def release(self) -> None:
        """Free what the results do not need. Its cycles would otherwise wait for the collector."""
        for part in (
            self.crew,
            self._post,
            self.steps,
            self.phases,
            self.truth,
            self.kernel,
            self.tracks,
            self.onlooker,
            self,
        ):
            vars(part).clear()

    def _advance(self, until: float) -> None:
        kernel, clock = self.kernel, self.clock
        if not (wakes := kernel.advance(until)):
            return
        clock.move_to(now := kernel.time[0])
        for kind, node, subject in wakes:
            if kind == HEARD:
                self._post.deliver(now, node, subject, len(wakes) == 1 and now < until and now < kernel.due)
            elif kind == FINISHED:
                if finished := self.phases.finish(subject, node):
                    sensor = self.crew.sensors[node]
                    phase, sensor.cut_short, sensor.unanimous = finished
                    if not phase.unfinished:
                        self.history.phase_ended(now, phase)
            elif kind == DRAINED:
                self._batteries.drained(node)
            elif kind == ALL_WITHIN:
                self.phases.stop_group(subject, node)
            elif kind == STEPPED:
                self.steps.stepped(node, subject)
            elif kind == ITERATED:
                self.steps.iterated(node)
            elif kind == SENDING:
                self.steps.send_traced(node, subject)
            else:
                self._post.relink(node)
                self.steps.relink(node, subject)
