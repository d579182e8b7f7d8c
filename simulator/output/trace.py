"""Streams the loop's trace buffer to Parquet, one row group at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from simulator.engine.state import CAUSES, EVENTS, NONE, TRACE, Array
from simulator.network.network import Network
from simulator.output import folder
from simulator.results import FORMAT_VERSION

_COLUMNS = ("time", "event", "message", "source", "target", "cause", "bytes", "phase")


@contextmanager
def trace_writer(directory: Path, network: Network) -> Iterator[Callable[[Array], None]]:
    ids = pa.array(network.ids, pa.string()).take(network.row)
    words = {"event": pa.array(EVENTS), "cause": pa.array(CAUSES), "source": ids, "target": ids}

    def column(rows: Array, name: str) -> Any:
        values = np.ascontiguousarray(rows[name])
        array = pa.array(values, mask=values == NONE if name in ("target", "cause", "phase") else None)
        return pa.DictionaryArray.from_arrays(array, words[name], safe=False) if name in words else array

    def table(rows: Array) -> Any:
        return pa.table({name: column(rows, name) for name in _COLUMNS})

    schema = table(np.zeros(0, TRACE)).schema
    coded = [*words, "bytes", "phase"]
    # Without Arrow's own schema, readers see plain text in place of dictionary codes.
    with parquet.ParquetWriter(
        directory / folder.TRACE, schema, use_dictionary=coded, store_schema=False
    ) as file:
        file.add_key_value_metadata({"motesim.format_version": str(FORMAT_VERSION)})
        yield lambda rows: file.write_table(table(rows))
