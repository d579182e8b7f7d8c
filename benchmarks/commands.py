"""Times the `simulate` command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SIMULATE = str(Path(sys.executable).with_name("simulate"))


def command(keys: dict[str, Any], work: Path) -> list[str]:
    (work / "w.yaml").write_text(json.dumps(keys))
    return [SIMULATE, str(work / "w.yaml"), "--out", str(work / "out"), "--overwrite", "--no-plots"]


def wall_time(arguments: list[str]) -> float:
    return time_and_memory(arguments)[0]


def time_and_memory(arguments: list[str]) -> tuple[float, float]:
    """Seconds, and the peak in MiB."""
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def saved(work: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The latest command's summary and meta."""
    return json.loads((work / "out/summary.json").read_text()), json.loads(
        (work / "out/meta.json").read_text()
    )


def simulate(keys: dict[str, Any], work: Path) -> tuple[float, float]:
    """Transmissions per CPU second of the run phase, and the whole command's seconds."""
    whole = wall_time(command(keys, work))
    summary, meta = saved(work)
    return summary["transmissions"] / meta["cpu_seconds"]["run"], whole
