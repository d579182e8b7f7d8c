"""A workbook's sheet as cells."""

import re
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import python_calamine as calamine

from simulator.base.errors import BadKey, listed, suggest
from simulator.tables.cells import SAMPLE, Cells, fold
from simulator.tables.keys import TableFile
from simulator.tables.sources import check_bytes, check_cells

_PLACE = re.compile(
    rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]{0,200}(?<!/)>"""
)  # of a filled cell
_UNPLACED = re.compile(rb"<(?:\w+:)?c(?=[\s>/])(?![^<>]{0,200}\sr\s*=)")
_ROW, _ROW_NUMBER = re.compile(rb"<(?:\w+:)?row[\s>/]"), re.compile(rb"""\sr\s*=\s*["'](\d{1,12})""")
_SHARED = re.compile(rb"""["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,12})""")
_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")


def read_sheet(source: TableFile, names: set[str]) -> Cells:
    """`names` are the headers that the scenario looks for."""
    try:
        _check_size(source.file)
        with source.file.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        rows: Any = _choose(book, source, names).to_python(skip_empty_area=False, preserve_errors=True)
    except (BadKey, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in the library is no Exception
        raise BadKey("file", f"cannot read {source.file} as a workbook ({error}). Save it again.") from None
    skipped = set(source.skip)
    texts = ((line, list(map(_text, row))) for line, row in enumerate(rows, 1) if line not in skipped)
    cells = Cells.of_rows((line, row) for line, row in texts if any(map(str.strip, row)))
    if not len(cells):
        raise BadKey("file", f"{source.file} is empty")
    return cells


def _check_size(path: Path) -> None:
    """The library fills the rectangle around all cells, and copies a shared text into each that uses it."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(path, sum(part.file_size for part in archive.infolist()))
        parts = {}
        for part in archive.infolist():
            with archive.open(part) as file:
                parts[part.filename.lower()] = file.read(part.file_size + 1)
    shared = b"".join(content for name, content in parts.items() if "sharedstrings" in name)
    sizes = [len(text) for text in _STRING.split(shared)[1:]]
    for content in parts.values():
        check_cells(path, *_extent(content))
        check_bytes(path, sum(sizes[at] for at in map(int, _SHARED.findall(content)) if at < len(sizes)))


def _extent(sheet: bytes) -> tuple[int, int]:
    """At least its rows and columns. A cell that does not state its place follows the one before."""
    places = _PLACE.findall(sheet)
    rows = max((int(row) for _, row in places), default=0)
    columns = max(map(_column_number, {letters for letters, _ in places}), default=0)
    if _UNPLACED.search(sheet):
        lines = _ROW.split(sheet)
        rows = max(rows, *map(int, _ROW_NUMBER.findall(sheet)), 0) + len(lines)
        columns += max(len(_UNPLACED.findall(line)) for line in lines)
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _choose(book: calamine.CalamineWorkbook, source: TableFile, headers: set[str]) -> calamine.CalamineSheet:
    def sheet(name: str) -> calamine.CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    def merit(name: str) -> tuple[bool, bool, bool]:
        cells = [cell for row in sheet(name).to_python(nrows=SAMPLE) for cell in row]
        has_header = not headers.isdisjoint(fold(cell) for cell in cells if isinstance(cell, str))
        return has_header, any(isinstance(cell, int | float) for cell in cells), bool(cells)

    names = book.sheet_names
    if source.sheet is None:
        shown = [one.name for one in book.sheets_metadata if one.visible == calamine.SheetVisibleEnum.Visible]
        merits = list(map(merit, shown)) if len(shown) > 1 else [(True, True, True)] * len(shown)
        filled = [name for name, own in zip(shown, merits, strict=True) if own == max(merits)]
        if len(filled) > 1:
            raise BadKey(
                "sheet", f"{source.file.name} has the sheets {listed(filled, 20)}. Set `sheet` to one."
            )
        return sheet((filled or names)[0])
    known = {str(at): name for at, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if source.sheet.casefold() not in known:
        hint = suggest(source.sheet, names, "sheets")
        raise BadKey("sheet", f"{source.file.name} has no sheet {source.sheet!r}. {hint}")
    return sheet(known[source.sheet.casefold()])


def _text(cell: Any) -> str:
    """Numbers keep every digit, and a whole number is spelled as the id that it may be."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return repr(cell.total_seconds())
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(int(cell) if isinstance(cell, bool) else cell)
