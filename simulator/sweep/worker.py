"""One run of a sweep, wherever it happens. A worker needs no file system in common with the user."""

import atexit
import logging
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.base.errors import MotesimError
from simulator.base.settings import Sources
from simulator.output.provenance import library_versions
from simulator.output.row import as_row
from simulator.scenario.document import Document
from simulator.scenario.model import validate
from simulator.simulation.stages import simulate

HISTORY = ("time", "transmissions", "error_rms", "error_max")

log = logging.getLogger("motesim")
_one_at_a_time = threading.Lock()  # threads would gain nothing, and share the engine's caches
_unpacked: dict[str, dict[Path, Path]] = {}


class Bundle(NamedTuple):
    """The data and plug-in files, as they were when the sweep began."""

    name: str
    files: dict[str, bytes]  # by the name that scenarios use
    versions: dict[str, str]


class Task(NamedTuple):
    point: int
    run: int
    scenario: dict[str, Any]


class Answer(NamedTuple):
    row: dict[str, Any]
    history: bytes = b""
    notices: tuple[str, ...] = ()

    @classmethod
    def failure(cls, reason: str) -> "Answer":
        return cls({"status": "failed", "failure": reason})


def run_task(bundle: Bundle, task: Task) -> Answer:
    if bundle.versions != library_versions():
        return Answer.failure(
            f"the worker has {library_versions()}, but the sweep began with {bundle.versions}"
        )
    notices: list[str] = []

    def hold_back(record: logging.LogRecord) -> bool:
        notices.append(record.getMessage())
        return False

    with _one_at_a_time:
        copies = _unpack(bundle)
        document = Document(task.scenario | {"run": task.run}, "scenario", Path.cwd())
        log.filters.insert(0, hold_back)
        try:
            results = simulate(validate(document, Sources(Path.cwd(), found=dict(copies))))
        except Exception as error:
            reason = str(error) if isinstance(error, MotesimError) else repr(error)
            for name, copy in copies.items():
                reason = reason.replace(str(copy), str(name))
            return Answer.failure(reason)
        finally:
            log.removeFilter(hold_back)
    history = np.array([results.history[name] for name in HISTORY], np.float32)
    return Answer(as_row(results), history.tobytes(), tuple(notices))


def _unpack(bundle: Bundle) -> dict[Path, Path]:
    if bundle.name not in _unpacked:
        copies = {}
        for name, content in bundle.files.items():
            folder = Path(tempfile.mkdtemp(prefix="motesim-"))
            copies[Path(name)] = folder / Path(name).name
            copies[Path(name)].write_bytes(content)
        _unpacked[bundle.name] = copies
    return _unpacked[bundle.name]


@atexit.register
def remove_copies() -> None:
    while _unpacked:
        for copy in _unpacked.popitem()[1].values():
            shutil.rmtree(copy.parent, ignore_errors=True)
