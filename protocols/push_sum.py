"""Push-sum (Kempe, Dobra and Gehrke, 2003)."""

from simulator import ANY_NEIGHBOUR, Floats, Frame, Node, Protocol

# Loss drains the weights. One that is this small is sent and also kept, or it would underflow.
LEAST_WEIGHT = 1e-150


class PushSum(Protocol):
    """Send half of the sum and the weight to a random neighbour. A lost frame biases the average."""

    computes = "average"
    listens_early = True  # a share refused by a node that is yet to start would be lost
    assumes = ("no loss", "two-way links", "a fixed network")

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        kept = 0.5 if node.state[0, out.shape[1] - 1] > LEAST_WEIGHT else 1.0
        for k in range(out.shape[1]):
            out[0, k] = node.state[0, k] = node.state[0, k] * kept
        return ANY_NEIGHBOUR

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        for k in entries:
            node.state[0, k] += frame.values[0, k]
