import os

import psutil
import pytest

from simulator.base import machine

MIB = 2**20
NO_LIMIT = 9223372036854771712


@pytest.fixture
def groups(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(machine, "CGROUPS", tmp_path)

    return lay_out


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 100 * MIB, "memory.stat": f"anon {30 * MIB}\nfile {60 * MIB}"}),
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.high": 100 * MIB,
                "job/memory.stat": f"anon {30 * MIB}",
            },
        ),
        (
            "5:cpu,cpuacct:/\n4:memory:/slurm/job/step\n0::/",
            {
                "memory/slurm/job/step/memory.limit_in_bytes": NO_LIMIT,
                "memory/slurm/job/memory.limit_in_bytes": 100 * MIB,
                "memory/slurm/job/memory.stat": f"rss 0\ntotal_rss {30 * MIB}",
                "memory/slurm/other/memory.limit_in_bytes": MIB,
            },
        ),
        (
            "4:memory:/docker/unseen",
            {"memory/memory.limit_in_bytes": 100 * MIB, "memory/memory.stat": f"total_rss {30 * MIB}"},
        ),
    ],
)
def test_the_tightest_enclosing_group_limits_the_memory(groups, membership, files):
    groups(membership, files)
    assert machine.free_memory() == 70 * MIB


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, 6),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("2:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": 50000, "cpu/a/cpu.cfs_period_us": 100000}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 6),
    ],
)
def test_cores_are_those_that_affinity_and_quotas_leave(groups, monkeypatch, membership, files, cores):
    groups(membership, files)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(6)), raising=False)
    assert machine.usable_cores() == cores
