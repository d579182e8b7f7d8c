"""Brings about a scenario's changes, as SimPy events that do not keep the run going."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from simulator.base.arrays import Array
from simulator.base.errors import BadKey
from simulator.base.streams import Streams
from simulator.change.batteries import Batteries
from simulator.change.keys import Change, Mobility, how_many
from simulator.change.mobility import Waypoints
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.network.network import Network
from simulator.sensor.clock import Clock
from simulator.sensor.crew import Crew

Script = Generator[Any, Any, None]
_UNDOING = {"crash": "restart", "cut": "mend"}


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
    """Crashes, boots and moves nodes, and cuts and mends links.

    `catch_up` hands out the news that the loop has yet to tell, which a crash must not overtake. A node that
    boots listens for beacons for `listening` seconds before its behaviour starts.
    """

    def __init__(
        self,
        kernel: Kernel,
        clock: Clock,
        live: Live,
        crew: Crew,
        batteries: Batteries | None,
        catch_up: Callable[[], None],
        listening: float,
    ) -> None:
        self._kernel, self._clock, self._live, self._crew = kernel, clock, live, crew
        self._batteries, self._catch_up, self._listening = batteries, catch_up, listening
        self._network = live.network
        self._crashed = np.zeros(self._network.size, bool)  # and able to restart
        self._flat = np.zeros(self._network.size, bool)

    def begin(
        self, changes: list[Change], mobility: Mobility | None, discover: bool, streams: Streams
    ) -> None:
        network = self._network
        for index, change in enumerate(changes):
            rng, targets = streams.generator("changes", index + 1), named(change, index, network)
            if change.join is not None:
                targets = self._choose(change, targets, rng)
                for node in targets.tolist():
                    self._live.set_up(node, False, 0.0)
            if change.every is None and change.brings_nodes:
                self._crew.expect(1)  # the run waits for those who are sure to come
                self._clock.note_progress((change.at or 0.0) + (change.lasting or 0.0))
            self._clock.process(self._carry_out(change, targets, rng))
        if mobility:
            waypoints = Waypoints(mobility, network, streams.generator("changes"))
            self._move(waypoints, 0.0)
            self._clock.process(self._keep_moving(waypoints, mobility.step, waypoints.until))
        for _, links, quality in network.timeline[:1]:
            self._live.set_links(links, quality)
            self._clock.process(self._follow_timeline())
        self._live.introduce(discover)
        for node in network.node_at[self._live.up[network.node_at]].tolist():
            self._power_on(node)

    def _power_on(self, node: int) -> None:
        if not self._kernel.status.probing:
            self._kernel.start_beacons(node, self._clock.now)
        if self._batteries:
            self._batteries.watch(node, self._run_flat)

    def _run_flat(self, node: int) -> None:
        self._flat[node] = True
        self._catch_up()
        self._crew.crash([node], "battery")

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
        count = how_many(getattr(change, action), len(candidates))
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
        self._crew.expect(-change.brings_nodes)

    def _act(self, change: Change, chosen: Array) -> Script:
        self._apply(change.action, chosen)
        if change.lasting:
            yield self._clock.after(change.lasting)
            self._apply(_UNDOING[change.action], chosen[self._crashed[chosen]] if change.crash else chosen)

    def _apply(self, action: str, chosen: Array) -> None:
        if self._clock.expired:
            return
        if action in ("cut", "mend"):
            self._live.set_cut(chosen, action == "cut")
        elif action == "crash":
            self._crashed[chosen] = True
            self._catch_up()
            self._crew.crash(chosen.tolist())
        else:
            self._crashed[chosen] = False
            for node in chosen[~self._flat[chosen]].tolist():
                self._crew.boot(node, self._listening)
                self._power_on(node)

    def _keep_moving(self, waypoints: Waypoints, step: float, until: float | None) -> Script:
        while until is None or self._clock.now + step <= until:
            yield self._clock.after(step)
            self._move(waypoints, self._clock.now)

    def _move(self, waypoints: Waypoints, time: float) -> None:
        positions = waypoints.positions(time)
        lengths = self._network.lengths(positions)
        gain, quality = waypoints.strengths(lengths)
        self._live.move(positions, lengths, quality, gain)

    def _follow_timeline(self) -> Script:
        for time, links, quality in self._network.timeline[1:]:
            yield self._clock.after(max(time - self._clock.now, 0.0))
            self._live.set_links(links, quality)
