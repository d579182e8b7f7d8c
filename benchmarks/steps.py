"""`sensor.iterate` beside numpy's matrix iteration and beside `exchange`, and the cost of containers."""

import tempfile
import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from commands import command, saved, time_and_memory
from scipy.sparse import csr_array, diags_array

import simulator

SIZE, DEGREE, FEATURES, REPEATS = 1000, 10, 64, 3
HERE = Path(__file__).parent.resolve()
# The example, its class on `exchange`, its keys, and the key that sets how many steps each unit takes.
ALGORITHMS = {
    "gradient tracking": ("gradient.py:GradientTracking", "SlowGradient", {"features": FEATURES}, "steps", 1),
    "diffusion LMS": ("lms.py:DiffusionLms", "SlowLms", {}, "steps", 1),
    "Kalman filter": ("kalman.py:Kalman", "SlowKalman", {"mixes": 20}, "times", 20),
}


def scenario(size: int, nodes: dict[str, Any]) -> dict[str, Any]:
    return {"network": {"kind": "regular", "size": size, "degree": DEGREE}, "nodes": nodes}


def run_seconds(nodes: dict[str, Any]) -> float:
    return min(simulator.run(scenario(SIZE, nodes)).meta["cpu_seconds"]["run"] for _ in range(REPEATS))


def numpy_seconds(steps: int) -> float:
    """The same gradient tracking for all nodes at once, with a sparse matrix."""
    links = csr_array(nx.to_scipy_sparse_array(nx.random_regular_graph(DEGREE, SIZE, seed=1)), dtype=float)
    weights = csr_array((links + diags_array(np.ones(SIZE))) / (DEGREE + 1))
    samples = np.random.default_rng(1).normal(0, FEATURES**-0.5, (SIZE, 2, FEATURES))

    def slope(x: Any) -> Any:
        return 0.1 * x - np.einsum(
            "ns,nsd->nd", 0.5 / (1 + np.exp(np.einsum("nsd,nd->ns", samples, x))), samples
        )

    x = np.zeros((SIZE, FEATURES))
    y = old = slope(x)
    start = time.process_time()
    for _ in range(steps):
        x = weights @ x - 0.3 * y
        new = slope(x)
        y, old = weights @ y + new - old, new
    return time.process_time() - start


def example(name: str, steps: int, on_exchange: bool = False) -> dict[str, Any]:
    kind, slow, keys, length, each = ALGORITHMS[name]
    chosen = f"{HERE}/by_exchange.py:{slow}" if on_exchange else f"{HERE.parent}/scenarios/{kind}"
    return {"kind": chosen, **keys, length: steps // each}


def as_commands(name: str, work: Path) -> str:
    """The peak MiB on the small network, and the time and the peak on the large one."""
    small = min(time_and_memory(command(scenario(SIZE, example(name, 1000)), work))[1] for _ in range(2))
    large = time_and_memory(command(scenario(100_000, example(name, 40)), work))[1]
    return f"{small:.0f} | {saved(work)[1]['cpu_seconds']['run'] / 100_000 / 40 * 1e6:.2f} | {large:.0f}"


def main(work: Path) -> None:
    print("| Algorithm | µs a node and step | x numpy | on `exchange`, µs | MiB | 100,000 nodes, µs | MiB |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    commands = {name: as_commands(name, work) for name in ALGORITHMS}  # a child's peak starts at its parent's
    for name, figures in commands.items():
        seconds, ratio = run_seconds(example(name, 1000)), ""
        if name == "gradient tracking":
            ratio = f"{seconds / min(numpy_seconds(1000) for _ in range(REPEATS)):.2f}"
        python = run_seconds(example(name, 40, on_exchange=True)) / SIZE / 40
        print(f"| {name} | {seconds / SIZE * 1e3:.2f} | {ratio} | {python * 1e6:.1f} | {figures} |")
    for as_dict, words in ((False, "an (array, int) pair"), (True, "a dict of ten keys")):
        seconds = run_seconds({"kind": f"{HERE}/by_exchange.py:Containers", "as_dict": as_dict})
        print(f"A broadcast of {words} to {DEGREE} neighbours: {seconds / SIZE / 50 * 1e6:.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
