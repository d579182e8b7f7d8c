"""How near a phase came to its exact result. This is for the history, the status and the oracle alone."""

import math

import numpy as np

from simulator.base.accuracy import consensus_scale, worst_error
from simulator.base.arrays import Array
from simulator.engine.consensus.call import Call

ROWS_AT_ONCE = 10_000  # so that a large network needs no copy of all its values


class Outcome:
    """It has a row for each group or, in a changing network, for each node."""

    def __init__(self, number: int, call: Call, tolerance: float, rows: int) -> None:
        self.number, self.call, self.tolerance = number, call, tolerance
        self.exact, self.scale = np.full((2, rows, call.entries), math.nan)
        self.size = np.zeros(rows, np.int64)  # of the set of nodes that `exact` is for; 0 until it is known
        self.begun = np.zeros(rows, bool)
        self.error = np.full(rows, math.inf)  # the worst, once all have finished
        self.ended = np.zeros(rows, bool)
        self.reason: str | None = None  # the change that put it outside the tolerance

    def set_exact(self, rows: Array | int, inputs: Array, weights: Array, nodes: Array | slice) -> None:
        """For these `nodes`, out of all that could have been heard, whose inputs set the scale."""
        exact = unknown_as_nan(self.call.exact(inputs[nodes], weights[nodes]))
        known = np.isfinite(inputs) & (weights > 0)[:, None]
        highest = inputs.max(axis=0, where=known, initial=-math.inf)
        lowest = inputs.min(axis=0, where=known, initial=math.inf)
        highest, lowest = np.where(highest < lowest, 0.0, [highest, lowest])
        self.exact[rows] = exact
        self.scale[rows] = consensus_scale(exact, highest, lowest, self.tolerance)

    def end(self, rows: Array | int, values: Array) -> None:
        exact, scale = self.exact[np.ravel(rows)[0]], self.scale[np.ravel(rows)[0]]
        pieces = (values[start : start + ROWS_AT_ONCE] for start in range(0, len(values), ROWS_AT_ONCE))
        self.error[rows] = max(worst_error(unknown_as_nan(piece), exact, scale) for piece in pieces)
        self.ended[rows] = True


class Tally:
    """The worst of many outcomes, row by row. A row that none of them has reached holds NaN."""

    def __init__(self, rows: int) -> None:
        self.error, self.failed = np.full(rows, math.nan), np.zeros(rows, bool)
        self.reasons = np.full(rows, None, object)

    def add(self, outcome: Outcome, rows: Array) -> None:
        np.fmax(self.error, outcome.error, out=self.error, where=rows)
        failed = rows & (outcome.error > outcome.tolerance)
        self.reasons[failed & ~self.failed] = outcome.reason
        self.failed |= failed


def unknown_as_nan(values: Array) -> Array:
    return np.where(values == -math.inf, math.nan, values) if values.min(initial=0.0) == -math.inf else values
