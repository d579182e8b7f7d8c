"""The cores and the memory that this process may use. A container or a batch system gives it only a part."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    process = psutil.Process()
    counts = [len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or the word "max"
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                counts += [math.ceil(quota / period)] * (quota > 0)
    return min(counts)


def free_memory() -> float:
    """The least that the machine, each control group and the process's own limit leave, in bytes."""
    process, left = psutil.Process(), [float(psutil.virtual_memory().available)]
    for group in _groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                left.append(int((group / name).read_text()) - (_held(group) or process.memory_info().rss))
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        left.append(cap - process.memory_info().vms)
    return max(min(left), 0)


def _held(group: Path) -> int:
    """By all of its processes. Cached files are left out, since the kernel gives those up."""
    with suppress(OSError):
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return int(counts.get("anon", counts.get("total_rss", 0)))
    return 0


def _groups(controller: str) -> Iterator[Path]:
    """The process's control group and all that enclose it, in version 2 (no controller named) and 1."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                yield from (CGROUPS / (controllers and controller) / group for group in (own, *own.parents))
