"""Finds a result folder's trace or, since runs are repeatable, makes it by running again."""

import csv
import hashlib
import json
import logging
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simulator.base.errors import InputError, MotesimError, listed
from simulator.base.settings import Sources
from simulator.output.folder import SCENARIO, TRACE, Saved
from simulator.output.provenance import differences, file_hash, versions
from simulator.output.seals import seal
from simulator.scenario import axes
from simulator.scenario.document import Document
from simulator.scenario.imports import package_versions
from simulator.trace.query import Trace

if TYPE_CHECKING:
    from simulator.scenario.model import Loaded
    from simulator.simulation.results import Results

log = logging.getLogger("motesim")
_OTHERWISE = "For a new run, give `simulate` the folder's scenario.yaml, with --trace for a trace."


class _Recorded(NamedTuple):
    """What a run gave and, in a sweep, the keys and the number that pick it."""

    results: dict[str, Any]
    point: dict[str, Any]
    run: int | None = None


def open_trace(
    folder: str | PathLike[str], row: int | None = None, full: bool = False, trust: bool = False
) -> Trace:
    """The trace of a run, or of a `row` of a sweep's runs.csv, counted from 1.

    With `full` it has every event, payloads and estimates, whatever the scenario asked for. A trace
    that the folder lacks is made by a replay, and kept there. That runs Python files only if this user's
    own run saved them, or with `trust`. A trace file may stand for the folder.
    """
    path = Path(folder)
    if path.is_file() and row is None and not full:
        return Trace(path)
    saved = Saved(path)
    with saved.reading():
        recorded = _one_run(saved, row) if "summary.json" in saved.files else _row_of_sweep(saved, row)
    label = "-full" * full
    if recorded.run is not None:
        picks = repr(axes.options(recorded.point, recorded.run))
        label = f"-{hashlib.sha256(picks.encode()).hexdigest()[:8]}{label}"
    name = TRACE.replace(".", f"{label}.")
    if name not in saved.files or not (path / name).exists():
        loaded = _load(saved, recorded, full, trust)
        from simulator.trace.writer import trace_writer

        log.warning("Running it again to trace it. The trace is kept as %s.", path / name)
        with saved.adding(name) as file:
            _replay(saved, loaded, recorded, partial(trace_writer, file))
    trace = Trace(path / name)
    if trace.recorded.limited:
        log.warning("The scenario limited this trace. For every event, add --full.")
    return trace


def run_again(saved: Saved, trust: bool) -> tuple["Loaded", "Results"]:
    """A single run's results as objects, checked against those that it saved."""
    with saved.reading():
        recorded = _one_run(saved, None)
    loaded = _load(saved, recorded, False, trust)
    log.warning("Running it again, for the plots that need more than its files hold.")
    return loaded, _replay(saved, loaded, recorded, None)


def _one_run(saved: Saved, row: int | None) -> _Recorded:
    if row is not None:
        raise InputError(f"{saved.path} holds one run, not a sweep. Leave out --row.")
    return _Recorded(json.loads((saved.path / "summary.json").read_bytes()), {})


def _row_of_sweep(saved: Saved, row: int | None) -> _Recorded:
    """The table lists the saved scenario's points in order, each with all of its runs."""
    unfit = InputError(f"{saved.path} has no runs.csv as its sweep wrote it. Repeat the sweep's command.")
    if not saved.is_intact("runs.csv"):
        raise unfit
    with (saved.path / "runs.csv").open(encoding="utf-8", newline="") as file:
        found = next(islice(csv.DictReader(file), row - 1, None), None) if row and row > 0 else None
    if not (row and found):
        raise InputError(
            f"{saved.path} holds a sweep. Pick a row of its runs.csv with --row, counting from 1."
        )
    if found["status"] == "failed":
        raise InputError(
            f"that run failed, so there is nothing to check a replay against: {found['failure']}"
        )
    keys = Document.read(saved.path / SCENARIO).data
    groups = [group for _, group in axes.key_groups(keys["sweep"])]
    order = sorted(map(list, groups), key=lambda axis: list(found).index(axis[0]))
    lists = {key: values for group in groups for key, values in group.items()}
    point = next(islice(axes.points(order, lists), (row - 1) // keys["runs"], None), {})
    run = int(found["run"])
    if found["command"] != axes.command(SCENARIO, point, run):  # the sweep was extended, and interrupted
        raise unfit
    return _Recorded(found, point, run)


def _load(saved: Saved, recorded: _Recorded, full: bool, trust: bool) -> "Loaded":
    from simulator.scenario.model import validate

    with saved.reading():
        changes = differences(saved.meta["versions"], versions())
        for name, digest in {SCENARIO: saved.files[SCENARIO], **saved.meta["inputs"]}.items():
            if not (file := saved.path / name).is_file() or file_hash(file) != digest:
                changes.append(f"{file} {'has changed' if file.exists() else 'is gone'}")
    _refuse(saved, changes)
    overrides = {"sweep": {}, **recorded.point}
    overrides |= {} if recorded.run is None else {"run": recorded.run, "runs": 1}
    overrides |= {"trace": {"payloads": True, "estimates": True}} if full else {}
    document = Document.open(saved.path / SCENARIO, overrides)
    sources = Sources(document.folder)
    if not trust:
        sources.approve = partial(_require_seals, saved)
    loaded = validate(document, sources)
    now = package_versions(sources.packages)
    _refuse(saved, differences({name: saved.meta["packages"].get(name, "absent") for name in now}, now))
    return loaded


def _refuse(saved: Saved, changes: list[str]) -> None:
    if changes:
        raise InputError(f"cannot replay the run in {saved.path}: {'; '.join(changes)}.\n{_OTHERWISE}")


def _require_seals(saved: Saved, files: dict[Path, bytes]) -> None:
    scenario, seals = (saved.path / SCENARIO).read_bytes(), saved.meta.get("seals")
    sealed = set(map(str, seals)) if isinstance(seals, list) else set()
    if foreign := [path for path, code in files.items() if seal(scenario, code) not in sealed]:
        others = [saved.path.resolve() / name for name in saved.meta["inputs"] if name.endswith(".py")]
        names = dict.fromkeys([*foreign, *([] if len(foreign) < len(files) else others)])
        raise InputError(
            f"this needs a replay of the run in {saved.path}, which would run Python code that no run "
            f"of yours saved there: {', '.join(map(str, names))}.\n"
            "If you trust that code, add --trust (in Python, trust=True)."
        )


def _replay(saved: Saved, loaded: "Loaded", recorded: _Recorded, open_writer: Any) -> "Results":
    from simulator.output.row import as_row
    from simulator.simulation.stages import simulate

    results, expected = simulate(loaded, open_writer), recorded.results
    if recorded.run is not None:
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
            f"the replay differs from the run in {saved.path}, in {listed(differ)}, so nothing of it is "
            "kept. A plug-in may use randomness or files of its own, or this machine may round differently."
            f"\n{_OTHERWISE}"
        )
    return results


def _agrees(value: Any, cell: str | None) -> bool:
    if value is None or not cell:
        return not cell and value in (None, "")
    return value in (cell, cell[1:]) if isinstance(value, str) else cell == str(value) or float(cell) == value
