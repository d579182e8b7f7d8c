"""Names for arrays in annotations, and the mark of an index that points nowhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[Any]  # of float64; a narrower hint would only fight numpy's own
Indices = NDArray[np.integer]
Table = dict[str, Array]  # columns by name
NONE = -1


def any_above(one: Floats, other: Floats) -> bool:
    """Whether some entry of one row exceeds that of another as long. Handlers may call it."""
    return bool((one > other).any())
