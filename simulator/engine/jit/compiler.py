"""Turns plain Python functions into compiled ones, or leaves them plain under NUMBA_DISABLE_JIT=1.

numba's disk cache notices edits to one file only. Here a function is cached under a digest of all the
code and constants that it can reach, so an edit anywhere gives it a new name.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import event
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from simulator.base.errors import PluginError, is_users
from simulator.engine.jit.cache import keep_on_disk
from simulator.engine.jit.indexing import part, prefetch
from simulator.engine.jit.inlining import inlined
from simulator.engine.jit.interrupts import Interruptible
from simulator.engine.jit.returns import MUST_RETURN, Flagged, FlaggedReturns, with_flags
from simulator.engine.jit.tuning import Tuned
from simulator.engine.jit.vectors import any_above

log = logging.getLogger("motesim")

# numba implements these itself, so their Python source is neither compiled nor digested.
_NATIVE = {"numba", "numpy", "scipy", "llvmlite", *sys.stdlib_module_names}
_lowered: set[Any] = {any_above, part, prefetch, with_flags}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
_REMEDY = (
    "Handlers may use numbers, arrays, math, numpy and plain functions. "
    "Set NUMBA_DISABLE_JIT=1 to run them as ordinary Python."
)
_announced: set[str] = set()
LAYOUTS: dict[str, dict[str, Any]] = {}  # each struct's fields and their types, which bytecode does not show
_JIT_FILES = (
    "compiler.py",
    "indexing.py",
    "structs.py",
    "boxes.py",
    "named.py",
    "returns.py",
    "interrupts.py",
    "inlining.py",
    "pipelines.py",
    "tuning.py",
    "vectors.py",
)  # nor does it show what these generate


class Built(NamedTuple):
    pointer: Any  # for a struct's field
    call: Callable[..., Any]  # for Python


class Constants(ModuleType):
    """A namespace whose attributes the compiler treats as constants."""

    def __init__(self, **values: Any) -> None:
        super().__init__("constants")
        self.__dict__.update(values)


BOUND_LATER: Any = Constants()  # a global with this value is replaced by a build's `bound` constants


def native(function: Any) -> Any:
    """Mark a function that has its own compiled form."""
    _lowered.add(function)
    return function


def build(
    signatures: dict[Any, Any],
    subject: str,
    bound: Constants | None = None,
    checked: bool = False,
    allocates: bool = False,
) -> list[Built]:
    """Compile each function with all it calls.

    If they are `checked`, a bad index raises an error. So it does in the functions of `bound`, and in all
    that those call, if `bound.foreign` is set.
    """
    plain = interpret(signatures, bound)
    if numba.config.DISABLE_JIT:
        return [Built(function, function) for function in plain]
    digest = hashlib.sha256(
        _jit_digest() + str((LAYOUTS, checked, numba.config.BOUNDSCHECK, *signatures.values())).encode()
    )
    for piece in _describe(tuple(plain), set(), ()):
        digest.update(piece)
    linker, built = _Linker(bound, digest.hexdigest()[:20]), []
    for function, signature in signatures.items():
        dispatcher = linker.function(function, checked, _nrt=allocates)
        keep_on_disk(dispatcher)
        with event.install_listener("numba:compile", _Announcer(subject)):
            built.append(Built(dispatcher, dispatcher.compile(signature)))
        dispatcher.disable_compile()
    return built


def build_plugin(
    signatures: dict[Any, Any],
    subject: str,
    bound: Constants | None = None,
    remedy: str = _REMEDY,
    **options: bool,
) -> list[Built]:
    """As `build`, for code that may be a user's. numba's report has the cause, then the calls."""
    try:
        return build(signatures, subject, bound, **options)
    except (NumbaError, UnsupportedBytecodeError) as error:
        places = re.findall(r'File "([^"]+)", line (\d+)', str(error))
        theirs = [f"{Path(file).resolve()}:{line}: " for file, line in places if is_users(file)]
        cause = next(text for text in str(error).splitlines() if text.strip() and "Failed in" not in text)
        cause = MUST_RETURN if MUST_RETURN in str(error) else cause
        raise PluginError(
            f"{''.join(theirs[:1])}numba cannot compile {subject}: {cause.strip()}\n{remedy}"
        ) from error


def frozen_values(function: FunctionType) -> bytes:
    """Stands for the defaults and closure of a function, which compiling turns into constants."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return b"".join(_describe((function.__defaults__, *cells), set(), ()))


def interpret(functions: Iterable[Any], bound: Constants | None) -> list[Callable[..., Any]]:
    linker = _Linker(bound, None)
    return [linker.function(function, False) for function in functions]


@cache
def is_built_in(plugin: type) -> bool:
    """Whether motesim's own entry points list this class. Only those run without bounds checks."""
    name = f"{plugin.__module__}:{plugin.__qualname__}"
    return any(entry.value == name for entry in distribution("motesim").entry_points)


class _Linker:
    """Copies a function and those it calls, so that the originals stay plain Python."""

    def __init__(self, bound: Constants | None, digest: str | None) -> None:
        self.bound, self.digest = bound, digest
        self.done: dict[tuple[FunctionType, bool], Any] = {}

    def function(self, original: FunctionType, checked: bool, **options: Any) -> Any:
        if (key := (original, checked)) in self.done:
            return self.done[key]
        scope = dict(original.__globals__)
        cells = tuple(CellType() for _ in original.__closure__ or ())
        copy = FunctionType(original.__code__, scope, original.__name__, original.__defaults__, cells)
        vars(copy).update(vars(original))
        self.done[key] = copy if self.digest is None else self._jit(copy, checked, options)
        for name in set(_names(original.__code__)) & scope.keys():
            scope[name] = self._value(scope[name], checked)
        for cell, source in zip(cells, original.__closure__ or (), strict=True):
            cell.cell_contents = self._value(source.cell_contents, checked)
        return self.done[key]

    def _value(self, value: Any, checked: bool) -> Any:
        if value is BOUND_LATER and self.bound:
            items = _public(self.bound).items()
            return Constants(**{name: self._value(item, self.bound.foreign) for name, item in items})
        if isinstance(value, Flagged):
            return self.function(value.py_func, checked, pipeline_class=FlaggedReturns, **_INNER)
        return self.function(value, checked) if _is_plain(value) else value

    def _jit(self, function: FunctionType, checked: bool, options: dict[str, Any]) -> Any:
        # The name keys the disk cache, and keeps the symbols of different builds apart.
        function.__qualname__ = f"{function.__name__}_{self.digest}{'_checked' * checked}"
        # A slip in a user's handler must raise, not corrupt memory; and theirs may allocate arrays.
        defaults: dict[str, Any] = {"boundscheck": checked, "_nrt": checked, "error_model": "numpy"}
        if not (checked or options):
            return inlined(function, defaults | _INNER | {"forceinline": not hasattr(function, "is_rare")})
        defaults["pipeline_class"] = Interruptible if checked else Tuned
        return numba.njit(**defaults | (options or _INNER))(function)


def _is_native(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _NATIVE


def _is_plain(value: Any) -> bool:
    return isinstance(value, FunctionType) and not _is_native(value.__module__) and value not in _lowered


def _public(namespace: Constants) -> dict[str, Any]:
    return {name: value for name, value in vars(namespace).items() if not name.startswith("__")}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any, seen: set[Any], names: tuple[str, ...]) -> Iterator[bytes]:
    """All that numba would freeze into code that uses `value`, and of a module the attributes in `names`."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__name__}".encode()  # loading cached code imports the module
        if value in seen or _is_native(value.__module__):
            return
        seen.add(value)
        names = tuple(_names(value.__code__))
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        used += [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _describe((value.__code__, value.__defaults__, *used), seen, names)
    elif isinstance(value, CodeType):
        yield value.co_code + value.co_linetable
        place = (value.co_firstlineno, value.co_names, value.co_varnames)
        yield from _describe((place, value.co_consts), seen, names)
    elif isinstance(value, ModuleType):
        yield value.__name__.encode()
        if not _is_native(value.__name__) and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe(tuple(vars(value).get(name) for name in names), seen, names)
    elif isinstance(value, tuple):
        yield repr(getattr(value, "_fields", len(value))).encode()
        for item in value:
            yield from _describe(item, seen, names)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, type):
        members = getattr(value, "__members__", getattr(value, "_fields", ""))
        yield f"{value.__qualname__}{members!r}".encode()
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value))).encode()
    else:
        yield repr(value).encode()


@cache
def _jit_digest() -> bytes:
    return hashlib.sha256(
        b"".join(Path(__file__).with_name(name).read_bytes() for name in _JIT_FILES)
    ).digest()


class _Announcer(event.Listener):
    def __init__(self, subject: str) -> None:
        self.subject = subject

    def on_start(self, _: Any) -> None:
        if self.subject not in _announced:
            _announced.add(self.subject)
            log.warning("Compiling %s. This happens once.", self.subject)

    def on_end(self, _: Any) -> None:
        pass
