"""`simulator.run`, and what it shares with the command line."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from simulator.errors import InputError
from simulator.output.folder import Destination
from simulator.results import Results
from simulator.runner import execute
from simulator.scenario.document import Document
from simulator.scenario.model import validate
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
) -> Any:
    """Run a scenario file or mapping, and return its `Results`, or for a sweep its `SweepResults`.

    `overrides` maps dotted keys to values. Files go to `out`, if given. A sweep runs in this process
    unless `jobs` or `scheduler` says otherwise.
    """
    if trace and out is None:
        raise InputError("a trace is streamed to a file, so trace=True needs out=FOLDER")
    destination = None if out is None else Destination(Path(out), overwrite)
    return carry_out(
        open_scenario(scenario, overrides or {}, (), seed, run), destination, trace, plots, jobs, scheduler
    )


def open_scenario(
    source: Source,
    overrides: Mapping[str, Any],
    assignments: Iterable[str],
    seed: int | None,
    run: int | None,
) -> Document:
    numbers = ({} if seed is None else {"seed": seed}) | ({} if run is None else {"run": run, "runs": 1})
    return Document.open(source, {**overrides, **numbers}, assignments)


def carry_out(
    document: Document,
    destination: Destination | None,
    trace: bool,
    plots: bool,
    jobs: int | None,
    scheduler: str | None,
    display: Any = None,
) -> Results | SweepResults:
    if not is_sweep(document):
        return execute(validate(document), destination, trace, plots, display and display.show_run)
    if trace:
        raise InputError(
            "a sweep is not traced. Afterwards, trace any run with `simulate trace DIR --row N`."
        )
    from simulator.sweep.coordinator import run_sweep
    from simulator.sweep.executors import choose_executor

    executor = choose_executor(jobs, scheduler)
    return run_sweep(Plan(document), destination, plots, executor, display and display.show_sweep)
