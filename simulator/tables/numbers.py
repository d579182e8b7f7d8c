"""Numbers and angles as people write them."""

import re
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.base.arrays import Floats
from simulator.tables.cells import MISSING, SAMPLE, Texts, as_bytes, as_numpy, holds, matches

Fail = Callable[[int, str], NoReturn]

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:GROUP\d{3})+)(?:MARK\d*)?|MARK\d+)(?:[eE][-+]?\d+)?"
_WITH_POINT = _NUMBER.replace("GROUP", ",").replace("MARK", r"\.")
_WITH_COMMA = _NUMBER.replace("GROUP", r"\.").replace("MARK", ",")
_SPACED = _NUMBER.replace("GROUP", r"[\pZ'\x{2019}]").replace("MARK", "[.,]")
_CODE = re.compile(
    r"-99(\.9+)?|-?9{3,}(\.9+)?|-8{3,}(\.8+)?|-?[67]999|-127|-?3276[78]|65535|-?214748364[78]|4294967295"
)
HUGE = 1e30  # fill values, such as NetCDF's 9.97e36, lie beyond it
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([-+NSEW]?)\s*{_PART}\s*[°º˚d:]?\s*(?:(?<![\d.,]){_PART}\s*['′’:]?\s*)?"  # noqa: RUF001
    rf"(?:(?<![\d.,]){_PART}\s*(?:[\"″”]|'')?\s*)?([NSEW]?)"
)
LONGEST_ANGLE = 50


def blank_missing(texts: Texts, codes: list[str]) -> Texts:
    """Missing values become nulls."""
    words = MISSING | set(codes)
    if len(texts) and np.diff(as_bytes(texts)[1]).min() > max(len(word.encode()) for word in words):
        return texts
    spellings = {spell(word) for word in words for spell in (str, str.lower, str.upper, str.title)} | {"NaN"}
    absent = pc.is_in(texts, pa.array(sorted(spellings), pa.string()))
    return pc.if_else(absent, pa.scalar(None, pa.string()), texts) if pc.any(absent).as_py() else texts


def _cast(texts: Texts) -> Floats | None:
    try:
        texts[:SAMPLE].cast(pa.float64())  # a cast that fails on every row is slow
        return as_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _with_points(texts: Texts) -> Texts:
    """In place of commas. One byte for another, which is far quicker than Arrow's replacement."""
    nulls, offsets, content = texts.buffers()
    replaced = pa.py_buffer(bytes(content or b"").replace(b",", b"."))
    return pa.Array.from_buffers(texts.type, len(texts), [nulls, offsets, replaced], offset=texts.offset)


def shows_decimal_comma(texts: Texts) -> bool:
    return bool((matches(texts, _WITH_COMMA) & ~matches(texts, _WITH_POINT)).any())


def parse_numbers(texts: Texts, decimal: str | None, among_commas: bool, fail: Fail) -> Floats:
    """Nulls become NaN. `among_commas` says that other columns have decimal commas."""
    if decimal != "comma" and not among_commas and (plain := _cast(texts)) is not None:
        return plain
    has_comma = decimal == "comma" or (decimal is None and shows_decimal_comma(texts[:SAMPLE]))
    if has_comma and not holds(texts, "."):
        plain = _cast(_with_points(texts))
        if plain is not None:
            return plain
    given, texts = texts, pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    if (spaced := matches(texts, _SPACED)).any():
        texts = pc.if_else(spaced, pc.replace_substring_regex(texts, r"[\pZ'\x{2019}]", ""), texts)
    absent = as_numpy(texts.is_null())
    point, comma = matches(texts, _WITH_POINT) | absent, matches(texts, _WITH_COMMA) | absent
    for row in np.flatnonzero(~(point | comma))[:1].tolist():
        hint = "Correct it, list it under `missing`, or leave its line out with `skip`."
        fail(row, f"{given[row].as_py()[:60]!r} is not a plain number. {hint}")
    marked = np.flatnonzero(matches(texts, ".*[.,].*"))
    if decimal is None and point.all() and comma.all() and len(marked):
        text = given[marked[0]].as_py()
        if "," in text or among_commas:
            problem = f"the {'comma' if ',' in text else 'point'} in {text!r} may mark decimals or thousands"
            fail(marked[0], f"{problem}. Set `decimal: point` or `decimal: comma`.")
    decimal = decimal or ("point" if point.sum() >= comma.sum() else "comma")
    for row in np.flatnonzero(~(point if decimal == "point" else comma))[:1].tolist():
        fail(
            row,
            f"{given[row].as_py()!r} does not suit this column's decimal {decimal}. Write them all alike.",
        )
    texts = pc.replace_substring(texts, "," if decimal == "point" else ".", "")
    return as_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def are_angles(texts: Texts) -> bool:
    return bool(matches(texts, r"[NSEW].*|.*[NSEW]|.*[°º˚d:].*|.*\d \d.*").any())


def parse_angles(texts: Texts, hemispheres: str, fail: Fail) -> Floats:
    """Degrees, perhaps with minutes, seconds and one of the `hemispheres`; the second is negative."""
    degrees = np.full(len(texts), np.nan)
    for row, text in enumerate(texts.to_pylist()):
        if text is None:
            continue
        found = len(text) < LONGEST_ANGLE and _ANGLE.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
        if not found:
            fail(row, f"{text[:60]!r} is not an angle. Write it as 45.5 or as 45°30'00\"{hemispheres[0]}.")
        sign = found[1] + found[5]
        whole, minutes, seconds = (float((part or "0").replace(",", ".")) for part in found.groups()[1:4])
        if sign not in ("", "+", "-", *hemispheres):
            fail(row, f"{text!r} needs one sign: -, {hemispheres[0]} or {hemispheres[1]}. Check the column.")
        if max(minutes, seconds) >= 60:
            fail(row, f"{text!r} has 60 or more minutes or seconds. Correct it.")
        degrees[row] = (whole + minutes / 60 + seconds / 3600) * (-1 if sign in ("-", hemispheres[1]) else 1)
    return degrees


def find_code(numbers: Floats, negative_only: bool) -> float | None:
    """A value that loggers write for a missing one, if it lies further from the rest than they span.

    A negative one also stands out among values that are never negative.
    """
    rest, codes = numbers[~np.isnan(numbers)], []
    for extreme in (np.min, np.min) if negative_only else (np.min, np.min, np.max, np.max):
        if len(rest) and (
            abs(end := extreme(rest)) >= HUGE or _CODE.fullmatch(f"{end:.2f}".rstrip("0").rstrip("."))
        ):
            rest = rest[rest != end]
            codes.append(float(end))
    if len(rest) and codes:
        low, high = rest.min(), rest.max()
        for code in codes:
            if max(low - code, code - high) > max(high - low, abs(code) / 4) or code < 0 <= low:
                return code if code < 0 or not negative_only else None
    return None
