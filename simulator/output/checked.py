"""What `simulate check` says of a network, so that a misread file shows."""

import numpy as np

from simulator.network.network import Network
from simulator.tables.understood import counted, lasting, spanning


def describe_links(network: Network) -> str:
    quality = network.quality[network.quality > 0]
    words = [f"{counted(network.size, 'node')} and {counted(len(quality), 'one-way link')}"]
    words[0] += f", of quality {spanning(quality)}" if len(quality) else ""
    if network.positions is not None:
        axes = zip("xyz", np.round(network.positions.T, 3) + 0.0, strict=False)
        words.append("in metres, " + ", ".join(f"{axis} {spanning(values)}" for axis, values in axes))
    if network.timeline:
        changes = counted(len(network.timeline) - 1, "change")
        words.append(
            f"that is each link at its best, through {changes} in {lasting(network.timeline[-1][0])}"
        )
    return "network: " + "\n  ".join(words)
