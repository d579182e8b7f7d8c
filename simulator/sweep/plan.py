"""The points of a sweep, each checked before the first one runs."""

import hashlib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from simulator.base.errors import InputError
from simulator.base.scratch import DIGEST, stands_for_object
from simulator.base.settings import Settings, Sources, in_seconds
from simulator.output.provenance import provenance
from simulator.scenario.axes import TOGETHER, command, key_groups, points
from simulator.scenario.document import Document, KeyPath, to_yaml
from simulator.scenario.model import Loaded, Scenario, explained, validate
from simulator.simulation.stages import prepare

MAX_POINTS = 10_000
MAX_RUNS = 10_000_000
_OBJECT = re.compile(
    rf"\{{(?:file|kind): '?(\w+)-{DIGEST}\.[\w:]+'?(?:, kind: graph)?\}}|'?(\w+)-{DIGEST}\.[\w:]+'?"
)

log = logging.getLogger("motesim")


class Range(Settings):
    start: Annotated[float, BeforeValidator(in_seconds)]
    stop: Annotated[float, BeforeValidator(in_seconds)]
    count: int = Field(ge=2, le=MAX_POINTS)
    scale: Literal["linear", "log"] = "linear"

    def values(self) -> list[float]:
        spaced = (np.linspace if self.scale == "linear" else np.geomspace)(self.start, self.stop, self.count)
        return [float(f"{value:.12g}") for value in spaced]


class Point(NamedTuple):
    values: dict[str, Any]  # by swept key, as written
    labels: dict[str, Any]  # the same for tables: durations in seconds, and blocks as text
    scenario: Scenario
    fingerprint: str


def is_sweep(document: Document) -> bool:
    """Also takes out of the sweep the keys that overrides have fixed."""
    sweep = document.data.get("sweep")
    if isinstance(sweep, Mapping):
        for path, group in key_groups(sweep):
            if not (isinstance(group, Mapping) and group):
                raise InputError(document.explain(path, "must map dotted keys to their lists of values"))
            if (fixed := document.overridden & set(group)) and (loose := sorted(set(group) - fixed)):
                raise InputError(
                    document.explain(path, f"{loose[0]} moves with {min(fixed)}. Set both, or neither.")
                )
        if all(document.overridden.issuperset(group) for _, group in key_groups(sweep)):
            document.data = document.data | {"sweep": {}}
    return bool(document.data.get("sweep")) or document.data.get("runs", 1) != 1


@contextmanager
def each_notice_once() -> Iterator[None]:
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


class Plan:
    def __init__(self, document: Document) -> None:
        self.document, self.sources = document, Sources(document.folder)
        sweep = document.data.get("sweep") or {}
        if not isinstance(sweep, Mapping):
            raise InputError(document.explain(("sweep",), "must map dotted keys to their lists of values"))
        groups = [(path, group) for path, group in key_groups(sweep) if document.overridden.isdisjoint(group)]
        self._places = {key: (*path, key) for path, group in groups for key in group}
        self.keys = [key for _, group in groups for key in group]
        for key in self.keys:
            if self.keys.count(key) > 1 or key.split(".")[0] in ("run", "runs", "sweep"):
                raise self._fault(key, "cannot be swept twice, and run, runs and sweep not at all")
            if inner := [other for other in document.overridden if other.startswith(f"{key}.")]:
                raise self._fault(key, f"would replace the override of {min(inner)}. Set {key} as a whole.")
        self._listed = {
            key: self._values(key, values) for _, group in groups for key, values in group.items()
        }
        for _, group in groups:
            if len({len(self._listed[key]) for key in group}) > 1:
                raise self._fault(next(iter(group)), "keys that move together need equally many values")
        self.axes = [list(group) for _, group in groups]
        if (count := math.prod(len(self._listed[axis[0]]) for axis in self.axes)) > MAX_POINTS:
            raise self._fault(
                self.keys[0], f"the sweep has {count:,} points, and the limit is {MAX_POINTS:,}"
            )
        first = self._load({key: values[0] for key, values in self._listed.items()}).scenario
        self._round_ranges(groups, first)
        self.runs = range(first.run, first.run + first.runs)
        if count * first.runs > MAX_RUNS:
            raise InputError(
                document.explain(("runs",), f"a sweep may have at most {MAX_RUNS:,} runs in all")
            )
        with each_notice_once():
            self._check_points()

    def _fault(self, key: str, problem: str) -> InputError:
        return InputError(self.document.explain(self._places[key], problem))

    def _values(self, key: str, given: Any) -> list[Any]:
        if isinstance(given, Mapping):
            with explained(self.document, self._places[key]):
                span = Range.model_validate(given)
            if span.scale == "log" and min(span.start, span.stop) <= 0:
                raise self._fault(key, "a logarithmic range must lie above 0")
            return span.values()
        if not isinstance(given, list | tuple | range | np.ndarray) or len(given) == 0:
            raise self._fault(key, "give a list of values, or {start: ..., stop: ..., count: ...}")
        return _plain(list(given))

    def _round_ranges(self, groups: list[tuple[KeyPath, Mapping[str, Any]]], first: Scenario) -> None:
        """For a key that takes whole numbers, or that has no type and was given them."""
        for key, given in (item for _, group in groups for item in group.items()):
            if isinstance(given, Mapping):
                valid = _lookup(first, key)
                if type(valid) is int or (
                    valid is None and {type(given["start"]), type(given["stop"])} == {int}
                ):
                    self._listed[key] = list(map(round, self._listed[key]))

    def _load(self, values: Mapping[str, Any]) -> Loaded:
        document = replace(
            self.document, data=self.document.data | {"sweep": {}}, origins=dict(self.document.origins)
        )
        for key, value in values.items():
            document.set(key, value, self.document.explain(self._places[key], "").rpartition(": ")[0])
        return validate(document)

    def _check_points(self) -> None:
        self.points: list[Point] = []
        seen: set[str] = set()
        inputs, packages = [], []
        for values in points(self.axes, self._listed):
            try:
                loaded = self._load(values)
                prepare(loaded)
            except InputError as error:
                raise InputError(f"{error}\nThat is at the point {to_yaml(values, inline=True)}.") from None
            scenario = loaded.scenario.model_copy(update={"run": 0, "runs": 1})
            self.meta = provenance(loaded._replace(scenario=scenario))
            if self.meta["fingerprint"] in seen:
                raise self._fault(
                    self.keys[0], f"the point {to_yaml(values, inline=True)} occurs twice. Remove one."
                )
            seen.add(self.meta["fingerprint"])
            inputs.append(self.meta["inputs"].items())
            packages.append(self.meta["packages"].items())
            try:
                self.sources.absorb(loaded.sources)
            except ValueError as error:
                raise self._fault(self.keys[0], str(error)) from None
            labels = {key: _label(value, _lookup(scenario, key)) for key, value in values.items()}
            self.points.append(Point(values, labels, scenario, self.meta["fingerprint"]))
        self._shorten_labels()
        # More points or runs leave the sweep the same one.
        fixed = {key: value for key, value in self._saved().items() if key not in ("sweep", "run", "runs")}
        shared = [item for each in (inputs, packages) for item in sorted(set(each[0]).intersection(*each))]
        identity = repr((fixed, self.keys, shared, self.meta["versions"]))
        self.meta |= {"fingerprint": hashlib.sha256(identity.encode()).hexdigest()}
        self.meta["inputs"] = {name: digest for items in inputs for name, digest in items}
        self.meta["packages"] = {name: version for items in packages for name, version in items}

    def _shorten_labels(self) -> None:
        """A Python object is called by its name, not by its file's, as far as that tells the values apart."""
        for key in self.keys:
            labels = list(dict.fromkeys(point.labels[key] for point in self.points))
            short = {
                label: _OBJECT.sub(lambda found: found[1] or found[2], label)
                if isinstance(label, str)
                else label
                for label in labels
            }
            shared = Counter(short.values())
            for point in self.points:
                if shared[name := short[label := point.labels[key]]] > 1:
                    name = f"{name} ({labels.index(label) + 1})"
                point.labels[key] = name

    def _saved(self) -> dict[str, Any]:
        """Defaults are filled in where no swept key reaches, since elsewhere they may differ by point."""
        swept = {key.split(".")[0] for key in self.keys}
        if "nodes" in swept and self.document.data.get("roles"):  # they inherit its keys
            swept.add("roles")
        filled = self.points[0].scenario.model_dump(mode="json")
        given = {
            key: self._portable(key, _plain(value))
            for key, value in self.document.data.items()
            if key in swept
        }
        sweep: dict[str, Any] = {}
        for axis in self.axes:
            group = {key: self._portable(key, self._listed[key]) for key in axis}
            if len(axis) == 1:
                sweep |= group
            else:
                sweep.setdefault(TOGETHER, []).append(group)
        blocks = {
            key: given.get(key, value) for key, value in filled.items() if key in given or key not in swept
        }
        return blocks | {"run": self.runs.start, "runs": len(self.runs), "sweep": sweep}

    def _portable(self, key: str, value: Any) -> Any:
        """With data files by absolute path, and plug-ins by the name of their copy."""
        if isinstance(value, dict):
            return {name: self._portable(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._portable(key, item) for item in value]
        if isinstance(value, str) and key.split(".")[-1] == "file" and not stands_for_object(value):
            return str(self.sources.found.get(Path(value), value))
        if isinstance(value, str) and ".py:" in value:
            file, _, name = value.rpartition(":")
            return f"{self.sources.found.get(Path(file), Path(file)).name}:{name}"
        return value

    def as_yaml(self) -> str:
        return to_yaml(self._saved())

    def command(self, point: Point, run: int, scenario: str = "scenario.yaml") -> str:
        """Repeats one run by itself, from the saved scenario."""
        return command(
            scenario, {key: self._portable(key, value) for key, value in point.values.items()}, run
        )


def _plain(value: Any) -> Any:
    """What Python callers may pass, as what YAML can hold."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _lookup(block: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        block = getattr(block, key, None)
    return block


def _label(written: Any, valid: Any) -> Any:
    if type(valid) in (int, float):
        return valid
    return (
        written
        if isinstance(written, str | int | float) and not isinstance(written, bool)
        else to_yaml(written, True)
    )
