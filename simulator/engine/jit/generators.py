"""Seeds the global random generators, from which a plug-in may draw by habit."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import _helperlib


@contextmanager
def seeded_globals(source: np.random.Generator) -> Iterator[None]:
    """Python's, numpy's, and the two that stand for them in compiled code. All are restored afterwards."""
    compiled = _helperlib.rnd_get_py_state_ptr(), _helperlib.rnd_get_np_state_ptr()
    before: Any = random.getstate(), np.random.get_state(legacy=False)
    compiled_before = [_helperlib.rnd_get_state(pointer) for pointer in compiled]
    random.seed(source.bytes(16))
    np.random.seed(source.integers(2**32, size=4))
    *words, place = random.getstate()[1]
    _helperlib.rnd_set_state(compiled[0], (place, words))
    state: Any = np.random.get_state(legacy=False)["state"]
    if "key" in state:  # unless the caller has swapped numpy's Mersenne Twister for another generator
        _helperlib.rnd_set_state(compiled[1], (state["pos"], state["key"].tolist()))
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])
        for pointer, state in zip(compiled, compiled_before, strict=True):
            _helperlib.rnd_set_state(pointer, state)
