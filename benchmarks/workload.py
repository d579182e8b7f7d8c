"""`make bench`: workload W as an ordinary scenario, back to back with the peers. See docs/performance.md."""

import os
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import delay
import field
from commands import command, simulate, wall_time
from peers import SIMPY, STORE, Peers, workspace

REPEATS = 3
FLOW_DRIVERS = ("run_ns3", "run_loop")
AVERAGES = {"push": "push-sum", "flow": "flow-updating"}
PUSH = Path(__file__).with_name("push.py").resolve()
LIBRARIES = (
    "numpy, numba, scipy.sparse.csgraph, scipy.spatial, simpy, pydantic, yaml, "
    "typer, rich.progress, pyarrow.csv"
)


class Cell(NamedTuple):
    variant: str  # push, max or flow; or auto, which is set against the peers' flow
    size: int
    dimension: int


CELLS = [
    Cell(variant, size, dimension)
    for variant in ("push", "max", "flow", "auto")
    for size, dimension in ((1000, 1), (1000, 40), (100_000, 1))
]
UNALIGNED = Cell("max", 1000, 33)  # its rows straddle the cache lines. It is left out of the means


def scenario(cell: Cell, network: dict[str, Any]) -> dict[str, Any]:
    return {
        "time_limit": 5000 if cell.size == 1000 else 30,
        "network": network,
        "radio": {"loss": 0.1, "delay": "2 ms", "jitter": "1 ms"},
        "consensus": {"average": AVERAGES.get(cell.variant, "auto"), "stop": "never"},
        "nodes": {"kind": "max" if cell.variant == "max" else "average", "dimension": cell.dimension},
    }


def network_of(size: int, peers: Peers | None) -> dict[str, Any]:
    if peers is None:
        return {"kind": "geometric", "size": size, "degree": 12}
    table = peers.edges(size).with_suffix(".txt")
    table.write_text(peers.edges(size).read_text().partition("\n")[2])  # its first line holds counts
    return {"kind": "links", "file": str(table)}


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
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for cell in (*CELLS, UNALIGNED):
        keys = scenario(cell, network_of(cell.size, peers))
        variant = "flow" if cell.variant == "auto" else cell.variant
        able = [peer for peer in found if variant != "flow" or peer.driver in FLOW_DRIVERS]
        ours, theirs = [], dict.fromkeys(able, 0.0)
        for _ in range(REPEATS):
            ours.append(simulate(keys, work))
            if peers:
                for peer in able:
                    theirs[peer] = max(theirs[peer], peers.rate(peer, variant, cell.size, cell.dimension))
        rate, whole = max(rate for rate, _ in ours), min(whole for _, whole in ours)
        figures = [
            f"{rate / 1e6:.2f}",
            f"{whole:.1f}",
        ]
        figures += [f"{rate / theirs[peer]:.2f}" if peer in able else "" for peer in found]
        print(f"| {cell.variant} | {cell.size:,} | {cell.dimension} | {' | '.join(figures)} |", flush=True)
        for peer in able if cell in CELLS else ():
            ratios[peer.name, cell.variant if variant == "flow" else "push and max"].append(
                rate / theirs[peer]
            )
    for (name, work_done), cells in ratios.items():
        mean = statistics.geometric_mean(cells)
        print(f"{name}, {work_done}: geometric mean {mean:.2f}x, least {min(cells):.2f}x")


def by_hand(peers: Peers | None, work: Path) -> None:
    keys = scenario(CELLS[0], network_of(1000, peers)) | {"time_limit": 300, "nodes": f"{PUSH}:Push"}
    compared = peers is not None and SIMPY in peers.found
    rates = [
        (simulate(keys, work)[0], peers.rate(STORE, "push", 1000, 1) if peers and compared else 0)
        for _ in range(5)
    ]
    ours, theirs = map(max, zip(*rates, strict=True))
    print(
        f"\npush as a Python behaviour: {1e6 / ours:.2f} us a message",
        f"{ours / theirs:.2f}x {STORE.name}" if compared else "",
    )


def start_up(work: Path) -> None:
    small = command({"network": {"kind": "geometric", "size": 50}, "nodes": "average"}, work)
    imports = [sys.executable, "-c", f"import {LIBRARIES}"]
    run, floor = map(min, zip(*((wall_time(small), wall_time(imports)) for _ in range(7)), strict=True))
    print(f"\nA warm run of 50 nodes: {run:.2f} s, {run / floor:.2f}x its imports ({floor:.2f} s)")
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(work / "empty")):
        print(f"A first run, which compiles: {wall_time(small):.1f} s")


def main() -> None:
    with workspace() as (peers, work):
        compare(peers, work)
        by_hand(peers, work)
        start_up(work)
        field.measure(peers, work)
        delay.measure()


if __name__ == "__main__":
    main()
