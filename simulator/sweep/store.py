"""Finished runs, flushed to the disk as they arrive. SQLite keeps the file whole in a power cut."""

import json
import logging
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from simulator.base.arrays import Floats
from simulator.sweep.worker import HISTORY, Answer

log = logging.getLogger("motesim")

NAME = ".finished.sqlite"
VERSION = 2  # runs in an older store came from other source code, so no sweep would look for them
_COLUMNS = "point, run, failed, row, history, series"
_NOT_DAMAGE = tuple(f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "CANTOPEN", "FULL", "IOERR", "READONLY"))
_ADD = "INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)"


class Store:
    """Keyed by each point's fingerprint, so that runs of a changed scenario or file are never found."""

    def __init__(self, folder: Path | None) -> None:
        if folder and (folder / NAME).exists() and not _is_sound(folder / NAME):
            _rebuild(folder / NAME)
        self._database = _open(folder / NAME if folder else "")
        self._writer = ThreadPoolExecutor(1)
        self._unwritten: deque[tuple[Any, ...]] = deque()
        self._writes: deque[Future[None]] = deque()

    def close(self) -> None:
        with closing(self._database), self._writer:
            self._check_writes(wait=True)

    def add(self, point: str, run: int, answer: Answer) -> None:
        """A disk may take longer than a run. So a thread writes, at each turn all that have come since."""
        entry = (
            point,
            run,
            int("failure" in answer.row),
            json.dumps(answer.row),
            answer.history,
            answer.series,
        )
        self._unwritten.append((*entry, _checksum(*entry)))
        self._writes.append(self._writer.submit(self._write))
        self._check_writes(wait=False)

    def _write(self) -> None:
        if entries := [self._unwritten.popleft() for _ in range(len(self._unwritten))]:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._database.executemany(_ADD, entries)

    def _check_writes(self, wait: bool) -> None:
        while self._writes and (wait or self._writes[0].done()):
            self._writes.popleft().result()

    def _select(self, columns: str, point: str, runs: range) -> sqlite3.Cursor:
        self._check_writes(wait=True)
        query = f"SELECT {columns} FROM answers WHERE point = ? AND run >= ? AND run < ? ORDER BY run"
        return self._database.execute(query, (point, runs.start, runs.stop))

    def finished(self, point: str, runs: range) -> set[int]:
        return {run for run, failed in self._select("run, failed", point, runs) if not failed}

    def rows(self, point: str, runs: range) -> Iterator[tuple[int, dict[str, Any]]]:
        return ((run, json.loads(row)) for run, row in self._select("run, row", point, runs))

    def series(self, point: str, runs: range) -> Iterator[bytes]:
        return (packed for (packed,) in self._select("series", point, runs))

    def histories(self, point: str, runs: range) -> Iterator[Floats]:
        blobs = (blob for (blob,) in self._select("history", point, runs) if blob)
        return (np.frombuffer(blob, np.float32).reshape(len(HISTORY), -1) for blob in blobs)


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)


def _open(path: Path | str) -> sqlite3.Connection:
    database = _connect(path)
    database.executescript(
        f"PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA user_version = {VERSION};"
        f"CREATE TABLE IF NOT EXISTS answers ({_COLUMNS}, checksum, PRIMARY KEY (point, run))"
    )
    return database


def _checksum(*entry: Any) -> int:
    """SQLite checks its own structure, but would not notice a changed digit."""
    return zlib.crc32(b"\0".join(part if isinstance(part, bytes) else repr(part).encode() for part in entry))


def _is_sound(path: Path) -> bool:
    try:
        with closing(_open(path)) as database:
            return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)] and all(
                _checksum(*entry) == checksum
                for *entry, checksum in database.execute(f"SELECT {_COLUMNS}, checksum FROM answers")
            )
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
            raise
        return False


def _rebuild(path: Path) -> None:
    """From the runs that can still be read. The others are simply missing, and so are done again."""
    damaged = path.replace(f"{path}.damaged")
    with closing(_connect(damaged)) as old, closing(_open(path)) as new:
        new.execute("BEGIN")
        for order in ("ASC", "DESC"):  # up to the damage, from either end
            with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
                old.execute("PRAGMA writable_schema = ON")  # or a file that is cut short does not open
                for *entry, checksum in old.execute(f"SELECT * FROM answers ORDER BY rowid {order}"):
                    if _checksum(*entry) == checksum:
                        new.execute(_ADD, (*entry, checksum))
        new.execute("COMMIT")
        (count,) = new.execute("SELECT count(*) FROM answers").fetchone()
    log.warning(
        "%s was damaged. %d finished runs were saved from it, and the rest will be repeated.", path, count
    )
