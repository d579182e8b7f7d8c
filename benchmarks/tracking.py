"""How the time and memory of tracking grow from one simulated day to ten."""

from pathlib import Path
from tempfile import TemporaryDirectory

from commands import command, saved, time_and_memory

DAY = 86_400


def measure(work: Path) -> None:
    costs = []
    for days in (0.01, 1, 10):  # the first only fills the cache of compiled code
        nodes = {"kind": "average", "track": True, "drift": {"cycle": DAY, "duration": days * DAY}}
        _, peak = time_and_memory(
            command({"network": {"kind": "geometric", "size": 53}, "nodes": nodes}, work)
        )
        summary, meta = saved(work)
        costs.append((seconds := sum(meta["cpu_seconds"].values()), peak))
        print(f"{days:g} days: {summary['transmissions']:,} frames, {seconds:.1f} s of CPU, {peak:.0f} MiB")
    seconds, peak = (ten / one for one, ten in zip(*costs[1:], strict=True))
    print(f"Ten days take {seconds:.1f} times the CPU of one, and {peak:.2f} times the memory")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure(Path(folder))
