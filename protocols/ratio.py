"""Ratio consensus with running sums (Hadjicostis, Vaidya and Domínguez-García, 2016)."""

from pydantic import Field

from simulator import BROADCAST, Floats, Frame, Node, Protocol

HELD, SENT, SHARE = range(3)


class Ratio(Protocol):
    """Broadcast the total sent so far, so that the next frame makes up for a lost one. Uses one-way links."""

    computes = "average"
    state_rows = 3
    link_rows = 1
    newest_only = True
    assumes = ()

    momentum: float = Field(
        0.0, ge=0, lt=1, description="The part of its last share that a node sends again."
    )

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        held, sent, share = node.state[HELD], node.state[SENT], node.state[SHARE]
        for k in range(out.shape[1]):
            share[k] = held[k] / (node.listeners + 1) + node.settings.momentum * share[k]
            held[k] -= node.listeners * share[k]
            out[0, k] = sent[k] = sent[k] + share[k]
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
            node.state[HELD, k] -= node.state[SENT, k]

    @staticmethod
    def lost(node: Node, neighbour: int) -> None:
        """Undo all that has crossed the link."""
        for k in range(node.state.shape[1]):
            node.state[HELD, k] += node.state[SENT, k] - node.links[neighbour, 0, k]
