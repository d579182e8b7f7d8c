"""What a behaviour may put in a message, how many bytes that takes, and how each receiver's copy is made."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simulator.engine.frames import VALUE_BYTES

Copier = Callable[[Any], Any]


def snapshot(value: Any) -> tuple[Any, int, Copier | None]:
    """A copy that shares nothing changeable with `value`, its size on air, and a function that copies it
    again without looking through it. If nothing in it can change, that function is None.
    """
    if type(value) is tuple:  # a few floats are the commonest message, and worth a path of their own
        for item in value:
            if type(item) is not float:
                break
        else:
            return value, VALUE_BYTES * len(value), None
    if isinstance(value, float):
        return value, VALUE_BYTES, None
    if isinstance(value, tuple | list):
        items, size, copiers = _snapshots(value)
        if isinstance(value, tuple) and not copiers:
            return value, size, None
        rebuild = getattr(value, "_make", type(value))  # a named tuple has its own
        return rebuild(items), size, partial(_copy_items, rebuild, copiers) if copiers else rebuild
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.copy(), value.nbytes, type(value).copy
    if isinstance(value, str):
        return value, len(value.encode()), None
    if isinstance(value, dict):
        items, size, copiers = _snapshots(value.values())
        keys = list(value)
        named = [(keys[place], copier) for place, copier in copiers]
        copier = partial(_copy_entries, named) if named else dict.copy
        return dict(zip(keys, items, strict=True)), size + _snapshots(keys)[1], copier
    if value is None or isinstance(value, bool):
        return value, 1, None
    if isinstance(value, int):
        return value, max(VALUE_BYTES, value.bit_length() // 8 + 1), None
    if isinstance(value, set | frozenset):
        return type(value)(value), _snapshots(value)[1], type(value)
    if isinstance(value, complex):
        return value, 2 * VALUE_BYTES, None
    if isinstance(value, bytes):
        return value, len(value), None
    raise TypeError(
        f"a {type(value).__name__} cannot go on air. Send numbers, text, arrays, or containers of them."
    )


def _snapshots(values: Any) -> tuple[list[Any], int, list[tuple[int, Copier]]]:
    """The copies, their size in all, and the places of those that can change."""
    items: list[Any] = []
    size, copiers = 0, []
    for item in values:
        if type(item) is float:
            size += VALUE_BYTES
        elif type(item) is str:
            size += len(item.encode())
        else:
            item, more, copier = snapshot(item)
            size += more
            if copier:
                copiers.append((len(items), copier))
        items.append(item)
    return items, size, copiers


def _copy_items(rebuild: Copier, copiers: list[tuple[int, Copier]], value: Any) -> Any:
    items = list(value)
    for place, copier in copiers:
        items[place] = copier(items[place])
    return rebuild(items)


def _copy_entries(copiers: list[tuple[Any, Copier]], value: dict[Any, Any]) -> dict[Any, Any]:
    entries = value.copy()
    for key, copier in copiers:
        entries[key] = copier(entries[key])
    return entries
