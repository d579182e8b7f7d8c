"""Finds a result folder's trace or, since runs are repeatable, makes it by running again."""

import csv
import hashlib
import json
import logging
import shlex
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from simulator.base.errors import InputError, MotesimError, listed
from simulator.output.folder import TRACE, Saved
from simulator.output.provenance import file_hash, versions
from simulator.trace.query import Trace

log = logging.getLogger("motesim")
_OTHERWISE = "For a trace of a new run, give `simulate` the folder's scenario.yaml and --trace."


def open_trace(folder: str | PathLike[str], row: int | None = None, full: bool = False) -> Trace:
    """The trace of a run, or of a `row` of a sweep's runs.csv, counted from 1.

    With `full` it has every event, payloads and estimates, whatever the scenario asked for. A trace
    that the folder lacks is made by a replay, and kept there. A trace file may stand for the folder.
    """
    path = Path(folder)
    if path.is_file() and row is None and not full:
        return Trace(path)
    saved = Saved(path)
    with saved.reading():
        expected, options = _recorded_run(saved, row)
    label = "".join(
        [f"-{hashlib.sha256(repr(options).encode()).hexdigest()[:8]}" * bool(options), "-full" * full]
    )
    name = TRACE.replace(".", f"{label}.")
    if name not in saved.files or not (path / name).exists():
        _check_unchanged(saved)
        log.warning("Running it again to trace it. The trace is kept as %s.", path / name)
        with saved.adding(name) as file:
            _replay(saved, options, full, file, expected)
    trace = Trace(path / name)
    if trace.recorded.limited:
        log.warning("The scenario limited this trace. For every event, add --full.")
    return trace


def _recorded_run(saved: Saved, row: int | None) -> tuple[dict[str, Any], list[str]]:
    """What the run gave, and the options that pick it from a sweep."""
    if "summary.json" in saved.files:
        if row is not None:
            raise InputError(f"{saved.path} holds one run, not a sweep. Leave out --row.")
        return json.loads((saved.path / "summary.json").read_bytes()), []
    if not saved.is_intact("runs.csv"):
        raise InputError(f"{saved.path} has no runs.csv as its sweep wrote it. Repeat the sweep's command.")
    with (saved.path / "runs.csv").open(encoding="utf-8", newline="") as file:
        found = next(islice(csv.DictReader(file), row - 1, None), None) if row and row > 0 else None
    if found is None:
        raise InputError(
            f"{saved.path} holds a sweep. Pick a row of its runs.csv with --row, counting from 1."
        )
    if found["status"] == "failed":
        raise InputError(
            f"that run failed, so there is nothing to check a replay against: {found['failure']}"
        )
    return found, shlex.split(found["command"])[2:]


def _check_unchanged(saved: Saved) -> None:
    with saved.reading():
        then, now = saved.meta["versions"], versions()
        changes = [
            f"{name} was {then.get(name)} and is {now[name]}" for name in now if then.get(name) != now[name]
        ]
        for name, digest in {"scenario.yaml": saved.files["scenario.yaml"], **saved.meta["inputs"]}.items():
            if not (file := saved.path / name).is_file() or file_hash(file) != digest:
                changes.append(f"{file} {'has changed' if file.exists() else 'is gone'}")
    if changes:
        raise InputError(f"cannot replay the run in {saved.path}: {'; '.join(changes)}.\n{_OTHERWISE}")


def _replay(saved: Saved, options: list[str], full: bool, file: Path, expected: dict[str, Any]) -> None:
    from simulator.output.row import as_row
    from simulator.scenario.document import Document
    from simulator.scenario.model import validate
    from simulator.simulation.stages import simulate
    from simulator.trace.writer import trace_writer

    run = int(options[0].removeprefix("--run=")) if options else None
    overrides: dict[str, Any] = {"sweep": {}} | (
        {"trace": {"payloads": True, "estimates": True}} if full else {}
    )
    assignments = [option.removeprefix("--set=") for option in options[1:]]
    document = Document.open(
        saved.path / "scenario.yaml", overrides | ({"run": run, "runs": 1} if options else {}), assignments
    )
    results = simulate(validate(document), partial(trace_writer, file))
    if options:
        found = as_row(results).items()
        differ = [
            name
            for name, value in found
            if not _agrees(value, expected.get(f"{name}_found", expected.get(name)))
        ]
    else:
        differ = [name for name, value in results.summary.items() if expected.get(name) != value]
    if differ:
        raise MotesimError(
            f"the replay differs from the run in {saved.path}, in {listed(differ)}, so its trace is not "
            "kept. A plug-in may use randomness or files of its own, or this machine may round differently."
            f"\n{_OTHERWISE}"
        )


def _agrees(value: Any, cell: str | None) -> bool:
    if value is None or not cell:
        return not cell and value in (None, "")
    return value in (cell, cell[1:]) if isinstance(value, str) else cell == str(value) or float(cell) == value
