"""Runs a plug-in and the files beside it from their source, as a package with a private name.

So there is no stale bytecode, an edit takes effect within one Python session, and neither a file
called nodes.py nor two scenarios' helper.py can clash.
"""

import builtins
import hashlib
import importlib
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from simulator.base.errors import BadKey, MotesimError, blame
from simulator.scenario.imports import NEVER_BESIDE

_packages: dict[str, "_Package"] = {}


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


def load_plugin(path: Path, files: dict[str, bytes]) -> ModuleType:
    """The name depends on the `files` alone, so that copies of them share their compiled code."""
    name = f"motesim_plugin_{hashlib.sha256(repr(files).encode()).hexdigest()[:16]}"
    if name not in _packages or _packages[name].folder != path.parent:
        for stale in [module for module in sys.modules if module.partition(".")[0] == name]:
            del sys.modules[stale]
        if name in _packages:
            sys.meta_path.remove(_packages[name])
        _packages[name] = _Package(name, path.parent, files)
        sys.meta_path.insert(0, _packages[name])
    try:
        with own_packages():
            return importlib.import_module(f"{name}.{_module_name(path.name)}")
    except SyntaxError as error:
        raise BadKey("kind", f"{error.filename or path}:{error.lineno}: {error.msg}") from None
    except MotesimError:
        raise
    except Exception as error:
        raise blame(error, "while loading the file") from error


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace(".", "-").replace("/", ".")


class _Package:
    """The finder and loader of one plug-in's modules. Their import statements look here first."""

    def __init__(self, name: str, folder: Path, files: dict[str, bytes]) -> None:
        self.folder, self._name, self._files = folder, name, files
        self._file_of = {f"{name}.{_module_name(file)}": file for file in files}
        self._folders = {".".join([name, *parent.parts]) for file in files for parent in Path(file).parents}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self._file_of and name not in self._folders:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=name in self._folders)

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from simulator.engine.jit.generators import seeded_globals  # numba is slow to import

        if file := self._file_of.get(module.__name__):
            path = str(self.folder / file)
            vars(module).update(__file__=path, __builtins__=self._builtins)
            linecache.cache.pop(path, None)
            with seeded_globals(np.random.default_rng(list(file.encode()))):  # or workers would differ
                exec(compile(self._files[file], path, "exec"), vars(module))

    def _private(self, name: str, importer: str | None) -> str:
        top = f"{self._name}.{name.partition('.')[0]}"
        ours = top in self._folders or (top in self._file_of and top != importer)
        return f"{self._name}.{name}" if ours and name.partition(".")[0] not in NEVER_BESIDE else name

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__name__")
        private = name if level else self._private(name, importer)
        module = builtins.__import__(private, globals, locals, fromlist, level)
        if private != name and not fromlist:
            return sys.modules[f"{self._name}.{name.partition('.')[0]}"]
        if module is importlib and any(b"import_module" in source for source in self._files.values()):
            module = ModuleType("importlib")
            vars(module).update(
                __getattr__=lambda key: getattr(importlib, key),
                import_module=lambda name, package=None: importlib.import_module(
                    self._private(name, importer), package
                ),
            )
        return module
