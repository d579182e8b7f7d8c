"""A scenario's YAML as plain data that remembers where each key was written.

Only unmistakable numbers and true or false are converted here. `no` and `007` stay text, and the
model converts them where it wants a flag or a number.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from simulator.base.errors import InputError
from simulator.base.settings import Sources
from simulator.scenario.objects import as_keys

MAX_BYTES = 1 << 20
MAX_DEPTH = 40
MAX_VALUES = 200_000  # counting each use of an alias

KeyPath = tuple[str | int, ...]
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,99})")
_FLOAT = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_PLAIN = "plain"


class _Written(float):
    """A number that keeps its spelling, in case a name was meant."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Composer(yaml.SafeLoader):
    depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _PLAIN if kind is yaml.ScalarNode and implicit[0] else super().resolve(kind, value, implicit)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} deep", self.peek_event())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _fault(problem: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)


class _Reader:
    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.values = 0

    def value(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise _fault(f"aliases expand to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels", node)
        if node.tag != _PLAIN and node.tag not in [
            f"tag:yaml.org,2002:{tag}" for tag in ("str", "seq", "map")
        ]:
            raise _fault(f"the tag {node.tag} is not supported. Remove it.", node)
        self.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        return _scalar(node.value) if node.tag == _PLAIN else node.value

    def mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        first_line: dict[str, int] = {}
        merged: list[yaml.Node] = []
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault("a key must be a plain name", key)
            if key.value in first_line:
                problem = f"the key {key.value!r} is repeated (first on line {first_line[key.value]})"
                raise _fault(f"{problem}. Remove one of them.", key)
            first_line[key.value] = key.start_mark.line + 1
            if key.value == "<<" and key.tag == _PLAIN:
                merged = item.value if isinstance(item, yaml.SequenceNode) else [item]
            else:
                self.lines.setdefault((*path, key.value), first_line[key.value])
                own[key.value] = self.value(item, (*path, key.value), depth)
        for other in merged:
            if not isinstance(other, yaml.MappingNode):
                raise _fault("<< merges only mappings", other)
            own = self.value(other, path, depth) | own
        return own


def _scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        number = _Written(text)
        number.text = text
        return number
    return _WORDS.get(text.lower(), text)


def _parse(text: str | bytes, name: str, numbered: bool) -> tuple[Any, dict[KeyPath, int]]:
    reader = _Reader()
    try:
        root = yaml.compose(text, _Composer)
        return (None if root is None else reader.value(root, (), 0)), reader.lines
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if numbered and error.problem_mark else ""
        problem = error.problem or ""
        if error.context:
            begun = f" from line {error.context_mark.line + 1}" if error.context_mark else ""
            problem += f" ({error.context}{begun})"
        if type(error) is not yaml.MarkedYAMLError:
            problem = f"not valid YAML: {problem}. Check the brackets and colons, and indent with spaces."
        raise InputError(f"{name}{line}: {problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not YAML text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as 1e3, which PyYAML would leave bare and our reader take for a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _FLOAT, list("-+.0123456789"))
_Dumper.add_representer(
    _Written, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", number.text)
)


def to_yaml(data: Any, inline: bool = False) -> str:
    if inline:
        return yaml.dump(
            [data], Dumper=_Dumper, default_flow_style=True, width=MAX_BYTES, allow_unicode=True
        )[1:-2]
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


@dataclass
class Document:
    data: dict[str, Any]
    name: str
    folder: Path
    origins: dict[KeyPath, str] = field(default_factory=dict)
    overridden: frozenset[str] = frozenset()

    @classmethod
    def open(
        cls,
        source: str | PathLike[str] | Mapping[str, Any],
        overrides: Mapping[str, Any] | None = None,
        assignments: Iterable[str] = (),
    ) -> "Document":
        """From a file or a mapping. `assignments` are the command line's KEY=VALUE texts."""
        try:
            if isinstance(source, Mapping):
                document = cls(as_keys(source), "scenario", Path.cwd())
            else:
                Sources(Path.cwd()).find(Path(source))
                document = cls.read(Path(source))
        except (ValueError, OSError) as error:
            raise InputError(f"cannot read the scenario: {error}") from None
        for assignment in assignments:
            document.assign(assignment)
        for key, value in (overrides or {}).items():
            value = as_keys(value, tuple(key.split(".")))
            document.set(key, value, f"override {key}={value}")
        return document

    @classmethod
    def read(cls, path: Path) -> "Document":
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path}: a scenario may have at most {MAX_BYTES:,} bytes. Put data in a table.")
        data, lines = _parse(text, str(path), numbered=True)
        if not isinstance(data, dict):
            raise InputError(
                f"{path}:1: a scenario needs the keys network and nodes. See `simulate examples`."
            )
        return cls(
            data, str(path), path.absolute().parent, {key: f"{path}:{line}" for key, line in lines.items()}
        )

    def assign(self, assignment: str) -> None:
        """Apply one `--set KEY=VALUE`."""
        key, equals, text = assignment.partition("=")
        origin = f"--set {assignment}"
        if not equals:
            raise InputError(f"{origin}: write KEY=VALUE, such as radio.loss=0.3")
        self.set(key.strip(), _parse(text, origin, numbered=False)[0], origin)

    def set(self, dotted: str, value: Any, origin: str) -> None:
        path = tuple(dotted.split(".", 1 if dotted.startswith("sweep.") else -1))
        self.overridden |= {dotted}
        self.data = block = dict(self.data)
        for depth, key in enumerate(path[:-1], 1):
            inner = block.get(key)
            if inner is None:
                self.origins[path[:depth]] = origin
            elif not isinstance(inner, Mapping | str | type):
                raise InputError(f"{origin}: {'.'.join(path[:depth])} holds a value, so it has no keys")
            block[key] = {"kind": inner} if isinstance(inner, str | type) else dict(inner or {})
            block = block[key]
        block[path[-1]] = value
        self.origins = {key: place for key, place in self.origins.items() if key[: len(path)] != path}
        self.origins[path] = origin

    def explain(self, path: KeyPath, problem: str) -> str:
        known = (path[:length] for length in range(len(path), -1, -1) if path[:length] in self.origins)
        origin = self.origins.get(next(known, ()), self.name)
        return ": ".join(filter(None, (origin, ".".join(map(str, path)), problem)))
