"""Recognises a file that was given as the wrong kind of network, and names the right one."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from simulator.base.errors import BadKey, listed
from simulator.tables.keys import TableFile

if TYPE_CHECKING:
    from simulator.tables.cells import Grid, Row

_MOVEMENT = "recorded movement. Give it as `mobility.file`, and leave out `network.file`"
SIGNED = 20  # cells of a row in which a sign is looked for
_SIGNS = {
    r"<simconf\b": "a Cooja simulation. Use `kind: cooja`",
    r"<graphml\b|^graph\s*\[": "a graph file. Use `kind: graph`",
    r"\$node_\(\d+\)": _MOVEMENT,
    r"^datetime src dst channel\b": "a K7 trace. Use `kind: k7`",
    r"^gain \d+ \d+ -\d": "a TOSSIM topology. Use `kind: tossim`",
}


def refuse_other_kinds(source: TableFile, grid: "Grid") -> None:
    """For a table of links or positions. One whose header names its columns is no matrix."""
    pairs = (("source", "target"), ("x", "y"), ("latitude", "longitude"))
    names = [{str(getattr(source, key, None) or key).lower() for key in pair} for pair in pairs]
    names = [pair for pair in names if not any(map(str.isdigit, pair))]
    headed = any(pair <= set(map(str.lower, row)) for row in grid.sample for pair in names)
    if headed and isinstance(getattr(source, "source", None), str):
        return
    if kind := _kind(grid, source.header is not None, headed):
        hint = (
            ""
            if _kind(grid, True, headed)
            else " If it is not, say so with `header: true` or `header: false`."
        )
        raise BadKey("file", f"{source.file.name} looks like {kind}.{hint}")


def refuse_values_as_ids(source: TableFile, ids: list[str], rows: int) -> None:
    """A matrix with an odd shape still shows in what its first two columns hold: shares, dBm, or 0 and 1."""
    values = [name for name in ids if re.fullmatch(r"0[.,]\d*[1-9]\d*|-\d\d+([.,]\d+)?", name[:30])]
    if values or (rows > 4 and set(ids) <= {"0", "1", "0.0", "1.0"}):
        problem = f"{source.file.name} looks like a matrix, since its ids would be {listed(values or ids)}"
        raise BadKey(
            "file", f"{problem}. Use `kind: matrix` or, if they are ids, name `source` and `target`."
        )


def _kind(grid: "Grid", insisted: bool, headed: bool) -> str | None:
    """If the user has `insisted` that it is a table, only sure signs count."""
    rows = grid.sample
    text = "\n".join(" ".join(row[:SIGNED]) for row in rows)
    for kind in (kind for sign, kind in _SIGNS.items() if re.search(sign, text, re.MULTILINE)):
        return kind
    if not headed and _is_matrix(rows, len(grid), insisted):
        return "a matrix, with a row and a column for each node. Use `kind: matrix`"
    return _MOVEMENT if not insisted and (_is_waypoints(rows) or _is_paths(rows)) else None


def _numbers(row: "Row") -> list[float] | None:
    """NaN for a cell that is empty or nearly so, and None if any holds a word."""
    try:
        return [
            np.nan if cell.lower() in ("", "-", "x", "na") else float(cell.replace(",", ".")) for cell in row
        ]
    except ValueError:
        return None


def _is_matrix(rows: list["Row"], count: int, insisted: bool) -> bool:
    for top in range(min(len(rows) - 1, 10)):  # below titles and a header
        size, body = count - top, rows[top:]
        if top and _labelled_both_ways(rows[top - 1], body, size, insisted):
            return True
        if top and _numbers(rows[top - 1]) and len(rows[top - 1]) != size:
            break
        for labelled in (0, 1):
            fits = all(len(row) >= size + labelled and not any(row[size + labelled :]) for row in body)
            values = [_numbers(row[labelled : labelled + size]) for row in body] if fits else [None]
            if all(values) and _holds_links(np.array(values), insisted or bool(top or labelled)):
                return True
    return False


def _labelled_both_ways(header: "Row", body: list["Row"], size: int, insisted: bool) -> bool:
    labels, headings = {row[0] for row in body}, [cell for cell in header if cell]
    if (
        size < 2
        or len(headings) - size not in (0, 1)
        or len(labels) < len(body)
        or not labels <= set(headings[-size:])
    ):
        return False
    if not all(len(row) >= max(size, 3) and _numbers(row[1:]) for row in body):
        return False
    return (
        size > 3
        or not header[0]
        or (not _numbers(header[:1]) and header[0] not in labels)
        or (size == 3 and not insisted)
    )


def _holds_links(values: np.ndarray, doubted: bool) -> bool:
    """Whether a square of numbers, or its first rows, is more like a matrix than a few links or positions."""
    size, diagonal = values.shape[1], np.nan_to_num(np.diagonal(values))
    rest = values[~np.eye(len(values), size, dtype=np.bool_) & ~np.isnan(values)]
    alike = bool(((rest >= 0) & (rest <= 1)).all() or (rest <= 0).all())
    if size > 4:
        return alike or np.ptp(diagonal) == 0
    if np.ptp(diagonal) or (doubted and size < 4) or (size == 2 and set(rest) <= {0, 1}):
        return False
    return alike or (size > 2 and np.array_equal(values, values.T, equal_nan=True))


def _is_waypoints(rows: list["Row"]) -> bool:
    """Rows of node, time, x and y, in which a node comes again at later times."""
    headed = [cell.lower() for cell in rows[0][1:2]] in (["time"], ["t"])
    values = [_numbers(row) for row in rows[headed:]]
    times = defaultdict(list)
    for row in values:
        if row is None or len(row) not in (4, 5) or not row[0].is_integer():
            return False
        times[row[0]].append(row[1])
    if not all(own == sorted(own) for own in times.values()):
        return False
    later = {time for own in times.values() for time in own[1:]}
    if headed or not later:
        return bool(later)
    # Links also come in this order, but their targets are nodes, and count up in ones.
    from_zero = all(own[0] == 0 for own in times.values())
    strangers = 2 * len(later - set(times)) > len(later) and np.median(np.diff(sorted({0, *later}))) > 1
    return any("." in row[1] and "." not in row[0] for row in rows) or bool(from_zero and strangers)


def _is_paths(rows: list["Row"]) -> bool:
    """A row for each node, of time, x and y again and again, from time 0."""
    values = [_numbers(row) or [1.0] for row in rows]
    paths = (len(row) % 3 == 0 and row[0] == 0 and row[::3] == sorted(row[::3]) for row in values)
    return all(paths) and max(map(len, values)) > 3
