"""`ieee802154` against ns-3's lr-wpan: the same positions, settings and traffic, and then speed.

The peer sends a frame a second from each node, so a denser network means more load. Its log gives the
time of each request and reception, and our nodes replay those requests.
"""

import os
import re
import subprocess
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

import numpy as np
from commands import simulate
from peers import LR_WPAN, Peers, workspace
from workload import CELLS, REPEATS, network_of, scenario

import simulator

# ns-3's ideal radio, with no capture threshold, acknowledgements or limit on the queue.
RADIO = {
    "kind": "ieee802154",
    "noise": -106.987,
    "busy": -96.58,
    "capture": -100,
    "acks": False,
    "queue": 10**6,
}
LOADS = {
    "light": (200, 0.15, 30),
    "medium": (300, 0.3, 15),
    "saturating": (600, 0.5, 4),
}  # nodes, range, seconds
NUMBERS = 13  # with the weight, 112 bytes
REPLAY = Path(__file__).with_name("recorded.py").resolve()
_LINE = re.compile(r"\+([\d.]+)s \[address (..):(..)\] (?:LrWpanMac:)?(\w+)\((.*)")


def theirs(program: Path, points: Any, reach: float, seconds: float, work: Path) -> tuple[Any, list[float]]:
    """The requests as rows of (node, time), and the latency of each copy that arrived."""
    (work / "sites").write_text(f"{len(points)} 0 {reach}\n")
    np.savetxt(work / "sites.xy", points)
    logging = os.environ | {"NS_LOG": "LrWpanMac=level_all|prefix_time|prefix_func"}
    command = [str(program), str(work / "sites"), "max", str(NUMBERS), str(seconds), "1"]
    requests, latencies = [], []
    queues: defaultdict[int, deque[float]] = defaultdict(deque)
    on_air: dict[int, float] = {}  # by sender, the time of the request
    with subprocess.Popen(
        command, env=logging, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as peer:
        for found in filter(None, map(_LINE.match, peer.stderr or ())):
            time, node, function, rest = float(found[1]), int(found[2] + found[3], 16) - 1, found[4], found[5]
            if function == "McpsDataRequest" and rest.startswith("0x"):
                requests.append((node, time))
                queues[node].append(time)
            elif function == "SetLrWpanMacState" and rest.endswith(
                ('= ", 5)', '= ", 4)')
            ):  # idle, or given up
                on_air[node] = queues[node].popleft()
            elif sender := re.search(r"Packet from (..):(..)", rest):
                latencies.append(time - on_air[int(sender[1] + sender[2], 16) - 1])
    return np.array(requests), latencies


def agreement(program: Path, work: Path) -> None:
    print("\n| Load | Offered | Delivered, ns-3 | motesim | Latency in ms, ns-3 | motesim |")
    print(f"|{' --- |' * 6}")
    for name, (size, reach, seconds) in LOADS.items():
        points = np.random.default_rng(1).random((size, 2))
        requests, latencies = theirs(program, points, reach, seconds, work)
        np.savetxt(work / "sites.csv", 1000 * points, delimiter=",", header="x,y", comments="")
        np.savetxt(work / "requests.csv", requests, "%d,%.9f", header="id,value", comments="")
        keys = {
            "network": {"kind": "positions", "file": work / "sites.csv", "range": 1000 * reach},
            "radio": RADIO,
            "nodes": {
                "kind": f"{REPLAY}:Requests",
                "data": {"file": work / "requests.csv"},
                "size": 8 * (NUMBERS + 1),
            },
            "time_limit": seconds,
        }
        results = simulator.run(keys, out=work / name, trace=True, plots=False)
        ours = simulator.open_trace(work / name).where(event="receive").table()["latency"]
        copies, offered = results.links["sent"].sum(), (results.summary["mean_degree"] + 1) * 129 * 32e-6
        shares = (f"{len(arrived) / copies:.1%}" for arrived in (latencies, ours))
        delays = (f"{1000 * np.mean(arrived):.2f}" for arrived in (latencies, ours))
        print(f"| {name} | {offered:.0%} | {' | '.join([*shares, *delays])} |", flush=True)


def speed(peers: Peers, work: Path) -> None:
    for cell in (CELLS[0], CELLS[3]):
        keys = scenario(cell, network_of(1000, peers)) | {"radio": RADIO | {"loss": 0.1}, "time_limit": 1000}
        rates = [
            (simulate(keys, work)[0], peers.rate(LR_WPAN, cell.variant, 1000, 1)) for _ in range(REPEATS)
        ]
        ours, others = map(max, zip(*rates, strict=True))
        print(f"{cell.variant}: {1e6 / ours:.2f} us a message, {ours / others:.0f}x {LR_WPAN.name}")


def main() -> None:
    with workspace(LR_WPAN) as (peers, work):
        if peers and peers.found:
            agreement(peers.program(LR_WPAN), work)
            speed(peers, work)


if __name__ == "__main__":
    main()
