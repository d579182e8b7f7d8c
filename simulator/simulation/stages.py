"""The stages of one run, from a valid scenario to its results."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from simulator.base import memory
from simulator.base.errors import MotesimError, blame, listed
from simulator.base.machine import free_memory
from simulator.base.streams import Streams
from simulator.change.director import named
from simulator.change.mobility import link_all_pairs, recorded_paths, with_nodes_of
from simulator.engine.consensus.slicing import phase_memory
from simulator.engine.jit.generators import seeded_globals
from simulator.network.layout import Layout
from simulator.network.network import Network
from simulator.plugins.behaviour import Behaviour, Deployment, Setup
from simulator.plugins.protocol import Assumption
from simulator.scenario.model import Loaded, Scenario
from simulator.sensor.cast import Cast
from simulator.simulation.casting import cast_roles, with_role, without_readings
from simulator.simulation.history import Sample
from simulator.simulation.recorder import Write
from simulator.simulation.results import Results, collect
from simulator.simulation.scoring import Verdict, judge
from simulator.simulation.stepping import Simulation
from simulator.simulation.tracking_verdict import add_energy, judge_tracking

MANY = 10_000
OpenTrace = Callable[[Network, Scenario], AbstractContextManager[Write]]
log = logging.getLogger("motesim")
_thread_pools = cache(ThreadpoolController)


def prepare(loaded: Loaded) -> tuple[Network, Setup]:
    """Build the network and the readings, which finds the faults that lie in data files."""
    with seeded_globals(Streams(loaded.scenario.seed, loaded.scenario.run).generator("globals")):
        return _prepare(loaded)[:2]


def _prepare(loaded: Loaded) -> tuple[Network, Setup, Cast]:
    scenario = loaded.scenario
    streams = Streams(scenario.seed, scenario.run)
    if size := getattr(scenario.network, "size", None):  # at once, where it is known beforehand
        with loaded.within("network"):
            memory.require(memory.of_network(size, 2 * size), "size")
        with loaded.within("nodes"):
            _check_memory(scenario, size, size * min(getattr(scenario.network, "degree", 2), size - 1))
    with loaded.within("mobility"):
        paths = recorded_paths(scenario.mobility)
    with loaded.within("network"), _users_code("while laying out the network", scenario.network.lay_out):
        layout = scenario.radio.lay_out(with_nodes_of(paths, scenario.network), streams.generator("topology"))
        if not isinstance(layout, Layout):
            raise TypeError(f"lay_out must return a Layout, not {type(layout).__name__}")
        if not type(scenario.network).__module__.startswith("simulator.network."):
            layout = layout.checked()
    if scenario.mobility:
        with loaded.within("mobility"):
            layout = link_all_pairs(layout, paths)
    protocols = scenario.consensus.average, scenario.consensus.extremes
    one_way = not (scenario.changing or any("two-way links" in protocol.assumes for protocol in protocols))
    network = Network(layout, scenario.network.min_quality, scenario.network.keep == "largest", one_way)
    del layout
    with loaded.within("nodes"):
        _check_memory(scenario, network.size, len(network.target))
    with loaded.within("nodes"):
        setup = _generate(scenario, scenario.nodes, network)
    with loaded.within("roles"):
        cast = cast_roles(scenario, network)
    for number, (name, role) in enumerate(scenario.roles.items(), 1):
        if role.nodes:
            with loaded.within("roles", name, "nodes"):
                theirs = _generate(scenario, role.nodes, network)
                setup = with_role(setup, theirs, cast.role[network.node_at] == number)
    setup = without_readings(setup, cast.relays[network.node_at])
    with loaded.within("changes"):
        for index, change in enumerate(scenario.changes):
            named(change, index, network)
    with loaded.within("consensus"):
        for key, sink in scenario.consensus.named_sinks().items():
            network.check_ids([sink], (key, "node"))
    with loaded.within("trace"):
        network.check_ids(scenario.trace.nodes if scenario.trace else [], "nodes")
    with loaded.within("radio"):
        scenario.radio.check_network(network)
    with loaded.within("energy"):
        network.check_ids(scenario.energy.mains, "mains")
    return network, setup, cast


def _generate(scenario: Scenario, behaviour: Behaviour, network: Network) -> Setup:
    """Every role draws the same numbers, so that its readings differ only by its keys."""
    rng = Streams(scenario.seed, scenario.run).generator("data")
    with _users_code("while generating readings", behaviour.generate):
        setup = behaviour.generate(Deployment(network, rng, scenario.changing))
        if not isinstance(setup, Setup):
            raise TypeError(f"generate must return a Setup, not {type(setup).__name__}")
        if setup.readings is not None and len(setup.readings) != network.size:
            raise ValueError(f"generate made {len(setup.readings)} readings for {network.size} nodes")
    return setup


def estimate_memory(scenario: Scenario, nodes: float, links: float) -> float:
    widest = scenario.nodes.widest()
    protocol = scenario.consensus.average if widest.averaged else scenario.consensus.extremes
    return memory.of_network(nodes, links) + phase_memory(
        nodes, links, widest.entries, protocol, widest.averaged
    )


def _check_memory(scenario: Scenario, nodes: float, links: float) -> None:
    """The network alone is checked where it is built."""
    if memory.of_network(nodes, links) < memory.TRIVIAL or memory.of_network(nodes, links) < free_memory():
        key = scenario.nodes.widest().key
        remedy = "Lower it, or use fewer nodes" if key else "Use fewer nodes"
        memory.require(estimate_memory(scenario, nodes, links), key or (), remedy)


def simulate(
    loaded: Loaded,
    open_trace: OpenTrace | None = None,
    keep_sample: Callable[[Simulation, Verdict], None] | None = None,
    show_progress: Callable[[Sample, float], None] | None = None,
) -> Results:
    """One run, which may write a trace, and the sample for the report."""
    times: dict[str, Any] = {"wall_seconds": {}, "cpu_seconds": {}}
    with ExitStack() as stack:
        # A node's matrices are small. More threads would only spin, and change the rounding.
        stack.enter_context(_thread_pools().limit(limits=1))
        streams = Streams(loaded.scenario.seed, loaded.scenario.run)
        stack.enter_context(seeded_globals(streams.generator("globals")))
        with timing(times, "setup"), _collector_paused():
            network, setup, cast = _prepare(loaded)
            write_trace = stack.enter_context(open_trace(network, loaded.scenario)) if open_trace else None
            simulation = Simulation(
                loaded.scenario, network, setup, cast, write_trace, keep_sample is not None
            )
            simulation.begin()
            if network.size > MANY and not gc.get_freeze_count():
                gc.freeze()  # or the collector would walk through every sensor, again and again
                stack.callback(gc.unfreeze)
        with timing(times, "run"), _collector_seldom():
            simulation.run(show_progress or (lambda *_: None))
        with timing(times, "score"), _collector_paused():
            simulation.end()
            verdict = judge(simulation)
            if tracked := simulation.onlooker.active:
                judge_tracking(simulation, verdict)
            results = collect(simulation, verdict)
            if tracked:
                add_energy(results.summary)
            if keep_sample:
                keep_sample(simulation, verdict)
        _explain(simulation, results)
        simulation.release()
    results.meta = times
    return results


def _explain(simulation: Simulation, results: Results) -> None:
    """Say why a run may not be what its author hoped for."""
    scenario = simulation.scenario
    for name, protocol in (simulation.phases.protocols | simulation.tracks.protocols).items():
        for assumption in protocol.assumes:
            if consequence := _consequence(assumption, simulation):
                log.warning("%s assumes %s, so here %s.", name, assumption, consequence)
    if results.status == "time_limit" and scenario.time_limit == "auto" and not simulation.setup.series:
        log.warning("The automatic time limit ended the run. If it was meant to last, set time_limit.")
    elif not simulation.clock.expired and simulation.crew.awaited:
        waiting = listed(results.nodes["id"][np.isnan(results.nodes["finished_at"])])
        log.warning("The network fell silent while these nodes were still waiting: %s", waiting)


def _consequence(assumption: Assumption, simulation: Simulation) -> str | None:
    """What follows, if the scenario breaks the assumption."""
    network, scenario = simulation.network, simulation.scenario
    if assumption == "no loss" and simulation.worst_delivery < 1:
        return "its result is biased"
    if assumption == "independent loss" and scenario.radio.outage():
        return "a long outage may make it stop too soon"
    moved = scenario.changes or scenario.mobility or network.timeline
    if assumption == "a fixed network" and (moved or not simulation.live.up.all()):
        return "its result may be wrong"
    if assumption == "two-way links" and network.joined_one_way():
        return "it ignores one-way links that join groups. `ratio` and `flood` use them"
    return None


@contextmanager
def _users_code(context: str, method: Any) -> Iterator[None]:
    try:
        yield
    except (MotesimError, MemoryError):
        raise
    except Exception as error:
        raise blame(error, context, method.__code__) from error


@contextmanager
def _collector_paused() -> Iterator[None]:
    """These stages make many objects and no garbage, and the collector would nearly double their time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _collector_seldom() -> Iterator[None]:
    """Unread messages are many objects and no garbage. Looking through them took a third of their time."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def timing(times: dict[str, Any], stage: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    times["wall_seconds"][stage] = time.perf_counter() - wall
    times["cpu_seconds"][stage] = time.process_time() - cpu
