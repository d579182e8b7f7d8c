"""Follows a changing field by the matrix method: C'y moves, and C'C is fixed while the sites are."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nodes.field.basis import eigenbasis
from nodes.field.estimators import FittedField, reduced
from nodes.field.keys import FieldKeys
from nodes.field.measures import SiteMeasure
from nodes.field.model import Model, model_of
from nodes.shared import Shared
from nodes.sums import Sums, follow_sums
from simulator import Floats, Process, Sensor

_shared = Shared()


def with_sites(homes: Floats, readings: Floats) -> Floats:
    """Rows (coordinates, value) of one node or a stack of them. A reading without sites was taken at home."""
    if readings.shape[-1] > 1:
        return readings
    rows = np.empty((*readings.shape[:-1], homes.shape[-1] + 1))
    rows[..., :-1], rows[..., -1:] = homes[..., None, :], readings
    return rows


def follow(keys: FieldKeys, sensor: Sensor) -> Process:
    given, (home, places) = sensor.given, sensor.local

    def facts_of(reading: Floats) -> Floats:
        """The node's rows of the shared table, then its highest value and minus its lowest."""
        rows = with_sites(home, reading)[: len(places)]
        table = np.full((given.get("table_rows", 0), len(home) + 1), math.nan)
        table[places[places >= 0]] = rows[places >= 0]
        return np.append(table, [np.fmax.reduce(reading[:, -1]), -np.fmin.reduce(reading[:, -1])])

    def terms_for(facts: Floats) -> Terms:
        # Nodes that may come to hold different facts leave room for the most modes.
        return Terms(keys, given, home, facts, "changing_network" in given or not sensor.unanimous)

    yield from follow_sums(sensor, facts_of, terms_for)
    sums: Sums = sensor.memory
    terms: Any = sums.terms
    if fit := terms.fit(sums, sums.moving):
        estimate = math.nan if math.isnan(home[0]) else float(fit(home)[0])
        sensor.report(estimate=estimate, mean=fit.mean, modes=len(fit.coefficients), size_guess=sums.size)


def _model(keys: FieldKeys, given: Mapping[str, Any], table: Floats) -> Model:
    """The kernel and gamma suit the first readings. The basis also knows the sites that began in a gap."""
    placed, complete = ~np.isnan(table[:, 0]), ~np.isnan(table[:, -1])
    model = model_of(keys, given, table[complete])
    if given.get("measure") == "sites" and placed.sum() > complete.sum():
        return _shared(_with_all_sites, model, given["domain"], table[placed, :-1], given["most_modes"])
    return model


def _with_all_sites(model: Model, domain: Floats, sites: Floats, most: int) -> Model:
    return Model(model.kernel, model.gamma, eigenbasis(model.kernel, SiteMeasure(sites), domain, most))


class Terms:
    """Moving: C'y and the sum of y, both about a common level. Fixed: C'C, the sum of C, and the count.

    Sites that move make all of them move.
    """

    def __init__(
        self, keys: FieldKeys, given: Mapping[str, Any], home: Floats, facts: Floats, padded: bool
    ) -> None:
        self.model = _model(keys, given, facts[:-2].reshape(-1, len(home) + 1))
        self.basis = self.model.basis(keys, "matrix", given["most_readings"])
        self._centred, self._together = given["centred"], not given["fixed_sites"]
        self._level = float(np.nan_to_num(facts[-2] - facts[-1])) / 2 * self._centred
        self._room = given["most_modes"] if padded else len(self.basis)
        self._upper = _shared(np.triu_indices, self._room + 1)
        self._rows_of = partial(with_sites, home)
        self._sites: bytes | None = None
        self._solved: tuple[Any, ...] = (None, None)

    def __call__(self, reading: Floats) -> tuple[Floats, Floats]:
        rows = self._rows_of(reading)
        rows = rows[~np.isnan(rows[:, -1])]
        if (sites := rows[:, :-1].tobytes()) != self._sites:
            self._sites, self._features = sites, np.zeros((len(rows), self._room + 1))
            self._features[:, -1] = 1
            if len(rows):
                self._features[:, : len(self.basis)] = self.basis(rows[:, :-1])
            self._fixed = (self._features.T @ self._features)[self._upper]
        moving = (rows[:, -1] - self._level) @ self._features
        return (np.append(moving, self._fixed), moving[:0]) if self._together else (moving, self._fixed)

    def fit(self, sums: Sums, moving: Floats) -> FittedField | None:
        """The node's field, given the present value of its moving sums."""
        if not sums.size > 0:
            return None
        fixed = moving[self._room + 1 :][: len(self._upper[0])] if self._together else sums.fixed
        if fixed is not self._solved[0] or sums.size != self._solved[1]:
            self._solved = fixed, sums.size, self._solver(fixed, sums.size)
        return self._solved[2] and self._apply(moving, *self._solved[2])

    def _solver(self, fixed: Floats, size: float) -> tuple[Floats, Floats, float] | None:
        """What turns C'y into coefficients, the sum of C, and the count."""
        gram, modes, penalty = np.zeros((self._room + 1,) * 2), len(self.basis), self.model.gamma / size
        gram[self._upper] = gram[self._upper[::-1]] = fixed
        if not (np.isfinite(fixed).all() and gram[-1, -1] > 0.1 / size):
            return None
        solver = reduced(self.basis.eigenvalues, penalty, gram[:modes, :modes], np.eye(modes))
        if math.isnan(solver[0, 0]):  # unfinished consensus has left it indefinite
            values, vectors = np.linalg.eigh(gram[:modes, :modes])
            solver = reduced(
                self.basis.eigenvalues, penalty, vectors * np.abs(values) @ vectors.T, np.eye(modes)
            )
        return solver, gram[:modes, -1], gram[-1, -1]

    def _apply(self, moving: Floats, solver: Floats, totals: Floats, count: float) -> FittedField:
        shift = self._centred * moving[self._room] / count
        return FittedField(self.basis, solver @ (moving[: len(totals)] - shift * totals), self._level + shift)
