"""Gives nodes their roles, and each node the reading that its role's behaviour makes for it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from simulator.base.arrays import Array
from simulator.base.errors import BadKey
from simulator.base.streams import Streams
from simulator.change.keys import how_many
from simulator.network.network import Network
from simulator.network.series import Mixed
from simulator.plugins.behaviour import Setup
from simulator.scenario.model import Scenario
from simulator.sensor.cast import Cast


def cast_roles(scenario: Scenario, network: Network) -> Cast:
    """Listed ids come first. Counts and shares are then drawn from the nodes that are left."""
    role, roles = np.zeros(network.size, np.int16), scenario.roles
    rng = Streams(scenario.seed, scenario.run).generator("roles")
    numbered = sorted(enumerate(roles.items(), 1), key=lambda item: not isinstance(item[1][1].who, list))
    for number, (name, keys) in numbered:
        if isinstance(keys.who, list):
            network.check_ids(keys.who, (name, "who"))
            rows = np.flatnonzero(np.isin(network.ids, keys.who))
            for row in rows[role[rows] > 0]:
                raise BadKey((name, "who"), f"node {network.ids[row]!r} has another role. Give it only one.")
        else:
            free, count = np.flatnonzero(role == 0), how_many(keys.who, network.size)
            if count > len(free):
                raise BadKey((name, "who"), f"that is {count:,} nodes, but {len(free):,} are without a role")
            rows = rng.permutation(free)[:count]  # so a larger share holds the nodes of a smaller one
        role[rows] = number
    behaviours = [scenario.nodes, *(keys.nodes or scenario.nodes for keys in roles.values())]
    return Cast([None, *roles], behaviours, role[network.row])


def with_role(setup: Setup, theirs: Setup, rows: Array) -> Setup:
    """These rows take what their role's behaviour has generated. The truth stays that of `nodes`."""
    series = setup.series
    if theirs.series and not series:
        raise BadKey((), "its readings change with time, but those under `nodes` do not. Track in both.")
    if series and theirs.readings is not None:
        series = Mixed(series, theirs.series or theirs.readings, rows)
    return replace(
        setup,
        series=series,
        readings=_mixed(setup.readings, theirs.readings, rows),
        local=_mixed(setup.local, theirs.local, rows),
        given={**theirs.given, **setup.given},
    )


def without_readings(setup: Setup, rows: Array) -> Setup:
    readings = setup.readings
    if readings is None or not rows.any():
        return setup
    numeric = isinstance(readings, np.ndarray) and readings.dtype.kind in "biuf"
    blank = np.full(readings.shape, math.nan) if numeric else [None] * len(rows)
    series = setup.series and Mixed(setup.series, np.asarray(blank), rows)
    return replace(setup, readings=_mixed(readings, blank, rows), series=series)


def _mixed(ours: Any, theirs: Any, rows: Array) -> Any:
    if theirs is None:
        return ours
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.shape == theirs.shape:
        return np.where(rows.reshape(-1, *[1] * (ours.ndim - 1)), theirs, ours)
    return [theirs[row] if taken else None if ours is None else ours[row] for row, taken in enumerate(rows)]
