"""Ratio consensus with running sums (Hadjicostis, Vaidya and Domínguez-García, 2016)."""

from pydantic import Field

from simulator import BROADCAST, Floats, Frame, Node, Protocol

# The estimate is SMOOTHED, as what is held may have next to no weight. OWED is what rounding kept from SENT.
SMOOTHED, HELD, SENT, OWED, SHARE = range(5)
MEMORY = 0.6


class Ratio(Protocol):
    """Broadcast the total sent so far, so that the next frame makes up for a lost one. Uses one-way links."""

    computes = "average"
    state_rows = 5
    link_rows = 1
    newest_only = True
    input_row = HELD
    assumes = ()
    wear = 0.02  # the totals grow

    momentum: float = Field(
        0.0, ge=0, lt=1, description="The part of its last share that a node sends again."
    )

    @property
    def inertia(self) -> float:
        return 0.0

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[SMOOTHED, k] = node.state[HELD, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        held, sent, owed, share = node.state[HELD], node.state[SENT], node.state[OWED], node.state[SHARE]
        for k in range(out.shape[1]):
            node.state[SMOOTHED, k] = MEMORY * node.state[SMOOTHED, k] + (1 - MEMORY) * held[k]
            share[k] = held[k] / (node.listeners + 1) + node.settings.momentum * share[k]
            held[k] -= node.listeners * share[k]
            owed[k] += share[k]
            out[0, k] = sent[k] + owed[k]
            owed[k] -= out[0, k] - sent[k]
            sent[k] = out[0, k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        taken = node.links[frame.neighbour, 0]
        for k in entries:
            node.state[HELD, k] += frame.values[0, k] - taken[k]
            taken[k] = frame.values[0, k]

    @staticmethod
    def gained(node: Node, neighbour: int) -> None:
        """The newcomer will take the whole total."""
        for k in range(node.state.shape[1]):
            node.state[HELD, k] -= node.state[SENT, k] + node.state[OWED, k]

    @staticmethod
    def lost(node: Node, neighbour: int) -> None:
        """Undo all that has crossed the link."""
        for k in range(node.state.shape[1]):
            node.state[HELD, k] += node.state[SENT, k] - node.links[neighbour, 0, k] + node.state[OWED, k]
