"""Opens users' files, within the limits of size and depth."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

from simulator.base import memory
from simulator.base.errors import BadKey
from simulator.base.settings import MAX_FILE_BYTES, TOO_LARGE

MEMORY_PER_BYTE = 20
MOST_CELLS = MAX_FILE_BYTES // 2  # as many as the largest text file could hold
DEEPEST = 100


def suffix(path: Path) -> str:
    """In lower case, and looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_bytes(path: Path, size: float) -> None:
    if size > MAX_FILE_BYTES:
        raise BadKey("file", f"unpacked, {path} {TOO_LARGE}")
    memory.require(size * MEMORY_PER_BYTE, "file", f"Use a part of {path.name}")


def check_cells(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        problem = f"{path} spans {rows:,} rows and {columns:,} columns"
        raise BadKey("file", f"{problem}, and the limit is {MOST_CELLS:,} cells. Use a part of it.")
    memory.require(rows * columns * 4 * MEMORY_PER_BYTE, "file", f"Use a part of {path.name}")


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[IO[Any]]:
    """As text if there is an encoding, else as bytes."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            file.seek(MAX_FILE_BYTES)  # in a gzipped file, this unpacks no further
            check_bytes(path, MAX_FILE_BYTES + 1 if file.read(1) else file.seek(0, os.SEEK_END))
        with opener(path, "rt" if encoding else "rb", encoding=encoding) as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise BadKey("file", f"cannot read {path}: {error}") from None


def read_text(path: Path, encoding: str) -> str:
    try:
        with opened(path, encoding) as file:
            text: str = file.read().removeprefix("\ufeff")
        if "\0" not in text:
            return text
    except UnicodeError:
        pass
    raise BadKey(
        "encoding", f"{path} is not {encoding} text. Set `encoding`, as to latin-1, cp1252 or utf-16."
    )


def read_xml(path: Path) -> Element:
    """Its tags lose their namespaces. Entities are refused, since they can expand without bound."""
    from defusedxml import DefusedXmlException, ElementTree

    depth = 0
    with opened(path) as file:
        try:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                element.tag = element.tag.rpartition("}")[2]
                if depth > DEEPEST:
                    break
            else:
                return element
        except DefusedXmlException:
            raise BadKey("file", f"{path} declares XML entities. Save it with them written out.") from None
        except (ParseError, LookupError, ValueError) as error:
            raise BadKey("file", f"{path} is not well-formed XML: {error}") from None
    raise BadKey("file", f"{path} is nested deeper than the limit of {DEEPEST} levels")
