"""Field regression's experiment A against plain SimPy, its memory on a large network, and tuning."""

from pathlib import Path

import numpy as np
from commands import SIMULATE, saved, time_and_memory
from peers import SIMPY, Peers

import simulator
from nodes.field import basis

SCENARIO = Path(__file__).parents[1] / "scenarios" / "field-a.yaml"
LARGE = {
    "network.size": 20_000,
    "nodes.size_min": 18_000,
    "nodes.size_guess": 22_000,
    "nodes.size_max": 22_000,
}


def _seconds_per_transmission() -> float:
    basis._eigenbasis.cache_clear()  # the eigenfunctions count too
    results = simulator.run(SCENARIO)
    seconds = results.meta["cpu_seconds"]
    return (seconds["setup"] + seconds["run"]) / results.summary["transmissions"]


def _untuned(work: Path, size: int, method: str) -> str:
    """A fine field at random sites, with only `data` given."""
    rng, file = np.random.default_rng(0), work / "sites.csv"
    x, y = rng.uniform(0, 1000, (2, size))
    values = np.sin(x / 50) * np.cos(y / 60) + rng.normal(0, 0.02, size)
    np.savetxt(file, np.column_stack([x, y, values]), "%.8g", ",", header="x,y,value", comments="")
    nodes = {"kind": "field", "data": {"file": file, "x": "x", "y": "y"}, "method": method}
    results = simulator.run({"network": {"kind": "regular", "size": size}, "nodes": nodes})
    summary, seconds = results.summary, sum(results.meta["cpu_seconds"].values())
    return (
        f"Tuning by `{method}` on {size:,} sites: {seconds:.1f} s of CPU, "
        f"{summary['sim_time']:,.0f} s simulated, "
        f"{summary['transmissions']:,} frames, {summary['bytes'] / 1e6:,.0f} MB"
    )


def measure(peers: Peers | None, work: Path) -> None:
    simulator.run(SCENARIO)  # imports and loads the compiled code
    ours = min(_seconds_per_transmission() for _ in range(3))
    line = f"\nField experiment A: {ours * 1e6:.2f} us for each transmission"
    if peers and SIMPY in peers.found:
        line += f", {ours * max(peers.rate(SIMPY, 'max', 1000, 40) for _ in range(3)):.3f} of SimPy's time"
    print(line)
    for size, method in ((150, "gather"), (150, "matrix"), (1000, "gather")):
        print(_untuned(work, size, method))
    command = [SIMULATE, str(SCENARIO), "--out", str(work / "out"), "--overwrite"]
    _, peak = time_and_memory([*command, *(f"--set={key}={value}" for key, value in LARGE.items())])
    print(f"With 20,000 sensors: {saved(work)[0]['status']}, peak memory {peak / 1024:.2f} GiB")
