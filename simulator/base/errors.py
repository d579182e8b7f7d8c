"""Errors that are shown as a message, without a traceback."""

import difflib
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import CodeType

_LIBRARIES = ("simulator", "numpy", "scipy", "numba", "simpy", "pydantic", "networkx")


class MotesimError(Exception):
    exit_status = 1


class InputError(MotesimError):
    """The scenario, a file that it names, or an option is wrong."""

    exit_status = 2


class BadKey(InputError, ValueError):
    """A fault in the key at this path. Whoever knows the scenario's file adds the line."""

    def __init__(self, key: str | tuple[str | int, ...], problem: str) -> None:
        self.key = tuple(key.split(".")) if isinstance(key, str) else key
        self.problem = problem
        super().__init__(f"{'.'.join(map(str, self.key))}: {problem}")


class PluginError(MotesimError):
    """A behaviour or a protocol failed. The original exception is the `__cause__`."""


def suggest(word: str, choices: Iterable[str], noun: str = "choices") -> str:
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"The {noun} are: {listed(choices, 20)}." if choices else f"There are no {noun} here."


def listed(items: Iterable[object], most: int = 5) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def blame(error: BaseException, context: str, suspect: CodeType | None = None) -> PluginError:
    """Point at the innermost line of the traceback that is neither ours nor a library's."""
    theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    cause = f"{type(error).__name__}: {error} ({context})"
    if not theirs:
        return PluginError(f"{suspect.co_filename}:{suspect.co_firstlineno}: {cause}" if suspect else cause)
    *callers, last = theirs
    lines = [f"{last.filename}:{last.lineno}: {cause}", f"    {last.line}"]
    lines += [f"  called from {frame.filename}:{frame.lineno}" for frame in reversed(callers[-5:])]
    return PluginError("\n".join(lines))


def is_users(filename: str) -> bool:
    path = Path(filename).resolve()
    homes = [Path(sys.modules[name].__path__[0]).resolve() for name in _LIBRARIES if name in sys.modules]
    standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    ours = any(map(path.is_relative_to, homes)) or (standard and "site-packages" not in path.parts)
    return (path.is_file() or filename in linecache.cache) and not ours  # a notebook's cells are only there
