"""The shared air of `ieee802154`: who follows which frame, and what interference does to it.

Powers are in units of the noise floor. A receiver follows the first frame that stands out enough, and
that frame survives each stretch of steady interference with (1 - BER)^bits.
"""

import math

import numpy as np

from simulator.base.arrays import NONE, Array
from simulator.base.events import COLLISION, HALF_DUPLEX, LOSS, WEAK_LINK
from simulator.engine.state import World
from simulator.network.channel import LOCK, bit_error_rate
from simulator.plugins.radio import BYTE_TIME, PHY_BYTES

# In world.radio. A table of -log(1 - BER) follows them.
POWER, BUSY, CAPTURE, COLLISIONS, EXTRA_LOSS, HAS_PATH, CSMA, ACKS, RETRIES, QUEUE, FRAMES, ACKS_SENT = range(
    12
)
TABLE = 12
NO_COLLISIONS, DESTRUCTIVE, BY_SINR = range(3)
# In world.radio_nodes. `mac` numbers its own from MAC on.
ENERGY, OVERLAPS, BUSY_UNTIL, DEAF_UNTIL, FOLLOWED, SINCE, DAMAGE, ON_AIR_AT, AIRTIME, MAC = range(10)
# In world.radio_links: the power of the frame now on the link, and what has spoilt it, or NONE.
ARRIVING, SPOILT, FATE = range(3)
STEPS, CLEAN = 2048, 4.0  # the table's entries for each unit of SINR, and the SINR from which no bit fails
LEAST_SINR = 10 ** (LOCK / 10)
INSTANT = 1e-7  # seconds; shorter overlaps are rounding


def error_table() -> Array:
    return -np.log1p(-bit_error_rate(np.arange(STEPS * CLEAN + 1) / STEPS))


def _damage_per_second(radio: Array, sinr: float) -> float:
    if sinr >= CLEAN:
        return 0.0
    place = TABLE + int(sinr * STEPS)
    return (radio[place] + (sinr * STEPS % 1) * (radio[place + 1] - radio[place])) * 8 / BYTE_TIME


def _settle(world: World, receiver: Array) -> None:
    """Charge the frame that the node follows for the time since the interference last changed."""
    now, radio, link = world.status[0].now, world.radio, world.radio_links[int(receiver[FOLLOWED])]
    if now - receiver[SINCE] > INSTANT:
        interference = max(receiver[ENERGY] - link[ARRIVING], 0.0)
        if (receiver[OVERLAPS] > 1 and radio[COLLISIONS] == DESTRUCTIVE) or link[ARRIVING] < radio[
            CAPTURE
        ] * interference:
            receiver[DAMAGE] = math.inf
        else:
            receiver[DAMAGE] += (now - receiver[SINCE]) * _damage_per_second(
                radio, link[ARRIVING] / (1 + interference)
            )
        receiver[SINCE] = now


def stop_listening(world: World, node: int, until: float) -> None:
    me = world.radio_nodes[node]
    me[DEAF_UNTIL], me[FOLLOWED] = until, NONE


def is_busy(world: World, node: int, since: float) -> bool:
    me = world.radio_nodes[node]
    return (
        me[ENERGY] >= world.radio[BUSY]
        or max(me[BUSY_UNTIL], me[DEAF_UNTIL] - INSTANT) > since
        or me[FOLLOWED] != NONE
    )


def begin(world: World, node: int, airtime: float) -> None:
    now, radio, sender = world.status[0].now, world.radio, world.nodes[node]
    world.radio_nodes[node, ON_AIR_AT] = now
    world.radio_nodes[node, AIRTIME] += airtime
    for index in range(sender.first, sender.first + world.motes[node].links):
        link, receiver = world.radio_links[index], world.radio_nodes[world.targets[index]]
        link[ARRIVING], link[SPOILT] = radio[POWER] * world.gain[index], WEAK_LINK
        if link[ARRIVING] == 0:
            continue
        if receiver[FOLLOWED] != NONE:
            _settle(world, receiver)
        if link[ARRIVING] > LEAST_SINR:
            drowned = link[ARRIVING] <= LEAST_SINR * (1 + receiver[ENERGY])
            if radio[COLLISIONS] == NO_COLLISIONS:
                link[SPOILT] = NONE
            elif receiver[FOLLOWED] != NONE or drowned:
                link[SPOILT] = COLLISION
            elif receiver[DEAF_UNTIL] <= now + INSTANT:
                link[SPOILT], receiver[FOLLOWED], receiver[DAMAGE] = NONE, index, 0.0
                receiver[SINCE] = now + PHY_BYTES * BYTE_TIME * (radio[COLLISIONS] == BY_SINR)
            receiver[OVERLAPS] += 1
        receiver[ENERGY] += link[ARRIVING]


def end(world: World, node: int, first: int, last: int) -> None:
    """Take the node's frame off the air, and set SPOILT on the links first..last - 1."""
    now, radio, sender = world.status[0].now, world.radio, world.nodes[node]
    began = world.radio_nodes[node, ON_AIR_AT]
    for index in range(sender.first, sender.first + world.motes[node].links):
        link, receiver = world.radio_links[index], world.radio_nodes[world.targets[index]]
        if link[ARRIVING] == 0:
            continue
        if receiver[FOLLOWED] != NONE:
            _settle(world, receiver)
        if first <= index < last:
            if receiver[DEAF_UNTIL] > began + INSTANT and link[ARRIVING] > LEAST_SINR:
                link[SPOILT] = HALF_DUPLEX
            elif link[SPOILT] == NONE:
                link[SPOILT] = _fate(world, index, now - began, receiver[DAMAGE])
        if receiver[FOLLOWED] == index:
            receiver[FOLLOWED] = NONE
        if receiver[ENERGY] >= radio[BUSY]:
            receiver[BUSY_UNTIL] = now
        receiver[OVERLAPS] -= link[ARRIVING] > LEAST_SINR
        receiver[ENERGY] = max(receiver[ENERGY] - link[ARRIVING], 0.0)


def _fate(world: World, link: int, airtime: float, damage: float) -> int:
    """One draw decides, and says whether the frame would have failed even alone on the air."""
    radio, draw = world.radio, world.channel_rng.random()
    noise = (airtime - PHY_BYTES * BYTE_TIME) * _damage_per_second(radio, world.radio_links[link, ARRIVING])
    quality = 1.0 if radio[HAS_PATH] else world.quality[link]
    alone = quality * math.exp(-noise) if noise else quality
    if draw >= alone:
        return WEAK_LINK
    chance = quality * math.exp(-damage) if damage > noise else alone
    if draw >= chance:
        return COLLISION
    return LOSS if draw < chance * radio[EXTRA_LOSS] else NONE
