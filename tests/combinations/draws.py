"""Draws a small scenario from a seed: its network, radio, protocols and changes."""

import numpy as np

RADIOS = {
    "lossy": [{}, {"loss": 0.3}, {"loss": 0.5, "jitter": 0.5}, {"delay": {"kind": "exponential", "mean": 1}}],
    "bursty": [{}, {"good": 20, "bad": 5}],
    "ieee802154": [{}, {"loss": 0.1}],
    "lpl": [{}, {"check": 0.03, "loss": 0.1}],
    "tsch": [{}, {"loss": 0.2}, {"schedule": "minimal"}, {"schedule": "orchestra"}],
}
EXACT_AVERAGES = ["auto", "flow-updating", "ratio", "admm", "metropolis", "echo-tree", "sink"]
BIASED_AVERAGES = ["pairwise", "push-sum", "broadcast"]
EXTREMES = ["flood", "trickle", "echo-tree", "sink"]
MOST_NODES = 9  # the default count is exact below ten


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def write_table(path, **columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return str(path)


def draw_network(rng, size, folder):
    kind = pick(rng, ["line", "ring", "grid", "complete", "geometric", "geometric", "positions", "links"])
    if kind == "positions":  # often in several groups
        x, y = rng.uniform(0, 50, (2, size))
        return {"kind": kind, "file": write_table(folder / "at.csv", id=range(size), x=x, y=y), "range": 25}
    if kind == "links" and size > 1:  # uneven, and some one-way
        pairs = {(node, int(node + rng.integers(1, size)) % size) for node in [*range(size)] * 2}
        pairs |= {(target, source) for source, target in sorted(pairs) if rng.random() < 0.8}
        source, target = np.array(sorted(pairs)).T
        quality = rng.choice([1.0, 0.9, 0.5], len(pairs))
        file = write_table(folder / "links.csv", source=source, target=target, quality=quality)
        return {"kind": kind, "file": file, "directed": True}
    if kind == "geometric" and size > 3:
        return {"kind": kind, "size": size, "degree": 3}
    return {"kind": kind if kind in ("ring", "grid", "complete") and size > 2 else "line", "size": size}


def draw_consensus(rng, size):
    average = pick(rng, EXACT_AVERAGES * 3 + BIASED_AVERAGES)
    if average == "sink" and rng.random() < 0.5:
        average = {"kind": "sink", "node": int(rng.integers(size))}
    chosen = {"average": average, "extremes": pick(rng, EXTREMES)}
    return {key: protocol for key, protocol in chosen.items() if rng.random() < 0.8}


def draw_change(rng, size):
    at, lasting = np.round(10 ** rng.uniform(-1, 2.7, 2), 1).tolist()
    node = [int(rng.integers(size))]
    return pick(
        rng,
        [
            [{"at": at, "crash": node}],
            [{"at": at, "crash": pick(rng, [1, 2, "50%", "all"])}],
            [{"at": at, "crash": node, "lasting": lasting}],
            [{"at": at, "crash": 2}, {"at": at + lasting, "restart": "all"}],
            [{"at": at, "join": node}],
            [{"at": at, "cut": pick(rng, [1, "50%"])}],
            [{"at": at, "cut": pick(rng, [1, "all"]), "lasting": lasting}],
            [{"every": 30, "until": 120, "crash": 1, "lasting": lasting}],
        ],
    )


def draw_changes(rng, size, network):
    """Every change comes to an end, so that the run can."""
    keys = {}
    if rng.random() < 0.8:
        keys["changes"] = [change for _ in range(rng.integers(1, 3)) for change in draw_change(rng, size)]
    if rng.random() < 0.2:
        least = round(10 ** rng.uniform(-1.5, 1.5), 3)
        keys["energy"] = {"battery": [least, 10 * least]}
    if rng.random() < 0.3 and network["kind"] in ("geometric", "positions"):
        keys["mobility"] = {"speed": 1, "until": pick(rng, [20, 100])}
    if rng.random() < 0.15 or not keys:
        keys["beacons"] = {"discover": True}
    return keys


def draw_surroundings(rng, size, folder):
    """All of a scenario but its behaviour."""
    radio, network = pick(rng, list(RADIOS)), draw_network(rng, size, folder)
    scenario = {
        "seed": int(rng.integers(1000)),
        "network": network,
        "radio": {"kind": radio, **pick(rng, RADIOS[radio])},
        "consensus": draw_consensus(rng, size),
    }
    if rng.random() < 0.2:
        scenario["clocks"] = {"drift": 1000, "late": pick(rng, [0, 5, 60])}
    if rng.random() < 0.05:
        scenario["time_limit"] = pick(rng, [0.5, 10, 100])
    return scenario | (draw_changes(rng, size, network) if rng.random() < 0.6 else {})
