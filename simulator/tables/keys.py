"""The scenario keys of any table."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from simulator.base.settings import InputFile, Settings

if TYPE_CHECKING:
    from simulator.tables.cells import Grid
    from simulator.tables.table import Table

# Scenario keys, each with its column's header or position from 1. A time may be spread over several columns.
Wanted = Mapping[str, int | str | Sequence[int | str] | None]

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}  # in order of preference


def _codec(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is no encoding. Common ones are latin-1, cp1252 and utf-16.") from None
    return name


def _separator(given: str) -> str:
    if given not in SEPARATORS and given != r"\t" and (len(given) != 1 or given in '"\r\n'):
        raise ValueError(f"must be one character, or one of {', '.join(SEPARATORS)} (found {given!r})")
    return "tab" if given == r"\t" else given


def _one_or_more(*types: str) -> Any:
    schema = {"anyOf": [{"type": list(types)}, {"type": "array", "items": {"type": list(types)}}]}
    as_list = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
    return as_list, WithJsonSchema(schema)


_CODES, _LINES = _one_or_more("number", "string"), _one_or_more("integer")


class TextFile(Settings):
    encoding: Annotated[str, AfterValidator(_codec)] = Field(
        "utf-8", description="Of a text file, such as `latin-1`, `cp1252` or `utf-16`."
    )


class RowsFile(TextFile):
    """How a file's rows are written."""

    separator: Annotated[str, AfterValidator(_separator)] | None = Field(
        None, description="A character, `tab` or `space`. Default: the one that the rows share."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, where a number such as 1,250 leaves it open."
    )
    skip: Annotated[list[Annotated[int, Field(ge=1, le=10**9)]], _LINES[0], _LINES[1]] = Field(
        [], description="Numbers of lines to leave out, from 1."
    )
    missing: Annotated[list[str], _CODES[0], _CODES[1]] | None = Field(
        None, description="More codes for a missing value, such as -999. `[]` says that there are none."
    )
    time_format: str | None = Field(
        None, min_length=1, description="A `strptime` format, `number`, or `spreadsheet` for serial days."
    )
    sheet: str | None = Field(None, description="A workbook's sheet, by its name or its position from 1.")


class TableFile(RowsFile):
    file: InputFile = Field(description="Text, `.xlsx`, `.parquet` or `.wav`, relative to the scenario.")
    header: bool | None = Field(None, description="Whether a row names the columns, where that is unclear.")

    def read_table(
        self,
        wanted: Wanted,
        fallback: Mapping[str, int] | None = None,
        others: str | None = None,
        screen: "Callable[[Grid], None] | None" = None,
    ) -> "Table":
        """A key left at None takes the column headed by its own name, else any `fallback` position.

        With `others`, the remaining columns get the keys `others.0`, `others.1` and so on. `screen` sees the
        file's first rows before any column is chosen, and may refuse a file of the wrong kind.
        """
        from simulator.tables.reader import read_table  # Arrow is slow to import

        return read_table(self, wanted, fallback or {}, others, screen)
