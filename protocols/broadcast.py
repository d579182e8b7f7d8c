"""Broadcast gossip (Aysal, Yildiz, Sarwate and Scaglione, 2009)."""

from simulator import BROADCAST, Floats, Frame, Node, Protocol


class BroadcastGossip(Protocol):
    """All who hear move half way to the sender. They agree fast, but on the average only in expectation."""

    computes = "average"
    assumes = ("two-way links", "a fixed network")

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        for k in range(out.shape[1]):
            out[0, k] = node.state[0, k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        for k in entries:
            node.state[0, k] += (frame.values[0, k] - node.state[0, k]) / 2
