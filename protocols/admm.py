"""Relaxed ADMM (Bastianello, Carli, Schenato and Todescato, 2018)."""

import math
from typing import Annotated, Literal

from pydantic import Field

from simulator import BROADCAST, Floats, Frame, Node, Protocol, expecting

X, INPUT = range(2)
BOTTLENECK_PENALTY = 0.85
Penalty = Literal["auto"] | Annotated[float, Field(gt=0)]


class RelaxedAdmm(Protocol):
    """Keep a multiplier z for each neighbour, and move it towards what that one offers. Exact under loss."""

    computes = "average"
    state_rows = 2
    link_rows = 1
    frame_rows = 0
    addressed_rows = 1
    newest_only = True
    input_row = INPUT

    rho: Annotated[Penalty, expecting("`auto` or a number above 0")] = Field(
        1.0, description="The penalty. With `auto` each node sets its own, from its degree and the diameter."
    )
    alpha: float = Field(0.9, gt=0, lt=1, description="The share of the way that z moves.")

    @property
    def inertia(self) -> float:
        return 2 * (BOTTLENECK_PENALTY if self.rho == "auto" else self.rho)

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[X, k] = node.state[INPUT, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        if out.shape[1] == 2:  # spelt out, so that the loops over a number and its weight vanish
            _offer(node, out, range(2))
        else:
            _offer(node, out, range(out.shape[1]))
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        z = node.links[frame.neighbour, 0]
        for k in entries:
            z[k] += node.settings.alpha * (frame.mine[0, k] - z[k])


def _offer(node: Node, out: Floats, entries: range) -> None:
    """x = (v + sum z) / (1 + rho d), and each neighbour is offered 2 rho x - z.

    The node keeps 2 rho x. Its weight is scaled alike, so its estimate is the same.
    """
    rho, x = _penalty(node), node.state[X]
    odd = node.degree % 2
    for k in entries:
        x[k] = node.state[INPUT, k] + (node.links[0, 0, k] if odd else 0.0)
    for j in range(odd, node.degree, 2):  # two at a time, which halves the writes
        for k in entries:
            x[k] += node.links[j, 0, k] + node.links[j + 1, 0, k]
    scale = 2 * rho / (1 + rho * node.degree)
    for k in entries:
        x[k] *= scale
    for j in range(node.degree):
        for k in entries:
            out[j, k] = x[k] - node.links[j, 0, k]


def _penalty(node: Node) -> float:
    """`auto` follows the best penalty, 1 / sqrt(degree x the Laplacian's gap), of rings and plane networks.

    A short diameter may hide a bottleneck, so from two hops on there is a least penalty. Neighbours need not
    share a penalty: their x then settle in proportion to 1 / rho, which dividing by the weight undoes.
    """
    if not math.isnan(node.settings.rho):
        return node.settings.rho
    if node.degree <= 1:  # it then offers exactly its input
        return 1.0
    hops = node.diameter / 2 if node.changing else node.diameter  # that bound leaves room for crashes
    return max(hops * (0.25 / node.degree + 0.025), min(0.3 * (hops - 1), BOTTLENECK_PENALTY))
