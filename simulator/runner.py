"""The stages of one run, from a valid scenario to its results."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from simulator.behaviour import Deployment, Setup
from simulator.errors import MotesimError, blame, listed
from simulator.network.network import Network
from simulator.output.folder import Destination, run_files
from simulator.output.provenance import provenance
from simulator.results import Results, collect
from simulator.scenario.model import Loaded
from simulator.scoring import judge
from simulator.simulation import Simulation
from simulator.streams import Streams

log = logging.getLogger("motesim")
_thread_pools = cache(ThreadpoolController)


def prepare(loaded: Loaded) -> tuple[Network, Setup]:
    """Build the network and the readings, which finds the faults that lie in data files."""
    scenario = loaded.scenario
    streams = Streams(scenario.seed, scenario.run)
    with loaded.within("network"), _users_code("while laying out the network", scenario.network.lay_out):
        layout = scenario.network.lay_out(streams.generator("topology"))
    network = Network(layout, scenario.network.min_quality, scenario.network.keep == "largest")
    with loaded.within("nodes"), _users_code("while generating readings", scenario.nodes.generate):
        setup = scenario.nodes.generate(Deployment(network, streams.generator("data")))
        if not isinstance(setup, Setup):
            raise TypeError(f"generate must return a Setup, not {type(setup).__name__}")
        if setup.readings is not None and len(setup.readings) != network.size:
            raise ValueError(f"generate made {len(setup.readings)} readings for {network.size} nodes")
    return network, setup


def execute(
    loaded: Loaded,
    destination: Destination | None,
    trace: bool = False,
    plots: bool = True,
    show_progress: Callable[[Simulation], None] | None = None,
) -> Results:
    watch = _Stopwatch()
    with ExitStack() as stack:
        # A node's matrices are small. More threads would only spin, and change the rounding.
        stack.enter_context(_thread_pools().limit(limits=1))
        with watch.timing("setup"), _collector_paused():
            network, setup = prepare(loaded)
            write_trace = None
            if destination:
                meta = provenance(loaded)
                staging = stack.enter_context(
                    destination.staging(meta["fingerprint"], loaded.sources, run_files(trace, plots))
                )
            if trace:
                from simulator.output.trace import trace_writer

                write_trace = stack.enter_context(tracing := ExitStack()).enter_context(
                    trace_writer(staging, network)
                )
            simulation = Simulation(loaded.scenario, network, setup, write_trace)
            simulation.begin()
        with watch.timing("run"):
            simulation.run(show_progress or (lambda _: None))
        with watch.timing("score"), _collector_paused():
            simulation.end()
            results = collect(simulation, judge(simulation))
        _explain(simulation, results)
        results.meta = dict(watch.times)
        if destination:
            from simulator.output.files import write_files

            with watch.timing("write"):
                if trace:
                    tracing.close()
                write_files(staging, loaded, results, plots)
            results.meta = meta | watch.times
            results.folder = destination.commit(staging, results.meta)
    return results


def _explain(simulation: Simulation, results: Results) -> None:
    """Say why a run may not be what its author hoped for."""
    network, scenario = simulation.network, simulation.scenario
    if scenario.radio.delivery() < 1 or (network.quality[network.mutual] < 1).any():
        for name, protocol in simulation.phases.protocols.items():
            if not protocol.survives_loss:
                log.warning("%s assumes that no frame is lost, so here its result is biased.", name)
    if results.status == "time_limit" and scenario.time_limit == "auto":
        log.warning("The automatic time limit ended the run. If it was meant to last, set time_limit.")
    elif results.status != "time_limit" and simulation.alive:
        waiting = listed(results.nodes["id"][np.isnan(results.nodes["finished_at"])])
        log.warning("The network fell silent while these nodes were still waiting: %s", waiting)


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


class _Stopwatch:
    def __init__(self) -> None:
        self.times: dict[str, dict[str, float]] = {"wall_seconds": {}, "cpu_seconds": {}}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.times["wall_seconds"][stage] = time.perf_counter() - wall
        self.times["cpu_seconds"][stage] = time.process_time() - cpu
