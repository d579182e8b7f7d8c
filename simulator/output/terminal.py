"""The progress bar, and the summary in the terminal."""

import math
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simulator.errors import listed
from simulator.results import Results
from simulator.simulation import Simulation

if TYPE_CHECKING:
    from simulator.sweep.tables import SweepResults

MOST_ROWS = 30
_MEANINGS = {
    "converged": "every node stopped within the tolerance",
    "split": "the network is in several groups, and each converged by itself",
    "inexact": "some nodes stopped outside the tolerance",
    "time_limit": "time ran out before every node had stopped",
    "unchecked": "the behaviour ran no consensus and gave no exact answer to compare with",
}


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


def describe_network(groups: list[int], mean_degree: float) -> str:
    split = f" in {len(groups):,} groups ({listed(groups)})" if len(groups) > 1 else ""
    return f"{sum(groups):,} node{'s' * (sum(groups) > 1)}{split}, mean degree {mean_degree:.1f}"


def summarize(results: Results) -> str:
    summary, elapsed = results.summary, sum(results.meta["wall_seconds"].values())
    drops = ", ".join(f"{count:,} {cause}" for cause, count in summary["drops"].items() if count)
    rows = {
        "status": f"{results.status}: {_MEANINGS[results.status]}",
        "network": describe_network(summary["groups"], summary["mean_degree"]),
        "time": f"{summary['sim_time']:,.6g} s simulated, in {elapsed:.1f} s",
        "sent": f"{summary['transmissions']:,} frames, {summary['bytes']:,} bytes",
        "received": f"{summary['receptions']:,} copies" + f"; dropped: {drops}" * bool(drops),
        "given": ", ".join(summary["given"]),
    }
    # Nested metrics are detail, for summary.json.
    lines = [*rows.items()]
    lines += [(name, _short(value)) for name, value in results.metrics.items() if not isinstance(value, dict)]
    lines.append(("results", str(results.folder)))
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines)


def summarize_sweep(results: "SweepResults") -> str:
    table, runs = results.summary, results.runs
    means = [name for name in ("sim_time", "transmissions", *results.metrics[:3]) if name in table]
    columns = [
        [name, *map(_short, table[name][:MOST_ROWS].tolist())]
        for name in (*results.keys, "runs", "converged", *means)
    ]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]
    lines += [f"... and {len(table['runs']) - MOST_ROWS:,} more points"] * (len(table["runs"]) > MOST_ROWS)
    counts = f"{len(runs['run']):,} runs: {results.resumed:,} were done already, {results.failed:,} failed"
    return "\n".join([*lines, f"{counts}. All means are in {results.folder}/summary.csv"])


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(map(_short, value), 4)}]"
    return f"{value:.7g}" if isinstance(value, float) else "none" if value is None else str(value)
