"""A trace's totals for each link and each node, in memory that grows with the links and not the events."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simulator.base.events import CAUSES
from simulator.trace.query import CODED

if TYPE_CHECKING:
    from simulator.trace.query import Trace

Table = dict[str, NDArray[Any]]
_FIRST = [([], "count_all"), ("bytes", "sum"), ("latency", "sum"), ("latency", "max")]
_TOTALS = {"count_all": "sum", "bytes_sum": "sum", "latency_sum": "sum", "latency_max": "max"}
_SCHEMA = pa.schema(
    dict.fromkeys(CODED, pa.string())
    | dict(zip(_TOTALS, (pa.int64(), pa.int64(), pa.float64(), pa.float64()), strict=True))
)


def _merged(parts: list[Any]) -> Any:
    merged = pa.concat_tables(parts).group_by(CODED, use_threads=False).aggregate(list(_TOTALS.items()))
    return merged.select([*CODED, *map("_".join, _TOTALS.items())]).rename_columns(_SCHEMA.names)


def _totals(trace: "Trace") -> Table:
    """A row for each kind of event, cause and pair of nodes. Nodes are places in `trace.ids`, or -1."""
    parts = [_SCHEMA.empty_table()]
    for batch in trace.where(event=["send", "receive", "drop"]).batches([*CODED, "bytes", "latency"]):
        totals = batch.unify_dictionaries().group_by(CODED, use_threads=False).aggregate(_FIRST)
        parts.append(totals.select(_SCHEMA.names).cast(_SCHEMA))
        if sum(map(len, parts[1:])) > len(parts[0]) + 100_000:
            parts = [_merged(parts)]
    whole, place = _merged(parts), {None: -1} | {name: place for place, name in enumerate(trace.ids)}
    table = {name: whole[name].to_numpy() for name in whole.column_names}
    return table | {end: np.array([place[name] for name in table[end]], int) for end in ("source", "target")}


def _fates(totals: Table, owner: NDArray[Any], count: int, delivered: str) -> Table:
    """What became of the copies, for each of `count` owners."""

    def total(column: str, rows: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(owner[rows], totals[column][rows], count)

    arrived = totals["event"] == "receive"
    drops = {cause: total("count_all", totals["cause"] == cause).astype(int) for cause in CAUSES}
    received, longest = total("count_all", arrived).astype(int), np.full(count, np.nan)
    copies = received + sum(drops.values())
    np.fmax.at(longest, owner[arrived], totals["latency_max"][arrived])
    with np.errstate(invalid="ignore"):
        rates = {
            "delivery_ratio": received / copies,
            "latency_mean": total("latency_sum", arrived) / received,
        }
    fates = {"copies": copies, delivered: received, **rates, "latency_max": longest}
    fates[f"bytes_{delivered}"] = total("bytes_sum", arrived).astype(int)
    return fates | {cause: counts for cause, counts in drops.items() if counts.any()}


def by_link(trace: "Trace") -> Table:
    totals, ids = _totals(trace), np.array(trace.ids, object)
    totals = {name: column[totals["event"] != "send"] for name, column in totals.items()}
    links, owner = np.unique(totals["source"] * len(ids) + totals["target"], return_inverse=True)
    return {"source": ids[links // len(ids)], "target": ids[links % len(ids)]} | _fates(
        totals, owner, len(links), "received"
    )


def by_node(trace: "Trace") -> Table:
    totals, ids = _totals(trace), np.array(trace.ids, object)

    def total(end: str, event: str, column: str) -> NDArray[Any]:
        rows = totals["event"] == event
        return np.bincount(totals[end][rows], totals[column][rows], len(ids)).astype(int)

    table = {
        "id": ids,
        "sent": total("source", "send", "count_all"),
        "bytes": total("source", "send", "bytes_sum"),
    }
    table |= {"received": total("target", "receive", "count_all")} | _fates(
        totals, totals["source"], len(ids), "delivered"
    )
    # The others' events were seen only in part.
    shown = (
        [name in chosen for name in ids]
        if (chosen := trace.chosen("source") or trace.recorded.nodes)
        else slice(None)
    )
    return {name: column[shown] for name, column in table.items()}
