from pydantic import Field

from simulator import BROADCAST, Floats, Frame, Node, Protocol

X, INPUT = range(2)


class RelaxedAdmm(Protocol):
    computes = "average"
    state_rows = 2  # x, which is the estimate, and the input v
    link_rows = 1  # z for each neighbour
    addressed_rows = 1  # m for each neighbour
    newest_only = True

    rho: float = Field(1.0, gt=0)  # scenario keys
    alpha: float = Field(0.9, gt=0, lt=1)

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        node.state[X] = node.state[INPUT] = value

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        rho, z = node.settings.rho, node.links[:, 0]
        for k in range(out.shape[1]):
            x = (node.state[INPUT, k] + z[:, k].sum()) / (1 + rho * node.degree)
            out[0, k] = node.state[X, k] = x
            for j in range(node.degree):
                out[1 + j, k] = 2 * rho * x - z[j, k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        z = node.links[frame.neighbour, 0]
        for k in entries:
            z[k] += node.settings.alpha * (frame.mine[0, k] - z[k])
