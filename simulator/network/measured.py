"""Networks from tables of positions or of links."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NoReturn, Self
from unicodedata import normalize

import numpy as np
from pydantic import Field, model_validator

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey
from simulator.base.settings import Column, InputFile
from simulator.network.channel import Channel, pairs_within
from simulator.network.globe import east_north_up
from simulator.network.layout import Layout, Topology
from simulator.network.recognition import refuse_other_kinds, refuse_values_as_ids
from simulator.tables.keys import TableFile

if TYPE_CHECKING:
    from simulator.tables.table import Table

_PLANE, _GLOBE = ("x", "y"), ("latitude", "longitude")
_HEMISPHERES = {"latitude": "NS", "longitude": "EW"}
_IN_DEGREES = ("lat", "latitude", "lon", "lng", "long", "longitude")
FARTHEST = 1e15  # metres
FLAT = 0.02  # of the sites' extent. Up to about 1,000 km across, the globe's curve is less than this


class Positions(TableFile, Topology):
    """Nodes at the positions in a table, linked within `range`."""

    file: InputFile | None = Field(  # type: ignore[assignment]
        None, description="A table, relative to the scenario. Required without `mobility.file`."
    )
    id: Column | None = Field(None, description="The node ids. Default: a column `id`, else numbers from 0.")
    x: Column | None = Field(None, description="First coordinate, in metres. Default: a column `x`.")
    y: Column | None = Field(None, description="Second coordinate. Default: a column `y`.")
    latitude: Column | None = Field(
        None, description="In degrees, in place of `y`. Default: a column `latitude`."
    )
    longitude: Column | None = Field(None, description="In place of `x`. Default: a column `longitude`.")
    z: Column | None = Field(None, description="Height. Default: a column `z`, if there is one.")
    range: float | None = Field(
        None, gt=0, description="Nodes at most this far apart are linked. Required without path loss."
    )

    def leaves_links_to_radio(self) -> bool:
        return self.range is None

    def lay_out(self, rng: np.random.Generator) -> Layout:
        if self.range is None:
            raise BadKey("range", "this key is required, unless the radio has path loss. Add it.")
        return link_within(*self._sites(), self.range)

    def lay_out_in(self, channel: Channel, rng: np.random.Generator) -> Layout:
        return channel.link(self._sites()[0])

    @model_validator(mode="after")
    def _one_system(self) -> Self:
        if (self.x or self.y) and (self.latitude or self.longitude):
            raise BadKey("x" if self.x else "y", "give x and y, or latitude and longitude, but not both")
        return self

    def _sites(self) -> tuple[Layout, Floats]:
        """The nodes without links, and the points between which distances are taken."""
        if self.file is None:
            raise BadKey("file", "this key is required, unless `mobility.file` gives the nodes. Add it.")
        wanted = {key: getattr(self, key) for key in ("id", *_PLANE, *_GLOBE, "z")}
        table = self.read_table(wanted, screen=partial(refuse_other_kinds, self))
        axes = self._axes(table)
        on_globe = axes[0] in _GLOBE
        points = np.column_stack(
            [
                table.degrees(axis, _HEMISPHERES[axis])
                if axis in _GLOBE
                else table.readings(axis, place=True)
                for axis in axes
            ]
        )
        unplaced = np.isnan(points[:, :2]).all(axis=1)
        names = table.texts("id") if "id" in table.columns else list(map(str, range(len(table))))
        table, points = table.without(unplaced, "no position"), points[~unplaced]
        for row, at in np.argwhere(np.isnan(points)).tolist():
            table.fail(
                axes[at], row, "the coordinate is missing. Fill it in, or leave the line out with `skip`."
            )
        limits = [90, 360, FARTHEST][: len(axes)] if on_globe else FARTHEST
        for row, at in np.argwhere(np.abs(points) > limits).tolist():
            problem = f"{points[row, at]:g} cannot be a {axes[at]}"
            table.fail(axes[at], row, f"{problem}. Check the column and its unit.")
        ids = table.ids("id", unique=True) if "id" in table.columns else None
        if ids is None and unplaced.any():
            ids = [names[row] for row in np.flatnonzero(~unplaced)]
        points = east_north_up(*points.T) if on_globe else points
        curved = on_globe and np.ptp(points[:, 2]) > FLAT * np.ptp(points, axis=0).max()
        left_out = {names[row] or f"row {row}": row for row in np.flatnonzero(unplaced).tolist()}
        return replace(unlinked(ids, points if curved else points[:, : len(axes)]), left_out=left_out), points

    def _axes(self, table: "Table") -> list[str]:
        found = [axes for axes in (_PLANE, _GLOBE) if any(axis in table.columns for axis in axes)] or [_PLANE]
        on_globe = bool(self.latitude or self.longitude) or found[0] == _GLOBE
        axes = [*(_GLOBE if on_globe else _PLANE), *["z"] * ("z" in table.columns)]
        for axis in axes:
            if axis not in table.columns:
                hint = "Give its header, or its position from 1."
                raise BadKey(axis, f"{table.path.name} has no column {axis!r}. {hint}")
            if not on_globe and table.heading(axis).lower() in _IN_DEGREES:
                hint = "Use the keys latitude and longitude."
                raise BadKey(axis, f"is for metres, but this column holds degrees. {hint}")
        return axes


def unlinked(ids: list[str] | None, positions: Floats) -> Layout:
    """Nodes at real positions."""
    return replace(Layout.two_way(len(positions), np.zeros((0, 2), int), ids, positions), surveyed=True)


def link_within(sites: Layout, points: Floats, reach: float, key: str = "range") -> Layout:
    # Rounding must not cut a link of exactly the range, as between 0.1 and 0.4 with a range of 0.3.
    links = Layout.two_way(
        sites.size, pairs_within(points, reach + 8 * np.spacing(np.abs(points).max() + reach), key)
    )
    return replace(sites, source=links.source, target=links.target, quality=links.quality, range=reach)


class Links(TableFile, Topology):
    """A table with one row for each link. Its ids are the nodes."""

    source: Column | None = Field(None, description="The sender. Default: a column `source`, else the first.")
    target: Column | None = Field(
        None, description="The receiver. Default: a column `target`, else the second."
    )
    quality: Column | None = Field(
        None, description="Share of frames delivered, from 0 to 1. Default: a column `quality`, else 1."
    )
    directed: bool = Field(False, description="Whether a row stands for one direction only.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        wanted = {"source": self.source, "target": self.target, "quality": self.quality}
        table = self.read_table(wanted, {"source": 1, "target": 2}, screen=partial(refuse_other_kinds, self))
        if table.columns["source"] == table.columns["target"]:
            raise BadKey("target", "the source and the target are the same column. Name both.")
        quality = table.numbers("quality") if "quality" in table.columns else np.ones(len(table))
        skipped = table.select(np.isnan(quality))
        table, quality = table.without(np.isnan(quality), "no link quality"), quality[~np.isnan(quality)]
        ids, pairs = number_nodes(table)
        if self.source is None and table.heading("source").lower() != "source":
            refuse_values_as_ids(self, ids, len(pairs))
        layout = from_rows(ids, pairs, quality, self.directed, lambda *fault: table.fail("quality", *fault))
        return replace(layout, left_out=dict.fromkeys(skipped.texts("source") + skipped.texts("target"), -1))


def number_nodes(table: "Table") -> tuple[list[str], Indices]:
    """The ids in the order they first occur, and each row's source and target as indices into them."""
    (sources, source), (targets, target) = table.labels("source"), table.labels("target")
    names, pairs = sources + targets, np.column_stack([source, target + len(sources)])
    first = np.full(len(names), pairs.size)
    np.minimum.at(first, pairs.ravel(), np.arange(pairs.size))
    index: dict[str, int] = {}
    for label in np.argsort(first).tolist():
        index.setdefault(names[label], len(index))
    pairs = np.array([index[name] for name in names])[pairs]
    spellings: dict[str, str] = {}
    for name in index:
        if (other := spellings.setdefault(normalize("NFC", name).removesuffix(".0"), name)) != name:
            row, both = (
                int(np.argmax((pairs == index[name]).any(axis=1))),
                sorted((name, other), reverse=True),
            )
            table.fail("file", row, f"the ids {both[0]} and {both[1]} both occur. Spell each id one way.")
    return list(index), pairs


def check_quality(quality: Floats, fail: Callable[[int, str], NoReturn]) -> None:
    for row in np.flatnonzero((quality < 0) | (quality > 1)).tolist():
        fail(
            row, f"a link's quality lies between 0 and 1 (found {quality[row]:g}). Divide percentages by 100."
        )


def from_rows(
    ids: list[str], pairs: Indices, quality: Floats, directed: bool, fail: Callable[[int, str], NoReturn]
) -> Layout:
    """Links from rows that may repeat, join a node to itself, or have no quality."""
    check_quality(quality, fail)
    rows = np.flatnonzero((pairs[:, 0] != pairs[:, 1]) & ~np.isnan(quality))
    ends = pairs[rows] if directed else np.sort(pairs[rows])
    _, first, same = np.unique(ends[:, 0] * len(ids) + ends[:, 1], return_index=True, return_inverse=True)
    for row in rows[quality[rows] != quality[rows[first[same]]]].tolist():
        one, other = (ids[node] for node in pairs[row])
        hint = "Keep one." if directed else "Keep one, or mark the links as directed."
        fail(row, f"the link from {one} to {other} is given twice, with different qualities. {hint}")
    rows = rows[first][quality[rows[first]] > 0]
    (source, target), quality = pairs[rows].T, quality[rows]
    if not directed:
        source, target, quality = np.r_[source, target], np.r_[target, source], np.tile(quality, 2)
    return Layout(len(ids), source, target, quality, ids)
