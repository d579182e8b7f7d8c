"""Flow updating (Jesus, Baquero and Almeida, 2015).

The paper keeps a flow f and an estimate e for each neighbour. A tick needs only e - f, and leaves it as it
was, so that difference is all that is kept here.
"""

from simulator import BROADCAST, Floats, Frame, Node, Protocol

AVERAGE, INPUT = range(2)


class FlowUpdating(Protocol):
    """Keep the input, and tell each neighbour the total that has flowed to it. Exact under loss."""

    computes = "average"
    state_rows = 2
    link_rows = 1
    addressed_rows = 1
    newest_only = True
    input_row = INPUT

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[AVERAGE, k] = node.state[INPUT, k] = value[k]
            for j in range(node.degree):
                node.links[j, 0, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        if out.shape[1] == 2:  # spelt out, so that the loops over a number and its weight vanish
            _update(node, out, range(2))
        else:
            _update(node, out, range(out.shape[1]))
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        """e is the sender's a, and f is minus its flow to this node."""
        link = node.links[frame.neighbour, 0]
        for k in entries:
            link[k] = frame.values[0, k] + frame.mine[0, k]

    @staticmethod
    def gained(node: Node, neighbour: int) -> None:
        for k in range(node.state.shape[1]):
            node.links[neighbour, 0, k] = node.state[AVERAGE, k]


def _update(node: Node, out: Floats, entries: range) -> None:
    """a = (v - sum f + sum e) / (d + 1); then for each neighbour f += a - e and e = a."""
    average, links = node.state[AVERAGE], node.links
    for k in entries:
        average[k] = node.state[INPUT, k]
    for j in range(node.degree):
        for k in entries:
            average[k] += links[j, 0, k]
    for k in entries:
        out[0, k] = average[k] = average[k] / (node.degree + 1)
    for j in range(node.degree):
        for k in entries:
            out[1 + j, k] = average[k] - links[j, 0, k]
