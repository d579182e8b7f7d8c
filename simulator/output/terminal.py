"""The progress bar, and the summary in the terminal."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simulator.errors import listed
from simulator.results import Results
from simulator.simulation import Simulation

_MEANINGS = {
    "converged": "every node stopped within the tolerance",
    "split": "the network is in several groups, and each converged by itself",
    "inexact": "some nodes stopped outside the tolerance",
    "time_limit": "time ran out before every node had stopped",
    "unchecked": "the behaviour ran no consensus and gave no exact answer to compare with",
}


@contextmanager
def progress_bar() -> Iterator[Callable[[Simulation], None]]:
    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("setting up", total=None)

        def show(simulation: Simulation) -> None:
            sample = simulation.history.samples[-1]
            text = f"{sample.time:,.0f} s, {sample.transmissions:,} frames"
            if not math.isnan(sample.error_max):
                text += f", phase {sample.phase}, error {sample.error_max:.0e}"
            bar.update(task, description=text, total=1, completed=_share_done(simulation))

        yield show


def _share_done(simulation: Simulation) -> float:
    """Whichever is furthest along: the nodes, the time, or the error on its way to the tolerance."""
    scenario, sample = simulation.scenario, simulation.history.samples[-1]
    shares = [1 - simulation.alive / simulation.network.size]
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


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(map(_short, value), 4)}]"
    return f"{value:.7g}" if isinstance(value, float) else "none" if value is None else str(value)
