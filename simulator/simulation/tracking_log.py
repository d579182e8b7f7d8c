"""How near the nodes were to the centralized estimate, moment by moment, in the readings' unit."""

import math
from collections.abc import Sequence

import numpy as np

from simulator.base.arrays import Floats, Table
from simulator.plugins.target import Comparison

FIELD_ENTRIES = 12  # sites whose course is kept, for the lag
# A row starts with these. Then come the blocks, each with a number for every entry that is kept.
EXPECTED, HOLDERS, LARGEST, SPREAD = range(4)
TRUTH, MEDIAN, LOWEST, HIGHEST, MEAN, SQUARES, ALONE = range(7)
_SINGLES, _BLOCKS = 4, 7


class TrackLog:
    """One track's rows. Errors are over all groups; truth and estimates are those of the largest."""

    def __init__(self, blank_rows: int, is_field: bool) -> None:
        self.is_field = is_field
        self._rows: list[Floats | None] = [None] * blank_rows

    def add(self, groups: Sequence[Comparison]) -> list[Floats]:
        """Returns each group's error at each node, as the root mean square over entries."""
        known = [group for group in groups if not np.isnan(group.exact).all()]
        if not known:
            self._rows.append(None)
            return [np.full(len(group.estimates), math.nan) for group in groups]
        entries = len(known[0].exact)
        kept = slice(None, None, -(-entries // FIELD_ENTRIES) if self.is_field else 1)
        row = np.zeros(_SINGLES + _BLOCKS * len(known[0].exact[kept]))
        blocks, alone_count, by_node = row[_SINGLES:].reshape(_BLOCKS, -1), 0, []
        for group in groups:
            judged = ~np.isnan(group.exact)
            if not judged.any():
                by_node.append(np.full(len(group.estimates), math.nan))
                continue
            squares, alone = (self._squares(each, group.exact, judged) for each in group[1:])
            by_node.append(np.sqrt(squares.sum(axis=1) / (1 if self.is_field else judged.sum())))
            holds, able = ~np.isnan(by_node[-1]), ~np.isnan(alone.sum(axis=1))
            row[EXPECTED] += len(holds)
            row[HOLDERS] += holds.sum()
            alone_count += able.sum()
            blocks[SQUARES] += squares[holds].sum(axis=0)
            blocks[ALONE] += alone[able].sum(axis=0)
            errors = np.abs(group.estimates[holds] - group.exact)
            row[LARGEST] = max(row[LARGEST], errors.max(initial=0.0, where=judged))
            if group is known[0]:
                row[SPREAD] = group.exact[judged].std() if self.is_field else math.nan
                _describe(blocks, group.exact[kept], group.estimates[holds, kept])
        blocks[SQUARES] /= row[HOLDERS] or math.nan
        blocks[ALONE] /= alone_count or math.nan
        self._rows.append(row)
        return by_node

    def _squares(self, estimates: Floats, exact: Floats, judged: Floats) -> Floats:
        """Of the errors, as [node, entry]. A field has one entry, the mean over its sites."""
        with np.errstate(over="ignore"):
            squares = np.square(estimates - exact)
        return (
            squares[:, judged].mean(axis=1, keepdims=True) if self.is_field else np.where(judged, squares, 0)
        )

    def thin(self) -> None:
        self._rows = self._rows[1::2]

    def close(self, times: Floats) -> "Course":
        width = max((len(row) for row in self._rows if row is not None), default=_SINGLES + _BLOCKS)
        blank = np.r_[0, 0, np.full(width - 2, math.nan)]
        rows = np.array([blank if row is None else row for row in self._rows]).reshape(-1, width)
        self._rows = []
        return Course(times, rows, self.is_field)


def _describe(blocks: Floats, exact: Floats, estimates: Floats) -> None:
    blocks[TRUTH], blocks[MEDIAN : MEAN + 1] = exact, math.nan
    if count := len(estimates):
        ranked = np.sort(estimates, axis=0)
        blocks[MEDIAN] = (ranked[count // 2] + ranked[(count - 1) // 2]) / 2
        blocks[LOWEST], blocks[HIGHEST], blocks[MEAN] = ranked[0], ranked[-1], ranked.mean(axis=0)


class Course:
    """A finished log. Its arrays have a row for each moment, and blocks a column for each entry."""

    def __init__(self, times: Floats, rows: Floats, is_field: bool) -> None:
        self.times, self.is_field = times, is_field
        self.expected, self.holders, self.spread = rows[:, EXPECTED], rows[:, HOLDERS], rows[:, SPREAD]
        self.largest = np.where(self.holders > 0, rows[:, LARGEST], math.nan)
        self.blocks = rows[:, _SINGLES:].reshape(len(rows), _BLOCKS, -1).swapaxes(0, 1)

    def errors(self, block: int = SQUARES) -> Floats:
        return np.sqrt(self.blocks[block].mean(axis=1))

    def overall(self, block: int = SQUARES, start: float = 0.0) -> Floats:
        """For each entry, the root mean square over nodes and the moments at which some had estimates."""
        rows = (self.holders > 0) & (self.times > start) & ~np.isnan(self.blocks[block, :, 0])
        return np.sqrt(self.holders[rows] @ self.blocks[block, rows] / (self.holders[rows].sum() or math.nan))

    def table(self) -> Table:
        table = {"time": self.times}
        for name, block in () if self.is_field else (("truth", TRUTH), ("estimate", MEDIAN)):
            table |= self._columns(name, block)
        table |= {"error_rms": self.errors(), "error_max": self.largest, "error_alone": self.errors(ALONE)}
        for name, block in () if self.is_field else (("lowest", LOWEST), ("highest", HIGHEST)):
            table |= self._columns(name, block)
        return table

    def _columns(self, name: str, block: int) -> Table:
        columns = self.blocks[block].T
        return {name + f"_{entry}" * (len(columns) > 1): column for entry, column in enumerate(columns)}

    def lag(self) -> float:
        """The delay of the truth, joined by straight lines, that leaves the least squared error.

        It is fitted to the last three quarters of the run, and is NaN if it exceeds the first quarter or
        nothing moves.
        """
        longest = self.times[-1] / 4 - self.times[0]
        curves = []
        for truth, mean in zip(self.blocks[TRUTH].T[:64], self.blocks[MEAN].T[:64], strict=True):
            known, fitted = np.isfinite(truth), np.isfinite(truth + mean) & (self.times >= self.times[-1] / 4)
            if fitted.any() and np.ptp(truth[known]) > 1e-12 * np.abs(truth[known]).max():
                curves.append((self.times[known], truth[known], self.times[fitted], mean[fitted]))
        if not curves or longest <= 0:
            return math.nan

        def misfit(lag: float) -> float:
            return sum(np.sum((np.interp(at - lag, *line) - mean) ** 2) for *line, at, mean in curves)

        lags = np.r_[0, np.geomspace(min(self.times[0] / 4, longest / 2), longest, 60)]
        best = int(np.argmin([misfit(lag) for lag in lags]))
        if best == len(lags) - 1:
            return math.nan
        from scipy.optimize import minimize_scalar  # slow to import, and only runs that track need it

        found = minimize_scalar(misfit, bounds=(lags[max(best - 1, 0)], lags[best + 1]), method="bounded")
        return float(found.x if found.fun < misfit(lags[best]) else lags[best])
