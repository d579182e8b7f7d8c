"""Finished runs, saved as they arrive. SQLite keeps the file whole if the sweep is killed."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.base.formats import FORMAT_VERSION
from simulator.sweep.worker import HISTORY, Answer

NAME = ".finished.sqlite"


class Store:
    """Keyed by each point's fingerprint, so that runs of a changed scenario or file are never found."""

    def __init__(self, folder: Path | None) -> None:
        self._database = sqlite3.connect(folder / NAME if folder else "", timeout=60, isolation_level=None)
        self._database.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA user_version = {FORMAT_VERSION};"
            "CREATE TABLE IF NOT EXISTS runs (point, run, failed, row, history, PRIMARY KEY (point, run))"
        )

    def close(self) -> None:
        self._database.close()

    def add(self, point: str, run: int, answer: Answer) -> None:
        entry = point, run, "failure" in answer.row, json.dumps(answer.row), answer.history
        self._database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", entry)

    def _select(self, columns: str, point: str, runs: range) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM runs WHERE point = ? AND run >= ? AND run < ? ORDER BY run"
        return self._database.execute(query, (point, runs.start, runs.stop))

    def finished(self, point: str, runs: range) -> set[int]:
        return {run for run, failed in self._select("run, failed", point, runs) if not failed}

    def rows(self, point: str, runs: range) -> Iterator[tuple[int, dict[str, Any]]]:
        return ((run, json.loads(row)) for run, row in self._select("run, row", point, runs))

    def histories(self, point: str, runs: range) -> Iterator[Floats]:
        blobs = (blob for (blob,) in self._select("history", point, runs) if blob)
        return (np.frombuffer(blob, np.float32).reshape(len(HISTORY), -1) for blob in blobs)
