"""One consensus call, and how its inputs and results map onto the loop's flat rows.

The loop only averages and maximizes: minima are negated, and -inf stands for "no value".
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from simulator.base.arrays import Array

FEW = 32  # numbers, up to which Python looks through them faster than numpy


@dataclass(frozen=True)
class Call:
    """What all nodes of a group must ask alike."""

    operation: str
    shape: tuple[int, ...]
    tolerance: float | None = None
    rounds: int | None = None
    keep: int | tuple[int, ...] | None = None
    bits: int | None = None

    def __str__(self) -> str:
        names = ("tolerance", "rounds", "keep", "bits")
        options = [f"{name}={getattr(self, name)}" for name in names if getattr(self, name)]
        return (
            f"{self.operation}({', '.join([f'shape {self.shape}' if self.shape else 'a number', *options])})"
        )

    @cached_property
    def _sizes(self) -> Array:
        """How many values each entry of x keeps."""
        return np.broadcast_to(self.keep or 1, self.shape).ravel()

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self._sizes) - self._sizes

    @cached_property
    def _filled(self) -> Array:
        """Which cells of a result, padded to the largest set, have a place in the row."""
        return (np.arange(self._sizes.max()) < self._sizes[:, None]).reshape(*self.shape, -1)

    @cached_property
    def entries(self) -> int:
        return int(self._sizes.sum())

    def row_bytes(self, entries: int) -> int:
        """On air. An average's row ends with the weight."""
        return math.ceil((entries + (self.operation == "average")) * (self.bits or 64) / 8)

    def set_ends(self) -> Array:
        return np.repeat(np.cumsum(self._sizes), self._sizes * (self._sizes.max() > 1))

    def split(self, most: int) -> list[slice]:
        """Runs of at most so many entries, except that no set is cut."""
        ends, parts = np.cumsum(self._sizes), [slice(0, 0)]
        while (start := parts[-1].stop) < self.entries:
            reach = max(ends.searchsorted(start + most, "right") - 1, ends.searchsorted(start, "right"))
            parts.append(slice(start, int(ends[reach])))
        return parts[1:]

    def encode(self, x: Array | None) -> Array:
        """The row of a node's input, or of a relay."""
        if x is None:
            return np.full(self.entries, 0.0 if self.operation == "average" else -math.inf)
        row = x.astype(float).ravel()
        if self.bits and not ((row % 1 == 0) & (row >= 0) & (row < 2**self.bits)).all():
            raise ValueError(
                f"{self.bits} bits hold whole numbers from 0 to {2**self.bits - 1} (found {x!r})"
            )
        if self.operation == "minimum":
            row = -row
        plainly_finite = len(row) <= FEW and math.isfinite(sum(row.tolist()))
        if not (plainly_finite or (np.abs(row) if self.operation == "average" else row).max() < math.inf):
            raise ValueError(f"{self.operation} needs finite numbers (found {x}). To relay, pass weight=0.")
        if not self.keep:
            return row
        sets = self.encode(None)
        sets[self._starts] = row
        return sets

    def result(self, row: Array) -> Any:
        """What the caller expects of a row."""
        if self.operation != "average":
            row = np.where(row == -math.inf, math.nan, -row if self.operation == "minimum" else row)
        if self.keep:
            padded = np.full(self._filled.shape, math.nan)
            padded[self._filled] = row
            return padded
        return row.reshape(self.shape).copy() if self.shape else float(row[0])

    def exact(self, inputs: Array, weights: Array) -> Array:
        """The row that perfect consensus would give. For scoring only."""
        if self.operation == "average":
            # Summed along contiguous rows, which numpy does pairwise.
            return np.ascontiguousarray(inputs.T * weights).sum(axis=1) / (weights.sum() or math.nan)
        row = inputs.max(axis=0)
        for start, size in zip(self._starts[self._sizes > 1], self._sizes[self._sizes > 1], strict=True):
            best = np.unique(inputs[:, start : start + size])[::-1][:size]
            row[start : start + len(best)] = best
        return row


def call_with_row(
    operation: str, x: Any, counts: bool, options: tuple[Any, ...]
) -> tuple[Call, Array | float]:
    """What a node asks, and its input. A plain number stands for a row of one, which would cost far more."""
    if type(x) is float and counts and math.isfinite(x):
        call = checked_call(operation, (), *options)
        if not (call.keep or call.bits):
            return call, -x if operation == "minimum" else x
    value = np.asarray(x)
    if value.dtype.kind not in "biuf" or value.size == 0:
        raise TypeError(f"{operation} takes a real number or a non-empty array of them (found {x!r})")
    call = checked_call(operation, value.shape, *options)
    return call, call.encode(value if counts else None)


@lru_cache(maxsize=256)
def checked_call(*arguments: Any) -> Call:
    call = Call(*arguments)
    if call.tolerance is not None and not 1e-12 <= call.tolerance < 1:
        raise ValueError(f"a tolerance must be at least 1e-12 and below 1 (found {call.tolerance})")
    for name in ("rounds", "keep", "bits"):
        count = getattr(call, name)
        if count is not None and (np.asarray(count).dtype.kind not in "iu" or np.min(count) < 1):
            raise ValueError(f"{name} must be a whole number from 1 (found {count})")
    if isinstance(call.keep, tuple) and (len(call.keep),) != call.shape[-1:]:
        raise ValueError(f"keep={call.keep} needs one number for each place on the last axis of {call.shape}")
    return call
