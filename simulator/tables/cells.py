"""Splits a file into rows of cells, and finds where its data start."""

import csv
import gzip
import os
import re
import zlib
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from simulator.base import memory
from simulator.base.errors import BadKey
from simulator.base.settings import MAX_FILE_BYTES, TOO_LARGE

SEPARATORS = "\t;,| "  # in order of preference: titles and ids hold spaces, and numbers may hold commas
SAMPLE, VOTERS = 200, 15  # rows that decide the header, and the separator
MEMORY_PER_BYTE = 20
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_COMMENT = re.compile(r"\s*([#%](\s|#|$)|```)")
_OPAQUE = re.compile(r'"[^"]*"|["\']')  # the sniffer would take an apostrophe for a quote
_UNIT = re.compile(r"|-|\[.*\]|\(.*\)")

Row = list[str]


class Cells(NamedTuple):
    separator: str
    lines: list[int]
    rows: list[Row]  # without empty ones and comments
    comment: Row  # the last comment above them, which may name the columns


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


def check_size(path: Path) -> None:
    with _opener(path)(path, "rb") as file:
        file.seek(MAX_FILE_BYTES)  # in a gzipped file, this unpacks no further
        if file.read(1):
            raise BadKey("file", f"unpacked, {path} {TOO_LARGE}")
        memory.require(file.seek(0, os.SEEK_END) * MEMORY_PER_BYTE, "file", f"Use a part of {path.name}")


def split(path: Path) -> Cells:
    try:
        check_size(path)
        with _opener(path)(path, "rt", encoding="utf-8-sig") as file:
            text = file.readlines()
    except UnicodeDecodeError:
        raise BadKey("file", f"{path} is not UTF-8 text. Save it as CSV, in UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise BadKey("file", f"cannot read {path}: {error}") from None
    bare = ["" if _COMMENT.match(line) else line for line in text]
    try:
        separator = _separator(list(islice((line for line in bare if line.strip(SEPARATORS + "\n")), SAMPLE)))
        reader, lines, rows = _reader(bare, separator), [], []
        for row in filter(any, reader):
            lines.append(reader.line_num)
            rows.append(row)
        if not rows:
            raise BadKey("file", f"{path} is empty")
        comments = [line.strip().lstrip("#% ") for line in text[: lines[0] - 1] if line.strip()]
        comment: Row = next(_reader(comments[-1:], separator), [])
    except csv.Error as error:
        raise BadKey("file", f"{path} is not a table: {error}. Look for an unclosed quote.") from None
    return Cells(separator, lines, rows, comment)


def _reader(text: list[str], separator: str) -> Any:
    if separator == " ":
        text = [line.replace("\t", " ").strip() for line in text]
    return csv.reader(text, delimiter=separator, skipinitialspace=True)


def _separator(sample: list[str]) -> str:
    """As `csv` detects it in the lower half, below any title; if the rows are ragged, in most of them."""
    lines = [_OPAQUE.sub("x", line[:1000].strip("\n ")) for line in sample[len(sample) // 2 :][:VOTERS]]
    found = _sniff("\n".join(lines)) or Counter(map(_sniff, lines or [""])).most_common(1)[0][0] or "\t"
    # No sniffer knows that `5 3` is two numbers, as in `1,5 3,25`.
    words = (cell.split() for line in lines for cell in line.split(found))
    joined = any(len(cell) > 1 and all(map(NUMBER.fullmatch, cell)) for cell in words)
    return " " if joined and found in ",\t" else found


def _sniff(text: str) -> str | None:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    with suppress(csv.Error):
        return sniffer.sniff(text, SEPARATORS).delimiter
    return None


def fold(name: str) -> str:
    return " ".join(name.lstrip("#").split()).casefold()


def width(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) and not any(map(str.isdigit, cell[1:2])) for cell in row)


def named_header(cells: Cells, names: set[str]) -> tuple[int, Row] | None:
    """The first row of data, and the row above it that holds the most of these names."""
    candidates = [cells.comment, *cells.rows[:SAMPLE]]
    matches = [len(names.intersection(map(fold, row))) for row in candidates]
    best = max(range(len(candidates)), key=lambda index: (matches[index], index > 0))
    return (best, candidates[best]) if matches[best] else None


def skip_titles(rows: list[Row]) -> int:
    """A title is as wide as no other row. So is faulty data, but that holds numbers or ids seen below."""
    usual = Counter(map(width, reversed(rows[:SAMPLE]))).most_common(1)[0][0]
    words = {cell for row in rows[1:SAMPLE] if width(row) == usual for cell in row if not NUMBER.match(cell)}
    for index, row in enumerate(rows):
        numbers = sum(_is_number(row, column) for column in range(len(row)))
        is_data = (numbers > 1 and 2 * numbers >= width(row)) or (width(row) == 2 and words.intersection(row))
        if width(row) == usual or is_data:
            return index
    return 0


def count_headings(rows: list[Row]) -> int | None:
    """How many rows have words above the columns of numbers, or None if there is no such column."""
    below = rows[len(rows) // 2 :]
    filled = [[row for row in below if _has_value(row, column)] for column in range(width(below[0]))]
    numeric = [at for at, held in enumerate(filled) if held and all(_is_number(row, at) for row in held)]
    if not numeric:
        return None
    is_heading = [
        any(_has_value(row, at) for at in numeric) and not any(_is_number(row, at) for at in numeric)
        for row in rows
    ]
    return is_heading.index(False)


def _has_value(row: Row, column: int) -> bool:
    return column < len(row) and row[column].strip().lower() not in MISSING


def _is_number(row: Row, column: int) -> bool:
    return column < len(row) and NUMBER.fullmatch(row[column].strip()) is not None
