"""Files whose columns have names and types of their own: Parquet and WAV."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.errors import BadKey
from simulator.tables.cells import Row, Texts
from simulator.tables.sources import check_bytes, check_cells, opened

SHOWN = 20  # rows in the sample


class Typed:
    def __init__(self, path: Path, table: pa.Table) -> None:
        self._path, self._table = path, table
        self.header: Row = table.column_names

    def __len__(self) -> int:
        """With the header, as in a text file."""
        return self._table.num_rows + 1

    @cached_property
    def sample(self) -> list[Row]:
        with _reading(self._path, "a table"):
            columns = [
                [""] * len(column) if _is_compound(column.type) else as_text(column).to_pylist()
                for column in self._table[:SHOWN].columns
            ]
        return [self.header, *map(list, zip(*columns, strict=True))]

    def column(self, at: int) -> Texts:
        column = self._table.column(at)
        if _is_compound(column.type):
            problem = f"the column {self.header[at]!r} of {self._path.name} holds {column.type}"
            raise BadKey("file", f"{problem}. Choose one of numbers, text or times.")
        with _reading(self._path, "a table"):
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            column = column.combine_chunks()
            is_text = column.type in (pa.string(), pa.large_string(), pa.string_view())
            return pc.utf8_trim_whitespace(as_text(column)) if is_text else column


def as_text(column: Texts) -> Texts:
    return (
        column
        if column.type == pa.string() and not column.null_count
        else column.cast(pa.string()).fill_null("")
    )


def _is_compound(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (BadKey, MemoryError):
        raise
    except Exception as error:  # the libraries raise all kinds on a damaged file
        raise BadKey("file", f"cannot read {path} as {kind} ({str(error).strip()}). Save it again.") from None


def read_parquet(path: Path) -> Typed:
    from pyarrow import parquet

    with _reading(path, "Parquet"):
        about = parquet.read_metadata(path)
        check_cells(path, about.num_rows, about.num_columns)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        check_cells(
            path, sum(group.column(at).num_values for group in groups for at in range(group.num_columns)), 1
        )
        check_bytes(path, sum(group.total_byte_size for group in groups))
        # Text stays in its dictionary until it is known to fit.
        with parquet.ParquetFile(path, read_dictionary=list(range(about.num_columns))) as file:
            table = file.read(use_threads=False)
        table.validate(full=True)
        chunks = (chunk for column in table.columns for chunk in column.chunks)
        check_bytes(path, sum(map(_spelled_out, chunks)))
    return Typed(path, table)


def _spelled_out(chunk: Texts) -> int:
    """The bytes of text that a dictionary's indices stand for."""
    if not pa.types.is_dictionary(chunk.type) or pa.types.is_primitive(chunk.type.value_type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def read_wav(path: Path) -> Typed:
    """The channels, headed by their numbers from 1, and then `time` in seconds."""
    from scipy.io import wavfile

    with opened(path) as file, _reading(path, "WAV"), warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # of chunks that hold no sound
        warnings.filterwarnings("error", "Reached EOF")
        rate, samples = wavfile.read(io.BytesIO(file.read()))
        channels = samples.reshape(len(samples), -1).T.astype(float) - 128 * (samples.dtype == np.uint8)
        columns = {str(number): channel for number, channel in enumerate(channels, 1)}
        return Typed(path, pa.table(columns | {"time": np.arange(len(samples)) * 1.0 / _positive(rate)}))


def _positive(rate: int) -> int:
    if rate <= 0:
        raise ValueError("its sample rate is 0")
    return rate
