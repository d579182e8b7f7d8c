"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from simulator.base.errors import BadKey

# Measured on large runs, in bytes: a sensor with its process and reports, and a one-way link.
NODE, LINK = 1300, 80
TRIVIAL = 2**25


def of_network(nodes: float, links: float) -> float:
    return nodes * NODE + links * LINK


def available() -> float:
    """The least that the machine, a container and the process's own limit leave."""
    process, limits = psutil.Process(), [float(psutil.virtual_memory().available)]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    return max(min(limits), 0)


def require(size: float, key: str | tuple[str, ...], remedy: str = "Lower it") -> None:
    if size > TRIVIAL and size > (free := available()):
        raise BadKey(
            key, f"this needs about {gibibytes(size)} of memory, and {gibibytes(free)} are free. {remedy}."
        )


def gibibytes(size: float) -> str:
    return f"{size / 2**30:,.{2 if size < 2**30 else 1}f} GiB"
