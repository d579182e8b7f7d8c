"""One run of a sweep, wherever it happens. A worker needs no file system in common with the user."""

import atexit
import logging
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import MotesimError
from simulator.output.provenance import library_versions
from simulator.results import Results
from simulator.runner import execute
from simulator.scenario.document import Document
from simulator.scenario.model import validate
from simulator.scenario.settings import Sources

MOST_ENTRIES = 32  # of a vector metric, as columns
HISTORY = ("time", "transmissions", "error_rms", "error_max")
TOTALS = (
    "nodes",
    "mean_degree",
    "sim_time",
    "transmissions",
    "receptions",
    "bytes",
    "joules",
    "joules_sending",
)
_OWN_COLUMNS = {"run", "runs", "status", "failure", "command", "converged", "failed", "drops", *TOTALS}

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


class Outcome(NamedTuple):
    row: dict[str, Any]
    history: bytes = b""
    notices: tuple[str, ...] = ()

    @classmethod
    def failure(cls, reason: str) -> "Outcome":
        return cls({"status": "failed", "failure": reason})


def perform(bundle: Bundle, task: Task) -> Outcome:
    if bundle.versions != library_versions():
        return Outcome.failure(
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
            results = execute(validate(document, Sources(Path.cwd(), found=dict(copies))), None)
        except Exception as error:
            reason = str(error) if isinstance(error, MotesimError) else repr(error)
            for name, copy in copies.items():
                reason = reason.replace(str(copy), str(name))
            return Outcome.failure(reason)
        finally:
            log.removeFilter(hold_back)
    history = np.array([results.history[name] for name in HISTORY], np.float32)
    return Outcome(as_row(results), history.tobytes(), tuple(notices))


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


def as_row(results: Results) -> dict[str, Any]:
    joules = results.summary["joules"]
    summary = results.summary | {"joules": joules["total"], "joules_sending": joules["sending"]}
    row = {name: summary[name] for name in ("status", *TOTALS)} | {"drops": sum(summary["drops"].values())}
    for name, value in results.metrics.items():
        name = f"metric_{name}" if name in _OWN_COLUMNS else name
        entries = (
            {f"{name}_{k}": entry for k, entry in enumerate(value[:MOST_ENTRIES])}
            if isinstance(value, list)
            else {name: value}
        )
        row |= {column: entry for column, entry in entries.items() if not isinstance(entry, list | dict)}
    return row
