"""Readings from a table, matched to the nodes."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NoReturn

import numpy as np
from pydantic import Field

from simulator.base.arrays import Array, Floats, Indices
from simulator.base.errors import BadKey, listed
from simulator.base.settings import Column
from simulator.network.network import Network
from simulator.tables import understood
from simulator.tables.keys import TableFile, Wanted

if TYPE_CHECKING:
    from simulator.tables.table import Table

log = logging.getLogger("motesim")


class DataFile(TableFile):
    """A table with one row for each node that has a reading."""

    id: Column | None = Field(
        None, description="The node ids. Default: a column `id`, else rows match by order."
    )
    value: Column | list[Column] = Field("value", description="The reading; several columns make a vector.")

    def value_columns(self) -> dict[str, int | str]:
        if not isinstance(self.value, list):
            return {"value": self.value}
        if not self.value:
            raise BadKey("value", "name at least one column")
        return {f"value.{index}": column for index, column in enumerate(self.value)}


def read_readings(data: DataFile, network: Network) -> Floats:
    """A row for each node, NaN where it has no reading."""
    nodes, values = read_rows(data, data.value_columns(), network, unique=True)
    readings = np.full((network.size, values.shape[1]), np.nan)
    readings[nodes] = values
    return readings if isinstance(data.value, list) else readings[:, 0]


def read_rows(data: DataFile, columns: Wanted, network: Network, unique: bool) -> tuple[Indices, Floats]:
    """The node and the numbers of each complete row. The key `time` may hold timestamps."""
    table = data.read_table({"id": data.id, **columns})
    values = np.column_stack([table.times(key) if key == "time" else table.readings(key) for key in columns])
    complete = ~np.isnan(values).any(axis=1)
    table = table.without(~complete, "no complete reading")
    if "id" in table.columns:
        names, labels = table.labels("id", unique)
        nodes = match(
            names, network, lambda at, problem: table.fail("id", int(np.argmax(labels == at)), problem)
        )
        owners = nodes[labels]
    else:
        owners = _in_order(table, complete, network)
    return of_kept_nodes(data, owners, values[complete], network)


def read_columns(
    data: TableFile,
    columns: Sequence[int | str] | Literal["all"],
    time: int | str | Sequence[int | str] | None,
    network: Network,
) -> tuple[Indices, Floats]:
    """Each column is one node's record, and its header the node's id. Without times, rows count from 1."""
    every = columns == "all"
    wanted = {} if every else {f"columns.{index}": column for index, column in enumerate(columns)}
    table = data.read_table({"time": time, **wanted}, others="columns" if every else None)
    times = table.times("time") if "time" in table.columns else count_rows(table)
    records = {key: table.readings(key, may_be_empty=every) for key in table.columns if key != "time"}
    keys, owners = owners_of_columns(table, records, network, every)
    table.without(np.isnan(times), "no time")
    values = np.column_stack([np.tile(times, len(keys)), np.concatenate([records[key] for key in keys])])
    return of_kept_nodes(data, np.repeat(owners, len(times)), values, network)


def owners_of_columns(
    table: "Table", records: dict[str, Floats], network: Network, every: bool
) -> tuple[list[str], Indices]:
    """The keys of the records that are not empty, and the node that heads each."""
    keys = [key for key, record in records.items() if not np.isnan(record).all()]
    if not keys:
        raise BadKey("columns", f"{table.path.name} has no column of readings")
    ids = [table.heading(key) for key in keys]

    def fail(index: int, problem: str) -> NoReturn:
        raise BadKey("columns" if every else keys[index], problem)

    first: dict[str, int] = {}
    for index in (index for index, name in enumerate(ids) if first.setdefault(name, index) != index):
        fail(index, f"{ids[index]!r} is listed twice. Remove one.")
    return keys, match(ids, network, fail)


def count_rows(table: "Table") -> Floats:
    steps = np.diff(table.lines - np.searchsorted(np.unique(table.source.skip), table.lines))
    for row in np.flatnonzero(steps != steps.min(initial=2))[:1].tolist():
        table.fail(
            "time", row + 1, "the empty row above may be a gap. Fill it with NA, or list it under `skip`."
        )
    return np.arange(1.0, len(table) + 1)


def of_kept_nodes(
    data: TableFile, owners: Indices, values: Floats, network: Network
) -> tuple[Indices, Floats]:
    place = np.full(len(network.all_ids) + 1, -1)
    place[network.kept] = np.arange(network.size)
    nodes, complete = place[owners], ~np.isnan(values).any(axis=1)
    used = complete & (nodes >= 0)
    if not used.any():
        raise BadKey("file", f"{data.file.name} gives no node of the network a reading")
    if outside := np.count_nonzero(complete & ~used & (owners >= 0)):
        log.warning("%s: %d readings belong to nodes outside the largest group", data.file.name, outside)
    if skipped := np.count_nonzero(complete & (owners < 0)):
        log.warning(
            "%s: %d readings belong to nodes that the network's table skipped", data.file.name, skipped
        )
    holders = understood.counted(len(np.flatnonzero(np.bincount(nodes[used]))), "node")
    understood.tell(f"readings: {np.count_nonzero(used):,}, at {holders} of {network.size:,}")
    return nodes[used], values[used]


def _in_order(table: "Table", complete: Array, network: Network) -> Indices:
    """The node of each complete row. The others keep their places, as do nodes that had no position."""
    unplaced = [row for row in network.left_out.values() if row >= 0]
    nodes, rows = len(network.all_ids) + len(unplaced), np.flatnonzero(complete)
    for row in np.flatnonzero(rows >= nodes)[:1].tolist():
        table.fail(
            "file", row, f"{rows[-1] + 1} rows for {nodes} nodes. Enlarge the network, or name the ids."
        )
    if len(complete) < nodes:
        log.warning(
            "%s has %d rows for %d nodes, so the last nodes relay", table.path.name, len(complete), nodes
        )
    return np.where(np.isin(rows, unplaced), -1, rows - np.searchsorted(unplaced, rows))


def match(ids: list[str], network: Network, fail: Callable[[int, str], NoReturn]) -> Indices:
    """The node of each of these different ids, as an index into `network.all_ids`, or -1 if it was left out.

    Generated nodes may take these ids.
    """
    nodes, known = len(network.all_ids), {*network.all_ids, *network.left_out}
    if strangers := [name for name in ids if name not in known]:
        if not network.generated:
            hint = f"The network's ids are {listed(map(repr, network.all_ids))}."
            fail(ids.index(strangers[0]), f"no node is called {listed(map(repr, strangers))}. {hint}")
        if len(ids) > nodes:
            fail(nodes, f"{len(ids)} ids for {nodes} nodes. Enlarge the network.")
        network.rename(list(dict.fromkeys([*ids, *network.all_ids]))[:nodes])
    index = {name: node for node, name in enumerate(network.all_ids)}
    return np.array([index.get(name, -1) for name in ids], int)
