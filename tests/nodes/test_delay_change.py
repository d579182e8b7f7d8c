"""Time delays through crashes, reboots, late joins, cuts and neighbour discovery."""

from collections import Counter

import numpy as np
import pytest
from support import sized

import simulator

LOSSY = {"kind": "lossy", "loss": 0.2}
CASES = {
    "join": {"network": sized("line", 3), "nodes": "delay", "changes": [{"at": 3, "join": [1]}]},
    "hang": {
        "network": sized("line", 5),
        "nodes": {"kind": "delay", "signal": {"samples": 40}},
        "radio": LOSSY,
        "changes": [{"at": 1, "join": 1}],
        "seed": 1597,
    },
    "keyerror": {
        "network": {"kind": "geometric", "size": 3},
        "nodes": {"kind": "delay", "signal": {"samples": 40}},
        "radio": LOSSY,
        "changes": [{"at": 20, "crash": 1, "lasting": 30}],
        "seed": 1132,
    },
    "discover": {
        "network": {"kind": "grid", "size": 5},
        "nodes": {"kind": "delay", "method": "relaxed", "signal": {"samples": 50}},
        "radio": {"kind": "bursty", "loss": 0.2},
        "beacons": {"discover": True},
        "clocks": {"drift": 100},
        "consensus": {"average": "admm", "extremes": "flood", "stop": "rounds"},
        "seed": 362,
    },
}


def misses(results):
    return results.nodes["estimate"] - results.nodes["true_delay"]


@pytest.mark.parametrize("case", CASES)
def test_changes_that_once_raised_or_hung(case):
    results = simulator.run(CASES[case])
    assert results.status == "converged"
    assert np.ptp(misses(results)) < 0.02


@pytest.mark.parametrize("at", [2, 12, 25, 45])
@pytest.mark.parametrize("lasting", [{}, {"lasting": 2}])
def test_the_reference_may_crash_or_reboot_at_any_stage(at, lasting):
    scenario = {"network": sized("ring", 5), "radio": {"loss": 0.1}, "nodes": "delay"}
    reference = simulator.run(scenario).metrics["reference"]
    results = simulator.run(scenario | {"changes": [{"at": at, "crash": [reference], **lasting}]})
    assert (results.status, results.metrics["sensors"]) == ("converged", 4 + len(lasting))
    assert results.metrics["delay_error_span"] < 0.01


def drawn(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    size, changes = int(rng.integers(2, 8)), []
    kind = pick("line", "complete", "ring" if size > 2 else "line")
    for _ in range(rng.integers(4)):
        at, node = float(np.exp(rng.uniform(0, 5.5))), int(rng.integers(size - 1))
        lasting = pick({}, {"lasting": 2}, {"lasting": float(rng.uniform(5, 100))})
        change = pick({"crash": 1} | lasting, {"cut": [[node, node + 1]]} | lasting, {"join": [node]})
        changes.append({"at": at, **change})
    signal = {"samples": pick(50, 100), "deaf": pick(0, 0, 1)}
    nodes = {"method": pick("bridges", "relaxed"), "size_guess": pick(1, 1, "estimate"), "signal": signal}
    return {
        "seed": seed,
        "network": sized(kind, size),
        "radio": pick({"loss": 0}, LOSSY, {"loss": 0.1, "jitter": 2}, "bursty", *["ieee802154"] * (size < 5)),
        "consensus": {"extremes": pick("flood", "flood", "trickle")},
        "beacons": {"discover": pick(False, False, True)},
        "clocks": {"late": pick(0, 0, 30), "drift": pick(0, 100)},
        "changes": changes,
        "nodes": {"kind": "delay", "max_rounds": 400, **nodes},
    }


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 400), marks=pytest.mark.verify)])
def test_any_changes_end_in_an_honest_verdict(seeds):
    statuses = Counter()
    for seed in seeds:
        results = simulator.run(drawn(seed))
        statuses[results.status] += 1
        assert results.status in ("converged", "split", "inexact"), seed
        assert not (results.nodes.get("rounds", np.zeros(1)) > 400).any(), seed
        if results.status != "inexact" and "true_delay" in results.nodes:
            for group in set(results.nodes["group"].tolist()):
                vouched = misses(results)[
                    (results.nodes["group"] == group) & (results.nodes["ambiguous"] == 0)
                ]
                assert not (np.abs(vouched - vouched[:, None]) > 0.05).any(), seed
    print(f"\n{dict(statuses)}")
    assert statuses["inexact"] <= len(seeds) / 3
