"""CPU time to read a table of a million rows, beside that of `pandas.read_csv`."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simulator.tables.keys import TableFile

ROWS, REPEATS = 1_000_000, 3


def least_seconds(job: Callable[[], Any]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def read(file: Path) -> None:
    table = TableFile(file=file).read_table({"id": "id", "time": "time", "value": "value"})
    table.labels("id"), table.times("time"), table.readings("value")


def main() -> None:
    rng, rows = np.random.default_rng(1), np.arange(ROWS)
    plain = pd.DataFrame(
        {"id": rows % 50, "time": rows // 50 * 0.5, "value": rng.normal(20, 3, ROWS).round(3)}
    )
    stamps = pd.Series(pd.to_datetime(1.7e9 + rows // 50 * 30, unit="s"))
    each_second = pd.Series(pd.to_datetime(1.7e9 + rows, unit="s"))
    day_first = {"date_format": "%d/%m/%Y %H:%M:%S"}
    forms: dict[str, tuple[Any, dict[str, Any], dict[str, Any]]] = {
        "numbers": (plain, {}, {}),
        "spaces": (plain, {"sep": " "}, {}),
        "decimal commas": (plain, {"sep": ";", "decimal": ","}, {}),
        "every cell in quotes": (plain, {"quoting": 1}, {}),
        "commas within quotes": (plain.assign(place="hall, north"), {}, {}),
        "ISO times": (plain.assign(time=stamps), {}, {}),
        "times with the day first": (plain.assign(time=stamps), {}, day_first),
        "the same, all different": (plain.assign(time=each_second), {}, day_first),
        "aligned by spaces": (plain, {"sep": r"\s+"}, {}),
    }
    print("| Table | motesim, s | pandas, s | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for name, (frame, dialect, writing) in forms.items():
            if name == "aligned by spaces":
                np.savetxt(file, frame, "%4d %9.1f %8.3f", header="id time value", comments="")
            else:
                frame.to_csv(file, index=False, **dialect, **writing)
            ours = least_seconds(partial(read, file))
            theirs = least_seconds(partial(pd.read_csv, file, **dialect))
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
