"""A behaviour's own curves, such as its error against the step."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.base.arrays import Floats, Table


class Curve(NamedTuple):
    x: Floats
    y: Floats


def as_curves(series: Mapping[str, Any]) -> dict[str, Curve]:
    """Each is given as its values, one for each step from 0, or as the pair (x, values)."""
    curves = {}
    for name, given in series.items():
        is_pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 0
        y = np.asarray(given[1] if is_pair else given, float)
        x = np.asarray(given[0], float) if is_pair else np.arange(y.size, dtype=float)
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a series cannot be called {name!r}. Use a plain word.")
        if y.ndim != 1 or x.shape != y.shape:
            found = f"{x.shape} and {y.shape}" if is_pair else y.shape
            raise ValueError(f"the series {name} must be a vector, or two of one length (found {found})")
        if not (np.isfinite(x).all() and (np.diff(x) > 0).all()):
            raise ValueError(f"the x of the series {name} must be finite and increasing")
        curves[name] = Curve(x, y)
    return curves


def series_table(series: Mapping[str, Any]) -> dict[str, Table]:
    """One run's curves as the table `series`, if it has any."""
    curves = as_curves(series)
    if not curves:
        return {}
    names = np.repeat(np.array(list(curves), object), [len(curve.x) for curve in curves.values()])
    x, y = map(np.concatenate, zip(*curves.values(), strict=True))
    return {"series": {"series": names, "x": x, "value": y}}
