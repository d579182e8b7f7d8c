"""Flow updating (Jesus, Baquero and Almeida, 2015)."""

from simulator import BROADCAST, Floats, Frame, Node, Protocol

AVERAGE, INPUT = range(2)
FLOW, ESTIMATE = range(2)


class FlowUpdating(Protocol):
    """Keep the input, and tell each neighbour the total that has flowed to it. Exact under loss."""

    computes = "average"
    state_rows = 2
    link_rows = 2
    addressed_rows = 1
    newest_only = True
    input_row = INPUT

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[AVERAGE, k] = node.state[INPUT, k] = value[k]
            for j in range(node.degree):
                node.links[j, ESTIMATE, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        """a = (v - sum f + sum e) / (d + 1); then for each neighbour f += a - e and e = a."""
        entries, average, links = range(out.shape[1]), node.state[AVERAGE], node.links
        for k in entries:
            average[k] = node.state[INPUT, k]
        for j in range(node.degree):
            for k in entries:
                average[k] += links[j, ESTIMATE, k] - links[j, FLOW, k]
        for k in entries:
            out[0, k] = average[k] = average[k] / (node.degree + 1)
        for j in range(node.degree):
            # Fused into one, these loops would not be vectorized.
            for k in entries:
                out[1 + j, k] = links[j, FLOW, k] + (average[k] - links[j, ESTIMATE, k])
            for k in entries:
                links[j, FLOW, k] = out[1 + j, k]
            for k in entries:
                links[j, ESTIMATE, k] = average[k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        link = node.links[frame.neighbour]
        for k in entries:
            link[FLOW, k] = -frame.mine[0, k]
            link[ESTIMATE, k] = frame.values[0, k]

    @staticmethod
    def gained(node: Node, neighbour: int) -> None:
        for k in range(node.state.shape[1]):
            node.links[neighbour, ESTIMATE, k] = node.state[AVERAGE, k]
