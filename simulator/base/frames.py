"""Tables in memory as Parquet files, which keep names, types and every bit of a number."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simulator.base import scratch


def is_frame(value: Any) -> bool:
    """Of pandas, or of any library that speaks Arrow."""
    pandas = sys.modules.get("pandas")
    return hasattr(value, "__arrow_c_stream__") or (
        pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)
    )


def is_table(value: Any) -> bool:
    return is_frame(value) or isinstance(value, np.ndarray | Mapping | list | tuple)


def is_columns(block: Mapping[Any, Any]) -> bool:
    """And not keys that lack their `file`, as {value: [2, 3]} would be."""
    columns = list(block.values())
    if "file" in block or not columns or not all(is_table(c) or isinstance(c, range) for c in columns):
        return False
    could_name_columns = all(
        isinstance(column, list) and all(isinstance(cell, int | str) for cell in column) for column in columns
    )
    return "id" in block or not could_name_columns


def as_block(table: Any) -> dict[str, Any]:
    """The keys of a table of readings. The rows of an array are vectors."""
    block: dict[str, Any] = {"file": as_file(table)}
    if not (is_frame(table) or isinstance(table, Mapping)) and np.ndim(table) == 2:
        block["value"] = list(range(1, np.shape(table)[1] + 1))
    return block


def as_file(table: Any, names: Sequence[str] = (), ids: bool = True) -> str:
    """`names` head the columns of an array; with `ids`, rows belong to nodes. Raises ValueError if unfit."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        columns = _columns(table, names, ids)
        if not columns:
            raise ValueError("it has no columns")
        arrow = pa.table([_as_arrow(column) for _, column in columns], [str(name) for name, _ in columns])
        parquet.write_table(arrow, sink := pa.BufferOutputStream())
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise ValueError(f"this {type(table).__name__} cannot be read as a table: {error}") from None
    return scratch.write("table", ".parquet", sink.getvalue().to_pybytes())


def _columns(table: Any, names: Sequence[str], ids: bool) -> list[tuple[Any, Any]]:
    import pyarrow as pa

    if isinstance(table, Mapping):
        return list(table.items())
    if hasattr(table, "iloc"):
        return _with_index(table, ids)
    if is_frame(table):
        whole = pa.chunked_array(table)
        if not pa.types.is_struct(whole.type):
            return [("value", whole)]
        return list(zip([field.name for field in whole.type], whole.flatten(), strict=True))
    array = table if np.ma.isMaskedArray(table) else np.asarray(table)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim not in (1, 2):
        raise ValueError(f"it needs one or two dimensions, and has the shape {array.shape}")
    if array.ndim == 1:
        return [("value", array)]
    return [(names[at] if at < len(names) else at, column) for at, column in enumerate(array.T)]


def _with_index(table: Any, ids: bool) -> list[tuple[Any, Any]]:
    """Named labels of rows are columns. Any labels are the ids or times too, unless they count the rows."""
    index, columns = table.index, [("value", table)] if table.ndim == 1 else list(table.items())
    if table.ndim == 1 and isinstance(table.name, str) and table.name.lower() not in ("value", "id", "time"):
        columns.append((table.name, table))
    headings = [heading for heading, _ in columns]
    if len(index) == len(headings) and list(index) == headings:  # a square table with labels
        return [("id", index), *columns]
    named = [name for name in index.names if name is not None and name not in headings]
    columns = [(name, index.get_level_values(name)) for name in named] + columns
    role = "time" if index.dtype.kind in "mM" else "id"
    if role in [str(heading).lower() for heading, _ in columns] or (named and index.nlevels > 1):
        return columns
    if role == "time":
        return columns if named and not ids else [*columns, (role, index)]
    counts_rows = not named and index.dtype.kind in "iu" and (index == np.arange(len(index))).all()
    is_id = ids and not counts_rows and index.dtype.kind != "f" and str(index.name).lower() != "time"
    return [*columns, (role, index.to_flat_index())] if is_id else columns


def _as_arrow(column: Any) -> Any:
    import pyarrow as pa

    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise ValueError(f"a column must be a list or an array (found {column!r})")
    try:
        array = column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = None
    if array is None or (pa.types.is_nested(array.type) and isinstance(next(iter(column), None), tuple)):
        return pa.array([None if cell is None else str(cell) for cell in column], pa.string())  # as ids are
    if pa.types.is_duration(array.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        return pa.array(array.cast(pa.int64()).to_numpy(zero_copy_only=False) / per_second)
    return array.cast(pa.int8()) if pa.types.is_boolean(array.type) else array
