"""Randomized pairwise gossip (Boyd, Ghosh, Prabhakar and Shah, 2006)."""

from simulator import ANY_NEIGHBOUR, Floats, Frame, Node, Protocol


class Pairwise(Protocol):
    """Meet a random neighbour half way. The sum survives delay, but a lost reply biases the average."""

    computes = "average"
    replies = True
    assumes = ("no loss", "two-way links", "a fixed network")

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        for k in range(out.shape[1]):
            out[0, k] = node.state[0, k]
        return ANY_NEIGHBOUR

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> bool:
        x, heard = node.state[0], frame.values[0]
        for k in entries:
            if frame.is_reply:
                x[k] -= heard[k]
            else:
                reply[0, k] = (heard[k] - x[k]) / 2
                x[k] += reply[0, k]
        return not frame.is_reply
