"""Readings from a table, matched to the nodes."""

import logging

import numpy as np
from pydantic import Field

from simulator.errors import BadKey, listed
from simulator.network.network import Network
from simulator.protocol import Floats
from simulator.scenario.settings import Column
from simulator.tables.table import Table, TableFile, read_table

log = logging.getLogger("motesim")


class DataFile(TableFile):
    """A table with one row for each node that has a reading."""

    id: Column | None = Field(
        None, description="The node ids. Default: a column `id`, else rows match by order."
    )
    value: Column | list[Column] = Field("value", description="The reading; several columns make a vector.")


def read_readings(data: DataFile, network: Network) -> Floats:
    """A row for each node, NaN where it has no reading. Generated nodes may take the table's ids."""
    if isinstance(data.value, list):
        columns = {f"value.{index}": column for index, column in enumerate(data.value)}
    else:
        columns = {"value": data.value}
    if not columns:
        raise BadKey("value", "name at least one column")
    table = read_table(data, {"id": data.id, **columns})
    values = np.column_stack([table.numbers(key) for key in columns])
    missing = np.isnan(values).any(axis=1)
    table.notice(np.flatnonzero(missing).tolist(), "no complete reading, so the node relays")
    values[missing] = np.nan
    readings = np.full((len(network.all_ids), len(columns)), np.nan)
    readings[_match(table, network)] = values
    kept = readings[network.kept]
    present = np.count_nonzero(~np.isnan(kept[:, 0]))
    if present == 0:
        raise BadKey("file", f"{data.file.name} gives no node of the network a reading")
    if left_out := np.count_nonzero(~missing) - present:
        log.warning("%s: %d readings belong to nodes outside the largest group", data.file.name, left_out)
    return kept if isinstance(data.value, list) else kept[:, 0]


def _match(table: Table, network: Network) -> list[int]:
    """The node of each row, as an index into `network.all_ids`."""
    nodes, rows = len(network.all_ids), len(table.rows)
    if rows > nodes and ("id" not in table.columns or network.generated):
        table.fail("file", nodes, f"{rows} rows for {nodes} nodes. Enlarge the network, or remove rows.")
    if "id" not in table.columns:
        if rows < nodes:
            log.warning("%s has %d rows for %d nodes, so the last nodes relay", table.path.name, rows, nodes)
        return list(range(rows))
    ids = table.ids("id", unique=True)
    index = {name: node for node, name in enumerate(network.all_ids)}
    strangers = [row for row, name in enumerate(ids) if name not in index]
    if not strangers:
        return [index[name] for name in ids]
    if not network.generated:
        problem = f"no node is called {listed(repr(ids[row]) for row in strangers)}"
        table.fail("id", strangers[0], f"{problem}. The network's ids are {listed(map(repr, index))}.")
    taken = set(ids)
    network.rename([*ids, *(name for name in network.all_ids if name not in taken)][:nodes])
    return list(range(rows))
