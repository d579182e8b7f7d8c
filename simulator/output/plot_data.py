"""The numbers in a figure, read back from what was drawn, so that a behaviour's own plots have them too."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import FillBetweenPolyCollection, LineCollection, PathCollection, QuadMesh
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FixedLocator

from simulator.base.arrays import Table

_TEXTS, _NUMBERS = ("panel", "line", "category"), ("x", "y", "z", "x_end", "y_end", "value")
Part = tuple[Any, dict[str, Any]]  # what carries the label, and its columns


def plot_data(figure: Figure) -> Table:
    """A row for each point. A band, a bar or a stroke reaches from (x, y) to (x_end, y_end)."""
    parts = []
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    for number, axes in enumerate(panels, 1):
        panel = axes.get_title() or f"{number}: {axes.get_ylabel()} against {axes.get_xlabel()}"
        categories = _categories(axes)
        for index, (artist, columns) in enumerate((*_lines(axes), *_collections(axes), *_boxes(axes)), 1):
            arrays = np.broadcast_arrays(
                *(np.ma.filled(np.ma.ravel(v).astype(float), math.nan) for v in columns.values())
            )
            part = dict(zip(columns, arrays, strict=True))
            label = str(artist.get_label()).lstrip("_")
            label = f"line {index}" if label.startswith(("child", "nolegend", "container")) else label
            for name, text in (("panel", panel), ("line", label or f"line {index}")):
                part[name] = np.full(len(arrays[0]), text.replace(r"\$", "$").replace("\n", " "), object)
            if categories and "x" in part:
                part["category"] = np.array([categories.get(x) for x in part["x"].round().tolist()], object)
            parts.append(part)
    names = [name for name in (*_TEXTS, *_NUMBERS) if any(name in part for part in parts)]
    return {name: np.concatenate([_filled(part, name) for part in parts]) for name in names} or {
        name: np.zeros(0) for name in ("panel", "line", "x", "y")
    }


def _filled(part: Table, name: str) -> Any:
    return part.get(name, np.full(len(part["line"]), None if name in _TEXTS else math.nan))


def _categories(axes: Any) -> dict[float, str]:
    """The names along an x axis that has names in place of numbers."""
    if not (axes.xaxis.have_units() or isinstance(axes.xaxis.get_major_locator(), FixedLocator)):
        return {}
    return {tick.get_position()[0]: tick.get_text().replace(r"\$", "$") for tick in axes.get_xticklabels()}


def _in_data_units(axes: Any, transform: Any, columns: dict[str, Any]) -> dict[str, Any]:
    """A rule across a whole panel has a place on one axis only."""
    frames = {"xy": axes.transData, "x": axes.get_xaxis_transform(), "y": axes.get_yaxis_transform()}
    placed = next((names for names, frame in frames.items() if transform is frame), "")
    return {name: values for name, values in columns.items() if name[0] in placed}


def _lines(axes: Any) -> Iterator[Part]:
    for line in axes.lines:
        if hasattr(line, "get_data_3d"):
            yield line, dict(zip("xyz", line.get_data_3d(), strict=True))
        elif columns := _in_data_units(
            axes, line.get_transform(), dict(zip("xy", line.get_xydata().T, strict=True))
        ):
            yield line, columns if len(columns) == 2 else {name: ends[0] for name, ends in columns.items()}


def _collections(axes: Any) -> Iterator[Part]:
    for drawn in axes.collections:
        values = {} if drawn.get_array() is None else {"value": drawn.get_array()}
        if isinstance(drawn, PathCollection):
            places = getattr(drawn, "_offsets3d", None) or np.transpose(drawn.get_offsets())
            yield drawn, dict(zip("xyz", places, strict=False)) | values
        elif isinstance(drawn, QuadMesh):
            grid: Any = drawn.get_coordinates()
            if grid[..., 0].size != values["value"].size:
                grid = (grid[1:, 1:] + grid[:-1, :-1]) / 2
            if grid[..., 0].size == values["value"].size:
                yield drawn, {"x": grid[..., 0], "y": grid[..., 1]} | values
        elif isinstance(drawn, LineCollection) and (strokes := [s for s in drawn.get_segments() if len(s)]):
            ends = np.array([(*stroke[0], *stroke[-1]) for stroke in strokes])
            yield drawn, dict(zip(("x", "y", "x_end", "y_end"), ends.T, strict=True))
        elif isinstance(drawn, FillBetweenPolyCollection) and drawn.get_paths():
            x, y = np.concatenate([path.vertices for path in drawn.get_paths()]).T
            order = np.argsort(x, kind="stable")
            places, first = np.unique(x[order], return_index=True)
            low, high = np.minimum.reduceat(y[order], first), np.maximum.reduceat(y[order], first)
            yield drawn, {"x": places, "y": low, "y_end": high}
    for image in axes.images:
        if (pixels := image.get_array()).ndim == 2:
            rows, columns = np.indices(pixels.shape)
            yield image, {"x": columns, "y": rows, "value": pixels}


def _boxes(axes: Any) -> Iterator[Part]:
    groups = [bars for bars in axes.containers if isinstance(bars, BarContainer)]
    for bars in groups:
        corners = np.array([bar.get_bbox().extents for bar in bars]).reshape(-1, 4)
        yield bars, dict(zip(("x", "y", "x_end", "y_end"), corners.T, strict=True))
    in_groups = {bar for bars in groups for bar in bars}
    for box in axes.patches:
        if isinstance(box, Rectangle) and box not in in_groups:
            columns = dict(zip(("x", "y", "x_end", "y_end"), box.get_bbox().extents, strict=True))
            if columns := _in_data_units(axes, box.get_data_transform(), columns):
                yield box, columns
