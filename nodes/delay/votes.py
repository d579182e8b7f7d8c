"""The network-wide maxima on which nodes branch, made safe against change.

A crash, a cut or a newcomer can leave nodes with different pasts. So every vote has one shape, and carries
a digest of the results that the node has acted on. If digests differ, the nodes start again together.
"""

import math
import zlib
from typing import Any

import numpy as np

from nodes.shared import Steps
from simulator import Floats, Sensor

# Asking for rounds selects the rounds rule, whatever `consensus.stop` says. All nodes need the same bits.
UNTIL_AGREED = 2**30
WIDTH = 9  # numbers in a vote. With the digest they fill a frame
AT_ONCE = 16  # votes that carry a long vector, where the channel has no limit
MOST_CLASHES = 300


class Abandoned(Exception):
    """Time ran out, or the network never held still for long enough."""


class OutOfStep(Exception):
    """The node must start again."""


class Votes:
    def __init__(self, sensor: Sensor) -> None:
        self._sensor, self._clashes = sensor, 0
        self.digest = 0

    def cast(self, values: Any) -> Any:
        """Open a vote, for `read`. NaN abstains."""
        vote = np.full(2 + WIDTH, -math.inf)
        vote[: 2 + len(values)] = self.digest, -self.digest, *values
        return self._sensor.maximum(np.fmax(vote, -math.inf), rounds=UNTIL_AGREED)

    def read(self, result: Floats) -> Floats:
        """The largest of each entry, or NaN if all abstained."""
        if not self._sensor.unanimous:
            raise Abandoned
        if not result[0] == self.digest == -result[1]:
            # A newcomer that only finds the others' old results has not clashed with them.
            raise self.restart(clashed=result[0] != -result[1])
        return result[2:]

    def restart(self, clashed: bool = True) -> Exception:
        self._clashes, self.digest = self._clashes + clashed, 0
        return OutOfStep() if self._clashes < MOST_CLASHES else Abandoned()

    def largest(self, values: Any) -> Steps:
        """For `yield from`: the largest of each entry, which then enters the digest."""
        pieces = [values[start : start + WIDTH] for start in range(0, len(values), WIDTH)]
        batch = 1 if self._sensor.pace(1) else AT_ONCE
        results: list[Floats] = []
        for start in range(0, len(pieces), batch):
            found = []
            for vote in list(map(self.cast, pieces[start : start + batch])):
                found.append((yield vote))
            results += map(self.read, found)
        result = np.concatenate(results)[: len(values)]
        self.digest = zlib.crc32(result.tobytes(), self.digest)
        return result

    def told(self, values: Any) -> Steps:
        """The same, for what one node tells all. If that node has gone, they start again."""
        result = yield from self.largest(values)
        if np.isnan(result).any():
            raise self.restart()
        return result
