"""Brings about a scenario's changes, as SimPy events that do not keep the run going."""

import math
from collections.abc import Generator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.change.keys import Change
from simulator.change.mobility import Waypoints
from simulator.engine.arrays import set_neighbours
from simulator.engine.state import Array
from simulator.errors import BadKey
from simulator.network.layout import Layout
from simulator.network.network import Network
from simulator.radios.base import RadioState

if TYPE_CHECKING:
    from simulator.simulation import Simulation

Script = Generator[Any, Any, None]
_UNDOING = {"crash": "restart", "cut": "mend"}
LAST_INSTANT = 1e-3  # seconds of charge at which a battery counts as flat


def named(change: Change, index: int, network: Network) -> Array | None:
    """The nodes that a change lists, or one direction of each link. None if they are to be drawn."""
    chosen = getattr(change, change.action)
    if not isinstance(chosen, list):
        return None
    key, numbers = (index, change.action), dict(zip(network.ids, network.node_at.tolist(), strict=True))
    network.check_ids(np.ravel(chosen).tolist(), key)
    if change.action not in ("cut", "mend"):
        return np.unique([numbers[name] for name in chosen])
    links = []
    for one, other in chosen:
        first, last = network.first[numbers[one] : numbers[one] + 2]
        if not len(found := np.flatnonzero(network.target[first:last] == numbers[other])):
            raise BadKey(key, f"there is no link between {one!r} and {other!r}. Name two neighbours.")
        links.append(min(first + found[0], network.back[first + found[0]]))
    return np.unique(links)


class Director:
    def __init__(self, simulation: "Simulation") -> None:
        self._simulation, self._live, self._clock = simulation, simulation.live, simulation.clock
        scenario, network, streams = simulation.scenario, simulation.network, simulation.streams
        self._network, self._world = network, simulation.kernel.world
        self._crashed = np.zeros(network.size, bool)  # and able to restart
        self._flat = np.zeros(network.size, bool)
        self._watched = np.zeros(network.size, bool)
        self._batteries = scenario.energy.batteries(network, streams.generator("hardware", 1))
        for index, change in enumerate(scenario.changes):
            rng, targets = streams.generator("changes", index + 1), named(change, index, network)
            if change.join is not None:
                targets = self._choose(change, targets, rng)
                for node in targets.tolist():
                    self._live.set_up(node, False, 0.0)
            if change.every is None and change.brings_nodes:
                simulation.crew.awaited += 1  # the run waits for those who are sure to come
                self._clock.note_progress((change.at or 0.0) + (change.lasting or 0.0))
            self._clock.process(self._carry_out(change, targets, rng))
        if scenario.mobility:
            waypoints = Waypoints(scenario.mobility, network, streams.generator("changes"))
            self._move(waypoints, 0.0)
            self._clock.process(self._keep_moving(waypoints, scenario.mobility.step, scenario.mobility.until))
        for _, links, quality in network.timeline[:1]:
            self._live.set_links(links, quality)
            self._clock.process(self._follow_timeline())
        self._start_beacons()

    def _start_beacons(self) -> None:
        simulation, world, network = self._simulation, self._world, self._network
        beacons, usable, status = simulation.scenario.beacons, self._live.usable, world.status[0]
        status.beacon_interval = beacons.interval
        self.listening = min(status.patience, 10 * beacons.interval / max(simulation.worst_delivery, 0.1))
        given = usable & (not beacons.discover)
        set_neighbours(world, network, given)
        world.peers["heard_at"] = np.where(given, 0.0, -math.inf)
        # A crash or a move can lengthen the paths, as cutting a ring doubles them.
        ends = network.source[usable], network.target[usable]
        now = Network(Layout(network.size, *ends, np.ones(len(ends[0]))), 0.0).diameter.max()
        world.diameter[:] = np.minimum(2 * np.maximum(network.diameter, now), network.group_sizes - 1)
        for node in network.node_at[self._live.up[network.node_at]].tolist():
            self._power_on(node)

    def _power_on(self, node: int) -> None:
        self._simulation.kernel.start_beacons(node, self._clock.now)
        if self._batteries is not None and not self._watched[node]:
            self._watch_battery(node, None)

    def _choose(self, change: Change, targets: Array | None, rng: np.random.Generator) -> Array:
        live, action, network = self._live, change.action, self._network
        if action in ("cut", "mend"):
            able = (live.usable if action == "cut" else live.cut) & (np.arange(len(live.cut)) < network.back)
            candidates: Array = np.flatnonzero(able)
        else:
            able = self._crashed if action == "restart" else live.up
            candidates = network.node_at[able[network.node_at]]
        if targets is not None:
            return targets if action == "cut" else targets[able[targets]]
        count = getattr(change, action)
        if isinstance(count, str):
            count = round(len(candidates) * (1.0 if count == "all" else float(count[:-1]) / 100))
        return rng.choice(candidates, min(count, len(candidates)), replace=False)

    def _carry_out(self, change: Change, targets: Array | None, rng: np.random.Generator) -> Script:
        yield self._clock.after(change.at or 0.0)
        while change.every is not None:
            yield self._clock.after(rng.exponential(change.every))
            if change.until is not None and self._clock.now > change.until:
                return
            self._clock.process(self._act(change, self._choose(change, targets, rng)))
        chosen = (
            targets if change.join is not None and targets is not None else self._choose(change, targets, rng)
        )
        yield from self._act(change, chosen)
        self._simulation.crew.awaited -= change.brings_nodes

    def _act(self, change: Change, chosen: Array) -> Script:
        self._apply(change.action, chosen)
        if change.lasting:
            yield self._clock.after(change.lasting)
            self._apply(_UNDOING[change.action], chosen[self._crashed[chosen]] if change.crash else chosen)

    def _apply(self, action: str, chosen: Array) -> None:
        if self._clock.expired:
            return
        if action in ("cut", "mend"):
            links = np.r_[chosen, self._network.back[chosen]]
            self._live.cut[links] = action == "cut"
            self._live.set_links(links)
        elif action == "crash":
            self._crashed[chosen] = True
            self._simulation.crew.crash(chosen.tolist())
        else:
            self._crashed[chosen] = False
            for node in chosen[~self._flat[chosen]].tolist():
                self._simulation.crew.boot(node)
                self._power_on(node)

    def _watch_battery(self, node: int, _: Any) -> None:
        """Look again when it could first be flat."""
        simulation, batteries = self._simulation, self._batteries
        self._watched[node] = self._live.up[node]
        if batteries is not None and self._live.up[node] and not self._clock.expired:
            sending, level = simulation.scenario.radio.sending(self._world, node)
            energy = simulation.scenario.energy
            used = sum(energy.joules(self._live.uptime(self._clock.now, node), sending, level).values())
            if (left := (batteries[node] - used) / energy.most_watts(level)) > LAST_INSTANT:
                self._clock.after(min(left, 1e12), partial(self._watch_battery, node))
            else:
                self._flat[node] = True
                simulation.crew.crash([node], "battery")

    def _keep_moving(self, waypoints: Waypoints, step: float, until: float | None) -> Script:
        while until is None or self._clock.now + step <= until:
            yield self._clock.after(step)
            self._move(waypoints, self._clock.now)

    def _move(self, waypoints: Waypoints, time: float) -> None:
        world, self._live.positions = self._world, waypoints.positions(time)
        lengths = self._network.lengths(self._live.positions)
        gain, quality = waypoints.strengths(lengths)
        self._live.set_links(slice(None), quality, gain)
        state = RadioState(world.radio, world.radio_nodes, world.radio_links)
        self._simulation.scenario.radio.moved(state, self._network, lengths)

    def _follow_timeline(self) -> Script:
        for time, links, quality in self._network.timeline[1:]:
            yield self._clock.after(max(time - self._clock.now, 0.0))
            self._live.set_links(links, quality)
