"""Link tables in the formats of other simulators: K7 from 6TiSCH, and TOSSIM's topologies."""

from pathlib import Path

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, listed
from simulator.base.settings import Duration, InputFile
from simulator.network.layout import Layout, Topology
from simulator.network.measured import check_quality, from_rows, number_nodes
from simulator.tables.cells import NUMBER
from simulator.tables.table import Table, TableFile, Wanted, read_table

BURST = 60.0  # seconds within which a sender's rows on one channel belong to one measurement
FAINTEST = 1e-6  # quality below which a TOSSIM link is left out


class K7(Topology):
    """Link quality over time. A receiver with no row in one of its sender's measurements heard nothing."""

    changes = True

    file: InputFile = Field(description="A K7 trace, gzipped or not, relative to the scenario.")
    channel: int | None = Field(None, description="Default: the mean over all channels, as under hopping.")
    start: Duration = Field(0.0, description="The time in the trace at which the run begins.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        names = {"time": "datetime", "source": "src", "target": "dst", "channel": "channel", "quality": "pdr"}
        table = _read(self.file, names)
        if NUMBER.fullmatch(
            first_time := table.ids("time")[0]
        ):  # it could be seconds, or a spreadsheet's days
            table.fail("file", 0, f"{first_time} is not a date. Write it as 2024-01-31 13:45:00.")
        ids, pairs = number_nodes(table)
        times, channels, quality = table.times("time"), table.numbers("channel"), table.numbers("quality")
        for row in np.flatnonzero(np.isnan(times + channels + quality)).tolist():
            table.fail("file", row, "a cell is missing. Fill it in, or remove the row.")
        check_quality(quality, lambda *fault: table.fail("file", *fault))
        if self.channel is not None and self.channel not in channels:
            raise BadKey(
                "channel", f"the trace has only channels {listed(np.unique(channels).astype(int), 16)}"
            )
        if self.start > np.ptp(times):
            raise BadKey("start", f"the trace lasts only {np.ptp(times):,.0f} s. Start earlier.")
        rows = (pairs[:, 0] != pairs[:, 1]) & (channels == self.channel if self.channel is not None else True)
        if not rows.any():
            raise BadKey("file", f"{self.file.name} has no link between two nodes")
        keys, link = np.unique(pairs[rows] @ [len(ids), 1], return_inverse=True)
        ends = np.column_stack(np.divmod(keys, len(ids)))
        rows = np.flatnonzero(rows)[np.argsort(link, kind="stable")]
        times, link = times - times.min() - self.start, np.sort(link)
        first, best = np.zeros((2, len(ends)))
        steps: list[tuple[float, Indices, Floats]] = []
        for links in np.split(np.arange(len(ends)), np.flatnonzero(np.diff(ends[:, 0])) + 1):
            span = slice(*link.searchsorted([links[0], links[-1] + 1]))
            own = rows[span]
            moments, series = _series(times[own], channels[own], link[span] - links[0], quality[own])
            now = max(int(moments.searchsorted(0.0, "right")) - 1, 0)
            first[links], best[links] = series[now], series[now:].max(axis=0)
            steps += [
                (time, links, row) for time, row in zip(moments[now + 1 :], series[now + 1 :], strict=True)
            ]
        steps.sort(key=lambda step: step[0])
        steps.insert(0, (0.0, np.arange(len(ends)), first))
        return Layout(len(ids), ends[:, 0], ends[:, 1], best, ids, timeline=steps)


def _series(times: Floats, channels: Floats, links: Indices, quality: Floats) -> tuple[Floats, Floats]:
    """One sender's measurements in time order, and after each the quality of its links.

    That is the mean over channels of the latest measurement on each, or of the first where none has come yet.
    """
    order = np.lexsort((times, channels))
    begins = np.r_[True, (np.diff(channels[order]) != 0) | (np.diff(times[order]) > BURST)]
    measured = np.zeros((begins.sum(), links.max() + 1))
    measured[np.cumsum(begins) - 1, links[order]] = quality[order]
    moments, channel = times[order][begins], channels[order][begins]
    opens = np.r_[True, np.diff(channel) != 0]
    change = np.where(opens[:, None], 0.0, measured - np.roll(measured, 1, axis=0))
    order = np.argsort(moments, kind="stable")
    totals = measured[opens].sum(axis=0) + np.cumsum(change[order], axis=0)
    return moments[order], np.round(totals / opens.sum(), 9).clip(0, 1)


class Tossim(Topology):
    """Rows `gain source target dB` and `noise id floor spread`. Quality follows TOSSIM's curve."""

    file: InputFile = Field(description="A TOSSIM topology, relative to the scenario.")
    power: float = Field(0.0, description="Sent power, in dBm.")
    noise: float = Field(-105.0, description="The floor in dBm of a node that has no `noise` row.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        table = _read(self.file, {"kind": 1, "source": 2, "target": 3, "value": 4})
        kinds = np.array([kind.lower() for kind in table.ids("kind")])
        for row in np.flatnonzero((kinds != "gain") & (kinds != "noise")).tolist():
            table.fail(
                "file", row, "a row must start with `gain` or `noise`. For other tables, use `kind: links`."
            )
        if "gain" not in kinds:
            raise BadKey("file", f"{self.file.name} has no `gain` rows")
        gains, noises = table.select(kinds == "gain"), table.select(kinds == "noise")
        ids, pairs = number_nodes(gains)
        floors = (
            dict(zip(noises.ids("source", unique=True), noises.numbers("target"), strict=True))
            if "noise" in kinds
            else {}
        )
        ratio = (
            self.power
            + gains.numbers("value")
            - np.array([floors.get(name, self.noise) for name in ids])[pairs[:, 1]]
        )
        for row in np.flatnonzero(np.isnan(ratio)).tolist():
            gains.fail("file", row, "the gain, or its receiver's noise floor, is missing. Fill it in.")
        quality = tossim_quality(ratio)
        return from_rows(
            ids, pairs, quality * (quality > FAINTEST), True, lambda *fault: gains.fail("file", *fault)
        )


def _read(file: Path, columns: Wanted) -> Table:
    """These formats fix their columns, so every fault lies with the file."""
    try:
        return read_table(TableFile.model_construct(file=file, header=None), columns)
    except BadKey as error:
        raise BadKey("file", error.problem.removesuffix(" A position from 1 works too.")) from None


def tossim_quality(decibels: Floats) -> Floats:
    """Of signal over noise."""
    return ndtr(0.9794 * (decibels - 2.3851)) ** 46
