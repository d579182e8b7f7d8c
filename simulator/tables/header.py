"""Finds the header of a table, and the row at which its data start."""

import re
from collections.abc import Collection
from typing import NamedTuple, NoReturn

from simulator.base.errors import BadKey
from simulator.tables.cells import MISSING, Cells, Row, fold, usual, width
from simulator.tables.keys import SEPARATORS, TableFile
from simulator.tables.text import split_line

MOST_UNIT_ROWS = 3
# A number, a date, a time or an angle, however it is spelled.
_VALUE = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[-+\d.,:/\s'\"°′″eETZNSW]*")  # noqa: RUF001
_BRACKETED = re.compile(r"\[\D.*\]|\(\D.*\)|\[1?\]")
_UNIT = re.compile(
    r"[kmcµunh]?([mgvawk]|s|hz|pa|bar)|[°º]?[cf]|°|%.*|deg.*|db.?|ppm|lux|\w+/\w+|"
    r"(milli|micro|kilo)?(sec|second|volt|met(er|re))s?|celsius|kelvin|percent|units?|avg|smp|min|max|tot"
)


class Start(NamedTuple):
    header: Row  # empty if there is none
    at: int  # the header's row, or -1
    data: int  # the first row of data


class Top:
    """The first rows of a table. Its lower half shows what a row of data looks like."""

    def __init__(self, source: TableFile, cells: Cells) -> None:
        self._source, self._cells, self._rows = source, cells, cells.sample
        self._missing = MISSING | {code.lower() for code in source.missing or ()}
        self._learn(0)

    def _learn(self, first: int) -> None:
        """Which columns hold values, in the rows from `first`."""
        lower = self._rows[(first + len(self._rows)) // 2 :] or self._rows[-1:]
        self._width = max(1, usual(map(width, lower)))
        if len(lower) > 1 and width(lower[-1]) == 1:  # a closing word
            lower, self._width = lower[:-1], usual(map(width, lower[:-1]))
        while (
            first and len(lower) > 1 and not any(map(_VALUE.fullmatch, lower[0]))
        ):  # units, in a short table
            lower = lower[1:]
        self._valued = self._columns_of_values(lower)

    def _columns_of_values(self, rows: list[Row]) -> list[int]:
        columns = (
            [row[at] for row in rows if at < len(row) and self._holds(row[at])] for at in range(self._width)
        )
        return [at for at, held in enumerate(columns) if held and all(map(_VALUE.fullmatch, held))]

    def _holds(self, cell: str) -> bool:
        return cell.lower() not in self._missing

    def _count(self, row: Row) -> tuple[int, list[str]]:
        """How many values a row has in the columns of values, and the words that it has there."""
        held = [row[at] for at in self._valued if at < len(row) and self._holds(row[at])]
        words = [cell for cell in held if not _VALUE.fullmatch(cell)]
        return len(held) - len(words), words

    def find(self, names: set[str], used: Collection[int]) -> Start:
        """`names` are looked for in a header, and `used` are the columns chosen by position."""
        named = self._by_names(names) if self._source.header is not False else None
        named = None if named and self._is_link(named, names, used) else named
        header, at, data = named or self._by_shape(used)
        if header and data < len(self._rows):
            self._learn(data)
            below = range(data, len(self._rows))[:MOST_UNIT_ROWS]
            units = (
                self._is_units(self._rows[at]) and not self._recurs(at, [*self._valued, *used])
                for at in below
            )
            data += [*units, False].index(False)
        return Start(header, at, data)

    def _by_names(self, names: set[str]) -> Start | None:
        """The row that holds the most of the names, or else such a comment, with any separator."""

        def merit(row: Row) -> tuple[int, bool]:
            return len(names.intersection(map(fold, row))), width(row) >= self._width

        marks = (self._cells.separator or ",", *SEPARATORS.values())
        comments = [
            split_line(line.strip("#% \t"), mark) for line in self._cells.comments[::-1] for mark in marks
        ]
        longest = max(map(len, self._rows))
        starts = [Start(row, at, at + 1) for at, row in enumerate(self._rows)]
        starts += [Start(row, -1, 0) for row in comments if self._width <= len(row) and width(row) <= longest]
        best = max(starts, key=lambda start: merit(start.header))
        return best if merit(best.header)[0] else None

    def _is_link(self, start: Start, names: set[str], used: Collection[int]) -> bool:
        """Whether a lone name is only a node's id, as in the row `source a`, whose `a` comes again."""
        cells = [start.header[column] for column in used if column < len(start.header)]
        others = [cell for cell in cells if fold(cell) not in names]
        if self._source.header or start.at < 0 or len(cells) != 2 or len(others) != 1:
            return False
        rows = (row for at, row in enumerate(self._rows) if at != start.at and row != start.header)
        return any(row[column] == others[0] for row in rows for column in used if column < len(row))

    def _by_shape(self, used: Collection[int]) -> Start:
        """Headings are the rows with words, and no values, above the columns of values."""
        rows, said = self._rows, self._source.header
        titles = 0
        while (
            titles < len(rows) - 1
            and width(rows[titles]) == 1 < self._width
            and not self._count(rows[titles])[0]
        ):
            titles += 1
        if said is False:
            return Start([], -1, titles)
        headings = []
        for at, row in enumerate(rows[titles:], titles):
            values, words = self._count(row)
            if not self._valued or (values and not words and width(row) >= self._width):
                break
            if words and not values and not self._recurs(at, used):
                headings.append(at)
        if headings:
            wide = [at for at in headings if width(rows[at]) >= self._width]
            full = [at for at in wide if width(rows[at]) == self._width] or wide * (
                self._cells.separator != " "
            )
            distinct = [at for at in full if len(set(rows[at][: self._width])) == self._width]
            at = (distinct or full or headings[-1:] * bool(said) or [-1])[0]
            return Start(rows[at] if at >= 0 else [], at, headings[-1] + 1)
        if said:
            at = next((at for at in range(titles, len(rows)) if width(rows[at]) >= self._width), titles)
            return Start(rows[at], at, at + 1)
        if self._may_be_header(titles, used):
            self._ask(titles)
        return Start([], -1, titles)

    def _recurs(self, at: int, used: Collection[int]) -> bool:
        """Whether a row shares a word with a row of data below, as the ids of links do."""
        below = (row for row in self._rows[at + 1 :] if not self._valued or self._count(row)[0])
        later = {row[column] for row in below for column in used if column < len(row)}
        return any(
            cell in later for cell in self._rows[at] if self._holds(cell) and not _VALUE.fullmatch(cell)
        )

    def _may_be_header(self, at: int, used: Collection[int]) -> bool:
        row, below = self._rows[at], self._rows[at + 1 :]
        values, words = self._count(row)
        if not self._valued or (not values and width(row) < self._width):
            return not self._recurs(at, used)
        if words:  # such as `t,1,2,3`
            return not self._recurs(at, used) and any(
                row[column] in words for column in self._valued if column < len(row) and column not in used
            )
        numbered = len(row) > 3 and all(map(str.isdigit, row)) and len(set(row)) == len(row)
        cells = [cell for later in below for cell in later]
        return (
            numbered and len(below) > 1 and 2 * sum(map(str.isdigit, cells)) < len(cells) * (1 - 2 / len(row))
        )

    def _ask(self, at: int) -> NoReturn:
        problem = f"cannot tell whether line {self._cells.lines[at]} of {self._source.file.name} is a header"
        raise BadKey("file", f"{problem}. Add `header: true` or `header: false`.")

    def _is_units(self, row: Row) -> bool:
        """It has no value, and where values belong it has a known unit or two different words."""
        held = [cell for cell in row if self._holds(cell)]
        if any(map(_VALUE.fullmatch, held)):
            return False
        if not held:  # dashes, unless they may be the missing readings of a node
            return len(row) > 1 and (
                set(row) == {"-"} or (set(row) == {"", "-"} and len(self._valued) < self._width)
            )
        if all(map(_BRACKETED.fullmatch, held)):
            return True
        words = self._count(row)[1]
        return len(set(words)) > 1 or any(
            _UNIT.fullmatch(word.lower()) or _BRACKETED.fullmatch(word) for word in words
        )
