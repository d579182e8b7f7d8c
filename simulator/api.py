"""`simulator.run`, and what it shares with the command line."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from simulator.base.errors import InputError
from simulator.base.interrupts import interrupts_kept
from simulator.output.folder import REPLAY, REPORT, TRACE, Destination, run_files
from simulator.output.notebook import NotebookBar, ShownResults, in_notebook
from simulator.output.provenance import provenance
from simulator.report.sample import save_sample
from simulator.scenario.document import Document
from simulator.scenario.model import Loaded, validate
from simulator.scenario.objects import with_snapshots
from simulator.simulation.results import Results
from simulator.simulation.stages import simulate, timing
from simulator.sweep.plan import Plan, is_sweep
from simulator.sweep.tables import SweepResults

Source = str | PathLike[str] | Mapping[str, Any]


def run(
    scenario: Source,
    overrides: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    run: int | None = None,
    out: str | PathLike[str] | None = None,
    trace: bool = False,
    plots: bool = True,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Any:
    """Run a scenario file or mapping, and return its `Results`, or for a sweep its `SweepResults`.

    `overrides` maps dotted keys to values. Files go to `out`, if given. A sweep runs in this process
    unless `jobs` or `scheduler` says otherwise. In a notebook there is a `progress` bar.
    """
    if trace and out is None:
        raise InputError("a trace is streamed to a file, so trace=True needs out=FOLDER")
    destination = None if out is None else Destination(Path(out), overwrite)
    document = open_scenario(scenario, overrides or {}, (), seed, run)
    with NotebookBar() if progress and in_notebook() else nullcontext() as display:
        return carry_out(document, destination, trace, plots, jobs, scheduler, display)


def open_scenario(
    source: Source,
    overrides: Mapping[str, Any],
    assignments: Iterable[str],
    seed: int | None,
    run: int | None,
) -> Document:
    numbers = ({} if seed is None else {"seed": seed}) | ({} if run is None else {"run": run, "runs": 1})
    return Document.open(source, {**overrides, **numbers}, assignments)


@interrupts_kept()
def carry_out(
    document: Document,
    destination: Destination | None,
    trace: bool,
    plots: bool,
    jobs: int | None,
    scheduler: str | None,
    display: Any = None,
) -> Results | SweepResults:
    sweeps = is_sweep(document)
    document.data = with_snapshots(document.data, everything=sweeps or destination is not None)
    if not sweeps:
        loaded = validate(document)
        results = _run_once(loaded, destination, trace, plots, display and display.show_run)
        return ShownResults.of(results, loaded.scenario)
    if trace:
        raise InputError(
            "a sweep is not traced. Afterwards, trace any run with `simulate trace DIR --row N`."
        )
    from simulator.sweep.coordinator import run_sweep
    from simulator.sweep.executors import choose_executor

    executor = choose_executor(jobs, scheduler)
    return run_sweep(Plan(document), destination, plots, executor, display and display.show_sweep)


def _run_once(
    loaded: Loaded, destination: Destination | None, trace: bool, plots: bool, show_progress: Any
) -> Results:
    if destination is None:
        return simulate(loaded, show_progress=show_progress)
    from simulator.output.files import write_files

    meta, trace, open_trace = provenance(loaded), trace or loaded.scenario.trace is not None, None
    meta["name"] = Path(loaded.document.name).stem
    with destination.staging(meta["fingerprint"], loaded.sources, run_files(trace, plots)) as staging:
        if trace:
            from simulator.trace.writer import trace_writer

            open_trace = partial(trace_writer, staging / TRACE)
        results = simulate(loaded, open_trace, partial(save_sample, staging / REPLAY), show_progress)
        with timing(results.meta, "write"):
            write_files(staging, loaded, results, plots)
            if plots:
                from simulator.report.page import write_page

                write_page(staging, staging / REPORT, meta["name"])
        results.meta = meta | results.meta
        results.folder = destination.commit(staging, results.meta)
    return results
