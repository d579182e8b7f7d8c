"""The base of every block of scenario keys, and the value types that blocks share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from simulator.base import frames, scratch
from simulator.base.errors import BadKey, suggest

_UNITS_PER_SECOND = {"us": 1e6, "µs": 1e6, "ms": 1e3, "s": 1.0}
_SECONDS_PER_UNIT = {"min": 60.0, "h": 3600.0}
_DURATION = r"^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(us|µs|ms|s|min|h)?\s*$"
MAX_NODES = 10_000_000
MAX_ENTRIES = 1_000_000
MAX_FILE_BYTES = 256 << 20
TOO_LARGE = f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Use a part of it."


@dataclass
class Sources:
    """The files that a scenario draws on, gathered while it is validated."""

    folder: Path
    data: set[Path] = field(default_factory=set)  # these stay where they are
    copies: dict[str, bytes] = field(default_factory=dict)  # these are saved beside the results, by name
    packages: set[str] = field(default_factory=set)  # what plug-ins import from elsewhere
    approve: Callable[[dict[Path, bytes]], None] = lambda _: None  # raises if this code may not run
    found: dict[Path, Path] = field(default_factory=dict)  # by name; a worker lists its copies here

    def find(self, name: str | Path) -> Path:
        path = self.found.get(Path(name)) or (self.folder / Path(name).expanduser()).resolve()
        if not path.is_file() and scratch.stands_for_object(name) and (scratch.folder() / name).is_file():
            path = scratch.folder() / name
        if path.is_file():
            self.found[Path(name)] = path
            return path
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file in it.")
        beside = sorted(other.name for other in path.parent.glob("*") if other.is_file())
        hint = suggest(path.name, beside, "files there") if beside else "Check its folder."
        raise ValueError(f"there is no file {path}. {hint}")

    def keep(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            if self.copies.setdefault(name, content) != content:
                raise ValueError(f"two different plug-in files are called {name}. Rename one.")

    def absorb(self, other: "Sources") -> None:
        self.keep(other.copies)
        self.data |= other.data
        self.packages |= other.packages
        self.found |= other.found


class Settings(BaseModel):
    """Frozen, so that sensors cannot share anything through their behaviour."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        is_keys = isinstance(given, dict) and ("file" not in cls.model_fields or not frames.is_columns(given))
        if "file" in cls.model_fields and frames.is_table(given) and not is_keys:
            given = {key: item for key, item in frames.as_block(given).items() if key in cls.model_fields}
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise BadKey((key,), f"unknown key. {suggest(str(key), cls.model_fields, 'keys')}")
        return given

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, given: Any, validate: Any) -> Any:
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError(f"true or false makes no sense here (found {str(given).lower()})")
        return value


class Component(Settings):
    """A block whose class is chosen by its `kind`."""

    kind: str = ""

    @classmethod
    def key_names(cls) -> list[str]:
        return [name for name in cls.model_fields if name != "kind"]

    @classmethod
    def check_class(cls) -> None:
        """Raise TypeError if the class cannot be used."""
        if cls.__abstractmethods__:
            raise TypeError(f"it does not define {', '.join(sorted(cls.__abstractmethods__))}")


def in_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.match(_DURATION, value.lower())):
        raise ValueError(
            f"{value!r} is not a duration. Write a number of seconds, or add us, ms, s, min or h."
        )
    return float(match[1]) * _SECONDS_PER_UNIT.get(match[2], 1.0) / _UNITS_PER_SECOND.get(match[2], 1.0)


def _bounded(seconds: float) -> float:
    """Not as `Field(ge=0)`, which would replace the bound that a key sets for itself."""
    if not 0 <= seconds <= 1e12:
        raise ValueError(f"must be a duration from 0 to 1e12 s (found {seconds:g})")
    return seconds


def duration_or(*words: str) -> Any:
    """Annotations for a key that holds one of `words` or a duration above zero."""

    def validate(value: Any, _: Any) -> Any:
        if value in words:
            return value
        if isinstance(value, str) and not re.match(_DURATION, value.lower()):
            raise ValueError(f"{value!r} is neither a duration nor a known word. {suggest(value, words)}")
        seconds = in_seconds(value)
        if not isinstance(seconds, int | float) or not 0 < seconds <= 1e12:
            raise ValueError(
                f"must be {', '.join(words)} or a duration above 0, up to 1e12 s (found {value})"
            )
        return float(seconds)

    schema = {"anyOf": [{"enum": list(words)}, _DURATION_SCHEMA]}
    return WrapValidator(validate), WithJsonSchema(schema)


def expecting(words: str) -> WrapValidator:
    """Annotates a key with several forms, to give one message in place of one for each form."""

    def validate(value: Any, handler: Any) -> Any:
        try:
            checked = handler(value)
            if isinstance(checked, list) and np.array(checked).size == 0:  # ragged lists raise too
                raise ValueError
        except ValueError:
            raise ValueError(f"must be {words} (found {value!r})") from None
        return checked

    return WrapValidator(validate)


def _input_file(name: Path, info: ValidationInfo) -> Path:
    sources = info.context or Sources(Path.cwd())
    path = sources.find(name)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} {TOO_LARGE}")
    if scratch.stands_for_object(path):
        sources.keep({path.name: path.read_bytes()})
    else:
        sources.data.add(path)
    return path


def _file_of_table(given: Any) -> Any:
    return frames.as_file(given) if frames.is_table(given) else given


def _saved_name(path: Path) -> str:
    return path.name if scratch.stands_for_object(path) else str(path)


def _column(value: Any, _: Any) -> int | str:
    if isinstance(value, int) and value < 1:
        raise ValueError(f"columns are numbered from 1 (found {value})")
    if not isinstance(value, int | float | str):
        raise ValueError(f"name one column, by its header or its position (found {value})")
    return int(value) if isinstance(value, int) else str(value)


_DURATION_SCHEMA = {"title": "duration", "type": ["number", "string"], "minimum": 0, "pattern": _DURATION}
_COLUMN_SCHEMA = {"title": "column", "type": ["integer", "string"], "minimum": 1}

Duration = Annotated[
    float, BeforeValidator(in_seconds), AfterValidator(_bounded), WithJsonSchema(_DURATION_SCHEMA)
]
InputFile = Annotated[
    Path,
    BeforeValidator(_file_of_table),
    AfterValidator(_input_file),
    PlainSerializer(_saved_name, when_used="json"),
    WithJsonSchema({"title": "file", "type": "string"}),
]
Column = Annotated[int | str, WrapValidator(_column), WithJsonSchema(_COLUMN_SCHEMA)]
