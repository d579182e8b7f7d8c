"""How long a network lives: until its first node is flat, until half are, and until it splits."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from simulator.base.arrays import Floats
from simulator.engine.live import Live
from simulator.network.network import label_groups
from simulator.radios.ledger import Ledger


def projected_deaths(ledger: Ledger, live: Live, now: float) -> Floats:
    """By node: when it died, or will at its mean power so far. NaN for one that is down for another cause."""
    spent, uptime = sum(ledger.joules().values()), ledger.uptime()
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = now + (ledger.capacity - spent) * uptime / spent
    return np.where(live.up, np.where(uptime > 0, ends, math.inf), ledger.died_at)


def lifetime(ledger: Ledger, live: Live, now: float) -> dict[str, Any]:
    """Times in seconds. Those that have not come by `now` are infinite, but may have a projection."""
    deaths = projected_deaths(ledger, live, now)
    mortal = np.sort(deaths[np.isfinite(ledger.capacity) & ~np.isnan(deaths)])
    projected = {
        "first_death": mortal[0] if len(mortal) else math.inf,
        "half_dead": mortal[(len(mortal) - 1) // 2] if len(mortal) else math.inf,
        "split": first_split(live, deaths) if ledger.limited else math.inf,
    }
    seen = {name: time if time <= now else math.inf for name, time in projected.items()}
    cells = ledger.capacity[np.isfinite(ledger.capacity)]
    dead, battery = np.count_nonzero(~np.isnan(ledger.died_at)), cells.mean() if len(cells) else math.inf
    return seen | {"dead": dead, "battery": battery, "projected": projected}


def first_split(live: Live, deaths: Floats) -> float:
    """When the deaths first part two living nodes that the links, as they are at the end, had joined.

    A link lasts until one of its ends dies. Of a spanning forest that prefers lasting links, what is
    left at any time still spans the living, so their groups number the nodes less its links.
    """
    network, present = live.network, ~np.isnan(deaths)
    good = (live.quality > network.min_quality) & present[network.source]
    good &= good[network.back]
    source, target = network.source[good], network.target[good]
    times, turn = np.unique(np.where(present, deaths, -1.0), return_inverse=True)
    weights = len(times) - np.minimum(turn[source], turn[target]).astype(float)
    forest = minimum_spanning_tree(csr_array((weights, (source, target)), (network.size,) * 2))
    last_of_group = np.zeros(network.size, int)
    groups = label_groups(network.size, source, target)
    np.maximum.at(last_of_group, groups, turn)

    def left(turns: Any) -> Any:
        return len(turns) - np.cumsum(np.bincount(turns, minlength=len(times)))

    parts = left(turn) - left((len(times) - forest.data).astype(int))
    split = np.flatnonzero(parts > left(last_of_group[: groups.max() + 1]))
    return float(times[split[0]]) if len(split) else math.inf
