"""Finds the class that a `kind` names: among the installed entry points, or in a file beside the scenario."""

import hashlib
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from simulator.base.errors import BadKey, blame, suggest
from simulator.base.settings import Component, Sources

FAMILIES = ("behaviours", "protocols", "radios", "networks")


@cache
def _all_entry_points() -> Any:
    return entry_points()


def installed(family: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _all_entry_points().select(group=f"motesim.{family}")}


@contextmanager
def own_packages() -> Iterator[None]:
    """While it lasts, `nodes` and `protocols` are ours, even if a file beside the user's script hides them.

    Their submodules stay imported, and the names then go back to the user's files.
    """
    hidden = {}
    for name in ("nodes", "protocols"):
        home, present = Path(__file__).parents[2] / name / "__init__.py", sys.modules.get(name)
        found = getattr(present, "__file__", None) if present else getattr(find_spec(name), "origin", None)
        if not (found and home.samefile(found)) and (spec := spec_from_file_location(name, home)):
            hidden[name], sys.modules[name] = present, module_from_spec(spec)
    try:
        yield
    finally:
        for name, theirs in hidden.items():
            del sys.modules[name]
            sys.modules.update({name: theirs} if theirs else {})


def choose(family: str, base: type[Component], block: Any, sources: Sources, default: str | None) -> Any:
    """Validate `block` with the class that its kind names."""
    block = {"kind": block} if isinstance(block, str) else block
    if not isinstance(block, dict):
        raise ValueError(f"write a kind, or a mapping with a kind and its keys (found {block!r})")
    kind = block.get("kind", default)
    if not isinstance(kind, str):
        raise BadKey("kind", f"a kind is required. {suggest('', sorted(installed(family)), 'kinds')}")
    if ".py:" in kind:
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
    if any(other.name == path.name and other != path for other in sources.plugins):
        raise BadKey("kind", f"two plug-in files are called {path.name}. Rename one.")
    module = _module(path, sources.plugins.setdefault(path, path.read_bytes()))
    if not hasattr(module, name):
        classes = [
            key for key, item in vars(module).items() if isinstance(item, type) and issubclass(item, base)
        ]
        hint = suggest(name, sorted(set(classes) - {base.__name__}), "classes")
        raise BadKey("kind", f"{path.name} has no class {name}. {hint}")
    return getattr(module, name), f"{path.name}:{name}"


@cache
def _module(path: Path, source: bytes) -> ModuleType:
    """Run from source under a private name: no stale bytecode, and no clash if the file is nodes.py.

    The name depends on the source alone, so that copies of the file share their compiled code.
    """
    module = ModuleType(f"motesim_plugin_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    linecache.cache.pop(str(path), None)
    try:
        code = compile(source, path, "exec")
    except SyntaxError as error:
        raise BadKey("kind", f"{path}:{error.lineno}: {error.msg}") from None
    try:
        with own_packages():
            exec(code, vars(module))
    except Exception as error:
        raise blame(error, "while loading the file") from error
    return module
