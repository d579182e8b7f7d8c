"""What each estimator costs over a plain `average` or `max` of the same payload. See docs/performance.md."""

from typing import Any

import simulator

SIZES = {1000: 5, 100_000: 1}  # nodes, and repeats
_MODEL = {"kind": "parametric", "parameters": 3}

# Each behaviour, and the plain one that carries as many numbers.
PAIRS: dict[str, tuple[dict[str, Any], str, int]] = {
    "parametric, Case I": (_MODEL, "average", 3),
    "parametric, Case II": (_MODEL | {"noise": {"low": 1, "high": 10}}, "average", 4),
    "parametric, Case III": (_MODEL | {"case": "III"}, "average", 9),
    "size, average": ({"kind": "size", "scheme": "average", "samples": 16}, "average", 16),
    "size, max": ({"kind": "size", "samples": 16}, "max", 16),
    "size, min in 12 bits": ({"kind": "size", "scheme": "min", "samples": 16, "bits": 12}, "max", 16),
    "size, range": ({"kind": "size", "scheme": "range", "samples": 8}, "max", 16),
    "size, order": ({"kind": "size", "scheme": "order", "largest": 4, "samples": 4}, "max", 16),
}


def cost(nodes: dict[str, Any], size: int) -> float:
    """CPU seconds for each transmission, with set-up and scoring."""
    guess = {"size_guess": size} if nodes["kind"] == "parametric" else {}
    network = {"kind": "regular", "size": size, "degree": 6}
    results = simulator.run({"network": network, "radio": {"loss": 0.1}, "nodes": nodes | guess})
    if results.status != "converged":
        raise SystemExit(f"{nodes} ended {results.status}")
    return sum(results.meta["cpu_seconds"].values()) / results.summary["transmissions"]


def main() -> None:
    print(f"\n| Behaviour | Numbers | {' | '.join(f'{size:,} nodes' for size in SIZES)} |")
    print(f"|{' --- |' * (2 + len(SIZES))}")
    for name, (nodes, plain, numbers) in PAIRS.items():
        ratios = []
        for size, repeats in SIZES.items():
            costs = [
                (cost(nodes, size), cost({"kind": plain, "dimension": numbers}, size)) for _ in range(repeats)
            ]
            ours, theirs = map(min, zip(*costs, strict=True))
            ratios.append(f"{ours / theirs:.2f}x")
        print(f"| {name} | {numbers} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
