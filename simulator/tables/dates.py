"""Dates as people write them, and the order of their day and month."""

import re
from contextlib import suppress
from datetime import datetime

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(rf"\b({'|'.join(_WEEKDAYS)})[a-z]*")
_PLAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %m", "%b %Y")
_YEARLESS = ("%b %d", "%d %b")
_ORDERS = ("%d %m %Y", "%m %d %Y")
NO_YEAR = 1904  # stands in where there is none; it has a 29 February
LONGEST = 60


class Unsure(Exception):
    """Of the text at this index. Without a `remedy`, a stated format would settle it."""

    def __init__(self, index: int, why: str = "", remedy: str = "") -> None:
        self.index, self.why, self.remedy = index, why, remedy


def day_numbers(texts: list[str]) -> list[int]:
    """Day and month come in the one order under which all the dates exist, and fall on their weekdays."""
    readings = [_readings(text) for text in texts]
    for index in (index for index, both in enumerate(readings) if not any(both)):
        two_digits = re.search(r"(?<!\d)\d\d?\W+\w+\W+\d\d?(?!\d)", texts[index][:LONGEST])
        raise Unsure(index, "a year of two digits leaves the order open" if two_digits else "")
    orders = [[both[order] for both in readings] for order in (0, 1)]
    possible = [days for days in orders if all(days)]
    if not possible:
        raise Unsure(orders[0].index(0), "some dates have the day first and some the month")
    for index in (index for index, day in enumerate(possible[0]) if day != possible[-1][index]):
        raise Unsure(index, "the day or the month may come first")
    years = [datetime.fromordinal(day) for day in possible[0]]
    months = {date.month for date in years if date.year == NO_YEAR}
    if months and (min(months) <= 2 < max(months) or any(date.year != NO_YEAR for date in years)):
        raise Unsure(0, "without a year, the days between these dates are not known")
    return possible[0]


def _readings(text: str) -> tuple[int, int]:
    """The day's number if the day comes first, and if the month does; 0 where it cannot."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text[:LONGEST].lower())
    weekday = _WEEKDAY.search(text)
    bare = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b", "", _WEEKDAY.sub("", text))
    words = " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[a-z]+", bare))

    def day(*forms: str) -> int:
        for form in forms:
            with suppress(ValueError):
                if "%Y" not in form:
                    return datetime.strptime(f"{words} {NO_YEAR}", f"{form} %Y").toordinal()
                date = datetime.strptime(words, form)
                return date.toordinal() * (not weekday or _WEEKDAYS[date.weekday()] == weekday[1])
        return 0

    if plain := day(*_PLAIN, *_YEARLESS):
        return plain, plain
    return day(_ORDERS[0]), 0 if re.search(r"\d\.\s?\d", bare) else day(_ORDERS[1])  # points mean day first
