"""Splits a text file into cells."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Indices
from simulator.base.errors import BadKey
from simulator.tables.cells import NUMBER, SAMPLE, Cells, Row, Texts, as_numpy, fold, matches, usual, width
from simulator.tables.keys import SEPARATORS, TableFile
from simulator.tables.sources import read_text

LONGEST_VOTE = 2000  # characters of a line that help to choose the separator
_GROUPED = re.compile(r"-?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")  # thousands
_EMPTY = r'[\s\pZ,;|"]*|[\s|+:]*[-=]{3}[-=\s|+:,;]*'  # or a ruled line
_COMMENT = r'\s*(?:[#%](?:[\s#].*)?|```.*|"?\{.*\}[\s",;]*|"?sep=.[\s",;]*)'  # or JSON, or a hint for Excel


def split(source: TableFile, names: set[str]) -> Cells:
    """`names` are the headers that the scenario looks for."""
    text = read_text(source.file, source.encoding)
    has_quotes, lines = '"' in text, pc.split_pattern(pa.array([text], pa.string()), "\n").values
    del text
    kept = ~matches(lines, f"{_EMPTY}|{_COMMENT}")
    skipped = [line - 1 for line in source.skip if line <= len(kept)]
    kept[skipped] = False
    if not len(numbers := np.flatnonzero(kept) + 1):
        raise BadKey("file", f"{source.file} is empty")
    above = np.setdiff1d(np.arange(max(numbers[0] - 1 - SAMPLE, 0), numbers[0] - 1), skipped).astype(int)
    comments = [line for line in lines.take(above).to_pylist() if line.strip(',;|"\t ')]
    lines = lines.filter(kept)
    separator = SEPARATORS.get(source.separator or "", source.separator)
    separator = separator or _choose_separator(lines[:SAMPLE].to_pylist(), names)
    cells = _split_at(source.file, lines, numbers, separator, has_quotes)
    if len(odd := _split_otherwise(cells)) and separator == "\t" and source.separator is None:
        cells = _split_at(source.file, lines, numbers, " ", has_quotes)
    elif len(odd):
        problem = f"{source.file}:{odd[0]}: this row does not use the table's separator, {separator!r}"
        raise BadKey("file", f"{problem}. Correct it, set `separator`, or leave the line out with `skip`.")
    cells.comments = comments
    return cells


def _split_at(path: Path, lines: Texts, numbers: Indices, separator: str, has_quotes: bool) -> Cells:
    if separator == " ":
        lines = _without_bars(pc.ascii_trim_whitespace(lines))
    cells = (
        _split_quoted(path, lines, numbers, separator)
        if has_quotes
        else _split_plain(lines, numbers, separator)
    )
    cells.separator = separator
    return cells


def _split_otherwise(cells: Cells) -> Indices:
    """The lines that stayed whole, but that another separator makes into rows. They are not titles."""
    columns, whole = usual(cells.lengths[:SAMPLE].tolist()), cells[cells.lengths == 1]
    if not 1 < columns < 500 or not len(whole):
        return whole.lines[:0]
    first = r"[^\s,;|]+" if columns > 2 else r"[^\s,;|]*\d"
    return whole.lines[matches(whole.column(0), rf"{first}(?:[\s,;|]+[-+]?[\d.]+){{{columns - 1}}}")]


def split_line(line: str, separator: str) -> Row:
    line = " ".join(word for word in line.split() if word != "|") if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _choose_separator(lines: list[str], names: set[str]) -> str:
    """The one that shows the most of the names in a header or, failing that, splits the most rows."""

    def merit(separator: str) -> tuple[int, ...]:
        rows = [split_line(line[:LONGEST_VOTE], separator) for line in lines]
        data = rows[len(rows) // 2 :]
        length, filled = usual(map(len, data)), usual(map(width, data))
        splits = 2 * sum(len(row) > 1 for row in data) >= len(data) and not _spaced(data, separator)
        found = [len(names.intersection(map(fold, row))) for row in rows] if names else [0] * len(rows)
        fitting = [
            count
            for count, row in zip(found, rows, strict=True)
            if len(row) == length or width(row) == filled
        ]
        return max(fitting) * (splits or length == 1), max(found) * splits, splits

    return max(SEPARATORS.values(), key=merit)


def _spaced(rows: list[Row], separator: str) -> bool:
    """Whether the cells still hold separators: as in `5 3`, or with tabs that only pad other separators."""
    if separator == "\t" and all(cell.endswith((",", ";")) for row in rows for cell in row[:-1]):
        return True
    spaced = (cell.split() for row in rows for cell in row if " " in cell and not _GROUPED.fullmatch(cell))
    return separator != ";" and any(all(map(NUMBER.fullmatch, words)) for words in spaced)


def _without_bars(lines: Texts) -> Texts:
    """A bar on its own, among spaces, is part of a frame."""
    if not pc.any(pc.match_substring(lines[:SAMPLE], "|")).as_py():
        return lines
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(lines, r"(^|\s)\|(\s|$)", " "))


def _split_plain(lines: Texts, numbers: Indices, separator: str) -> Cells:
    rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    offsets = as_numpy(rows.offsets).astype(int)
    return Cells(rows.values, offsets[:-1], np.diff(offsets), numbers)


def _split_quoted(path: Path, lines: Texts, numbers: Indices, separator: str) -> Cells:
    """Quotes that guard nothing are dropped. The slower `csv` reads the stretch that holds the rest."""
    mark = r"\s" if separator == " " else rf"\x{{{ord(separator):x}}}"
    cell = f'(?:"[^"{mark}]+"|[^"{mark}]*)' if separator == " " else f'(?: *"[^"{mark}]*" *|[^"{mark}]*)'
    hard = np.flatnonzero(~matches(lines, f"{cell}(?:{mark}{cell})*"))
    first, last = (hard[0], hard[-1] + 1) if len(hard) else (0, 0)
    before, after = (
        _split_plain(pc.replace_substring(lines[part], '"', ""), numbers[part], separator)
        for part in (slice(first), slice(last, None))
    )
    between = Cells.of_rows(_csv_rows(path, lines[first:last], numbers[first:last].tolist(), separator))
    parts = [part for part in (before, between, after) if len(part)]
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([part.lengths for part in parts])
    texts = pa.concat_arrays([part.texts for part in parts])
    return Cells(texts, np.cumsum(lengths) - lengths, lengths, np.concatenate([part.lines for part in parts]))


def _csv_rows(path: Path, lines: Texts, numbers: list[int], separator: str) -> Iterator[tuple[int, Row]]:
    texts = (pc.replace_substring(lines, "\t", " ") if separator == " " else lines).to_pylist()
    reader, done = csv.reader([*texts, ""], delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            if done == len(texts):
                return
            # A cell may span lines, but lines that look like rows have been swallowed by a stray quote.
            if reader.line_num > done + 1 and (
                reader.line_num > len(texts)
                or all(line.count(separator) >= len(row) - 1 for line in texts[done : reader.line_num])
            ):
                break
            yield numbers[done], row
            done = reader.line_num
    except csv.Error:
        pass
    raise BadKey("file", f"{path}:{numbers[done]}: a quote is not closed on this line. Close or remove it.")
