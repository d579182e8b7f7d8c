"""Twelve bits for the smallest of S uniform draws, on a logarithmic scale that does not saturate."""

import numpy as np

from simulator import Floats

BITS = 12
_LOWEST, _STEP = -40, 45 / 2**BITS  # in log2 of the exponential variable -log(1 - u)


def encode(uniform: Floats) -> Floats:
    exponential = -np.log1p(-np.clip(uniform, 2.0**-53, 1 - 2.0**-53))
    return np.clip(np.floor((np.log2(exponential) - _LOWEST) / _STEP), 0, 2**BITS - 1)


def decode(code: Floats) -> Floats:
    return -np.expm1(-np.exp2((code + 0.5) * _STEP + _LOWEST))
