"""Link tables in the formats of other simulators: K7 from 6TiSCH, and TOSSIM's topologies."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from simulator.base import memory
from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, listed
from simulator.base.settings import Duration, InputFile
from simulator.network.layout import Layout, Topology
from simulator.network.measured import check_quality, from_rows, number_nodes
from simulator.tables.keys import RowsFile, TableFile

if TYPE_CHECKING:
    from simulator.tables.cells import Grid
    from simulator.tables.table import Table

log = logging.getLogger("motesim")

BURST = 15.0  # seconds over which the rows of one measurement may be spread. In Grenoble's trace, up to 11
FAINTEST = 1e-6  # quality below which a link that follows from a signal's strength is left out
_COLUMNS = {"time": "datetime", "source": "src", "target": "dst", "band": "channel", "quality": "pdr"}


class K7(RowsFile, Topology):
    """Link quality over time. A receiver with no row in one of its sender's measurements heard nothing."""

    changes = True

    file: InputFile = Field(description="A K7 trace, gzipped or not, relative to the scenario.")
    channel: int | None = Field(None, description="Default: the mean over all channels, as under hopping.")
    start: Duration = Field(0.0, description="The time in the trace at which the run begins.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        with _fixed_columns():
            ids, pairs, rows, channel_count = self._read()
        keys, link = np.unique(pairs @ [len(ids), 1], return_inverse=True)
        ends, order = np.column_stack(np.divmod(keys, len(ids))), np.argsort(link, kind="stable")
        rows, link = rows[order], link[order]
        first, best = np.zeros((2, len(ends)))
        steps: list[tuple[float, Indices, Floats]] = []
        by_channel = []
        for links in np.split(np.arange(len(ends)), np.flatnonzero(np.diff(ends[:, 0])) + 1):
            span = slice(*link.searchsorted([links[0], links[-1] + 1]))
            times, channels, measured = _measurements(rows[span], link[span] - links[0])
            by_channel.append(_each_link(times, channels, measured, ends[links]))
            moments, series = _mean_over_channels(times, measured, channel_count)
            now = int(moments.searchsorted(0.0, "right")) - 1
            first[links], best[links] = series[now], series[now:].max(axis=0)
            steps += [
                (time, links, row) for time, row in zip(moments[now + 1 :], series[now + 1 :], strict=True)
            ]
        steps.sort(key=lambda step: step[0])
        steps.insert(0, (0.0, np.arange(len(ends)), first))
        layout = Layout(len(ids), ends[:, 0], ends[:, 1], best, ids, timeline=steps)
        if self.channel is None:
            changes = np.vstack(by_channel)
            layout.by_channel = changes[np.argsort(changes[:, 0], kind="stable")]
        return layout

    def _read(self) -> tuple[list[str], Indices, Floats, int]:
        """The ids; for each row its two nodes, and its time, channel and quality; the count of channels."""
        declared: list[float] = []
        table = _as_table(self).read_table(_COLUMNS, screen=lambda grid: declared.extend(_declared(grid)))
        ids, pairs = number_nodes(table)
        times, quality = table.times("time", numbers_too=False), table.numbers("quality")
        channels = table.numbers("band", may_be_empty=True)
        for row in np.flatnonzero(np.isnan(times + quality)).tolist():
            table.fail("file", row, "a cell is missing. Fill it in, or leave the line out with `skip`.")
        check_quality(quality, lambda *fault: table.fail("file", *fault))
        if self.start > np.ptp(times):
            raise BadKey("start", f"the trace lasts only {np.ptp(times):,.0f} s. Start earlier.")
        for_all, used = np.isnan(channels), self._channels(channels, declared)
        memory.require(200 * for_all.sum() * len(used), "channel", "Choose one channel")
        rows = np.r_[np.repeat(np.flatnonzero(for_all), len(used)), np.flatnonzero(np.isin(channels, used))]
        channels = np.r_[np.tile(used, for_all.sum()), channels[np.isin(channels, used)]]
        linked = pairs[rows, 0] != pairs[rows, 1]
        if not linked.any():
            raise BadKey("file", f"{self.file.name} has no link between two nodes")
        values = np.column_stack([times[rows] - times.min() - self.start, channels, quality[rows]])
        return ids, pairs[rows[linked]], values[linked], len(used)

    def _channels(self, channels: Floats, declared: list[float]) -> Floats:
        named = np.unique(channels[~np.isnan(channels)])
        known = np.union1d(named, declared)
        if self.channel is not None:
            if len(known) and self.channel not in known:
                raise BadKey(
                    "channel", f"the trace has only channels {listed(map('{:g}'.format, known), 16)}"
                )
            return np.array([self.channel], float)
        if len(known) > len(named) and not np.isnan(channels).any():
            dead = listed(map("{:g}".format, np.setdiff1d(known, named)))
            log.warning(
                "%s: its first line lists channels with no row, which deliver nothing: %s",
                self.file.name,
                dead,
            )
        return known if len(known) else np.arange(11.0, 27)


def _declared(grid: "Grid") -> list[float]:
    """The channels that a trace lists in its first line, which is JSON."""
    for line in getattr(grid, "comments", ()):
        if found := re.search(r'channels"*\s*:\s*(\[[\d\s,]{1,2000}\])', line):
            with suppress(ValueError, OverflowError):
                return list(map(float, json.loads(found[1])))
    return []


def _measurements(rows: Floats, links: Indices) -> tuple[Floats, Floats, Floats]:
    """One sender's, by channel and then by time: the time of each, its channel, and the quality of each link.

    A measurement ends after `BURST`, or when a receiver comes again. The first on a channel is at -inf.
    """
    order = np.lexsort((rows[:, 0], rows[:, 1]))
    (times, channels, quality), links = rows[order].T, links[order]
    opens = np.r_[True, np.diff(channels) != 0]
    edges = np.flatnonzero(np.r_[opens | (np.diff(times, prepend=0) != 0), True]).tolist()
    begins, receivers, heard, since = np.zeros(len(times), bool), links.tolist(), set[int](), 0.0
    for start, end in pairwise(edges):
        if opens[start] or times[start] - since > BURST or not heard.isdisjoint(receivers[start:end]):
            begins[start], heard, since = True, set(), times[start]
        heard.update(receivers[start:end])
    memory.require(100 * begins.sum() * (links.max() + 1), "file", "Use a part of the trace")
    measured = np.zeros((begins.sum(), links.max() + 1))
    measured[np.cumsum(begins) - 1, links] = quality
    return np.where(opens, -np.inf, times)[begins], channels[begins], measured


def _each_link(times: Floats, channels: Floats, measured: Floats, ends: Indices) -> Floats:
    when = np.repeat(np.column_stack([times, channels]), len(ends), axis=0)
    return np.column_stack([when, np.tile(ends, (len(times), 1)), measured.ravel()])


def _mean_over_channels(times: Floats, measured: Floats, count: int) -> tuple[Floats, Floats]:
    """The times at which it changes, and its value from then. On a channel with no row, nobody heard."""
    change = measured - np.where(np.isinf(times)[:, None], 0.0, np.roll(measured, 1, axis=0))
    order = np.argsort(times, kind="stable")
    last = np.r_[times[order][1:] != times[order][:-1], True]
    return times[order][last], np.round(np.cumsum(change[order], axis=0)[last] / count, 9).clip(0, 1)


class Tossim(RowsFile, Topology):
    """Rows `gain source target dB` and `noise id floor spread`. Quality follows TOSSIM's curve."""

    file: InputFile = Field(description="A TOSSIM topology, relative to the scenario.")
    power: float = Field(0.0, description="Sent power, in dBm.")
    noise: float = Field(-105.0, description="The floor in dBm of a node that has no `noise` row.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        with _fixed_columns():
            gains, floors = self._read()
            ids, pairs = number_nodes(gains)
            decibels = gains.numbers("value")
        ratio = self.power + decibels - np.array([floors.get(name, self.noise) for name in ids])[pairs[:, 1]]
        for row in np.flatnonzero(np.isnan(ratio)).tolist():
            gains.fail("file", row, "the gain, or its receiver's noise floor, is missing. Fill it in.")
        if len(decibels) and decibels.min() >= 0:
            gains.fail("file", 0, "no gain is below 0 dB. For a table of qualities, use `kind: links`.")
        quality = tossim_quality(ratio)
        return from_rows(
            ids, pairs, quality * (quality > FAINTEST), True, lambda *fault: gains.fail("file", *fault)
        )

    def _read(self) -> tuple["Table", dict[str, Any]]:
        """The rows of gains, and the noise floors. A file of three columns holds only gains."""
        from simulator.tables.reader import open_grid  # Arrow is slow to import

        source = _as_table(self)
        rows = open_grid(source, set()).sample
        if not any(row[0].lower() in ("gain", "noise") or any(row[3:]) for row in rows[len(rows) // 2 :]):
            return source.read_table({"source": 1, "target": 2, "value": 3}), {}
        table = source.read_table({"kind": 1, "source": 2, "target": 3, "value": 4})
        names, labels = table.labels("kind")
        kinds = np.array([name.lower() for name in names])[labels]
        for row in np.flatnonzero((kinds != "gain") & (kinds != "noise")).tolist():
            table.fail(
                "file", row, "a row must start with `gain` or `noise`. For other tables, use `kind: links`."
            )
        if "gain" not in kinds:
            raise BadKey("file", f"{self.file.name} has no `gain` rows")
        noises = table.select(kinds == "noise")
        floors = zip(
            noises.ids("source", unique=True), noises.numbers("target", may_be_empty=True), strict=True
        )
        return table.select(kinds == "gain"), dict(floors)


def _as_table(keys: RowsFile) -> TableFile:
    return TableFile.model_construct(
        **{name: getattr(keys, name) for name in (*RowsFile.model_fields, "file")}
    )


@contextmanager
def _fixed_columns() -> Iterator[None]:
    """These formats fix their columns, so the fault in one lies with the file."""
    try:
        yield
    except BadKey as error:
        key = (
            "file"
            if error.key[0] in ("time", "kind", "source", "target", "band", "quality", "value")
            else error.key
        )
        raise BadKey(key, error.problem.removesuffix(" A position from 1 works too.")) from None


def tossim_quality(decibels: Floats) -> Floats:
    """Of signal over noise."""
    return ndtr(0.9794 * (decibels - 2.3851)) ** 46
