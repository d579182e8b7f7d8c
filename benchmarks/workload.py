"""`make bench`: workload W as an ordinary scenario, back to back with the peers. See docs/performance.md."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import delay
import field
from peers import NS3, Peers

REPEATS = 3
SIMULATE = str(Path(sys.executable).with_name("simulate"))
LIBRARIES = (
    "numpy, numba, scipy.sparse.csgraph, scipy.spatial, simpy, pydantic, yaml, "
    "typer, rich.progress, pyarrow.csv"
)


class Cell(NamedTuple):
    variant: str  # push, max, or default: flow updating with the rounds rule, set against the peers' max
    size: int
    dimension: int


CELLS = [
    Cell(variant, size, dimension)
    for variant in ("push", "max", "default")
    for size, dimension in ((1000, 1), (1000, 40), (100_000, 1))
]


def scenario(cell: Cell, network: dict[str, Any]) -> dict[str, Any]:
    return {
        "time_limit": 5000 if cell.size == 1000 else 30,
        "network": network,
        "radio": {"loss": 0.1, "delay": "2 ms", "jitter": "1 ms"},
        "consensus": {} if cell.variant == "default" else {"average": "push-sum", "stop": "never"},
        "nodes": {"kind": "max" if cell.variant == "max" else "average", "dimension": cell.dimension},
    }


def network_of(size: int, peers: Peers | None) -> dict[str, Any]:
    if peers is None:
        return {"kind": "geometric", "size": size, "degree": 12}
    table = peers.edges(size).with_suffix(".txt")
    table.write_text(peers.edges(size).read_text().partition("\n")[2])  # its first line holds counts
    return {"kind": "links", "file": str(table)}


def command(keys: dict[str, Any], work: Path) -> list[str]:
    (work / "w.yaml").write_text(json.dumps(keys))
    return [SIMULATE, str(work / "w.yaml"), "--out", str(work / "out"), "--overwrite", "--no-plots"]


def wall_time(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - start


def simulate(keys: dict[str, Any], work: Path) -> tuple[float, float]:
    """Transmissions per CPU second of the run phase, and the whole command's seconds."""
    whole = wall_time(command(keys, work))
    summary, meta = (json.loads((work / "out" / name).read_text()) for name in ("summary.json", "meta.json"))
    return summary["transmissions"] / meta["cpu_seconds"]["run"], whole


def compare(peers: Peers | None, work: Path) -> None:
    found = peers.found if peers else []
    headings = [
        "Workload",
        "Nodes",
        "D",
        "Million a second",
        "Whole command, s",
        *(f"x {p.name}" for p in found),
    ]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    against_ns3 = []
    for cell in CELLS:
        keys = scenario(cell, network_of(cell.size, peers))
        variant = "push" if cell.variant == "push" else "max"
        ours, theirs = [], dict.fromkeys(found, 0.0)
        for _ in range(REPEATS):
            ours.append(simulate(keys, work))
            if peers:
                for peer in found:
                    theirs[peer] = max(theirs[peer], peers.rate(peer, variant, cell.size, cell.dimension))
        rate, whole = max(rate for rate, _ in ours), min(whole for _, whole in ours)
        figures = [f"{rate / 1e6:.2f}", f"{whole:.1f}", *(f"{rate / other:.2f}" for other in theirs.values())]
        print(f"| {cell.variant} | {cell.size:,} | {cell.dimension} | {' | '.join(figures)} |", flush=True)
        if NS3 in theirs and cell.variant != "default":
            against_ns3.append(rate / theirs[NS3])
    if against_ns3:
        mean = statistics.geometric_mean(against_ns3)
        print(f"\nW against ns-3: geometric mean {mean:.2f}x, least {min(against_ns3):.2f}x")


def start_up(work: Path) -> None:
    small = command({"network": {"kind": "geometric", "size": 50}, "nodes": "average"}, work)
    imports = [sys.executable, "-c", f"import {LIBRARIES}"]
    run, floor = map(min, zip(*((wall_time(small), wall_time(imports)) for _ in range(7)), strict=True))
    print(f"\nA warm run of 50 nodes: {run:.2f} s, {run / floor:.2f}x its imports ({floor:.2f} s)")


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        peers = Peers(folder, work) if folder and folder.is_dir() else None
        if peers is None:
            print("No peers folder, so motesim is timed alone.\n")
        compare(peers, work)
        start_up(work)
        field.measure(peers, work)
        delay.measure()


if __name__ == "__main__":
    main()
