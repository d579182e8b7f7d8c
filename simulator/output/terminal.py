"""The progress bar, and the summary in the terminal."""

import math
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simulator.output.words import run_facts
from simulator.simulation.history import Sample
from simulator.simulation.results import Results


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

    def show_run(self, sample: Sample, share_done: float) -> None:
        text = f"{sample.time:,.0f} s, {sample.transmissions:,} frames"
        if not math.isnan(sample.error_max):
            text += f", phase {sample.phase}, error {sample.error_max:.0e}"
        self.update(self._task, description=text, total=1, completed=share_done)

    def show_sweep(self, done: int, total: int) -> None:
        since, already = self._first = self._first or (time.monotonic(), done)
        text = f"{done:,} of {total:,} runs"
        if done > already:
            left = (time.monotonic() - since) / (done - already) * (total - done)
            text += f", {timedelta(seconds=round(left))} left, after"
        self.update(self._task, description=text, total=total, completed=done)


def summarize(results: Results) -> str:
    elapsed = f", in {sum(results.meta['wall_seconds'].values()):.1f} s"
    lines = [*run_facts(results.summary, elapsed), ("results", str(results.folder))]
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines)
