"""Tells the user how their files were read: by notices in any run, and in full for `simulate check`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import Array, Indices
from simulator.base.errors import listed

log = logging.getLogger("motesim")
ROWS, COLUMNS = 3, 8  # shown
MOST_ACCOUNTS = 12  # a sweep reads its files again for each point


class Column(NamedTuple):
    place: str
    lines: Indices
    values: Array
    names: list[str] | None  # of ids, which `values` then index
    stamps: Any  # of times, as written

    def cell(self, line: int) -> str:
        row = int(self.lines.searchsorted(line))
        if row == len(self.lines) or self.lines[row] != line:
            return "-"
        if self.names is not None:
            return self.names[self.values[row]]
        return "missing" if np.isnan(self.values[row]) else f"{self.values[row]:.10g}"

    def summary(self) -> str:
        if self.names is not None:
            return f"{counted(len(self.names), 'id')}: {listed(self.names)}"
        absent = int(np.isnan(self.values).sum())
        if absent == len(self.values):
            return "empty"
        low, high = np.nanargmin(self.values), np.nanargmax(self.values)
        if self.stamps is None:
            words = f"{counted(len(self.values) - absent, 'number')} {spanning(self.values)}"
        else:
            first, last = (self.stamps[row : row + 1].cast("string")[0] for row in (low, high))
            words = f"times from {first} to {last}, {lasting(self.values[high] - self.values[low])}"
        return words + f"; {absent:,} missing" * bool(absent)


@dataclass
class Account:
    """Of one file. It is filled in only while someone is listening."""

    title: str = ""
    wanted: bool = False
    columns: dict[str, Column] = field(default_factory=dict)

    def __str__(self) -> str:
        order = sorted(self.columns, key=lambda key: int(self.columns[key].place.split()[0]))
        shown = {key: self.columns[key] for key in order[:COLUMNS]}
        lines = [
            self.title,
            *_aligned([[key, f"column {one.place}", one.summary()] for key, one in shown.items()]),
        ]
        if rest := [self.columns[key].values for key in order[COLUMNS:] if self.columns[key].names is None]:
            lines.append(f"  and {counted(len(rest), 'more column')}, {spanning(np.concatenate(rest))}")
        if shown:
            first = np.unique(np.concatenate([one.lines[:ROWS] for one in shown.values()]))[:ROWS].tolist()
            rows = [[f"line {line}", *(one.cell(line) for one in shown.values())] for line in first]
            lines += _aligned([["as read", *shown], *rows])
        return "\n".join(lines)


_accounts: ContextVar[list[Account] | None] = ContextVar("accounts", default=None)


@contextmanager
def listening() -> Iterator[list[Account]]:
    """Gathers an account of each file that is read meanwhile."""
    accounts: list[Account] = []
    token = _accounts.set(accounts)
    try:
        yield accounts
    finally:
        _accounts.reset(token)


def tell(title: str) -> Account:
    accounts = _accounts.get()
    account = Account(title, accounts is not None and len(accounts) < MOST_ACCOUNTS)
    if accounts is not None and account.wanted:
        accounts.append(account)
    return account


def notice(path: Path, lines: Indices, what: str) -> None:
    if len(lines):
        more = f" and {len(lines) - 5:,} more" * (len(lines) > 5)
        log.warning("%s, line%s %s%s: %s", path.name, "s" * (len(lines) > 1), listed(lines[:5]), more, what)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spanning(values: Array) -> str:
    present = values[~np.isnan(values)]
    return f"from {present.min():.10g} to {present.max():.10g}" if len(present) else "all missing"


def lasting(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    rounded = [f" ({seconds / size:.4g} {unit})" for unit, size in units if seconds >= 2 * size]
    return f"a span of {seconds:,.10g} s" + "".join(rounded[:1])


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
