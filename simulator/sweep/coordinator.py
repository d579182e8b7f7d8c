"""Hands out the runs that are still missing, saves each as it comes back, and writes the tables."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from simulator.base.errors import MotesimError
from simulator.engine.kernel import compile_ahead
from simulator.output.folder import REPORT, Destination
from simulator.output.provenance import library_versions
from simulator.output.tables import write_table
from simulator.sweep.executors import Executor, in_this_process
from simulator.sweep.plan import Plan, each_notice_once
from simulator.sweep.store import NAME, Store
from simulator.sweep.tables import TABLES, SweepResults, tabulate
from simulator.sweep.worker import Bundle, Task

log = logging.getLogger("motesim")


def run_sweep(
    plan: Plan,
    destination: Destination | None,
    plots: bool,
    executor: Executor,
    show_progress: Callable[[int, int], None] | None,
) -> SweepResults:
    started = time.perf_counter()
    folder = _save(plan, destination, None, False) if destination else None
    try:
        with closing(Store(folder)) as store, each_notice_once():
            resumed = _run_missing(plan, store, executor, folder, show_progress or (lambda *_: None))
            results = tabulate(plan, store)
    except sqlite3.Error as error:
        raise MotesimError(
            f"cannot keep the finished runs in {(folder or Path()) / NAME}: {error}. "
            "Check that the disk has room and can be written to, and repeat the command."
        ) from error
    results.resumed, results.meta = (
        resumed,
        plan.meta
        | {"name": Path(plan.document.name).stem, "wall_seconds": {"sweep": time.perf_counter() - started}},
    )
    if folder:
        results.folder = _save(plan, Destination(folder, numbered=True), results, plots)
    return results


def _run_missing(
    plan: Plan,
    store: Store,
    executor: Executor,
    folder: Path | None,
    show_progress: Callable[[int, int], None],
) -> int:
    """Returns how many were done already."""
    finished = [store.finished(point.fingerprint, plan.runs) for point in plan.points]
    resumed, total = sum(map(len, finished)), len(plan.points) * len(plan.runs)
    if resumed == total:
        return resumed
    if executor is not in_this_process:  # so that workers find it all in the cache
        for point in plan.points:
            consensus = point.scenario.consensus
            compile_ahead(
                point.scenario.radio, point.scenario.changing, consensus.average, consensus.extremes
            )
    scenarios = [point.scenario.model_dump(mode="json") for point in plan.points]
    # Run by run, so that an interrupted sweep has covered every point, and the time left is a fair guess.
    tasks: Iterator[Task] = (
        Task(index, run, scenario)
        for run in plan.runs
        for index, scenario in enumerate(scenarios)
        if run not in finished[index]
    )
    saved = str(folder / "scenario.yaml") if folder else plan.document.name
    show_progress(resumed, total)
    with closing(executor(_bundle(plan), tasks)) as answers:
        for done, (task, answer) in enumerate(answers, resumed + 1):
            point = plan.points[task.point]
            store.add(point.fingerprint, task.run, answer)
            for notice in answer.notices:
                log.warning("%s", notice)
            if reason := answer.row.get("failure"):
                log.error(
                    "A run failed: %s\n  To repeat it: %s", reason, plan.command(point, task.run, saved)
                )
            show_progress(done, total)
    return resumed


def _bundle(plan: Plan) -> Bundle:
    data, copies = {str(path): path.read_bytes() for path in plan.sources.data}, plan.sources.copies
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in (data | copies).items()}
    if hashes != plan.meta["inputs"]:
        raise MotesimError(
            "a data or plug-in file changed while the sweep was being checked. Start it again."
        )
    return Bundle(repr(sorted(hashes.items())), data, copies, library_versions(), plan.meta["packages"])


def _save(plan: Plan, destination: Destination, results: SweepResults | None, plots: bool) -> Path:
    """Without results, it only claims the folder."""
    with destination.staging(
        plan.meta["fingerprint"], plan.sources, [f"{name}.csv" for name in TABLES]
    ) as staging:
        (staging / "scenario.yaml").write_text(plan.as_yaml(), "utf-8")
        if results:
            for name in TABLES:
                if name != "series" or results.series:
                    write_table(staging / f"{name}.csv", getattr(results, name))
        if results and plots:
            from simulator.report.page import write_page
            from simulator.sweep.plots import draw_plots

            draw_plots(staging, results)
            write_page(staging, staging / REPORT, results.meta["name"])
        return destination.commit(staging, results.meta if results else plan.meta, replaces=bool(results))
