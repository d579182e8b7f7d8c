"""`tsch` against TSCH-Sim, side by side on four workloads: agreement, and CPU time.

The network is a grid in which each node hears those within two steps, over links of quality 0.9.
"""

import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import simulator

TRAFFIC = Path(__file__).with_name("traffic.py").resolve()


class Workload(NamedTuple):
    name: str  # gossip: broadcasts in the minimal schedule; collect: Orchestra to a corner
    rows: int
    columns: int
    period: float
    seconds: float


class Figures(NamedTuple):
    delivery: float
    delay: float
    duty_cycle: float
    cpu_seconds: float


WORKLOADS = [
    Workload("gossip", 10, 10, 4, 3600),
    Workload("gossip", 25, 40, 4, 600),
    Workload("collect", 10, 10, 120, 3600),
    Workload("collect", 25, 40, 1200, 3600),
]


def _grid(rows: int, columns: int) -> list[list[int]]:
    steps = [(down, right) for down, right in product(range(-2, 3), repeat=2) if 0 < down**2 + right**2 <= 4]
    return [
        [
            (r + down) * columns + c + right
            for down, right in steps
            if 0 <= r + down < rows and 0 <= c + right < columns
        ]
        for r, c in product(range(rows), range(columns))
    ]


def _parents(neighbours: list[list[int]]) -> list[int]:
    """Each node's lowest-numbered neighbour that is nearer to node 0."""
    hops, order = {0: 0}, [0]
    for node in order:
        for other in neighbours[node]:
            if other not in hops:
                hops[other] = hops[node] + 1
                order.append(other)
    nearer = (
        [other for other in around if hops[other] < hops[node]] for node, around in enumerate(neighbours)
    )
    return [min(nodes, default=0) for nodes in nearer]


def ours(load: Workload, work: Path, compiled: bool, seed: int = 1) -> Figures:
    """The CPU time is that of the whole run, from building the network to scoring."""
    neighbours, collects = _grid(load.rows, load.columns), load.name == "collect"
    links = (f"{node},{other},0.9\n" for node, around in enumerate(neighbours) for other in around)
    (work / "grid.csv").write_text("source,target,quality\n" + "".join(links))
    timing = {"period": load.period, "until": load.seconds - (60 if collects else 1)}
    parents = {"parents": _parents(neighbours) if collects else []}
    scenario: dict[str, Any] = {
        "network": {"kind": "links", "file": work / "grid.csv", "directed": True},
        "radio": {"kind": "tsch", "schedule": "orchestra" if collects else "minimal"},
        "nodes": {"kind": f"{TRAFFIC}:Traffic"} | timing | parents,
    }
    if compiled:
        scenario["nodes"] = {"kind": f"{TRAFFIC}:InLoop"} | parents
        scenario["consensus"] = {"average": {"kind": f"{TRAFFIC}:Compiled"} | timing, "stop": load.seconds}
    results: Any = simulator.run(scenario, seed=seed)
    metrics, cpu = results.metrics, sum(results.meta["cpu_seconds"].values())
    return Figures(metrics["delivery"], metrics["delay"], results.summary["duty_cycle"], cpu)


def theirs(load: Workload, peers: Path) -> Figures:
    options = [f"--{name}={value}" for name, value in zip(("workload", *load._fields[1:]), load, strict=True)]
    command = [sys.executable, "-B", str(peers / "run_tsch_sim.py"), str(peers / "tsch-sim"), *options]
    found = json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    return Figures(
        found["delivery"], found["latency_mean_s"], found["duty_from_slots_percent"] / 100, found["cpu_s"]
    )


def main() -> None:
    peers = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    print("\n| Workload | Nodes | Simulator | Delivery | Delay, s | Duty cycle | CPU, s | Times as fast |")
    print(f"|{' --- |' * 8}")
    with tempfile.TemporaryDirectory() as name:
        for load in WORKLOADS:
            rows = {"TSCH-Sim": theirs(load, peers)} if peers and (peers / "tsch-sim").is_dir() else {}
            for label, compiled in (("motesim, compiled", True), ("motesim, Python", False)):
                tries = [ours(load, Path(name), compiled) for _ in range(2)]  # the first may compile
                rows[label] = min(tries, key=lambda figures: figures.cpu_seconds)
            for label, (delivery, delay, duty_cycle, cpu) in rows.items():
                ratio = f"{rows['TSCH-Sim'].cpu_seconds / cpu:.1f}" if "TSCH-Sim" in rows else ""
                cells = f"{delivery:.3f} | {delay:.4f} | {duty_cycle:.3%} | {cpu:.2f} | {ratio}"
                print(f"| {load.name} | {load.rows * load.columns:,} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
