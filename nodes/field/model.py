"""The method that a run uses, and the kernel, gamma and basis that nodes derive from a shared table.

The table has a row for each reading or, if they are many, for a random sample of them. A node is
given the row numbers of its own readings, and learns the other rows over the radio.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nodes.field.basis import Basis, eigenbasis
from nodes.field.kernels import Kernel
from nodes.field.keys import FieldKeys
from nodes.field.measures import SiteMeasure
from nodes.field.survey import Survey, longest_side
from nodes.field.tuning import USUAL_GAMMA, choose
from nodes.shared import Shared
from simulator import BadKey, Floats

MOST_GATHERED = 4000  # readings; the solve is cubic
SAMPLE = 2000  # rows of the table, for the other methods
DIAGONAL_MODES, MATRIX_MODES, MOST_MATRIX_MODES = 150, 100, 400  # for `basis: auto`
MATRIX_BUDGET = 3_000_000  # numbers that all nodes together average, if that allows more modes
# A mode is dropped once size * eigenvalue / gamma is below this. The diagonal method can afford the
# many more that its certificate needs.
_NEGLIGIBLE = {"matrix": 2e-3, "diagonal": 1e-4}
_shared = Shared()


@dataclass(frozen=True, eq=False)
class Model:
    kernel: Kernel
    gamma: float
    all_modes: Basis | None  # the gather method needs none

    def basis(self, keys: FieldKeys, method: str, measurements: float) -> Basis:
        """For `basis: auto`, the modes that matter with so many measurements, or all if that is NaN."""
        assert self.all_modes is not None
        negligible = measurements * self.all_modes.eigenvalues < _NEGLIGIBLE[method] * self.gamma
        dropped = int(negligible.sum()) if keys.basis == "auto" else 0
        return self.all_modes.first(max(len(self.all_modes) - dropped, 1))


def givens(keys: FieldKeys, found: Survey) -> dict[str, Any]:
    """What every node is told of the method."""
    held = [rows for rows in found.readings if rows is not None]
    count, method = sum(map(len, held)), _method(keys, found.from_file, held)
    given = {
        "method": method,
        "centred": found.from_file if keys.centre is None else keys.centre,
        "several_readings": count > len(held),
        "domain": found.domain,
    }
    if method == "gather":
        return given | {"table_rows": count}
    follows = keys.measure == "sites" or (keys.measure == "auto" and method == "matrix" and bool(keys.data))
    most = DIAGONAL_MODES if method == "diagonal" else MATRIX_MODES
    if method == "matrix" and keys.data:
        most = min(max(most, math.isqrt(2 * MATRIX_BUDGET // len(found.readings))), MOST_MATRIX_MODES)
    most = most if keys.basis == "auto" else keys.basis
    if follows or keys.chooses:
        rows = min(count, SAMPLE)
        most = min(most, rows) if follows else most
        return given | {"table_rows": rows, "measure": "sites" if follows else "a law", "most_modes": most}
    basis = eigenbasis(keys.kernel.scaled_to(longest_side(found.domain)), keys.law, found.domain, most)
    return given | {"eigenfunctions": basis, "most_modes": len(basis)}


def _method(keys: FieldKeys, from_file: bool, held: list[Floats]) -> str:
    method, count = keys.method, sum(map(len, held))
    if method == "auto":
        gathers = keys.data and count <= MOST_GATHERED and not keys.for_averaging
        method = "gather" if gathers else "matrix" if from_file else "diagonal"
    for key in keys.changed("refine", "tune") if method != "diagonal" else ():
        raise BadKey(key, "is for the diagonal method. Set `method: diagonal`, or remove it.")
    if method == "gather" and count > MOST_GATHERED:
        raise BadKey("method", f"`gather` takes {MOST_GATHERED:,} readings, not {count:,}. Use `matrix`.")
    several = (rows for rows in held if len(rows) > 1)
    if (
        method == "diagonal"
        and keys.data
        and any(len(np.unique(r[:, :-1], axis=0)) < len(r) for r in several)
    ):
        raise BadKey("method", "`diagonal` needs independent sites, and a node repeats one. Use `matrix`.")
    return method


def table_places(readings: list[Floats | None], table_rows: int, rng: np.random.Generator) -> list[Floats]:
    """For each node, the table's row for each of its readings, or -1 for one that is not in the sample."""
    ends = np.cumsum([0 if rows is None else len(rows) for rows in readings])
    places = np.full(ends[-1], -1)
    places[np.sort(rng.choice(ends[-1], table_rows, replace=False))] = np.arange(table_rows)
    return np.split(places, ends[:-1])


def model_of(keys: FieldKeys, given: Mapping[str, Any], table: Floats) -> Model:
    """A function of the table's filled rows alone, so nodes that hold the same table agree to the bit."""
    if "eigenfunctions" in given:
        basis = given["eigenfunctions"]
        return Model(basis.kernel, (keys.gamma or USUAL_GAMMA) / keys.repeats, basis)
    facts = given["domain"], given["centred"], given.get("measure"), given.get("most_modes")
    return _shared(_derive, keys, *facts, table)


def _derive(
    keys: FieldKeys, domain: Floats, centred: bool, measure: str | None, most: int | None, table: Floats
) -> Model:
    sites, values, side = table[:, :-1], table[:, -1], longest_side(domain)
    kernel, gamma = keys.kernel.scaled_to(side), keys.gamma or USUAL_GAMMA
    if keys.chooses and len(table):
        kernel, gamma = choose(keys.kernel, keys.gamma, side, sites, values - centred * values.mean())
    law = SiteMeasure(sites) if measure == "sites" and len(table) else keys.law
    return Model(kernel, gamma / keys.repeats, eigenbasis(kernel, law, domain, most) if most else None)
