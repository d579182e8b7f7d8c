"""Makes sure that each row of a text table is data, and that its cells lie in the right columns."""

from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from simulator.base.arrays import Array, Indices
from simulator.base.errors import BadKey
from simulator.tables.cells import SAMPLE, Cells, Row, Texts, as_numpy, fold, holds, matches, usual, width
from simulator.tables.understood import notice

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_WORD = r".*[^\x00-@]{2}.*|[^\x00-@\x{2212}].*|\d+[-/:]\d.*"  # or a date or a time, but no number
_CLOCK = r"\d\d?:\d\d.*"


def only_data(path: Path, cells: Cells, header: Row) -> Cells:
    """Without rows that are commented out, a header that comes again, and a closing word."""
    first, dropped = cells.column(0), np.zeros(len(cells), bool)
    if (
        holds(first, "#") and not (commented := as_numpy(pc.starts_with(first, "#"))).all()
    ):  # else the ids start so
        dropped |= commented & ~matches(first, r"#[A-Z/0]+[!?]|#N/A")
        notice(path, cells.lines[dropped], "skipped a comment")
    if header and not header[0][:1].isdigit():
        alike = np.flatnonzero(as_numpy(pc.equal(first, header[0])))
        for at in range(1, len(header)):
            if len(alike):
                alike = alike[as_numpy(pc.equal(cells[alike].column(at), header[at]))]
        dropped[alike] = True
        notice(path, cells.lines[alike], "skipped a repeated header")
    last = cells.row(-1)
    if len(cells) > 1 and not dropped[-1] and fold(last[0]).rstrip(":") in _TOTALS and _once(first, last[0]):
        problem = f"{last[0]!r} looks like a row of totals"
        _fail(path, cells, -1, f"{problem}. Add `skip: [{cells.lines[-1]}]` or, if it is a node, move it up.")
    if len(cells) > 1 and not dropped[-1] and len(last) == 1 < cells.lengths[-2] and last[0][:1].isalpha():
        dropped[-1] = True
        notice(path, cells.lines[-1:], "skipped a closing line")
    return cells[~dropped] if dropped.any() else cells


def _once(texts: Texts, text: str) -> bool:
    return pc.sum(pc.equal(texts, text)).as_py() == 1


def count_columns(cells: Cells, header: Row) -> int:
    return len(header) or usual(cells.lengths[:SAMPLE].tolist())


def take_columns(
    path: Path, cells: Cells, full: int, used: Collection[int], time: int | None
) -> dict[int, Texts]:
    """The `used` columns of a table that has `full`. Rows whose cells may have shifted are refused."""
    if cells.separator == " ":
        return _between_spaces(path, cells, full, used, time)
    long = cells[cells.lengths > full]
    rows, places, texts = long.each()
    for row in rows[(places >= full) & ~matches(texts, "[,; ]*")][:1].tolist():
        hint = "Look for decimal commas, quote text that holds the separator, or set `separator`."
        _fail(path, long, row, f"{width(long.row(row))} cells, where the table has {full} columns. {hint}")
    return {at: cells.column(at) for at in used}


def _between_spaces(
    path: Path, cells: Cells, full: int, used: Collection[int], time: int | None
) -> dict[int, Texts]:
    """An empty cell leaves no trace here, and a name with spaces makes several cells."""
    extra, last = cells.lengths - full, max(used, default=0)
    short = cells[(extra < 0) & (cells.lengths > last)]
    if len(short) and not _ends_in_words(cells, short, last):
        _fail(path, short, 0, f"only {short.lengths[0]} of {full} cells. Write NA for the missing ones.")
    if not (extra > 0).any():
        return {at: cells.column(at) for at in used}
    if time is not None and (extra == 1).all() and matches(cells.column(time + 1), _CLOCK).all():
        stamps = pc.binary_join_element_wise(cells.column(time), cells.column(time + 1), " ")
        return {at: cells.column(at + (at > time)) for at in used} | {time: stamps}
    long = cells[extra > 0]
    loose = _column_of_words(long, full, used)
    if loose is None:
        hint = "Quote text that holds spaces, and give every column a name."
        _fail(path, long, 0, f"{long.lengths[0]} cells, where the table has {full} columns. {hint}")
    return {at: cells.column(at + np.maximum(extra, 0) * (at > loose)) for at in used}


def _are_words(cells: Cells, at: int | Indices) -> Array:
    return matches(cells.column(at), _WORD) & ~matches(cells.column(at), r"(?i)na|nan|n/a|null|none")


def _ends_in_words(cells: Cells, short: Cells, last: int) -> bool:
    """Whether the short rows only have less of some text that follows the used columns."""
    whole = cells[cells.lengths > short.lengths.max()][:SAMPLE]
    for at in range(last + 1, short.lengths.min() + 1) if len(whole) else ():
        if _are_words(whole, at).all():
            return bool((_are_words(short, at) | (short.lengths == at)).all())
    return False


def _column_of_words(long: Cells, full: int, used: Collection[int]) -> int | None:
    """The unused column that the extra cells belong to, if only one can have them."""
    loose = next((at for at in range(full) if _are_words(long, at).all() and at not in used), None)
    if loose is None or (loose - 1 in used and _are_words(long, loose - 1).any()):
        return None
    return loose if max(used) < loose or _are_words(long, loose + long.lengths - full).all() else None


def _fail(path: Path, cells: Cells, row: int, problem: str) -> NoReturn:
    raise BadKey("file", f"{path}:{cells.lines[row]}: {problem}")
