"""Flooding for maxima and minima."""

from simulator import BROADCAST, Floats, Frame, Node, Protocol, merge_extremes


class Flood(Protocol):
    """Broadcast the best values known on every tick, and merge what is heard. Exact under loss."""

    computes = "extremes"
    merges_sets = True
    assumes = ()

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        for k in range(out.shape[1]):
            out[0, k] = node.state[0, k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        merge_extremes(node, frame, entries)
