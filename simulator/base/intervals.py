"""The interval that goes with a mean over runs."""

from typing import Any

import numpy as np

CONFIDENCE = 0.95
SHORT = 8  # a vector metric up to this length is rather a few numbers than a curve


def reach(deviation: Any, count: Any) -> Any:
    """Half the width of Student's interval for a mean. NaN for fewer than two values."""
    from scipy.special import stdtrit

    return stdtrit(np.subtract(count, 1), (1 + CONFIDENCE) / 2) * deviation / np.maximum(count, 1) ** 0.5
