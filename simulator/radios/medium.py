"""The shared air: what power reaches each node, and what interference does to a frame. It knows no MAC.

Powers are in units of the noise floor. A frame survives each stretch of steady interference with
(1 - BER)^bits. Each MAC's state begins with the fields named here.
"""

import math

import numpy as np

from simulator.base.arrays import NONE
from simulator.base.events import COLLISION, LOSS, WEAK_LINK
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.network.channel import LOCK, bit_error_rate
from simulator.plugins.radio import BYTE_TIME, PHY_BYTES

NO_COLLISIONS, DESTRUCTIVE, BY_SINR = range(3)
KEYS: dict[str, type] = {
    "power": float,
    "capture": float,
    "collisions": int,
    "extra_loss": float,
    "has_path": bool,
    "retries": int,
    "queue": int,
    "frames_sent": int,
    "acks_sent": int,
}
LINK: dict[str, type] = {
    "arriving": float,  # the power of the frame now on the link
    "spoilt": int,  # what has spoilt that frame, or NONE
    "fate": int,  # what spoilt the first fragment of its message to be lost, or NONE
}
air, wire = named_state(**KEYS), named_state(**LINK)

STEPS, CLEAN = 2048, 4.0  # the table's entries for each unit of SINR, and the SINR from which no bit fails
DAMAGE_PER_BIT = -np.log1p(-bit_error_rate(np.arange(STEPS * CLEAN + 1) / STEPS))
LEAST_SINR = 10 ** (LOCK / 10)
INSTANT = 1e-7  # seconds; shorter overlaps are rounding
SYMBOL = 16e-6
TURNAROUND = 12 * SYMBOL
ACK_BYTES = PHY_BYTES + 5


def damage_per_second(sinr: float) -> float:
    """Minus the logarithm of the chance of surviving a second."""
    if sinr >= CLEAN:
        return 0.0
    below, above = DAMAGE_PER_BIT[int(sinr * STEPS)], DAMAGE_PER_BIT[int(sinr * STEPS) + 1]
    return (below + (sinr * STEPS % 1) * (above - below)) * 8 / BYTE_TIME


def links_of(world: World, node: int) -> range:
    """All on which its power may arrive, also those too weak to carry a frame."""
    return range(world.nodes[node].first, world.nodes[node].first + world.motes[node].links)


def power_on(world: World, link: int) -> float:
    return air(world.radio).power * world.gain[link]


def quality_of(world: World, link: int) -> float:
    """With path loss, the link's power already says it all."""
    return 1.0 if air(world.radio).has_path else world.quality[link]


def draw_fate(world: World, power: float, quality: float, airtime: float, damage: float) -> int:
    """The cause of a frame's loss, or NONE. One draw also says whether it would have failed even alone."""
    draw, noise = world.channel_rng.random(), (airtime - PHY_BYTES * BYTE_TIME) * damage_per_second(power)
    alone = quality * math.exp(-noise) if noise else quality
    if draw >= alone:
        return WEAK_LINK
    chance = quality * math.exp(-damage) if damage > noise else alone
    if draw >= chance:
        return COLLISION
    return LOSS if draw < chance * air(world.radio).extra_loss else NONE


def steady_fate(world: World, power: float, quality: float, airtime: float, interference: float) -> int:
    """As `draw_fate`, for a frame that the same interference overlaps from end to end."""
    keys, damage = air(world.radio), 0.0
    if power <= LEAST_SINR:
        return WEAK_LINK
    if keys.collisions != NO_COLLISIONS and interference > 1e-3:  # less is what rounding leaves of a sum
        damage = (airtime - PHY_BYTES * BYTE_TIME) * damage_per_second(power / (1 + interference))
        if power < keys.capture * interference or (
            keys.collisions == DESTRUCTIVE and interference > LEAST_SINR
        ):
            damage = math.inf
    return draw_fate(world, power, quality, airtime, damage)
