"""One run of a sweep, wherever it happens. A worker needs no file system in common with the user."""

import atexit
import logging
import os
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.base.errors import MotesimError
from simulator.base.settings import Sources
from simulator.output.provenance import changes_since
from simulator.output.row import as_row
from simulator.scenario.document import Document
from simulator.scenario.model import validate
from simulator.simulation.stages import simulate
from simulator.sweep.series import pack

HISTORY = ("time", "transmissions", "error_rms", "error_max")

log = logging.getLogger("motesim")
_one_at_a_time = threading.Lock()  # threads would gain nothing, and share the engine's caches
_unpacked: dict[str, tuple[Path, dict[Path, Path]]] = {}


class Bundle(NamedTuple):
    """The files and the versions, as they were when the sweep began."""

    name: str
    data: dict[str, bytes]  # by the path that scenarios use
    copies: dict[str, bytes]  # by name
    versions: dict[str, str]
    packages: dict[str, str]


class Task(NamedTuple):
    point: int
    run: int
    scenario: dict[str, Any]


class Answer(NamedTuple):
    row: dict[str, Any]
    history: bytes = b""
    notices: tuple[str, ...] = ()
    series: bytes = b""

    @classmethod
    def failure(cls, reason: str) -> "Answer":
        return cls({"status": "failed", "failure": reason})


def run_task(bundle: Bundle, task: Task) -> Answer:
    notices: list[str] = []

    def hold_back(record: logging.LogRecord) -> bool:
        notices.append(record.getMessage())
        return False

    with _one_at_a_time:
        folder, data = _unpack(bundle)
        document = Document(task.scenario | {"run": task.run}, "scenario", folder)
        log.filters.insert(0, hold_back)
        try:
            loaded = validate(document, Sources(folder, found=dict(data)))
            packages = {
                name: bundle.packages[name] for name in loaded.sources.packages & set(bundle.packages)
            }
            if changes := changes_since(bundle.versions, packages):
                return Answer.failure(f"since the sweep's process started, {changes}. Start it anew.")
            results = simulate(loaded)
        except Exception as error:
            reason = str(error) if isinstance(error, MotesimError) else repr(error)
            for name, copy in data.items():
                reason = reason.replace(str(copy), str(name))
            return Answer.failure(reason.replace(f"{folder}{os.sep}", ""))
        finally:
            log.removeFilter(hold_back)
    history = np.array([results.history[name] for name in HISTORY], np.float32)
    return Answer(as_row(results), history.tobytes(), tuple(notices), pack(results))


def _unpack(bundle: Bundle) -> tuple[Path, dict[Path, Path]]:
    """The folder of the copies, and where each data file now is."""
    if bundle.name not in _unpacked:
        folder = Path(tempfile.mkdtemp(prefix="motesim-")).resolve()
        data = {Path(name): folder / f".data-{n}" / Path(name).name for n, name in enumerate(bundle.data)}
        files = {data[Path(name)]: content for name, content in bundle.data.items()}
        for path, content in (files | {folder / name: code for name, code in bundle.copies.items()}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        _unpacked[bundle.name] = folder, data
    return _unpacked[bundle.name]


@atexit.register
def remove_copies() -> None:
    while _unpacked:
        shutil.rmtree(_unpacked.popitem()[1][0], ignore_errors=True)
