"""Streams the recorder's rows to Parquet, one row group at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from simulator.base.arrays import NONE, Array
from simulator.base.events import CAUSES, EVENTS
from simulator.base.formats import FORMAT_VERSION
from simulator.engine.remarks import Remark
from simulator.engine.state import TRACE
from simulator.network.network import Network
from simulator.output.arrow import numbers, texts
from simulator.radios.slotting import SLOT
from simulator.scenario.model import Scenario
from simulator.scenario.trace_keys import TraceKeys
from simulator.simulation.recorder import Write
from simulator.trace.query import WITH_STATISTICS

_COLUMNS = ("time", "event", "message", "source", "target", "cause", "bytes", "phase", "latency", "slice")
_ALWAYS_FILLED = ("time", "event", "source")
BLOCK = 4096  # rows
OPTIONS: dict[str, Any] = {
    "use_dictionary": ["event", "source", "target", "cause", "bytes", "phase", "slice"],
    "column_encoding": {"message": "DELTA_BINARY_PACKED"},
    "compression": {"text": "zstd", "values.list.element": "zstd"},
    "write_statistics": list(WITH_STATISTICS),
    "store_schema": False,  # so that readers see plain text in place of dictionary codes
}


@contextmanager
def trace_writer(path: Path, network: Network, scenario: Scenario) -> Iterator[Write]:
    keys, radio = scenario.trace or TraceKeys(), scenario.radio
    ids = network.id_of
    words = {"event": texts(EVENTS), "cause": texts(CAUSES), "source": texts(ids)}
    words["target"], followed = words["source"], np.r_[np.isin(ids, keys.nodes) if keys.nodes else [], False]

    room: dict[str, Array] = {}

    def column(name: str, values: Array) -> Any:
        if name in _ALWAYS_FILLED:
            array = numbers(values, np.ones(0, bool))  # no cell to test
        else:
            array = numbers(values, None if values.dtype.kind == "f" else values != NONE)
        return _coded(array, words[name], values) if name in words else array

    def table(rows: Array, values: Array, remarks: list[Remark]) -> Any:
        rows, text = _merged(rows, remarks)
        columns = {name: column(name, cells) for name, cells in _transposed(rows, room).items()}
        columns |= {name: column(name, _radio_column(rows, name)) for name in radio.trace_columns}
        columns["text"] = text
        if keys.payloads or keys.estimates:
            offsets, empty = np.r_[0, np.cumsum(rows["values"])].astype(np.int32), rows["values"] == 0
            columns["values"] = pa.ListArray.from_arrays(
                numbers(offsets), numbers(values), mask=pa.array(empty)
            )
        return pa.table(columns).filter(_kept(rows, keys, followed)) if keys.limited else pa.table(columns)

    with parquet.ParquetWriter(path, table(np.zeros(0, TRACE), np.zeros(0), []).schema, **OPTIONS) as file:
        about = {
            "format_version": FORMAT_VERSION,
            "trace": keys.model_dump(),
            "ids": network.size if network.ids == list(map(str, range(network.size))) else network.ids,
            "radio": {"shares_medium": radio.shares_medium, "acks": getattr(radio, "acks", radio.sleeps)},
        }
        file.add_key_value_metadata({f"motesim.{name}": json.dumps(value) for name, value in about.items()})

        def write(rows: Array, values: Array, remarks: list[Remark]) -> None:
            if len(kept := table(rows, values, remarks)):
                file.write_table(kept)

        yield write


def _radio_column(rows: Array, name: str) -> Array:
    if name == "slot":
        return np.where(rows["channel"] == NONE, NONE, rows["time"] // SLOT).astype(np.int64)
    return np.ascontiguousarray(rows[name])


def _transposed(rows: Array, room: dict[str, Array]) -> dict[str, Array]:
    """A block at a time, which then stays in the processor's cache for all its columns."""
    if not room or len(room["time"]) < len(rows):  # kept between calls, since fresh memory is slow to touch
        room |= {name: np.empty(2 * len(rows), rows.dtype[name]) for name in _COLUMNS}
    pairs = [(room[name][: len(rows)], rows[name]) for name in _COLUMNS]
    for start in range(0, len(rows), BLOCK):
        for column, field in pairs:
            column[start : start + BLOCK] = field[start : start + BLOCK]
    return {name: column for name, (column, _) in zip(_COLUMNS, pairs, strict=True)}


def _coded(codes: Any, words: Any, values: Array) -> Any:
    """Each row group stores the whole dictionary, so that of a large network is cut to what occurs."""
    if len(words) > len(values) // 8:
        used, places = np.unique(np.maximum(values, 0), return_inverse=True)
        codes, words = numbers(places.astype(values.dtype), values != NONE), words.take(numbers(used))
    return pa.DictionaryArray.from_arrays(codes, words, safe=False)


@lru_cache(maxsize=1)  # full buffers are nearly always equally long
def _no_text(count: int) -> Any:
    return pa.nulls(count, pa.large_string())


def _merged(rows: Array, remarks: list[Remark]) -> tuple[Array, Any]:
    """The rows with the remarks in their places, and the column of text."""
    if not remarks:
        return rows, _no_text(len(rows))
    place, time, event, node, phase = (np.array(field) for field in list(zip(*remarks, strict=True))[:-1])
    own = event != NONE
    added = np.zeros(len(remarks), TRACE)
    for name in ("message", "bytes", "target", "slice", "cause", "channel", "strobes", "fragment"):
        added[name] = NONE
    added["time"], added["event"], added["source"], added["phase"], added["latency"] = (
        time,
        event,
        node,
        phase,
        np.nan,
    )
    rows = np.insert(rows, place[own], added[own])
    which = np.full(len(rows), NONE)
    which[place + np.cumsum(own) - own] = np.arange(len(remarks))
    return rows, texts([remark.text for remark in remarks]).take(numbers(which, which != NONE))


def _kept(rows: Array, keys: TraceKeys, followed: Array) -> Array:
    kept = (rows["time"] >= (keys.since or 0.0)) & (
        rows["time"] <= (np.inf if keys.until is None else keys.until)
    )
    if keys.nodes:
        kept &= (followed[rows["source"]] + followed[rows["target"]]) > 0
    if keys.events:
        kept &= np.isin(rows["event"], [EVENTS.index(name) for name in keys.events])
    return kept
