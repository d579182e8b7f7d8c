"""Finds slips in a behaviour that raise no error, and would otherwise pass unnoticed."""

import ast
import difflib
import inspect
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from types import FunctionType

_HOOKS = ("generate", "score", "observe", "widest")


@lru_cache(maxsize=64)
def slips(behaviour: type, base: type) -> tuple[str, ...]:
    methods = {
        name: item
        for owner in behaviour.__mro__[: behaviour.__mro__.index(base)]
        for name, item in vars(owner).items()
        if isinstance(item, FunctionType)
    }
    found = [
        f"{behaviour.__name__} has a method {name}, but none called {hook}. If that was meant, rename it."
        for hook in _HOOKS
        if hook not in methods
        for name in methods
        if not name.startswith("_") and difflib.SequenceMatcher(None, name.lower(), hook).ratio() >= 0.8
    ]
    return *found, *(slip for method in methods.values() for slip in _idle_sleeps(method))


def _idle_sleeps(method: FunctionType) -> Iterator[str]:
    try:
        lines, first = inspect.getsourcelines(method)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError):  # its source is not at hand
        return
    arguments = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)} - {"self"}
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "sleep"))) if name in arguments:
                place = f"{method.__code__.co_filename}:{first + node.lineno - 1}"
                yield f"{place}: this sleep is not yielded, so no time passes. Put `yield` before it."
