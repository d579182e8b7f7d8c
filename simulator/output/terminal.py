"""The progress bar, and the summary in the terminal."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simulator.output.progress import Reporter
from simulator.output.words import run_facts
from simulator.simulation.results import Results


class Display(Progress, Reporter):
    """The progress bar, on standard error if that is a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
        super().__init__(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        )
        self._task = self.add_task("setting up", total=None)

    def draw(self, text: str, share_done: float) -> None:
        self.update(self._task, description=text, total=1, completed=share_done)


def summarize(results: Results) -> str:
    elapsed = f", in {sum(results.meta['wall_seconds'].values()):.1f} s"
    lines = [*run_facts(results.summary, elapsed), ("results", str(results.folder))]
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines)
