"""The progress bar, and the summary in the terminal."""

import math
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simulator.output.words import run_facts, short
from simulator.results import Results
from simulator.simulation import Simulation

if TYPE_CHECKING:
    from simulator.sweep.tables import SweepResults

MOST_ROWS = 30


class Display(Progress):
    """The progress bar, on standard error if that is a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
        super().__init__(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        )
        self._task = self.add_task("setting up", total=None)
        self._first: tuple[float, int] | None = None

    def show_run(self, simulation: Simulation) -> None:
        sample = simulation.history.samples[-1]
        text = f"{sample.time:,.0f} s, {sample.transmissions:,} frames"
        if not math.isnan(sample.error_max):
            text += f", phase {sample.phase}, error {sample.error_max:.0e}"
        self.update(self._task, description=text, total=1, completed=_share_done(simulation))

    def show_sweep(self, done: int, total: int) -> None:
        since, already = self._first = self._first or (time.monotonic(), done)
        text = f"{done:,} of {total:,} runs"
        if done > already:
            left = (time.monotonic() - since) / (done - already) * (total - done)
            text += f", {timedelta(seconds=round(left))} left, after"
        self.update(self._task, description=text, total=total, completed=done)


def _share_done(simulation: Simulation) -> float:
    """Whichever is furthest along: the nodes, the time, or the error on its way to the tolerance."""
    scenario, sample = simulation.scenario, simulation.history.samples[-1]
    shares = [1 - simulation.crew.awaited / simulation.network.size]
    if scenario.time_limit != "auto":
        shares.append(sample.time / scenario.time_limit)
    if scenario.consensus.stop in ("rounds", "oracle") and sample.error_max >= 0:
        tolerance = scenario.consensus.tolerance
        shares.append(0.8 * math.log(min(max(sample.error_max, tolerance), 1)) / math.log(tolerance))
    return max(shares)


def summarize(results: Results) -> str:
    elapsed = f", in {sum(results.meta['wall_seconds'].values()):.1f} s"
    lines = [*run_facts(results.summary, elapsed), ("results", str(results.folder))]
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines)


def summarize_sweep(results: "SweepResults") -> str:
    table, runs = results.summary, results.runs
    means = [name for name in ("sim_time", "transmissions", *results.metrics[:3]) if name in table]
    columns = [
        [name, *map(short, table[name][:MOST_ROWS].tolist())]
        for name in (*results.keys, "runs", "converged", *means)
    ]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]
    lines += [f"... and {len(table['runs']) - MOST_ROWS:,} more points"] * (len(table["runs"]) > MOST_ROWS)
    counts = f"{len(runs['run']):,} runs: {results.resumed:,} were done already, {results.failed:,} failed"
    return "\n".join([*lines, f"{counts}. All means are in {results.folder}/summary.csv"])
