"""Readings from a table, matched to the nodes."""

import logging

import numpy as np
from pydantic import Field

from simulator.errors import BadKey, listed
from simulator.network.layout import Indices
from simulator.network.network import Network
from simulator.protocol import Floats
from simulator.scenario.settings import Column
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
    """The node and the numbers of each complete row. Generated nodes may take the table's ids."""
    table = read_table(data, {"id": data.id, **columns})
    values = np.column_stack([table.numbers(key) for key in columns])
    complete = ~np.isnan(values).any(axis=1)
    table.notice(np.flatnonzero(~complete).tolist(), "no complete reading, so the row is skipped")
    place = np.full(len(network.all_ids), -1)
    place[network.kept] = np.arange(network.size)
    nodes = place[_match(table, network, unique)]
    used = complete & (nodes >= 0)
    if not used.any():
        raise BadKey("file", f"{data.file.name} gives no node of the network a reading")
    if left_out := np.count_nonzero(complete & ~used):
        log.warning("%s: %d readings belong to nodes outside the largest group", data.file.name, left_out)
    return nodes[used], values[used]


def _match(table: Table, network: Network, unique: bool) -> list[int]:
    """The node of each row, as an index into `network.all_ids`."""
    nodes, rows = len(network.all_ids), len(table.rows)
    if "id" not in table.columns:
        if rows > nodes:
            table.fail("file", nodes, f"{rows} rows for {nodes} nodes. Enlarge the network, or name the ids.")
        if rows < nodes:
            log.warning("%s has %d rows for %d nodes, so the last nodes relay", table.path.name, rows, nodes)
        return list(range(rows))
    ids = table.ids("id", unique)
    known, theirs = set(network.all_ids), dict.fromkeys(ids)
    if strangers := [name for name in theirs if name not in known]:
        if not network.generated:
            problem = f"no node is called {listed(map(repr, strangers))}"
            hint = f"The network's ids are {listed(map(repr, network.all_ids))}."
            table.fail("id", ids.index(strangers[0]), f"{problem}. {hint}")
        if len(theirs) > nodes:
            problem = f"{len(theirs)} ids for {nodes} nodes. Enlarge the network, or remove rows."
            table.fail("id", ids.index(list(theirs)[nodes]), problem)
        network.rename([*theirs, *(name for name in network.all_ids if name not in theirs)][:nodes])
    index = {name: node for node, name in enumerate(network.all_ids)}
    return [index[name] for name in ids]
