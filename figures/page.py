"""What the figures share: running a study, and the page that sets each beside its expected values."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import simulator
from simulator import Floats, SweepResults

ROOT = Path(__file__).parents[1]


def study(name: str, allowed: tuple[str, ...] = ("converged",)) -> SweepResults:
    print(f"Running {name}", flush=True)
    scenario, out = ROOT / "scenarios" / f"{name}.yaml", ROOT / "results" / name
    results = simulator.run(scenario, out=out, plots=False, overwrite=True, jobs=os.cpu_count())
    if results.failed or not set(results.runs["status"]).issubset(allowed):
        raise SystemExit(f"some runs of {name} did not converge; see {out}/runs.csv")
    return results


def by_point(results: SweepResults, name: str) -> Floats:
    """A column of the runs, as [point, run]."""
    return results.runs[name].reshape(len(results.summary["runs"]), -1)


@dataclass
class Entry:
    name: str
    title: str
    caption: str
    rows: list[str] = field(default_factory=list)
    agrees: bool = True

    def panels(self, columns: int, rows: int = 1) -> Any:
        self.figure = Figure((min(4.6 * columns + 1, 12), 3.8 * rows), layout="constrained")
        return self.figure.subplots(rows, columns)

    def expect(self, what: str, expected: float, found: Any, within: float = 0, absolute: float = 0) -> None:
        tolerance = f"±{absolute:.2g}" if absolute else f"{100 * within:.2g}%"
        self._add(
            what, expected, found, tolerance, abs(found - expected) <= (absolute or within * abs(expected))
        )

    def expect_within_factor(self, what: str, expected: float, found: Any, factor: float) -> None:
        self._add(
            what, expected, found, f"a factor of {factor:g}", abs(np.log(found / expected)) <= np.log(factor)
        )

    def _add(self, what: str, expected: float, found: float, tolerance: str, agrees: Any) -> None:
        self.rows.append(
            f"| {what} | {expected:.5g} | {found:.5g} | {tolerance} | {'yes' if agrees else '**no**'} |"
        )
        self.agrees &= bool(agrees)

    def save(self) -> str:
        self.figure.savefig(ROOT / "results" / "figures" / f"{self.name}.png", dpi=90)
        table = ["| Quantity | Expected | Measured | Tolerance | Agrees |", f"|{' --- |' * 5}", *self.rows]
        picture = f"![{self.title}](../results/figures/{self.name}.png)"
        return "\n\n".join([f"## {self.title}", self.caption, picture, "\n".join(table)])
