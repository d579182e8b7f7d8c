"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

from simulator.base.errors import BadKey
from simulator.base.machine import free_memory

# Measured on large runs, in bytes: a sensor with its process and reports, and a one-way link.
NODE, LINK = 1300, 80
TRIVIAL = 2**25


def of_network(nodes: float, links: float) -> float:
    return nodes * NODE + links * LINK


def require(size: float, key: str | tuple[str, ...], remedy: str = "Lower it") -> None:
    if size > TRIVIAL and size > (free := free_memory()):
        raise BadKey(
            key, f"this needs about {gibibytes(size)} of memory, and {gibibytes(free)} are free. {remedy}."
        )


def gibibytes(size: float) -> str:
    return f"{size / 2**30:,.{2 if size < 2**30 else 1}f} GiB"
