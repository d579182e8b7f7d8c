"""Readings from a table, matched to the nodes."""

import logging
from collections.abc import Callable
from typing import NoReturn

import numpy as np
from pydantic import Field

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, listed
from simulator.base.settings import Column
from simulator.network.network import Network
from simulator.tables.table import Table, TableFile, Wanted, read_table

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
    table = read_table(data, {"id": data.id, **columns})
    values = np.column_stack([table.times(key) if key == "time" else table.numbers(key) for key in columns])
    table.notice(
        np.flatnonzero(np.isnan(values).any(axis=1)).tolist(), "no complete reading, so the row is skipped"
    )
    if "id" in table.columns:
        ids = table.ids("id", unique)
        owners = _match(ids, network, lambda row, problem: table.fail("id", row, problem))
    else:
        owners = _in_order(table, len(network.all_ids))
    return _of_kept_nodes(data, np.array(owners), values, network)


def read_columns(
    data: TableFile, columns: list[int | str], time: int | str | None, network: Network
) -> tuple[Indices, Floats]:
    """Each column is one node's record, and its header the node's id. Without times, rows count from 1."""
    wanted = {f"columns.{index}": column for index, column in enumerate(columns)}
    table = read_table(data, {"time": time, **wanted})
    if "time" in table.columns:
        times = table.times("time")
    else:
        times, steps = np.arange(1.0, len(table.rows) + 1), np.diff(table.lines)
        for row in np.flatnonzero(steps != steps.min(initial=2)).tolist():
            table.fail("time", row + 1, "the empty row above may be a gap. Fill it with NA, or remove it.")
    ids = [table.heading(key) for key in wanted]

    def fail(index: int, problem: str) -> NoReturn:
        raise BadKey(f"columns.{index}", problem)

    for index in [index for index, name in enumerate(ids) if name in ids[:index]]:
        fail(index, f"{ids[index]!r} is listed twice. Remove one.")
    values = np.vstack([np.column_stack([times, table.numbers(key)]) for key in wanted])
    return _of_kept_nodes(data, np.repeat(_match(ids, network, fail), len(times)), values, network)


def _of_kept_nodes(
    data: TableFile, owners: Indices, values: Floats, network: Network
) -> tuple[Indices, Floats]:
    place = np.full(len(network.all_ids), -1)
    place[network.kept] = np.arange(network.size)
    nodes, complete = place[owners], ~np.isnan(values).any(axis=1)
    used = complete & (nodes >= 0)
    if not used.any():
        raise BadKey("file", f"{data.file.name} gives no node of the network a reading")
    if left_out := np.count_nonzero(complete & ~used):
        log.warning("%s: %d readings belong to nodes outside the largest group", data.file.name, left_out)
    return nodes[used], values[used]


def _in_order(table: Table, nodes: int) -> list[int]:
    rows = len(table.rows)
    if rows > nodes:
        table.fail("file", nodes, f"{rows} rows for {nodes} nodes. Enlarge the network, or name the ids.")
    if rows < nodes:
        log.warning("%s has %d rows for %d nodes, so the last nodes relay", table.path.name, rows, nodes)
    return list(range(rows))


def _match(ids: list[str], network: Network, fail: Callable[[int, str], NoReturn]) -> list[int]:
    """The node of each id, as an index into `network.all_ids`. Generated nodes may take these ids."""
    nodes, known, theirs = len(network.all_ids), set(network.all_ids), dict.fromkeys(ids)
    if strangers := [name for name in theirs if name not in known]:
        if not network.generated:
            hint = f"The network's ids are {listed(map(repr, network.all_ids))}."
            fail(ids.index(strangers[0]), f"no node is called {listed(map(repr, strangers))}. {hint}")
        if len(theirs) > nodes:
            fail(ids.index(list(theirs)[nodes]), f"{len(theirs)} ids for {nodes} nodes. Enlarge the network.")
        network.rename([*theirs, *(name for name in network.all_ids if name not in theirs)][:nodes])
    index = {name: node for node, name in enumerate(network.all_ids)}
    return [index[name] for name in ids]
