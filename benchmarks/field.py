"""Field regression's experiment A against plain SimPy, and its memory on a large network."""

from pathlib import Path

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


def measure(peers: Peers | None, work: Path) -> None:
    simulator.run(SCENARIO)  # imports and loads the compiled code
    ours = min(_seconds_per_transmission() for _ in range(3))
    line = f"\nField experiment A: {ours * 1e6:.2f} us for each transmission"
    if peers and SIMPY in peers.found:
        line += f", {ours * max(peers.rate(SIMPY, 'max', 1000, 40) for _ in range(3)):.3f} of SimPy's time"
    print(line)
    command = [SIMULATE, str(SCENARIO), "--out", str(work / "out"), "--overwrite"]
    _, peak = time_and_memory([*command, *(f"--set={key}={value}" for key, value in LARGE.items())])
    print(f"With 20,000 sensors: {saved(work)[0]['status']}, peak memory {peak / 1024:.2f} GiB")
