"""A column of timestamps as seconds from the first one's midnight."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Floats, Indices
from simulator.tables.cells import SAMPLE, Texts, as_bytes, as_numpy, matches
from simulator.tables.dates import Unsure, day_numbers

HOUR, DAY = 3600.0, 86400.0
SERIAL_DAYS = 40179, 49310  # the years 2010 to 2034, as spreadsheets count days
CLOCK = r"\d+:\d\d(:\d\d)?([.,]\d+)?\s*([AaPp]\.?[Mm]\.?)?"
_DAY = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_HOUR = r"(?:[01]\d|2[0-3])"
_COMPACT = rf"(?:19|20)\d\d{_DAY}(?:{_HOUR}(?:[0-5]\d(?:[0-5]\d(?:\.\d+)?)?)?)?"
_COMPACT_SHORT_YEAR = rf"\d\d{_DAY}{_HOUR}[0-5]\d[0-5]\d"
_RESPELLINGS = (  # of times that have no colon
    (r"^(\d{8})[T _-]?(\d\d)$", r"\1 \2:00"),
    (r"^(\d{8}|\d{4}-\d\d-\d\d)[T _-]?(\d\d)(\d\d)(\d\d)(\D.*|)$", r"\1 \2:\3:\4\5"),
    (r"^(\d{8}|\d{4}-\d\d-\d\d)[T _-]?(\d\d)(\d\d)(\D.*|)$", r"\1 \2:\3\4"),
    (r"^(.*\d{4}.*[ T_])(\d\d?)[.-](\d\d)[.-](\d\d)(\D.*|)$", r"\1\2:\3:\4\5"),
    (r"^(.*\d{4}.*[ T_])(\d\d?)[.h](\d\d)([^\d.].*|)$", r"\1\2:\3\4"),
    (r"^(.*\d{4}.* )(\d\d?) ?([AaPp][Mm])$", r"\1\2:00 \3"),
    (r"^(\d{4}-\d\d-\d\d[ T]\d\d)$", r"\1:00"),
)
_PARTS = (
    r"^(?P<date>[^:]*[^\d:]|)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d|60))?"
    r"(?:[.,](?P<fraction>\d+))?(?P<rest>[^\d:].*|)$"
)
_REST = re.compile(
    r"(?:([AP])\.?M\.?)?\s*([A-Z]{1,5})?\s*(?:([-+])(\d\d?):?([0-5]\d)?)?\s*(?:UTC|GMT|\(.*\))?\s*(\d{4})?"
)


def are_stamps(numbers: Floats, texts: Texts) -> bool:
    """Whether these numbers are dates without separators. Dates of a doubtful kind are refused."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if SERIAL_DAYS[0] <= low and high < SERIAL_DAYS[1]:
        raise Unsure(0, "it may be a spreadsheet's count of days")
    for pattern in (_COMPACT, _COMPACT_SHORT_YEAR) if low > 1e7 else ():
        if all(matches(part.cast(pa.string()), pattern).all() for part in (texts[:SAMPLE], texts)):
            if pattern == _COMPACT:
                return True
            raise Unsure(0, "it may be a date with a year of two digits")
    return False


def from_types(values: Texts) -> Floats:
    """Of Arrow's timestamps, dates, times of day and durations."""
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    if pa.types.is_time(values.type):
        values = values.cast(pa.time64("ns"))
    ticks, each = as_numpy(values.cast(pa.int64())), {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
    per_second = each[values.type.unit]
    if pa.types.is_timestamp(values.type):
        ticks = ticks - (ticks[0] - ticks[0] % (int(DAY) * per_second))
    return ticks / per_second


def from_format(texts: Texts, form: str) -> tuple[Floats, float | None]:
    """As `from_texts`, by a `strptime` format."""
    distinct = texts.dictionary_encode()
    indices, seconds, midnight = as_numpy(distinct.indices), [], None
    for index, text in enumerate(distinct.dictionary.to_pylist()):
        try:
            moment = datetime.strptime(text, form)
        except (ValueError, re.error) as error:
            raise Unsure(int(np.argmax(indices == index)), str(error)[:200]) from None
        midnight = midnight or moment.replace(hour=0, minute=0, second=0, microsecond=0)
        seconds.append((moment - midnight).total_seconds())
    period = None if re.search("%[djxcUWVYymbB]", form) else DAY if re.search("%[HIX]", form) else HOUR
    return np.array(seconds)[indices], period


def from_texts(texts: Texts) -> tuple[Floats, float | None]:
    """The seconds and, for times without a date, the period after which their clock starts again."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:SAMPLE].cast(pa.timestamp("ns", zone))  # a cast that fails on every row is slow
            ticks = as_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            whole = ticks // 10**9
            return whole - whole[0] + np.floor(_parse(texts[:1])[0][0]) + (ticks - whole * 10**9) / 1e9, None
    texts, within_hour = _to_whole_hours(texts)
    distinct = texts.dictionary_encode()
    indices = as_numpy(distinct.indices)
    try:
        seconds, period = _parse(distinct.dictionary)
    except Unsure as doubt:
        raise Unsure(int(np.argmax(indices == doubt.index)), doubt.why, doubt.remedy) from None
    return seconds[indices] + within_hour, period


def _to_whole_hours(texts: Texts) -> tuple[Texts, Floats | float]:
    """Dated stamps of one layout, and the seconds cut from each. Few different ones are left to parse."""
    content, edges = as_bytes(texts)
    found = re.match(rb"[^:]{6,}\d:(\d\d):(\d\d)(?:[.,](\d{1,9})(?!\d))?", content[: edges[1]].tobytes())
    if not found or (np.diff(edges) != edges[1]).any():
        return texts, 0.0
    grid, seconds = content.reshape(len(texts), -1).copy(), np.zeros(len(texts))
    places = [at for group in (1, 2, 3) for at in range(*found.span(group))]
    marks = [at for at in range(places[0] - 1, places[-1]) if at not in places]
    if (grid[:, marks] != grid[0, marks]).any():
        return texts, 0.0
    for at, worth in zip(places, (600, 60, 10, 1, *(10.0**-power for power in range(1, 10))), strict=False):
        digits = grid[:, at] - np.uint8(ord("0"))
        if digits.max() > (5 if worth in (600, 10) else 9):
            return texts, 0.0
        seconds += digits * float(worth)
    grid[:, places] = ord("0")
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(edges), pa.py_buffer(grid)), seconds


def _require(good: np.ndarray, why: str = "") -> None:
    if not good.all():
        raise Unsure(int(np.argmin(good)), why)


def _parse(texts: Texts) -> tuple[Floats, float | None]:
    if not pc.all(pc.match_substring(texts, ":")).as_py():
        for pattern, spelling in _RESPELLINGS:
            texts = pc.replace_substring_regex(texts, pattern, spelling)
        texts = pc.if_else(
            pc.match_substring(texts, ":"), texts, pc.binary_join_element_wise(texts, "0:00", " ")
        )
    parts = pc.extract_regex(texts, _PARTS)
    _require(as_numpy(parts.is_valid()))
    hours, minutes, seconds = (_digits(parts.field(name), "0") for name in ("hours", "minutes", "seconds"))
    fraction = _digits(parts.field("fraction"), "0.")
    has_seconds, has_fraction = (
        as_numpy(pc.not_equal(parts.field(name), "")) for name in ("seconds", "fraction")
    )
    around = pc.binary_join_element_wise(parts.field("date"), parts.field("rest"), "\n").dictionary_encode()
    indices = as_numpy(around.indices)
    try:
        days, offsets, halves = (column[indices] for column in _surroundings(around.dictionary.to_pylist()))
    except Unsure as doubt:
        raise Unsure(int(np.argmax(indices == doubt.index)), doubt.why, doubt.remedy) from None
    if not days.any() and not has_seconds.any() and has_fraction.any():  # a stopwatch
        return 60 * hours + minutes + fraction, HOUR if hours.max() < 60 else None
    _require(has_seconds | ~has_fraction)
    _require((halves < 0) | (hours <= 12))
    hours = np.where(halves < 0, hours, hours % 12 + 12 * halves)
    clock = HOUR * hours + 60 * minutes + seconds + fraction
    if days.any():
        _require(clock <= DAY)
    else:
        _require(has_seconds | (hours <= 24), "it may be minutes and seconds")
    period = DAY if not days.any() and clock.max() < DAY else None
    return (days - days[0]) * DAY + clock - (offsets - offsets[0]), period


def _digits(texts: Texts, prefix: str) -> Floats:
    return as_numpy(pc.binary_join_element_wise(prefix, texts, "").cast(pa.float64()))


def _surroundings(texts: list[str]) -> Floats:
    """From what stands around a clock time: the day, the zone's offset, and 0 for AM, 1 for PM or -1."""
    dates, zones, offsets, halves = [], [], [], []
    for index, text in enumerate(texts):
        date, _, rest = text.partition("\n")
        if len(rest) > 80 or not (found := _REST.fullmatch(" ".join(rest.upper().split()))):
            raise Unsure(index)
        half, name, sign, hours, minutes, year = found.groups()
        dates.append(f"{date.rstrip('T _,-:')} {year or ''}".strip())
        zones.append("UTC" if sign or name in ("Z", "UT", "UTC", "GMT") else name)
        offsets.append(int(f"{sign}1") * (int(hours) * HOUR + int(minutes or 0) * 60) if sign else 0)
        halves.append("AP".index(half) if half else -1)
        if zones[-1] != zones[0]:
            named = {zones[0], zones[-1]} - {None, "UTC"}
            mixed = "some times have a time zone and some do not"
            why = f"{min(named)} could be several time zones" if named else mixed
            raise Unsure(index, why, "Write them all alike, as in 2024-01-31 13:45:00+01:00.")
    if any(dates):
        _require(np.array(dates) != "", "some times have a date and some do not")
    return np.array([day_numbers(dates) if dates[0] else [0] * len(dates), offsets, halves], float)


def past_midnight(seconds: Floats, period: float, series: Indices) -> Floats:
    """A clock that falls back by half its period or more has started again.

    `series` tells apart the rows of different nodes. If they are grouped, each has its own clock.
    """
    runs, steps = np.count_nonzero(np.diff(series)) + 1, np.diff(seconds)
    if (runs == len(series) or runs > len(np.unique(series))) and (steps % period < period / 4).all():
        series = np.zeros(len(series), int)
    order = np.argsort(series, kind="stable")
    clock, opens = seconds[order], np.r_[True, np.diff(series[order]) != 0]
    steps = np.where(opens, 0, np.diff(clock, prepend=0))
    wraps = steps <= -period / 2
    if np.ptp(clock) > period / 4:
        for row in order[(steps < 0) & ~wraps][:1].tolist():
            raise Unsure(
                row, "it is before the time above it, and has no date", "Sort the rows, or add dates."
            )
    turns, own = np.cumsum(wraps), np.cumsum(opens) - 1
    starts_late = clock[opens] < clock[opens].max() - period / 2  # perhaps after the others' midnight
    if starts_late.any() and not wraps.any():
        if (clock[opens][starts_late].min() - clock.max()) % period > period / 4:
            starts_late[:] = False
        elif np.ptp(clock + period * starts_late[own]) > period / 2:
            raise Unsure(
                int(order[opens][starts_late][0]), "it may be before or after midnight", "Add dates."
            )
    seconds = np.empty(len(clock))
    seconds[order] = clock + period * (turns - turns[opens][own] + starts_late[own])
    return seconds
