"""From a file and the scenario's keys to a table."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Indices
from simulator.base.errors import BadKey, suggest
from simulator.tables import rows, text, understood
from simulator.tables.cells import Cells, Grid, Row, Texts, fold, matches
from simulator.tables.header import Top
from simulator.tables.keys import SEPARATORS, TableFile, Wanted
from simulator.tables.numbers import shows_decimal_comma
from simulator.tables.sources import suffix
from simulator.tables.table import Table
from simulator.tables.timestamps import CLOCK
from simulator.tables.typed import Typed, as_text, read_parquet, read_wav

Single = dict[str, int | str | None]


def open_grid(source: TableFile, names: set[str]) -> Cells | Typed:
    kind = suffix(source.file)
    if kind in (".xls", ".xlsb", ".ods"):
        raise BadKey("file", f"{source.file.name} is a kind of workbook that is not read. Save it as .xlsx.")
    if kind in (".xlsx", ".xlsm"):
        from simulator.tables.workbook import read_sheet

        return read_sheet(source, names)
    if source.sheet is not None:
        raise BadKey("sheet", f"{source.file.name} is not a workbook. Remove this key.")
    if kind in (".parquet", ".pq", ".wav"):
        return read_wav(source.file) if kind == ".wav" else read_parquet(source.file)
    return text.split(source, names)


def read_table(
    source: TableFile,
    wanted: Wanted,
    fallback: Mapping[str, int],
    others: str | None,
    screen: Callable[[Grid], None] | None,
) -> Table:
    single = _one_column_each(wanted)
    names = {fold(column) for column in single.values() if isinstance(column, str)}
    implied = {key for key, column in single.items() if column is None}
    grid = open_grid(source, names | implied)
    if screen:
        screen(grid)
    given = {key: column for key, column in single.items() if isinstance(column, int)}
    columns = {key: column - 1 for key, column in {**fallback, **given}.items()}
    if isinstance(grid, Typed):
        header, full, form = grid.header, len(grid.header), ""
        kept = ~np.isin(np.arange(1, len(grid)), source.skip)
        lines: Indices = np.flatnonzero(kept) + 1
    else:
        grid, header, form = _below_header(source, grid, names or implied, set(columns.values()))
        lines, full = grid.lines, rows.count_columns(grid, header) if len(grid) else 0
    if not len(lines):
        raise BadKey("file", f"{source.file} has no rows of data")
    columns |= _named(source.file, header, single)
    for key, column in columns.items():
        if column >= full:
            hint = " If its cells were not told apart, set `separator`." * (full == 1)
            problem = f"has {understood.counted(full, 'column')}, so there is no column {column + 1}"
            raise BadKey(key, f"{source.file.name} {problem}.{hint}")
    columns |= _date_beside(grid, header, columns)
    if others:
        rest = [at for at in range(full) if at not in columns.values() and (not header or header[at])]
        columns |= {f"{others}.{index}": at for index, at in enumerate(rest)}
    if isinstance(grid, Typed):
        taken, among_commas = {at: grid.column(at).filter(kept) for at in columns.values()}, False
    else:
        taken = rows.take_columns(source.file, grid, full, set(columns.values()), columns.get("time"))
        among_commas = has_decimal_commas(grid)
    cells = _with_times_joined({key: taken[at] for key, at in columns.items()})
    account = understood.tell(f"{source.file.name}: {understood.counted(len(lines), 'row')}{form}")
    return Table(source, lines, {key: columns[key] for key in cells}, header, cells, among_commas, account)


def has_decimal_commas(cells: Cells) -> bool:
    with_commas = [cell for row in cells.sample for cell in row if "," in cell]
    return bool(cells.separator and with_commas) and shows_decimal_comma(pa.array(with_commas))


def _one_column_each(wanted: Wanted) -> Single:
    """The parts of a time in several columns get the keys `time`, `time.1` and so on."""
    single: Single = {}
    for key, column in wanted.items():
        if column is None or isinstance(column, int | str):
            single[key] = column
        elif key != "time" or not column:
            raise BadKey(key, "name one column")
        else:
            single |= {f"{key}.{index}" if index else key: part for index, part in enumerate(column)}
    return single


def _below_header(source: TableFile, cells: Cells, names: set[str], used: set[int]) -> tuple[Cells, Row, str]:
    """The rows of data, the header, and words for how they were found."""
    header, at, data = Top(source, cells).find(names, used)
    above = np.arange(data)
    understood.notice(source.file, cells.lines[above[above < (at if header else data)]], "skipped a title")
    understood.notice(source.file, cells.lines[above[above > at] if header else []], "skipped a row of units")
    marks = {mark: f"{name}s" for name, mark in SEPARATORS.items()}
    form = f", separated by {marks.get(cells.separator, repr(cells.separator))}" * bool(cells.separator)
    where = f"on line {cells.lines[at]}" if at >= 0 else "in a comment"
    form += f", with the header {where}" if header else ", with no header"
    body = cells[data:]
    return rows.only_data(source.file, body, header) if len(body) else body, header, form


def _named(path: Path, header: Row, wanted: Single) -> dict[str, int]:
    places: dict[str, list[int]] = {}
    for at, heading in enumerate(header):
        places.setdefault(fold(heading), []).append(at)
    columns = {}
    for key, column in wanted.items():
        name = key if column is None else column
        if isinstance(name, int):
            continue
        found = places.get(fold(name), [])
        found = [at for at in found if header[at] == name] or found
        if len(found) > 1:
            raise BadKey(key, f"{path.name} has several columns called {name!r}. Give the position of one.")
        if found:
            columns[key] = found[0]
        elif column is not None:
            hint = suggest(name, header, "columns") if header else "It has no header."
            raise BadKey(key, f"{path.name} has no column {name!r}. {hint} A position from 1 works too.")
    return columns


def _date_beside(grid: Grid, header: Row, columns: dict[str, int]) -> dict[str, int]:
    """Times of day take their dates from a column headed `date`."""
    names, time = list(map(fold, header)), columns.get("time")
    if time is None or "time.1" in columns or "date" not in names or names.index("date") in columns.values():
        return {}
    clocks = pa.array([row[time] for row in grid.sample if time < len(row)], pa.string())
    return {"time": names.index("date"), "time.1": time} if matches(clocks, CLOCK).any() else {}


def _with_times_joined(cells: dict[str, Texts]) -> dict[str, Texts]:
    if parts := [as_text(cells.pop(key)) for key in list(cells) if key.startswith("time.")]:
        dates = pc.replace_substring_regex(as_text(cells["time"]), r"[ T]00:00:00(\.0+)?$", "")
        parts = [pc.if_else(pc.equal(part, ""), None, part) for part in (dates, *parts)]
        cells["time"] = pc.binary_join_element_wise(*parts, " ").fill_null("")
    return cells
