"""The cost of whole delay problems, and of an ADMM round against a pass of the centralized solver."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import simulator
from nodes.delay import Record, SplineBasis, joint_fit
from nodes.delay.keys import Signal

BASIS = {"kind": "spline", "size": 3, "window": 1, "beta": 5, "amplitude": 100}


def _distributed(size: int, method: str) -> tuple[float, float]:
    """CPU seconds for each sensor and round, with set-up but not scoring; and the mean number of rounds."""
    nodes = {"kind": "delay", "method": method, "basis": BASIS, "max_rounds": 200}
    network = {"kind": "geometric", "size": size, "degree": 8}
    results = simulator.run({"network": network, "radio": {"loss": 0.3}, "nodes": nodes})
    seconds, rounds = results.meta["cpu_seconds"], results.nodes["rounds"]
    return (seconds["setup"] + seconds["run"]) / rounds.sum(), rounds.mean()


def _centralized(size: int, passes: int) -> float:
    rng, basis = np.random.default_rng(1), SplineBasis(1, 5, 100, 3)
    times = np.sort(rng.uniform(0, 1.5, (size, 100)))
    values = Signal()(times - rng.uniform(0.1, 0.5, (size, 1))) + rng.normal(0, 0.05, times.shape)
    start = time.process_time()
    joint_fit([Record(*pair, 0.05) for pair in zip(times, values, strict=True)], basis, passes=passes)
    return (time.process_time() - start) / (size * passes)


def _cpu_seconds(scenario: dict[str, Any]) -> float:
    results = simulator.run(scenario)
    if results.status != "converged":
        raise SystemExit(f"{scenario} ended {results.status}")
    return sum(results.meta["cpu_seconds"].values())


def _long_record(samples: int) -> float:
    """Three channels of band-limited noise, with nothing given."""
    rng = np.random.default_rng(1)
    signal = np.convolve(rng.normal(size=samples + 500), np.hanning(12), "same")
    channels = np.column_stack([signal[start:][:samples] for start in (0, 137, 420)])
    with TemporaryDirectory() as folder:
        path = Path(folder) / "records.csv"
        np.savetxt(
            path, channels + rng.normal(0, 0.5, channels.shape), "%.4f", ",", header="a,b,c", comments=""
        )
        nodes = {"kind": "delay", "data": {"file": path, "columns": [1, 2, 3]}}
        return _cpu_seconds({"network": {"kind": "line", "size": 3}, "nodes": nodes})


def measure() -> None:
    usual = {
        "network": {"kind": "regular", "size": 100, "degree": 8},
        "radio": {"loss": 0.15},
        "nodes": "delay",
    }
    print(f"\n| Delay problem | CPU seconds |\n|{' --- |' * 2}")
    print(f"| the default signal on 100 nodes | {min(_cpu_seconds(usual) for _ in range(3)):.1f} |")
    print(f"| 20,000 samples on 3 nodes | {_long_record(20_000):.1f} |")
    print("\n| Delay method | us a sensor and round, 50 sensors | x centralized | 1,000 sensors, x 50 |")
    print(f"|{' --- |' * 4}")
    for method in ("bridges", "relaxed"):
        small, rounds = min(_distributed(50, method) for _ in range(3))
        with threadpool_limits(1):
            central = min(_centralized(50, round(rounds)) for _ in range(3))
        large = _distributed(1000, method)[0]
        print(f"| {method} | {small * 1e6:.0f} | {small / central:.2f} | {large / small:.2f} |", flush=True)
