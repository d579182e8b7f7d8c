"""Curves on their way from a run to the store, and their means over a point's runs."""

import json
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from simulator.base.arrays import Floats, Table
from simulator.base.curves import Curve, as_curves
from simulator.base.intervals import SHORT, reach
from simulator.simulation.results import Results


def pack(results: Results) -> bytes:
    """A line that lists the curves, then their numbers. An x that only counts the steps is left out."""
    vectors = {
        name: value
        for name, value in results.metrics.items()
        if isinstance(value, list) and all(isinstance(entry, int | float | None) for entry in value)
    }
    declared = as_curves(results._score.series)
    curves = {name: Curve(np.arange(len(y)), np.array(y, float)) for name, y in vectors.items()} | declared
    listing, numbers = [], []
    for name, (x, y) in curves.items():
        has_x = not np.array_equal(x, np.arange(len(y)))
        listing.append((name, len(y), has_x, name in declared))
        numbers += [y, x] if has_x else [y]
    return b"".join(
        [json.dumps(listing).encode(), b"\n", *(part.astype("<f8").tobytes() for part in numbers)]
    )


def unpack(packed: bytes) -> Iterator[tuple[str, Curve, bool]]:
    """With whether it is to be drawn as a curve."""
    listing, _, rest = packed.partition(b"\n")
    numbers = np.frombuffer(rest, "<f8")
    for name, length, has_x, declared in json.loads(listing or b"[]"):
        y, x, numbers = np.split(numbers, [length, length * (1 + has_x)])
        if length:
            yield name, Curve(x if has_x else np.arange(length, dtype=float), y), declared or length > SHORT


def mean_curves(runs: Callable[[], Iterable[bytes]]) -> tuple[dict[str, Table], set[str]]:
    """And the names of those to draw. `runs` is read three times, so memory does not grow with them."""
    grids, drawn = _grids(runs())

    def values() -> Iterator[tuple[str, Floats]]:
        for packed in runs():
            for name, (x, y), _ in unpack(packed):
                yield name, np.interp(grids[name], x, y, np.nan, np.nan)

    counts, sums, squares = ({name: np.zeros(len(x)) for name, x in grids.items()} for _ in range(3))
    with np.errstate(all="ignore"):  # a diverging run, or an x that no run has
        for name, y in values():
            counts[name] += ~np.isnan(y)
            sums[name] += np.where(np.isnan(y), 0, y)
        means = {name: sums[name] / counts[name] for name in grids}
        for name, y in values():
            squares[name] += np.where(np.isnan(y), 0, y - means[name]) ** 2
        tables = {}
        for name, x in grids.items():
            mean, count = means[name], counts[name]
            half = reach(np.sqrt(squares[name] / (count - 1)), count)
            ends = {"low": mean - half, "high": mean + half}
            tables[name] = {"x": x, "mean": mean, **ends, "runs": count.astype(np.int64)}
    return tables, drawn


def _grids(runs: Iterable[bytes]) -> tuple[dict[str, Floats], set[str]]:
    """The longest run's x if every other is a start of it, and else as many even steps over them all."""
    longest: dict[str, Floats] = {}
    spans: dict[str, tuple[float, float]] = {}
    irregular, drawn = set(), set()
    for packed in runs:
        for name, (x, _), is_drawn in unpack(packed):
            shorter, longest[name] = sorted([x, longest.get(name, x)], key=len)
            low, high = spans.get(name, (x[0], x[-1]))
            spans[name] = min(low, x[0]), max(high, x[-1])
            irregular |= set() if np.array_equal(shorter, longest[name][: len(shorter)]) else {name}
            drawn |= {name} if is_drawn else set()
    return longest | {name: np.linspace(*spans[name], len(longest[name])) for name in irregular}, drawn
