"""What a sweep gains from a second worker, what it costs over a plain loop, and its memory."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from commands import SIMULATE, wall_time

SMALL = {"network": {"kind": "geometric", "size": 20}, "nodes": "average"}
LOOP = f"import simulator\nfor run in range(1000): simulator.run({SMALL}, run=run)"
# Runs the command in this process, whose own peak leaves out the workers'.
PEAK = (
    "import atexit, resource; from simulator.cli import main\n"
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)); main()"
)


def arguments(keys: dict[str, Any], jobs: int, work: str) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / "s.yaml").write_text(json.dumps(keys))
    return [str(folder / "s.yaml"), "--out", str(folder / "out"), "--no-plots", "--jobs", str(jobs)]


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        long = SMALL | {"runs": 110, "sweep": {"network.size": [300, 1000, 2000]}}
        one, two = (wall_time([SIMULATE, *arguments(long, jobs, work)]) for jobs in (1, 2))
        print(
            f"\nA sweep takes {one:.0f} s with one worker, and {two:.0f} s with two: {one / two:.2f}x as fast"
        )
        sweep = wall_time([SIMULATE, *arguments(SMALL | {"runs": 1000}, 1, work)])
        loop = wall_time([sys.executable, "-c", LOOP])
        print(f"1,000 runs on 20 nodes, with one worker: {sweep:.1f} s, {sweep / loop:.2f}x a plain loop")
        commands = (
            [sys.executable, "-c", PEAK, *arguments(SMALL | {"runs": n}, 2, work)] for n in (1000, 10_000)
        )
        few, many = (float(subprocess.check_output(command, text=True).split()[-1]) for command in commands)
        print(f"Coordinator: {few:.0f} MiB at 1,000 runs, {many:.0f} MiB at 10,000: {many / few:.2f}x")


if __name__ == "__main__":
    main()
