"""What a behaviour may put in a message, and how many bytes that takes."""

from typing import Any

import numpy as np

from simulator.engine.frames import VALUE_BYTES


def snapshot(value: Any) -> tuple[Any, int]:
    """A copy that shares nothing changeable with `value`, and its size on air. If nothing in it
    can change, the copy is `value` itself.
    """
    if type(value) is tuple:
        for item in value:
            if type(item) is not float:
                break
        else:
            return value, VALUE_BYTES * len(value)
    if isinstance(value, float):
        return value, VALUE_BYTES
    if isinstance(value, str):
        return value, len(value.encode())
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.copy(), value.nbytes
    if isinstance(value, tuple | list | set | frozenset):
        parts = [snapshot(item) for item in value]
        rebuild = getattr(value, "_make", type(value))  # a named tuple has its own
        return rebuild([part for part, _ in parts]), sum(size for _, size in parts)
    if isinstance(value, dict):
        items, size = snapshot(list(value.items()))
        return dict(items), size
    if value is None or isinstance(value, bool):
        return value, 1
    if isinstance(value, int):
        return value, max(VALUE_BYTES, value.bit_length() // 8 + 1)
    if isinstance(value, complex):
        return value, 2 * VALUE_BYTES
    if isinstance(value, bytes):
        return value, len(value)
    raise TypeError(
        f"a {type(value).__name__} cannot go on air. Send numbers, text, arrays, or containers of them."
    )
