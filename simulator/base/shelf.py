"""Keeps the records of closed phases out of memory, so that a long run needs no more than a short one."""

import pickle
import weakref
from array import array
from collections.abc import Iterator
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import Any

from simulator.base.arrays import NONE

IN_MEMORY = 1 << 18  # bytes, beyond which the records go to a nameless temporary file


class Shelf:
    """Records under whole numbers from 0. Several may share a number."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._newest = array("q")  # by number, a record's offset; each holds that of the one before

    def put(self, number: int, record: Any) -> None:
        self._newest.extend([NONE] * (number + 1 - len(self._newest)))
        earlier, self._newest[number] = self._newest[number], self._file.seek(0, SEEK_END)
        pickle.dump((earlier, record), self._file, pickle.HIGHEST_PROTOCOL)

    def get(self, number: int) -> list[Any]:
        """Oldest first."""
        records, offset = [], self._newest[number] if 0 <= number < len(self._newest) else NONE
        while offset != NONE:
            self._file.seek(offset)
            offset, record = pickle.load(self._file)
            records.append(record)
        return records[::-1]

    def take(self, number: int) -> list[Any]:
        if records := self.get(number):
            self._newest[number] = NONE
        return records

    def __iter__(self) -> Iterator[Any]:
        for number in range(len(self._newest)):
            yield from self.get(number)
