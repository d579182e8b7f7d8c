"""Builds and runs other simulators' drivers for workload W, from a folder outside the project."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    name: str
    driver: str
    form: str
    seconds: tuple[float, float]  # simulated, on the small and on the large network


NS3 = Peer("ns-3", "run_ns3", "PriorityQueue", (5000, 30))
SIMPY = Peer("SimPy", "run_simpy.py", "callback", (300, 3))
STORE = Peer("SimPy with stores", "run_simpy.py", "store", (60, 2))
LR_WPAN = Peer("ns-3 lr-wpan", "run_ns3_lrwpan", "lr-wpan", (5, 0))
PEERS = (
    NS3,
    Peer("C++ loop", "run_loop", "merged", (5000, 30)),
    SIMPY,
    Peer("SimGrid", "run_simgrid", "actor", (300, 2)),
    Peer("Cimba", "run_cimba.py", "event", (5000, 150)),
    Peer("wsnsimpy", "run_wsnsimpy.py", "direct", (60, 2)),
)


class Peers:
    def __init__(self, folder: Path, work: Path, wanted: tuple[Peer, ...] = PEERS) -> None:
        self._folder, self._work = folder.resolve(), work
        for size in (1000, 100_000):
            self._python("make_graph.py", str(size), "1", str(self.edges(size)))
        self.found = [peer for peer in wanted if self._works(peer)]

    def edges(self, size: int) -> Path:
        return self._work / f"edges-{size}"

    def rate(self, peer: Peer, variant: str, size: int, dimension: int, seconds: float = 0) -> float:
        """Transmissions per CPU second of the run phase."""
        seconds = seconds or peer.seconds[size > 1000]
        arguments = [str(self.edges(size)), variant, str(dimension), str(seconds), "1", peer.form]
        if peer.driver.endswith(".py"):
            printed = self._python(peer.driver, *arguments)
        else:
            printed = _output([str(self.program(peer)), *arguments])
        report = json.loads(printed.splitlines()[-1])
        return report["transmissions"] / max(report["run_cpu_s"], 1e-9)

    def program(self, peer: Peer) -> Path:
        return self._work / peer.driver

    def _python(self, script: str, *arguments: str) -> str:
        return _output([sys.executable, "-B", str(self._folder / script), *arguments])

    def _works(self, peer: Peer) -> bool:
        try:
            if not peer.driver.endswith(".py"):
                _output(["make", "-C", str(self._folder), f"OUT={self._work}", str(self.program(peer))])
            self.rate(peer, "push", 1000, 1, seconds=1)
        except subprocess.CalledProcessError as error:
            print(f"Skipping {peer.name}: {error.stderr.strip().splitlines()[-1]}", file=sys.stderr)
            return False
        return True


@contextmanager
def workspace(*wanted: Peer) -> Iterator[tuple[Peers | None, Path]]:
    """The peers in the folder that the command line names, if any, and a scratch folder."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        if len(sys.argv) > 1 and Path(sys.argv[1]).is_dir():
            yield Peers(Path(sys.argv[1]), Path(name), wanted or PEERS), Path(name)
        else:
            print("No peers folder, so motesim is timed alone.\n")
            yield None, Path(name)


def _output(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
