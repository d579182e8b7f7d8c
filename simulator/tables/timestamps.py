"""Timestamps as people write them."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

from dateutil import parser

_YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")
_DATE_OR_TIME = re.compile(r"\d:\d\d|\d{4}\D|\D\d{4}")
_SOME_DAY = datetime(2000, 1, 1)  # for times without a date


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What a column's dates show of their order, or None if they read both ways."""
    dates = [date for date in map(_YEAR_LAST.match, texts) if date]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    if day_first == month_first and any(int(date[1]) != int(date[3]) for date in dates):
        return None
    return day_first


@lru_cache(maxsize=1024)  # many rows share a time
def parse(text: str, day_first: bool | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not _DATE_OR_TIME.search(text) or (day_first is None and _YEAR_LAST.match(text)):
            raise
    return parser.parse(
        text, default=_SOME_DAY, tzinfos=_zone, dayfirst=bool(day_first and _YEAR_LAST.match(text))
    )


def _zone(name: str | None, offset: int | None) -> Any:
    if name and offset is None:
        raise ValueError(f"{name} could be several time zones")
    return offset
