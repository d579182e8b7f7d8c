"""A run's results as objects. Each table maps column names to arrays, as `pandas.DataFrame` takes them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simulator.base.arrays import Array, Table
from simulator.base.curves import series_table
from simulator.base.errors import PluginError
from simulator.base.events import CAUSES
from simulator.base.formats import FORMAT_VERSION
from simulator.engine import state
from simulator.engine.live import Live
from simulator.network.network import Network
from simulator.plugins.behaviour import Score
from simulator.sensor.reports import Reports
from simulator.simulation.history import Sample
from simulator.simulation.lifetime import lifetime, projected_deaths
from simulator.simulation.scoring import Verdict, tolerances
from simulator.simulation.stepping import Simulation

LINKS_AT_ONCE = 1 << 17


@dataclass(repr=False)
class Results:
    """What one run gave. See docs/results.md."""

    summary: dict[str, Any]
    nodes: Table
    history: Table
    log: Table
    _live: Live
    _reports: Reports
    _counts: Table
    _score: Score
    meta: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"Results({self.summary})"

    @property
    def _network(self) -> Network:
        return self._live.network

    @property
    def status(self) -> str:
        return self.summary["status"]

    @property
    def metrics(self) -> dict[str, Any]:
        return self.summary["metrics"]

    @property
    def objects(self) -> Mapping[str, Any]:
        return self._score.objects

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The behaviour's own."""
        tables = {**self._score.tables, **series_table(self._score.series)}.items()
        return {name: {key: np.asarray(column) for key, column in table.items()} for name, table in tables}

    def reported(self, name: str) -> Array:
        """Each node's latest report of `name`, with vectors and matrices kept whole."""
        return self._reports.final(name, self._network.node_at.tolist())

    @cached_property
    def reports(self) -> Table:
        reports = self._reports.all
        table = {"time": np.array([report.time for report in reports])}
        table["id"] = self.nodes["id"][self._network.row[[report.node for report in reports]]]
        for name in self._reports.latest:
            _add(table, name, self._reports.stack(name, [report.get(name) for report in reports]))
        return table

    @cached_property
    def links(self) -> Table:
        pieces = list(self.link_pieces())
        table = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        return table | {end: self.nodes["id"][table[end]] for end in ("source", "target")}

    def link_pieces(self) -> Iterator[Table]:
        """The rows of `links`, some nodes at a time, since whole they would outweigh a large run.

        Their ends are rows of `nodes`.
        """
        network = self._network
        columns = {"quality": self._live.quality, "neighbours": self._live.usable, **self._counts}
        filled = {name for name, column in columns.items() if column.any()}
        for nodes in np.array_split(network.node_at, len(network.target) // LINKS_AT_ONCE + 1):
            first, count = network.first[nodes], network.first[nodes + 1] - network.first[nodes]
            links = np.repeat(first - (np.cumsum(count) - count), count) + np.arange(count.sum())
            links = links[(network.quality[links] > 0) | (self._counts["sent"][links] > 0)]
            source, target = network.row[network.source[links]], network.row[network.target[links]]
            order = np.argsort(source * network.size + target)
            yield {"source": source[order], "target": target[order]} | {
                name: column[links[order]] if name in filled else np.zeros(len(links), column.dtype)
                for name, column in columns.items()
            }


def collect(simulation: Simulation, verdict: Verdict) -> Results:
    network, reports, counts = simulation.network, simulation.journal.reports, simulation.kernel.link_counts()
    order, ids = network.node_at, np.array(network.ids, object)
    labels = simulation.live.labels[order]
    nodes = {
        "id": ids,
        "group": labels if simulation.live.up.all() else np.where(labels < 0, math.nan, labels),
    }
    _add(nodes, "estimate", reports.final("estimate", order.tolist()))
    nodes["finished_at"] = simulation.crew.finished_at[order]
    world = simulation.kernel.world
    unicasts = np.bincount(network.source, simulation.kernel.unicasts(), network.size).astype(np.int64)
    nodes["sent"] = (world.nodes["broadcasts"] + unicasts)[order]
    nodes["received"] = np.bincount(network.target, counts["received"], network.size).astype(np.int64)[order]
    for name in [name for name in reports.latest if name != "estimate"]:
        _add(nodes, name, reports.final(name, order.tolist()))
    for name, values in verdict.columns.items():
        _add(nodes, name, values)
    ledger = simulation.ledger
    joules, uptime = ledger.joules(order), ledger.uptime(order)
    joules = {"total": np.sum(list(joules.values()), axis=0)} | joules
    nodes |= {"joules": joules["total"]} | {
        f"joules_{name}": joules[name] for name in ("sending", "listening")
    }
    duty_cycle = 1 - ledger.asleep[order] / np.where(uptime > 0, uptime, math.nan)
    newer = {"joules_asleep": joules["asleep"], "duty_cycle": duty_cycle, "died_at": ledger.died_at[order]}
    newer["projected_death"] = projected_deaths(ledger, simulation.live, simulation.clock.now)[order]
    nodes |= {f"{name}_simulated" if name in nodes else name: column for name, column in newer.items()}
    if simulation.scenario.roles:
        roles = np.array(simulation.cast.names, object)[simulation.cast.role[order]]
        nodes["role_given" if "role" in nodes else "role"] = roles
    nodes |= {
        f"{name}_simulated" if name in nodes else name: column for name, column in verdict.errors.items()
    }
    *fixed, observed, _ = zip(*verdict.history, strict=True)
    history = dict(zip(Sample._fields[:-2], map(np.array, fixed), strict=True))
    for name in dict.fromkeys(name for sample in observed for name in sample):
        _add(history, name, np.array([sample.get(name, math.nan) for sample in observed]))
    verdict.tolerances = tolerances(simulation, verdict)
    history["tolerance_simulated" if "tolerance" in history else "tolerance"] = np.array(verdict.tolerances)
    lines = simulation.journal.lines
    log = {
        "time": np.array([time for time, _, _ in lines]),
        "id": ids[network.row[[node for _, node, _ in lines]]],
        "text": np.array([text for _, _, text in lines], object),
    }
    summary = _summary(simulation, verdict, counts, joules, duty_cycle[uptime > 0])
    return Results(summary, nodes, history, log, simulation.live, reports, counts, verdict.score)


def applied_tolerance(history: Table) -> Array:
    """A behaviour that observes a `tolerance` of its own keeps that name."""
    return history.get("tolerance_simulated", history["tolerance"])


def _add(table: Table, name: str, values: Array) -> None:
    """A vector or matrix gets a column for each entry: name_0, name_1, or name_0_0 and so on."""
    for entry in np.ndindex(values.shape[1:]):
        column = "_".join([name, *map(str, entry)])
        if column in table:
            raise PluginError(f"two results would share the column {column}. Rename one.")
        table[column] = values[:, *entry]


def _given(simulation: Simulation) -> dict[str, Any]:
    scenario, phases, diameter = simulation.scenario, simulation.phases, simulation.kernel.world.diameter
    given: dict[str, Any] = {}
    if not scenario.beacons.discover:
        given["neighbours"] = "each node's own list" + ", at the start" * scenario.changing
    if simulation.network.one_way:
        given["listeners"] = "how many nodes take each one's frames"
    if {state.BY_ROUNDS, state.BY_PROTOCOL} & phases.stops:
        given["diameter_bound"] = diameter if len(diameter) > 1 else diameter[0]
    if state.BY_ORACLE in phases.stops:
        given["oracle"] = "the moment all nodes are within the tolerance"
    period = max(phases.longest_period, simulation.tracks.longest_period)
    if period > scenario.consensus.period_seconds:
        given["longest_period"] = period
    if phases.chosen:
        given["protocol"] = [protocol.model_dump() for protocol in phases.chosen.values()]
    if any("ids" in protocol.assumes for protocol in phases.protocols.values()):
        given["ids"] = "drawn at random by each node"
    if scenario.roles:
        given["role"] = "each node's own"
    if phases.sinks:
        given["sinks"] = [simulation.network.id_of[node] for node in sorted(phases.sinks)]
        given["links"] = "each neighbour's address, the quality of its link, and whether it takes part"
    if simulation.knowledge.positions_read:
        given["position"] = "each node's own"
    return given | scenario.radio.given(simulation.network) | dict(simulation.setup.given)


def _summary(
    simulation: Simulation, verdict: Verdict, counts: Table, joules: Table, duty_cycles: Array
) -> dict[str, Any]:
    live, status = simulation.live, simulation.kernel.status
    radio, watts = simulation.scenario.radio, simulation.ledger.watts
    joining = {"joining_joules": radio.joining * (watts.listening + watts.base)} if radio.joining else {}
    waiting = np.count_nonzero(np.isnan(simulation.crew.finished_at) & live.up)
    summary = {
        "format_version": FORMAT_VERSION,
        "status": verdict.status,
        **({"reason": verdict.reason} if verdict.reason else {}),
        **({"waiting": waiting} if waiting and not simulation.clock.expired else {}),
        "nodes": simulation.network.size,
        "groups": list(map(len, live.groups)),
        "mean_degree": np.count_nonzero(live.usable) / max(int(live.up.sum()), 1),
        "sim_time": simulation.clock.now,
        "transmissions": status.transmissions,
        "receptions": status.receptions,
        "drops": {cause: counts[cause].sum() for cause in CAUSES},
        "in_flight": counts["in_flight"].sum(),
        "bytes": status.bytes,
        "radio": radio.totals(simulation.kernel.world) | joining,
        "joules": {name: values.sum() for name, values in joules.items()}
        | {"worst_node": joules["total"].max()},
        "duty_cycle": duty_cycles.mean() if len(duty_cycles) else math.nan,
        "lifetime": lifetime(simulation.ledger, live, simulation.clock.now),
        "given": _given(simulation),
        "metrics": verdict.metrics,
    }
    return _as_json(summary)


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_json(item) for item in (value if isinstance(value, list | tuple) else sorted(value))]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else type(value).__name__
