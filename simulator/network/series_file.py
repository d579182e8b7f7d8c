"""A table of readings with times, long or wide, as a series."""

import logging
import math
import re
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from simulator.base import memory
from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey
from simulator.base.settings import Column, Duration, duration_or
from simulator.network.network import Network
from simulator.network.readings import DataFile, count_rows, match, of_kept_nodes, owners_of_columns
from simulator.network.series import Recorded
from simulator.tables.keys import Wanted

if TYPE_CHECKING:
    from simulator.tables.table import Table

log = logging.getLogger("motesim")
SILENCE = 10  # of a node's usual intervals, after which `hold: auto` takes it for a gap
LONGEST = 1e12  # seconds
LARGEST = 1e100  # of a reading, whose square must not overflow
_HOLD = duration_or("auto", "next")
_STAMP = re.compile(r"\d:\d\d|\d[-/.]\d+[-/.]\d")
_TIME_HEADING = re.compile(r"(?i)time|date|when|epoch|stamp|^(t|ts|day|hour)$")


class SeriesFile(DataFile):
    """A table of readings. To be tracked it has times: a row for each node and time, or a column a node."""

    time: Column | list[Column] | None = Field(
        None,
        description="For `track`: seconds or timestamps, or a date and a time. Default: a column `time`.",
    )
    columns: Literal["all"] | Annotated[list[Column], Field(min_length=1)] | None = Field(
        None, description="For `track`: a column for each node, headed by its id. `all` is all but the time."
    )
    interval: Duration | None = Field(
        None, gt=0, description="For `track`: the time from one reading to the next, if no column has times."
    )
    hold: Annotated[Literal["auto", "next"] | float, _HOLD[0], _HOLD[1]] = Field(
        "auto",
        description="For `track`: the longest that a reading lasts, or `next`. `auto` is `next`, but ends a "
        f"reading after {SILENCE} of its node's usual intervals if other nodes go on.",
    )

    @property
    def timed_keys(self) -> list[str]:
        """The keys that were set, of those that only a series has."""
        fields = SeriesFile.model_fields
        return [
            key
            for key in ("time", "columns", "interval", "hold")
            if getattr(self, key) != fields[key].default
        ]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.time is not None and self.interval:
            raise BadKey("interval", "is for a table without times. Remove it, or `time`.")
        if self.columns and (self.id is not None or self.value != "value"):
            key = "value" if self.id is None else "id"
            raise BadKey(key, "is for a table with a row for each node and time. Remove it, or `columns`.")
        return self


class _Rows(NamedTuple):
    owners: Indices  # into the network's `all_ids`
    times: Floats
    values: Floats  # [row, column]
    table: "Table"  # whose rows these go through, once or for each column


def read_series(data: SeriesFile, network: Network, beside: Wanted | None = None) -> Recorded:
    """With `beside`, a node may have several rows at a time: a reading is [row, those columns + value]."""
    if data.columns and beside:
        raise BadKey("columns", f"leaves no place for `{next(iter(beside))}`. Use `id`, `time` and `value`.")
    found = _wide(data, network) if data.columns else _long(data, network, beside or {})
    for row in np.flatnonzero((np.abs(found.values) > LARGEST).any(axis=1))[:1].tolist():
        found.table.fail("file", row % len(found.table), f"the limit is {LARGEST:g}. Use a larger unit.")
    found.values[np.isnan(found.values).any(axis=1)] = math.nan
    nodes, rows = of_kept_nodes(data, found.owners, np.arange(len(found.owners))[:, None] * 1.0, network)
    rows = rows[:, 0].astype(int)
    times = np.round(found.times[rows] - found.times.min(), 9)
    order = np.lexsort((*found.values[rows].T[::-1], times, nodes))
    nodes, times, rows = nodes[order], times[order], rows[order]
    values = found.values[rows]
    if np.isnan(values).all():
        raise BadKey("file", f"{data.file.name} gives no node of the network a reading")
    new = np.append(True, (np.diff(nodes) != 0) | (np.diff(times) != 0))
    if beside is None:
        _refuse_rivals(found.table, rows, values, new, network.ids, nodes)
        values = values[new] if isinstance(data.value, list) else values[new, 0]
    else:
        values = _side_by_side(values, new)
    return _with_silences(data, network.size, nodes[new], times[new], values)


def _wide(data: SeriesFile, network: Network) -> _Rows:
    assert data.columns
    every = data.columns == "all"
    wanted = {} if every else {f"columns.{index}": column for index, column in enumerate(data.columns)}
    table = _timed(data, data.read_table({"time": data.time, **wanted}, others="columns" if every else None))
    times = (count_rows(table) - 1) * data.interval if data.interval else table.times("time")
    records = {key: table.readings(key, may_be_empty=True) for key in table.columns if key != "time"}
    keys, owners = owners_of_columns(table, records, network, every)
    dated = ~np.isnan(times)
    values = np.concatenate([records[key][dated] for key in keys])[:, None]
    table = table.without(~dated, "no time")
    return _Rows(np.repeat(owners, len(table)), np.tile(times[dated], len(keys)), values, table)


def _long(data: SeriesFile, network: Network, beside: Wanted) -> _Rows:
    columns = {**beside, **data.value_columns()}
    try:
        table = data.read_table({"id": data.id, "time": data.time, **columns})
    except BadKey as error:
        if error.key == ("value",) and data.value == "value" and not beside:
            raise BadKey("value", f"{error.problem} For a column for each node, set `columns`.") from None
        raise
    if "id" not in _timed(data, table).columns:
        raise BadKey("id", "name the column of node ids. For a column for each node, set `columns`.")
    values = np.column_stack([table.readings(key) for key in columns])
    times = np.zeros(len(table)) if data.interval else table.times("time")
    dated = ~np.isnan(times)
    table, times, values = table.without(~dated, "no time"), times[dated], values[dated]
    names, labels = table.labels("id")
    if data.interval:
        order = np.argsort(labels, kind="stable")
        times[order] = (np.arange(len(order)) - labels[order].searchsorted(labels[order])) * data.interval
    nodes = match(names, network, lambda at, why: table.fail("id", int(np.argmax(labels == at)), why))
    return _Rows(nodes[labels], times, values, table)


def _timed(data: SeriesFile, table: "Table") -> "Table":
    if data.interval and "time" in table.columns:
        raise BadKey(
            "interval", f"{data.file.name} has a column `time`, which gives the times. Remove this key."
        )
    if not data.interval and "time" not in table.columns:
        raise BadKey("time", "name the column of times, or give the `interval` from one reading to the next")
    return table


def _refuse_rivals(
    table: "Table", rows: Indices, values: Floats, new: Indices, ids: list[str], nodes: Indices
) -> None:
    """A logger may write a row twice, which does no harm. Blank rows are sorted last, and give way."""
    for at in np.flatnonzero(~new[1:] & (np.abs(np.diff(values, axis=0)) > 0).any(axis=1))[:1].tolist():
        first, second = sorted(rows[at : at + 2] % len(table))
        problem = f"node {ids[nodes[at]]!r} has another reading for this time, on line {table.lines[first]}"
        table.fail("time", second, f"{problem}. Give finer times, or leave one line out with `skip`.")


def _side_by_side(values: Floats, new: Indices) -> Floats:
    """The rows of one node and time as one reading, padded with NaN."""
    reading = np.cumsum(new) - 1
    place = np.arange(len(new)) - np.flatnonzero(new)[reading]
    shape = int(reading[-1]) + 1, int(place.max()) + 1, values.shape[1]
    memory.require(8 * math.prod(shape), "file", f"A node has {shape[1]:,} rows at one time; check `time`")
    readings = np.full(shape, math.nan)
    readings[reading, place] = values
    return readings


def _with_silences(data: SeriesFile, size: int, nodes: Indices, times: Floats, values: Floats) -> Recorded:
    """Adds a gap wherever a reading has been held for too long."""
    times, follows = times - times.min(), np.append(np.diff(nodes) == 0, False)
    steps, last = np.append(np.diff(times), 0), times.max()
    if not (follows.any() or data.interval):
        raise BadKey(
            "time", f"no node has readings at two times in {data.file.name}. Check it, or remove `track`."
        )
    interval = data.interval or _lower_median(steps[follows])
    if last + interval > LONGEST:
        raise BadKey(
            "time", f"the readings span {last:.3g} s, and the limit is {LONGEST:g}. Times must be seconds."
        )
    following = np.where(follows, times + steps, last + interval)
    expiry = times + (math.inf if isinstance(data.hold, str) else data.hold)
    if data.hold == "auto":
        own = np.split(steps, nodes.searchsorted(np.arange(1, size)))
        usual = np.array(
            [max(_lower_median(each[:-1]), interval) if len(each) > 1 else math.inf for each in own]
        )
        expiry, distinct = times + SILENCE * usual[nodes], np.unique(times)
        # The others must go on for long, since they too may stop a little later, or resume a little sooner.
        rows_between = distinct.searchsorted(following - interval) - distinct.searchsorted(expiry)
        expiry[rows_between <= 0] = math.inf
    ended = np.flatnonzero((expiry < following) & (expiry <= last)) + 1
    nodes, times = np.insert(nodes, ended, nodes[ended - 1]), np.insert(times, ended, expiry[ended - 1])
    return Recorded(size, nodes, times, np.insert(values, ended, math.nan, axis=0), interval)


def _lower_median(values: Floats) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def warn_if_pooled(data: SeriesFile, used: Wanted, nodes: Indices) -> None:
    """For a table that is read as one moment, in which the columns that are not `used` may hold times."""
    if len(np.unique(nodes)) == len(nodes):
        return
    table = data.read_table({"id": data.id, **used}, others="unused")
    times = [
        table.heading(key)
        for key, cells in table.cells.items()
        if key.startswith("unused.")
        and (_TIME_HEADING.search(table.heading(key)) or _STAMP.search(str(cells[0].as_py())))
    ]
    if times or len(used) == 1:  # with the value alone, nothing but time can tell a node's rows apart
        log.warning(
            "%s: nodes have several readings%s, and these are pooled as if taken at one moment. To follow "
            "them through time, set `track: true`.",
            data.file.name,
            f" beside the column {times[0]!r}" if times else "",
        )
