"""A trace file and a filter on it, read one row group at a time so that its size does not matter."""

import json
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, parquet

from simulator.base.errors import InputError, listed, suggest
from simulator.base.events import CAUSES, EVENTS
from simulator.base.settings import in_seconds
from simulator.output.arrow import numbers, texts
from simulator.output.folder import check_format
from simulator.scenario.trace_keys import TraceKeys

CODED = ("event", "source", "target", "cause")
WITH_STATISTICS = ("time", "message", "bytes", "phase", "slice", "text")  # on CODED they cost half the speed
READERS = min(os.cpu_count() or 1, 8)
Words = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Trace:
    """The events of one run. `where` narrows them; the other methods read them."""

    path: Path
    _words: tuple[tuple[tuple[str, ...], frozenset[str]], ...] = ()  # in any of these columns, one of these
    _ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @cached_property
    def _metadata(self) -> Any:
        try:
            metadata = parquet.read_metadata(self.path)
            check_format(metadata.metadata[b"motesim.format_version"].decode(), self.path)
        except (OSError, pa.ArrowException, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path} is not a whole trace of motesim's ({error}). Record it again."
            ) from None
        return metadata

    def about(self, name: str) -> Any:
        return json.loads(self._metadata.metadata[f"motesim.{name}".encode()])

    @property
    def recorded(self) -> TraceKeys:
        """What the scenario asked to be traced."""
        return TraceKeys.model_validate(self.about("trace"))

    @cached_property
    def ids(self) -> list[str]:
        ids = self.about("ids")
        return list(map(str, range(ids))) if isinstance(ids, int) else ids

    def chosen(self, column: str) -> frozenset[str] | None:
        """The words that filters allow in a column, if any restricts it."""
        sets = [words for columns, words in self._words if column in columns]
        return frozenset.intersection(*sets) if sets else None

    def where(
        self,
        node: Words = None,
        event: Words = None,
        since: float | str | None = None,
        until: float | str | None = None,
        message: int | None = None,
        cause: Words = None,
    ) -> "Trace":
        """Events from or to a `node`, and so on. A list means any of its items. Times are inclusive."""
        words, ranges = list(self._words), dict(self._ranges)
        for columns, given in ((("source", "target"), node), (("event",), event), (("cause",), cause)):
            if given is not None:
                asked = frozenset(map(str, [given] if isinstance(given, str | int) else given))
                words.append((columns, self._known(columns[0], asked)))
        for column, low, high in (("time", _seconds(since), _seconds(until)), ("message", message, message)):
            least, most = ranges.get(column, (-math.inf, math.inf))
            if low is not None or high is not None:
                ranges[column] = (
                    least if low is None else max(low, least),
                    most if high is None else min(high, most),
                )
        return replace(self, _words=tuple(words), _ranges=ranges)

    def _known(self, column: str, asked: frozenset[str]) -> frozenset[str]:
        if column == "source":
            for name in sorted(asked.difference(self.ids)):
                raise InputError(f"no node is called {name!r}. The ids are {listed(map(repr, self.ids))}.")
            return asked
        known, asked = EVENTS if column == "event" else CAUSES, frozenset(name.lower() for name in asked)
        for name in sorted(asked.difference(known)):
            raise InputError(f"there is no {column} {name!r}. {suggest(name, known, f'{column}s')}")
        return asked

    @cached_property
    def _schema(self) -> Any:
        return self._metadata.schema.to_arrow_schema()

    @cached_property
    def columns(self) -> list[str]:
        return self._schema.names

    def batches(self, columns: list[str] | None = None) -> Iterator[Any]:
        """The events in time order, as `pyarrow` tables of bounded size."""
        groups = filter(self._may_match, range(self._metadata.num_row_groups))
        pending: deque[Future[Any]] = deque()
        with ThreadPoolExecutor(READERS) as pool:
            for group in groups:
                pending.append(pool.submit(self._read, group, columns or self.columns))
                if len(pending) > READERS and (batch := pending.popleft().result()):
                    yield batch
            yield from filter(None, (future.result() for future in pending))

    def _may_match(self, group: int) -> bool:
        for name, (low, high) in self._ranges.items():
            known = self._metadata.row_group(group).column(self.columns.index(name)).statistics
            if not known.has_min_max or known.max < low or known.min > high:
                return False
        return True

    def _read(self, group: int, columns: list[str]) -> Any:
        """The columns that decide first, and the others only if a row passes."""
        tested = list({*self._ranges, *(name for names, _ in self._words for name in names)})
        options = {
            "metadata": self._metadata,
            "read_dictionary": CODED,
            "memory_map": True,
            "pre_buffer": False,
        }
        try:
            with parquet.ParquetFile(self.path, **options) as file:
                if not tested:
                    return file.read_row_group(group, columns, use_threads=False)
                found = dict(
                    zip(tested, file.read_row_group(group, tested, use_threads=False).columns, strict=True)
                )
                if not len(rows := np.flatnonzero(self._passing(found))):
                    return None
                same = self._constants(group, [name for name in columns if name not in found], len(rows))
                rest = [name for name in columns if name not in found and name not in same]
                found |= zip(rest, file.read_row_group(group, rest, use_threads=False).columns, strict=True)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path} is damaged ({error}). Record it again.") from None
        return pa.table(
            [same[name] if name in same else found[name].take(numbers(rows)) for name in columns], columns
        )

    def _constants(self, group: int, columns: list[str], count: int) -> dict[str, Any]:
        """So many rows of each column that, by the file's statistics, holds one value throughout."""
        stored, same = self._metadata.row_group(group), {}
        for name in (name for name in columns if name in WITH_STATISTICS):
            known, kind = stored.column(self.columns.index(name)).statistics, self._schema.field(name).type
            if known.null_count == stored.num_rows:
                same[name] = pa.nulls(count, kind)
            elif pa.types.is_integer(kind) and known.null_count == 0 and known.min == known.max:
                same[name] = numbers(np.full(count, known.min, str(kind)))
        return same

    def _passing(self, found: dict[str, Any]) -> NDArray[np.bool_]:
        tests = [
            np.logical_or.reduce([_is_among(found[name], words) for name in names])
            for names, words in self._words
        ]
        for name, (low, high) in self._ranges.items():
            values, known = _raw(found[name].combine_chunks())
            tests.append(known & (values >= low) & (values <= high))
        return np.logical_and.reduce(tests)

    def table(self) -> dict[str, NDArray[Any]]:
        """All the events in memory, as `pandas.DataFrame` takes them."""
        whole = pa.concat_tables(
            [self._schema.empty_table(), *(batch.cast(self._schema) for batch in self.batches())]
        )
        return {name: whole[name].to_numpy() for name in whole.column_names}

    def by_link(self) -> dict[str, NDArray[Any]]:
        """For each link, its copies: delivery ratio, latency, bytes, and drops by cause."""
        from simulator.trace.summaries import by_link

        return by_link(self)

    def by_node(self) -> dict[str, NDArray[Any]]:
        """For each node, what it sent and received, and what became of its copies."""
        from simulator.trace.summaries import by_node

        return by_node(self)


def _seconds(time: float | str | None) -> float | None:
    try:
        return in_seconds(time)
    except ValueError as error:
        raise InputError(str(error)) from None


def _raw(array: Any) -> tuple[NDArray[Any], Any]:
    """An array's numbers without a copy, and which of them are not null."""
    valid, data = array.buffers()
    values = np.frombuffer(
        data, f"{'f' if pa.types.is_floating(array.type) else 'i'}{array.type.byte_width}", len(array)
    )
    if not array.null_count:
        return values, True
    return values, np.unpackbits(np.frombuffer(valid, np.uint8), count=len(array), bitorder="little").view(
        bool
    )


def _is_among(column: Any, words: frozenset[str]) -> NDArray[np.bool_]:
    """Compares codes, so that each distinct word is looked at once."""
    column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    codes, known = _raw(column.indices)
    among = compute.is_in(column.dictionary, texts(list(words)).cast(column.dictionary.type))
    wanted = _raw(compute.indices_nonzero(among))[0].astype(codes.dtype)
    return known & (codes == wanted[0] if len(wanted) == 1 else np.isin(codes, wanted))
