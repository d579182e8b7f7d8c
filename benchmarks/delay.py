"""The cost of a distributed ADMM round, against a pass of the centralized solver and on a larger network."""

import time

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


def measure() -> None:
    print("\n| Delay method | us a sensor and round, 50 sensors | x centralized | 1,000 sensors, x 50 |")
    print(f"|{' --- |' * 4}")
    for method in ("bridges", "relaxed"):
        small, rounds = min(_distributed(50, method) for _ in range(3))
        with threadpool_limits(1):
            central = min(_centralized(50, round(rounds)) for _ in range(3))
        large = _distributed(1000, method)[0]
        print(f"| {method} | {small * 1e6:.0f} | {small / central:.2f} | {large / small:.2f} |", flush=True)
