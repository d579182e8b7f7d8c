"""Splits a text file into cells."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from simulator.base.arrays import Array, Indices
from simulator.base.errors import BadKey
from simulator.tables.cells import (
    NUMBER,
    SAMPLE,
    Cells,
    Row,
    Texts,
    as_bytes,
    as_numpy,
    fold,
    holds,
    matches,
    usual,
    width,
)
from simulator.tables.keys import SEPARATORS, TableFile
from simulator.tables.sources import read_text

VOTERS, LONGEST_VOTE = 30, 2000  # the lines, and the characters of each, that choose the separator
_GROUPED = re.compile(r"-?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")  # thousands
_WITH_COMMAS = re.compile(r"-?([\d.\xa0]+,\d+|\d{1,3}(,\d{3})+(\.\d+)?)")
_EMPTY = r'[\s\pZ,;|"]*|[\s|+:]*[-=]{3}[-=\s|+:,;]*'  # or a ruled line
_MAY_HOLD_NO_ROW = np.array(
    [not chr(byte).isalnum() or chr(byte) == "s" or byte > 127 for byte in range(256)]
)
_COMMENT = r'\s*(?:[#%](?:[\s#].*)?|```.*|"?\{.*\}[\s",;]*|"?sep=.[\s",;]*)'  # or JSON, or a hint for Excel


def split(source: TableFile, names: set[str]) -> Cells:
    """`names` are the headers that the scenario looks for."""
    lines, first_bytes = _lines(read_text(source.file, source.encoding))
    kept, doubtful = np.ones(len(lines), bool), np.flatnonzero(_MAY_HOLD_NO_ROW[first_bytes])
    kept[doubtful] = ~matches(lines.take(doubtful), rf"(?:{_EMPTY}|{_COMMENT})\n")
    skipped = [line - 1 for line in source.skip if line <= len(kept)]
    kept[skipped] = False
    if not len(numbers := np.flatnonzero(kept) + 1):
        raise BadKey("file", f"{source.file} is empty")
    above = np.setdiff1d(np.arange(max(numbers[0] - 1 - SAMPLE, 0), numbers[0] - 1), skipped).astype(int)
    comments = [line.strip() for line in lines.take(above).to_pylist() if line.strip(',;|"\t \n')]
    lines = lines[numbers[0] - 1 : numbers[-1]] if np.ptp(numbers) < len(numbers) else lines.filter(kept)
    separator = SEPARATORS.get(source.separator or "", source.separator)
    separator = separator or _choose_separator(lines[:SAMPLE].to_pylist(), names)
    cells = _split_at(source.file, lines, numbers, separator)
    if len(odd := _split_otherwise(cells)) and separator == "\t" and source.separator is None:
        cells = _split_at(source.file, lines, numbers, " ")
    elif len(odd):
        problem = f"{source.file}:{odd[0]}: this row does not use the table's separator, {separator!r}"
        raise BadKey("file", f"{problem}. Correct it, set `separator`, or leave the line out with `skip`.")
    cells.comments = comments
    return cells


def _lines(text: str) -> tuple[Texts, Array]:
    """Each with its line end, and the first byte of each."""
    content = text.encode() if text.endswith("\n") else text.encode() + b"\n"
    octets = np.frombuffer(content, np.uint8)
    offsets = np.r_[-1, np.flatnonzero(octets == ord("\n"))].astype(np.int32) + 1
    lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content))
    return lines, octets[offsets[:-1]]


def _split_at(path: Path, lines: Texts, numbers: Indices, separator: str) -> Cells:
    """In a long table, the lines between its titles and its footer are most often regular."""
    cells = None
    if len(lines) > 3 * SAMPLE and (
        body := _split_regular(lines[SAMPLE:-SAMPLE], numbers[SAMPLE:-SAMPLE], separator)
    ):
        with suppress(BadKey):  # a cell that spans lines may have been cut
            top, end = (
                _split_any(path, lines[part], numbers[part], separator)
                for part in (slice(SAMPLE), slice(-SAMPLE, None))
            )
            cells = Cells.stacked([top, body, end])
    cells = cells or _split_any(path, lines, numbers, separator)
    cells.separator = separator
    return cells


def _split_regular(lines: Texts, numbers: Indices, separator: str) -> Cells | None:
    """By Arrow's fast reader, if each line is a row of the same length."""
    names = list(map(str, range(len(split_line(lines[0].as_py()[:-1], separator)))))
    if not separator.isascii() or (separator == " " and (holds(lines, "\t") or holds(lines, "|"))):
        return None
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(as_bytes(lines)[0]),
            arrow_csv.ReadOptions(use_threads=False, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    texts = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    if len(table) != len(lines) or (separator == " " and not pc.min(pc.binary_length(texts)).as_py()):
        return None
    padded = holds(texts, '"') and pc.any(pc.match_substring(lines, f"{separator} ")).as_py()  # hides a quote
    return None if padded else Cells.by_columns(texts, numbers)


def _split_any(path: Path, lines: Texts, numbers: Indices, separator: str) -> Cells:
    lines = (
        _without_bars(pc.ascii_trim_whitespace(lines)) if separator == " " else pc.ascii_rtrim(lines, "\n")
    )
    if holds(lines, '"'):
        return _split_quoted(path, lines, numbers, separator)
    return _split_plain(lines, numbers, separator)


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

    headed = [line for line in lines if any(map(fold(line).__contains__, names))]
    lower = [re.sub(r'"[^"]*"', "x", line) for line in lines[len(lines) // 2 :][:VOTERS]]

    def merit(separator: str) -> tuple[int, ...]:
        rows, data = (
            [split_line(line[:-1][:LONGEST_VOTE], separator) for line in part] for part in (headed, lower)
        )
        length, filled = usual(map(len, data)), usual(map(width, data))
        splits = 2 * sum(len(row) > 1 for row in data) >= len(data) and not _spaced(data, separator)
        found = [len(names.intersection(map(fold, row))) for row in rows]
        fitting = [
            count
            for count, row in zip(found, rows, strict=True)
            if len(row) == length or width(row) == filled
        ]
        return max(fitting, default=0), max(found, default=0) * splits, splits

    return max(SEPARATORS.values(), key=merit)


def _spaced(rows: list[Row], separator: str) -> bool:
    """Whether the cells still hold separators: as in `5 3`, or with tabs that only pad other separators."""
    if separator == "\t" and all(cell.endswith((",", ";")) for row in rows for cell in row[:-1]):
        return True
    if separator == "," and all(_commas_in_numbers(",".join(row).split(" ")) for row in rows if len(row) > 1):
        return True
    spaced = (cell.split() for row in rows for cell in row if " " in cell and not _GROUPED.fullmatch(cell))
    return separator != ";" and any(all(map(NUMBER.fullmatch, words)) for words in spaced)


def _commas_in_numbers(words: Row) -> bool:
    return len(words) > 2 and all(_WITH_COMMAS.fullmatch(word) for word in words if "," in word)


def _without_bars(lines: Texts) -> Texts:
    """A bar on its own, among spaces, is part of a frame."""
    if not pc.any(pc.match_substring(lines[:SAMPLE], "|")).as_py():
        return lines
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(lines, r"(^|\s)\|(\s|$)", " "))


def _split_plain(lines: Texts, numbers: Indices, separator: str) -> Cells:
    rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    return Cells.by_rows(rows.flatten(), np.diff(as_numpy(rows.offsets)), numbers)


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
    return Cells.stacked([before, between, after])


def _csv_rows(path: Path, lines: Texts, numbers: list[int], separator: str) -> Iterator[tuple[int, Row]]:
    texts = (pc.replace_substring(lines, "\t", " ") if separator == " " else lines).to_pylist()
    reader, done = (
        csv.reader([f"{text}\n" for text in (*texts, "")], delimiter=separator, skipinitialspace=True),
        0,
    )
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
