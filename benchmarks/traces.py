"""What a full trace of W's push costs, and how fast it answers. See docs/performance.md."""

import shutil
import time
from pathlib import Path
from typing import Any

from commands import SIMULATE, command, saved, simulate, time_and_memory, wall_time
from peers import SIMPY, workspace
from pyarrow import parquet
from workload import CELLS, network_of, scenario

import simulator
from simulator.trace.query import CODED
from simulator.trace.writer import OPTIONS

REPEATS = 5


def library_alone(trace: Path, copy: Path) -> float:
    """CPU seconds to write the same row groups from ready Arrow tables, with the same options."""
    source, seconds = parquet.ParquetFile(trace, read_dictionary=CODED), 0.0
    with parquet.ParquetWriter(copy, source.schema_arrow, **OPTIONS) as file:
        for group in range(source.num_row_groups):
            rows, start = source.read_row_group(group, use_threads=False), time.process_time()
            file.write_table(rows)
            seconds += time.process_time() - start
    return seconds


def traced(keys: dict[str, Any], work: Path) -> tuple[float, dict[str, Any]]:
    """The peak memory and the meta. Like `library_alone`, it writes where the last file has just gone."""
    shutil.rmtree(work / "out")
    return time_and_memory(command(keys | {"trace": {}}, work))[1], saved(work)[1]


def query_time(folder: Path) -> float:
    start = time.perf_counter()
    simulator.open_trace(folder).where(node="17").table()
    return time.perf_counter() - start


def main() -> None:
    with workspace(SIMPY) as (peers, work):
        keys = scenario(CELLS[0], network_of(1000, peers)) | {"time_limit": 25_000}
        plain = max(simulate(keys, work)[0] for _ in range(REPEATS))
        small = traced(keys | {"time_limit": 2500}, work)[0]
        runs = [traced(keys, work) for _ in range(REPEATS)]
        large = max(peak for peak, _ in runs)
        cpu, wall = (min(meta[clock]["run"] for _, meta in runs) for clock in ("cpu_seconds", "wall_seconds"))
        events = parquet.read_metadata(work / "out/trace.parquet").num_rows
        trace, sent = work / "out/trace.parquet", saved(work)[0]["transmissions"]
        print(f"\n{events:,} events, {trace.stat().st_size / 1e6:.0f} MB, in {wall:.1f} s")
        if peers and peers.found:
            theirs = max(peers.rate(SIMPY, "push", 1000, 1) for _ in range(REPEATS))
            print(f"Traced, it runs at {sent / cpu / theirs:.1f}x SimPy without a trace")
        alone = min(library_alone(trace, work / "copy.parquet") for _ in range(REPEATS))
        print(f"Tracing costs {(cpu - sent / plain) / alone:.2f}x what pyarrow alone needs ({alone:.1f} s)")
        print(f"Peak memory: {small:.0f} MiB at 5 million events, {large:.0f} at 50: {large / small:.2f}x")
        query = min(query_time(work / "out") for _ in range(REPEATS))
        whole = min(
            wall_time([SIMULATE, "trace", str(work / "out"), "--node=17", "--format=csv"])
            for _ in range(REPEATS)
        )
        print(f"One node's events: {query:.2f} s, {query / wall:.3f} of that; as a command {whole:.2f} s")


if __name__ == "__main__":
    main()
