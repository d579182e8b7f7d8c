"""Finds the class that a `kind` names: among the installed entry points, or in a file beside the scenario."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError

from simulator.base.errors import BadKey, blame, suggest
from simulator.base.settings import Component, Sources
from simulator.scenario.imports import gather
from simulator.scenario.modules import load_plugin, own_packages

FAMILIES = ("behaviours", "protocols", "radios", "networks")
BUILT_IN_VALUE = "built in"  # the title of a key whose value lives in a snapshot of its class


@cache
def _all_entry_points() -> Any:
    return entry_points()


def installed(family: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _all_entry_points().select(group=f"motesim.{family}")}


def installed_name(kind: type) -> str | None:
    place = f"{kind.__module__}:{kind.__qualname__}"
    names = (name for family in FAMILIES for name, entry in installed(family).items() if entry.value == place)
    return next(names, None)


def choose(family: str, base: type[Component], block: Any, sources: Sources, default: str | None) -> Any:
    """Validate `block` with the class that its kind names."""
    block = {"kind": block} if isinstance(block, str | type) else block
    if not isinstance(block, dict):
        raise ValueError(f"write a kind, or a mapping with a kind and its keys (found {block!r})")
    kind = block.get("kind", default)
    if not isinstance(kind, str | type):
        raise BadKey("kind", f"a kind is required. {suggest('', sorted(installed(family)), 'kinds')}")
    chosen: Any
    if isinstance(kind, type):
        chosen, kind = kind, kind.__name__
    elif ".py:" in kind:
        file, _, name = kind.rpartition(":")
        chosen, kind = _from_file(file, name, base, sources)
    elif kind in installed(family):
        chosen = load(installed(family)[kind])
    else:
        hint = suggest(kind, sorted(installed(family)), "kinds")
        raise BadKey("kind", f"unknown kind {kind!r}. {hint} Name a class of your own as file.py:Class.")
    if not (isinstance(chosen, type) and issubclass(chosen, base)):
        raise BadKey("kind", f"{kind} is not a subclass of simulator.{base.__name__}")
    try:
        chosen.check_class()
    except TypeError as error:
        raise BadKey("kind", f"{kind} cannot be used: {error}") from None
    for key in [key for key in block if getattr(chosen.model_fields.get(key), "title", "") == BUILT_IN_VALUE]:
        raise BadKey((key,), "its value is a Python object, saved with the class. Give another instance.")
    try:
        return chosen.model_validate(block | {"kind": kind}, context=sources)
    except ValidationError:
        raise
    except Exception as error:
        raise blame(error, f"while checking the keys of {kind}") from error


def load(entry: EntryPoint) -> Any:
    try:
        with own_packages():
            return entry.load()
    except Exception as error:
        raise blame(error, f"while importing {entry.value}") from error


def _from_file(file: str, name: str, base: type[Component], sources: Sources) -> tuple[Any, str]:
    """The class, and its kind as seen from a result folder, which keeps a copy of the file."""
    path = sources.find(file)
    imports = gather(path)
    sources.approve({path.parent / file: code for file, code in imports.files.items()})
    try:
        sources.keep(imports.files)
    except ValueError as error:
        raise BadKey("kind", str(error)) from None
    sources.packages |= imports.packages
    module = load_plugin(path, imports.files)
    if not hasattr(module, name):
        classes = [
            key for key, item in vars(module).items() if isinstance(item, type) and issubclass(item, base)
        ]
        hint = suggest(name, sorted(set(classes) - {base.__name__}), "classes")
        raise BadKey("kind", f"{path.name} has no class {name}. {hint}")
    return getattr(module, name), f"{path.name}:{name}"
