"""Arrow arrays built from buffers, because `pyarrow.array` imports pandas, which outlasts a small run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def _bits(known: NDArray[Any]) -> Any:
    return None if known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))


def numbers(values: NDArray[Any], known: NDArray[Any] | None = None) -> Any:
    """Null where not `known`, which by default is where they are NaN."""
    values = np.ascontiguousarray(values, np.int8 if values.dtype == bool else None)
    valid = _bits(~np.isnan(values) if known is None else known)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(values)]
    )


def texts(cells: Sequence[str | None]) -> Any:
    encoded = [(cell or "").encode(errors="backslashreplace") for cell in cells]
    known, offsets = np.array([cell is not None for cell in cells], bool), np.cumsum([0, *map(len, encoded)])
    buffers = [_bits(known), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)
