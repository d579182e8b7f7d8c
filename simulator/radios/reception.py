"""Receivers that are always on: each follows the first frame that stands out enough, until it ends."""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import COLLISION, HALF_DUPLEX, WEAK_LINK
from simulator.engine.account import spend
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.plugins.radio import BYTE_TIME, PHY_BYTES
from simulator.radios import medium
from simulator.radios.medium import (
    BY_SINR,
    DESTRUCTIVE,
    INSTANT,
    LEAST_SINR,
    NO_COLLISIONS,
    damage_per_second,
    draw_fate,
    links_of,
    power_on,
    quality_of,
    wire,
)

KEYS = medium.KEYS | {"busy": float}
NODE: dict[str, type] = {
    "energy": float,  # the power of all frames that reach it now
    "overlaps": int,  # how many of those it could follow
    "busy_until": float,
    "deaf_until": float,
    "followed": int,  # a link, or NONE
    "damage": float,  # to that frame, up to the time `since`
    "since": float,
    "on_air_at": float,  # the start of its own latest frame
}
sensing, ear = named_state(**KEYS), named_state(**NODE)


def _add_damage(world: World, receiver: Any) -> None:
    """Charge the frame that the node follows for the time since the interference last changed."""
    now, keys = world.status[0].now, sensing(world.radio)
    if receiver.followed != NONE and now - receiver.since > INSTANT:
        power = wire(world.radio_links[receiver.followed]).arriving
        interference = max(receiver.energy - power, 0.0)
        destroyed = receiver.overlaps > 1 and keys.collisions == DESTRUCTIVE
        if destroyed or power < keys.capture * interference:
            receiver.damage = math.inf
        else:
            receiver.damage += (now - receiver.since) * damage_per_second(power / (1 + interference))
        receiver.since = now


def stop_listening(world: World, node: int, until: float) -> None:
    me = ear(world.radio_nodes[node])
    me.deaf_until, me.followed = until, NONE


def is_busy(world: World, node: int, since: float) -> bool:
    """Whether the power has reached the threshold since then, or the node's own radio was in use."""
    me = ear(world.radio_nodes[node])
    return me.energy >= sensing(world.radio).busy or max(me.busy_until, me.deaf_until - INSTANT) > since


def begin(world: World, node: int, airtime: float) -> None:
    """Put a frame of the node's on the air."""
    now, keys = world.status[0].now, sensing(world.radio)
    ear(world.radio_nodes[node]).on_air_at = now
    spend(world, node, airtime, 0.0)
    for index in links_of(world, node):
        link, receiver = wire(world.radio_links[index]), ear(world.radio_nodes[world.targets[index]])
        link.arriving, link.spoilt = power_on(world, index), WEAK_LINK
        if link.arriving == 0:
            continue
        _add_damage(world, receiver)
        if link.arriving > LEAST_SINR:
            drowned = link.arriving <= LEAST_SINR * (1 + receiver.energy)
            if keys.collisions == NO_COLLISIONS:
                link.spoilt = NONE
            elif receiver.followed != NONE or drowned:
                link.spoilt = COLLISION
            elif receiver.deaf_until <= now + INSTANT:
                link.spoilt, receiver.followed, receiver.damage = NONE, index, 0.0
                receiver.since = now + PHY_BYTES * BYTE_TIME * (keys.collisions == BY_SINR)
            receiver.overlaps += 1
        receiver.energy += link.arriving


def end(world: World, node: int, first: int, last: int) -> None:
    """Take the node's frame off the air, and set `spoilt` on the links first..last - 1."""
    now, began = world.status[0].now, ear(world.radio_nodes[node]).on_air_at
    for index in links_of(world, node):
        link, receiver = wire(world.radio_links[index]), ear(world.radio_nodes[world.targets[index]])
        if link.arriving == 0:
            continue
        _add_damage(world, receiver)
        if first <= index < last:
            if receiver.deaf_until > began + INSTANT and link.arriving > LEAST_SINR:
                link.spoilt = HALF_DUPLEX
            elif link.spoilt == NONE:
                quality = quality_of(world, index)
                link.spoilt = draw_fate(world, link.arriving, quality, now - began, receiver.damage)
        if receiver.followed == index:
            receiver.followed = NONE
        if receiver.energy >= sensing(world.radio).busy:
            receiver.busy_until = now
        receiver.overlaps -= link.arriving > LEAST_SINR
        receiver.energy = max(receiver.energy - link.arriving, 0.0)
