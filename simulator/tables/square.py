"""A square table, whose rows and columns may have labels."""

from collections import Counter
from typing import NoReturn

import numpy as np
import pyarrow as pa

from simulator.base.arrays import Indices
from simulator.base.errors import BadKey
from simulator.tables import understood
from simulator.tables.cells import MISSING, NUMBER, Cells, Row, usual, width
from simulator.tables.keys import TableFile
from simulator.tables.reader import has_decimal_commas, open_grid
from simulator.tables.rows import only_data
from simulator.tables.table import Table
from simulator.tables.typed import Typed, as_text


def read_square(source: TableFile) -> tuple[Row | None, Indices, Table]:
    """The labels; the row and column of each cell off the diagonal; and those cells, under the key `file`."""
    cells = _below_titles(source, _as_cells(open_grid(source, set())))
    cells = only_data(source.file, cells, [])
    if len(cells) > 2 and _has_words(cells.row(2)[:1]) and set(cells.row(1)) <= {"", "-"}:  # no units
        cells = cells[np.arange(len(cells)) != 1]
    top, sides = cells.row(0), cells.column(0).to_pylist()
    spelled = {name.casefold(): name for name in sides}
    top = [name if len(spelled) < len(sides) else spelled.get(name.casefold(), name) for name in top]
    headed = source.header if source.header is not None else _is_header(cells, top, sides)
    body, sides = cells[int(headed) :], sides[headed:]
    size, headings = len(body), top[: width(top)] if headed else []

    def fail(row: int, problem: str) -> NoReturn:
        raise BadKey("file", f"{source.file}:{body.lines[row]}: {problem}")

    if not size:
        raise BadKey("file", f"{source.file} has no rows of data")
    widest = max(map(width, body.sample))
    labelled = (
        len(headings) > size
        or _has_words(sides)
        or (headed and sorted(sides) == sorted(headings) and _are_labels(sides))
        or (widest > size and _are_labels(sides))
    )
    rows, places, texts = body.each()
    places, counts = places - labelled, body.lengths - labelled
    if cells.separator == " " and size > 2 and (counts == size - 1).all() and (headed or labelled):
        places, counts = places + (places >= rows), counts + 1  # an empty diagonal leaves no trace
    spare = (
        (places >= size) & (texts.to_numpy(zero_copy_only=False) != "")
        if (counts > size).any()
        else places < -1
    )
    for row in [*np.flatnonzero(counts < size)[:1], *rows[spare][:1]]:
        problem = f"a matrix of {size} rows needs {size} values in each, and this row has {counts[row]}"
        hint = "Set `header` or `skip` if a row is not a node's. For a list of links, use `kind: links`."
        fail(row, f"{problem}. {hint}")
    labels = sides if labelled else headings or None
    for name in [name for name, count in Counter(labels or ()).items() if count > 1 or not name][:1]:
        fail(0, f"the label {name!r} is empty or repeated. Give each node its own.")
    target = np.arange(size)
    if labels and headed:
        if sorted(headings[-size:]) != sorted(labels) or len(labels) != size or len(headings) > size + 1:
            problem = f"the header of {source.file.name} does not name the same nodes as its {size} rows"
            raise BadKey("file", f"{problem}. Label them alike, or leave the header out with `skip`.")
        index = {name: node for node, name in enumerate(labels)}
        target = np.array([index[name] for name in headings[-size:]])
    used = (places >= 0) & (places < size)
    used[used] = rows[used] != target[places[used]]
    labelling = {0: "no labels", 1: "a header", 2: "labels for its rows", 3: "labels"}[headed + 2 * labelled]
    understood.tell(f"{source.file.name}: a matrix of {understood.counted(size, 'row')}, with {labelling}")
    table = Table(
        source,
        body.lines[rows[used]],
        {"file": 0},
        [],
        {"file": texts.filter(used)},
        has_decimal_commas(body),
    )
    return labels, np.column_stack([rows[used], target[places[used]]]), table


def _as_cells(grid: Cells | Typed) -> Cells:
    if isinstance(grid, Cells):
        return grid
    order = sorted(range(len(grid.header)), key=lambda at: not grid.header[at].startswith("__index_level"))
    columns = [pa.concat_arrays([pa.array([grid.header[at]]), as_text(grid.column(at))]) for at in order]
    return Cells.by_columns(pa.concat_arrays(columns), np.arange(len(grid)))


def _below_titles(source: TableFile, cells: Cells) -> Cells:
    """A title starts with a word, and is narrower than a header."""
    full = usual(map(width, cells.sample))
    titles = 0
    while titles < len(cells.sample) - 1:
        row = cells.sample[titles]
        if not (_has_words(row[:1]) and width(row) < max(full - 1, 2)):
            break
        titles += 1
    understood.notice(source.file, cells.lines[:titles], "skipped a title")
    return cells[titles:]


def _has_words(row: Row) -> bool:
    return any(
        cell.lower() not in {*MISSING, "x", "inf", "-inf"} and not NUMBER.fullmatch(cell) for cell in row
    )


def _are_labels(row: Row) -> bool:
    """Words, or different whole numbers."""
    return _has_words(row) or (all(map(str.isdigit, row)) and len(set(row)) == len(row))


def _is_header(cells: Cells, top: Row, sides: Row) -> bool:
    names = top[: width(top)]
    if _has_words(names[1:]):
        return True
    if sorted(names[1:]) == sorted(sides[1:]) and _are_labels(names[1:]):  # labels both ways, and a corner
        diagonal = cells.row(1)[1:2] if len(cells) > 1 else []
        return (
            _has_words(names[:1])
            or max(map(len, names[1:]), default=0) > 1
            or not set(names[1:]) <= {"0", "1"}
            or (names[:1] == [""] != diagonal)
        )
    return len(names) == len(cells) - 1 and _are_labels(names)
