"""Python objects in a scenario, turned into the keys and files that a YAML scenario would have.

From there on they are checked, digested, saved, sent to workers and replayed as any file is.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from pathlib import PurePath
from typing import Any, get_args

import numpy as np
from pydantic import Field, create_model
from pydantic_core import PydanticSerializationError, to_jsonable_python

from simulator.base import frames
from simulator.base.errors import InputError
from simulator.base.settings import Component, Settings
from simulator.scenario.registry import BUILT_IN_VALUE, installed_name

DEEPEST = 40
Keys = tuple[str, ...]


def as_keys(value: Any, path: Keys = (), block: Mapping[str, Any] | None = None) -> Any:
    """Instances become blocks, and graphs and tables files. `block` has the key and its siblings."""
    if len(path) > DEEPEST:
        raise InputError(f"scenario: {path[0]}: nested more than {DEEPEST} deep")
    key, networkx = next((step for step in reversed(path) if step), ""), sys.modules.get("networkx")
    owner = (block or {}).get("kind")
    if path[:1] == ("sweep",) and (inner := _within_sweep(value, path)) is not None:
        return inner
    with _at(path):
        if networkx and isinstance(value, networkx.Graph) and key in ("network", "kind", "file"):
            from simulator.scenario.graphml import as_file

            return as_file(value) if key == "file" else {"kind": "graph", "file": as_file(value)}
        may_be_names = isinstance(value, list | tuple) and ".py:" in str(owner)
        if key == "file" and frames.is_table(value) and not (may_be_names or _is_field(owner, key)):
            return frames.as_file(
                value, "xyz" if owner == "positions" else (), "columns" not in (block or {})
            )
        if _is_readings(value, key, owner):
            return frames.as_block(value)
    if isinstance(value, Settings):
        given = {name: item for name, item in value if name in value.model_fields_set}
        value = given | {"kind": type(value)} if isinstance(value, Component) else given
    if isinstance(value, Mapping):
        chosen = as_keys(value.get("kind"), (*path, "kind"))
        inherited = chosen if isinstance(chosen, dict) else {"kind": chosen} if "kind" in value else {}
        return inherited | {
            name: as_keys(item, (*path, *str(name).split(".")), {**value, **inherited})
            for name, item in value.items()
            if name != "kind"
        }
    if type(value) in (list, tuple):
        return type(value)(as_keys(item, (*path, "")) for item in value)
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _within_sweep(value: Any, path: Keys) -> Any:
    """A swept key's list holds values of that key, and is itself no table."""
    if path[-1] in ("sweep", "together", ""):
        return None
    steps = tuple(step for step in path[1:] if step not in ("together", ""))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 1):
        return [as_keys(item, steps) for item in value]
    return value


def _is_field(owner: Any, key: str) -> bool:
    """Whether a class wants this key for something other than a file."""
    field = owner.model_fields.get(key) if _is_kind(owner) else None
    if field is None:
        return False
    if key == "file":
        return "Path" not in str(field.annotation)
    forms = (field.annotation, *get_args(field.annotation))
    return not any("file" in getattr(form, "model_fields", ()) for form in forms)


def _is_readings(value: Any, key: str, owner: Any) -> bool:
    """Where the kind's keys are not known yet, all that is doubtful is left for it to judge."""
    if key in ("file", "kind", "network") or _is_field(owner, key):
        return False
    sure = _is_kind(owner) or (key == "data" and ".py:" not in str(owner))
    arrays = isinstance(value, np.ndarray) or (isinstance(value, Mapping) and frames.is_columns(value))
    return frames.is_frame(value) or (sure and arrays)


def _is_kind(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Component)


def with_snapshots(value: Any, everything: bool, path: Keys = ()) -> Any:
    """Classes become plug-in files: `everything`, or only those whose code is compiled and kept."""
    from simulator.plugins.protocol import Protocol
    from simulator.plugins.radio import Radio
    from simulator.scenario.snapshots import as_file

    kind: Any = value.get("kind") if isinstance(value, Mapping) else value
    if _is_kind(kind):
        block = dict(value) if isinstance(value, Mapping) else {}
        if not (name := installed_name(kind)):
            if not (everything or issubclass(kind, Protocol | Radio)):
                return value
            everything = True
            with _at(path):
                name = as_file(_with_values_built_in(kind, block))
        value = block | {"kind": name} if isinstance(value, Mapping) else name
    if isinstance(value, Mapping):
        return {key: with_snapshots(item, everything, (*path, str(key))) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_snapshots(item, everything, path) for item in value)
    if not everything or _is_plain(value) or isinstance(value, np.ndarray | range | PurePath):
        return value
    with _at(path):
        if not _is_writable(value):
            raise ValueError(
                f"a {type(value).__name__} cannot be saved as the value of a key. "
                "Give it to an instance of your class, as in Mine(key=value), and sweep over such instances."
            )
    return to_jsonable_python(value)  # the snapshot has its own copy of an enumeration or a data class


def _with_values_built_in(kind: Any, block: dict[str, Any]) -> type:
    """Values that YAML cannot hold, such as functions, move from the `block` into a subclass."""
    fields: dict[str, Any] = {}
    for name, field in kind.model_fields.items():
        if name == "kind" or (name not in block and field.is_required()):
            continue
        value = (
            block[name] if name in block else field.get_default(call_default_factory=True, validated_data={})
        )
        # A key of any type would not get its value back from the YAML. A list of numbers would.
        untyped = re.search(r"\b(Any|object|ndarray|NDArray)\b|'(dict|list|tuple)'", str(field.annotation))
        if not (_is_plain(value) if untyped else isinstance(value, np.ndarray) or _is_writable(value)):
            block.pop(name, None)
            fields[name] = field.rebuild_annotation(), Field(value, exclude=True, title=BUILT_IN_VALUE)
    return create_model(kind.__name__, __base__=kind, __module__="__main__", **fields) if fields else kind


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or (isinstance(value, str | int | float) and not isinstance(value, Enum))


def _is_writable(value: Any) -> bool:
    try:
        to_jsonable_python(value, inf_nan_mode="null")
    except (PydanticSerializationError, ValueError):
        return False
    return True


@contextmanager
def _at(path: Keys) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"scenario: {'.'.join(filter(None, path))}: {error}") from None
