"""Relaxed ADMM (Bastianello, Carli, Schenato and Todescato, 2018)."""

from pydantic import Field

from simulator import BROADCAST, Floats, Frame, Node, Protocol

X, INPUT = range(2)


class RelaxedAdmm(Protocol):
    """Keep a multiplier z for each neighbour, and move it towards what that one offers. Exact under loss."""

    computes = "average"
    state_rows = 2
    link_rows = 1
    frame_rows = 0
    addressed_rows = 1
    newest_only = True

    rho: float = Field(
        1.0, gt=0, description="The penalty. Dense networks do best near 0.3, and rings near 10."
    )
    alpha: float = Field(0.9, gt=0, lt=1, description="The share of the way that z moves.")

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[X, k] = node.state[INPUT, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        """x = (v + sum z) / (1 + rho d), and each neighbour is offered 2 rho x - z."""
        rho, entries, x = node.settings.rho, range(out.shape[1]), node.state[X]
        for k in entries:
            x[k] = node.state[INPUT, k]
        for j in range(node.degree):
            for k in entries:
                x[k] += node.links[j, 0, k]
        for k in entries:
            x[k] /= 1 + rho * node.degree
        for j in range(node.degree):
            for k in entries:
                out[j, k] = 2 * rho * x[k] - node.links[j, 0, k]
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        z = node.links[frame.neighbour, 0]
        for k in entries:
            z[k] += node.settings.alpha * (frame.mine[0, k] - z[k])
