"""The default average: whichever of two exact gossip protocols should need fewer frames."""

import math

from protocols.admm import RelaxedAdmm
from protocols.ratio import Ratio
from simulator import Protocol, Situation

# Bytes: of a frame apart from its rows, of one entry under `ratio`, and of one for a neighbour under `admm`.
FRAMING, SHARED_ENTRY, ADDRESSED_ENTRY = 32, 24, 20
FEW_FRAMES = 1.5


class Auto(Protocol):
    """`admm` with `rho: auto`, or `ratio` with momentum where its offers would need many short frames."""

    computes = "average"
    state_rows, link_rows = RelaxedAdmm.state_rows, RelaxedAdmm.link_rows  # for estimates of memory
    input_row = RelaxedAdmm.input_row  # either choice can track

    def suited_to(self, situation: Situation) -> Protocol:
        """The ticks that each needs are rough fits. Those of `ratio` allow for a bottleneck on long paths."""
        room, diameter = situation.frame_limit - FRAMING, situation.diameter
        offers = situation.entries * situation.degree * ADDRESSED_ENTRY / max(room, 1)  # in frames
        totals = math.ceil(situation.entries / max(room // SHARED_ENTRY, 1))
        if offers > FEW_FRAMES and situation.bridged and 2 < diameter <= 20:
            return RelaxedAdmm(kind="admm", rho=min(0.5 + diameter / 10, 1.5), alpha=0.99)
        if offers > FEW_FRAMES and totals * (60 + diameter**3 / 3) < offers * (40 + 10 * diameter):
            return Ratio(kind="ratio", momentum=_momentum(situation))
        # On a star, a whole step is exact at once.
        return RelaxedAdmm(kind="admm", rho="auto", alpha=0.99 if diameter > 2 else 1 - 1e-9)

    @classmethod
    def check_class(cls) -> None:
        """It has no handlers of its own."""


def _momentum(situation: Situation) -> float:
    """With too much, the shares swing ever wider, and nodes agree on the ratio of that swing."""
    if situation.endless:  # momentum drives weights through zero, and a track is read at any time
        return 0.0
    if situation.in_turns:  # a fixed order sustains swings that random ticks would break up
        return 0.2 if situation.diameter <= 2 else 0.3
    return 0.25 if situation.diameter <= 2 else 0.55 if situation.diameter <= 10 else 0.7
