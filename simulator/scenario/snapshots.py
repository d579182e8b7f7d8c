"""A class that lives in memory, as a plug-in file: its methods, and all that they use, as they are now.

cloudpickle takes it apart. Here its bytes are made to depend on the code and the values alone, so that
the same notebook finds its results again after a restart.
"""

import base64
import dis
import inspect
import io
import pickle
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from copy import copy
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numba
import numpy as np
from numba.extending import is_jitted
from pydantic import BaseModel

from simulator.base import scratch
from simulator.base.errors import InputError
from simulator.scenario.imports import NEVER_BESIDE, is_installed

_PYTHON = "{}.{}".format(*sys.version_info)
_HEAD = [
    "# A snapshot of a class that motesim was given as a Python object. It holds compiled code and values.",
    "# The comments show the source of its functions, so editing them changes nothing.",
]
_FILE, _MODULE = object(), object()  # stand for the snapshot's own, wherever it is loaded
_UNPLACED = "<dynamic-code>"  # cloudpickle's name for a code object's file
_DERIVED = {  # pydantic works these out again. They hold addresses, and the scope of the class statement
    *(f"__pydantic_{name}__" for name in ("core_schema", "validator", "serializer", "complete")),
    *("__pydantic_parent_namespace__", "__pydantic_setattr_handlers__", "__signature__"),
    *("__firstlineno__", "__slotnames__"),
}
_PLACE = ("__spec__", "__loader__", "__file__", "__cached__", "__path__")


def as_file(kind: type) -> str:
    """Returns the kind that names it. Raises ValueError if it holds something that cannot be copied."""
    pickler = _Pickler(stream := io.BytesIO())
    try:
        with pickler.registrations:
            pickler.dump(kind)
            pickler.dump(pickler.models)
    except Exception as error:
        raise ValueError(
            f"{kind.__name__} uses something that cannot be saved or sent to a worker ({error}). "
            "Create that inside a method, or put the class in a file and name it as file.py:Class."
        ) from None
    name = kind.__name__ if kind.__name__.isidentifier() else "Kind"
    encoded = base64.b64encode(stream.getvalue()).decode()
    lines = [
        *pickler.listing,
        "",
        "from simulator.scenario.snapshots import restore",
        "",
        "if False:  # what it needs, so that their versions are recorded",
        *(f"    import {package}" for package in sorted({"simulator", *pickler.packages})),
        "",
        f'{name} = restore(__name__, __file__, "{_PYTHON}", """',
        *(encoded[start : start + 100] for start in range(0, len(encoded), 100)),
        '""")\n',
    ]
    return f"{scratch.write(name, '.py', chr(10).join(lines).encode())}:{name}"


def restore(module: str, file: str, python: str, encoded: str) -> Any:
    """Saved snapshots call this by name."""
    if python != _PYTHON:
        raise InputError(
            f"{file} holds code that was compiled for Python {python}. Run it with that version."
        )

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> str:
            return {"file": file, "module": module}[name]

    unpickler = Unpickler(io.BytesIO(base64.b64decode(encoded)))
    kind = unpickler.load()
    for model in (models := unpickler.load()):  # first all, since one may use the schema of another
        del model.__pydantic_core_schema__
    for model in models:
        model.model_rebuild(force=True)
    return kind


class _Pickler(pickle._Pickler):
    """The pickler in Python, which unlike the one in C shows us strings and sets."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=4)
        self._cloud = cloudpickle.Pickler(io.BytesIO())
        self.dispatch_table = self._cloud.dispatch_table
        self._equal: dict[tuple[type, Any], Any] = {}
        self.registrations = ExitStack()
        self.listing = list(_HEAD)
        self.models: list[type[BaseModel]] = []
        self.packages: set[str] = set()

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if type(value) in (str, bytes):  # whether equal ones are one object is chance
            value = self._equal.setdefault((type(value), value), value)
        elif type(value) is tuple and all(type(item) in (str, int, float, type(None)) for item in value):
            value = self._equal.setdefault((tuple, repr(value)), value)
        super().save(value, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, value: Any) -> str | None:
        return "file" if value is _FILE else "module" if value is _MODULE else None

    def reducer_override(self, value: Any) -> Any:
        if type(value) in (set, frozenset):  # their order changes with each process
            return type(value), (sorted(value, key=repr),)
        if isinstance(value, CodeType):
            make, arguments = self._cloud.dispatch_table[CodeType](value)
            return make, tuple(_FILE if type(a) is str and a == _UNPLACED else a for a in arguments)
        if isinstance(value, np.dtype) and value.kind in "biufc":
            return np.dtype, (value.str,)
        if type(value).__module__.startswith("pydantic") and hasattr(value, "cls_ref"):
            (value := copy(value)).cls_ref = ""  # a validator's note of its class's address
            return value.__reduce_ex__(4)
        if is_jitted(value):  # it would carry a random name
            return partial(numba.jit, **value.targetoptions), (value.py_func,)
        if not isinstance(value, type | FunctionType | ModuleType):
            return NotImplemented
        home = self._installed_home(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        if home and isinstance(value, FunctionType):  # an inherited validator, which cloudpickle would copy
            with suppress(AttributeError):
                if (find := attrgetter(f"{value.__qualname__}.__func__"))(home) is value:
                    return find, (home,)
        if isinstance(value, ModuleType):
            make, (name, *state) = self._cloud.dispatch_table[ModuleType](value)
            return make, (name, *(_without(each, _PLACE) for each in state))
        parts = self._cloud.reducer_override(value)
        if parts is NotImplemented or len(parts) < 3:
            return parts
        return self._function(*parts) if isinstance(value, FunctionType) else self._class(value, *parts)

    def _installed_home(self, name: str | None) -> ModuleType | None:
        """What is installed goes by its name. The user's own modules are copied, as cells are."""
        module, package = sys.modules.get(name or ""), (name or "").partition(".")[0]
        if module is None or name == "__main__":
            return None
        file = Path(getattr(module, "__file__", None) or "")
        own = file.suffix == ".py" and not is_installed(file) and not _is_motesim_or_standard(package, file)
        if own and name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.registrations.callback(cloudpickle.unregister_pickle_by_value, module)
        elif not own:
            self._need(package)
        return None if own else module

    def _need(self, package: str) -> None:
        if package.isidentifier() and package not in NEVER_BESIDE:
            self.packages.add(package)

    def _class(self, kind: type, make: Any, arguments: Any, state: Any, *rest: Any) -> Any:
        if issubclass(kind, BaseModel):
            if not kind.__pydantic_complete__ and kind.model_rebuild(raise_errors=False):
                state = self._cloud.reducer_override(kind)[2]  # now with its annotations resolved
            self.models.append(kind)
            if getattr(kind.__hash__, "__module__", "").startswith("pydantic"):
                state[0].pop("__hash__", None)
        *arguments, _random_name, extra = arguments
        return make, (*arguments, None, extra), (_without(state[0], _DERIVED), state[1]), *rest

    def _function(self, make: Any, arguments: Any, state: Any, *rest: Any) -> Any:
        (code, scope, *others), (attributes, slots) = arguments, state
        for name in _PLACE:
            scope.pop(name, None)
        scope["__name__"] = slots["__module__"] = _MODULE
        # Packages such as numpy load their parts on demand, so which of them are loaded is chance.
        slots["_cloudpickle_submodules"] = sorted(
            (m for m in slots["_cloudpickle_submodules"] if "__getattr__" not in vars(_top(m))),
            key=lambda module: module.__name__,
        )
        for name in _imported(code):
            self._need(name.partition(".")[0])
        self.listing.append("#")
        placed = _moved(code, len(self.listing) + 1 - code.co_firstlineno)
        with suppress(OSError, TypeError, SyntaxError):  # typed at a prompt, or generated
            self.listing += [
                f"# {line}".rstrip() for line in textwrap.dedent(inspect.getsource(code)).split("\n")[:-1]
            ]
        return make, (placed, scope, *others), (attributes, slots), *rest


def _is_motesim_or_standard(package: str, file: Path) -> bool:
    ours = Path(__file__).parents[2] / package
    homes = [Path(sysconfig.get_path("stdlib")), *[ours] * (package in NEVER_BESIDE)]
    return any(file.resolve().is_relative_to(home.resolve()) for home in homes)


def _top(module: ModuleType) -> ModuleType:
    return sys.modules.get(module.__name__.partition(".")[0], module)


def _without(names: dict[str, Any], unwanted: Any) -> dict[str, Any]:
    return {name: value for name, value in names.items() if name not in unwanted}


def _moved(code: CodeType, lines: int) -> CodeType:
    """To its place among the snapshot's comments, where an error's line then points."""
    constants = tuple(_moved(each, lines) if isinstance(each, CodeType) else each for each in code.co_consts)
    first = max(code.co_firstlineno + lines, 1)
    return code.replace(co_filename=_UNPLACED, co_firstlineno=first, co_consts=constants)


def _imported(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    for each in code.co_consts:
        yield from _imported(each) if isinstance(each, CodeType) else ()
