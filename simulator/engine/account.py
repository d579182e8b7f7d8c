"""The seconds for which each node's radio is on, beyond what it would be if the network were silent."""

import math

from simulator.engine.events import wake
from simulator.engine.state import DRAINED, World


def spend(world: World, node: int, sending: float, listening: float) -> None:
    """Book them, ahead of time if need be. `listening` is negative for idle listening that is left out."""
    account = world.accounts[node]
    account.sending += sending
    account.listening += listening
    account.credit -= sending + max(listening, 0.0)
    if account.credit < 0:
        account.credit = math.inf
        wake(world, DRAINED, node, 0)
