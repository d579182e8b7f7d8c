"""The scenario keys of consensus."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from simulator.base.settings import MAX_NODES, Settings, duration_or
from simulator.network.network import Network
from simulator.plugins.protocol import Collector, Protocol

_AUTO = duration_or("auto")
_STOP = duration_or("rounds", "oracle", "never")


class ConsensusKeys(Settings):
    # The scenario's model declares these two again, to choose their classes by `kind`.
    average: Protocol
    extremes: Protocol
    tolerance: float = Field(1e-6, ge=1e-12, lt=1, description="Relative error that counts as converged.")
    stop: Annotated[Literal["rounds", "oracle", "never"] | float, _STOP[0], _STOP[1]] = Field(
        "rounds",
        description="What ends a phase: the nodes' own rounds rule, an oracle that sees when all are within "
        "the tolerance, a fixed duration, or nothing but `time_limit`.",
    )
    period: Annotated[Literal["auto"] | float, _AUTO[0], _AUTO[1]] = Field(
        "auto",
        description="Mean time between a node's ticks. `auto` is 1 s, or more where a phase would fill over "
        "20% of a neighbourhood's airtime.",
    )
    diameter: int | None = Field(
        None, ge=1, le=MAX_NODES, description="The bound on hops that nodes are given. Default: a safe one."
    )

    @property
    def period_seconds(self) -> float:
        return 1.0 if self.period == "auto" else self.period

    def named_sinks(self) -> dict[str, str]:
        """By key, the id that its protocol names."""
        chosen = {"average": self.average, "extremes": self.extremes}
        return {
            key: it.node for key, it in chosen.items() if isinstance(it, Collector) and it.node is not None
        }

    def sinks(self, protocol: Collector, network: Network) -> list[int]:
        """One node of each group."""
        rows = np.minimum.reduceat(network.row, network.group_first[:-1])
        for name in [protocol.node] if protocol.node is not None else self.named_sinks().values():
            row = network.ids.index(name)
            rows[network.group[network.node_at[row]]] = row
        return network.node_at[rows].tolist()
