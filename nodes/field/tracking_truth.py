"""The readings of a changing field, and the centralized field that the nodes are compared with."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nodes.field.basis import lattice
from nodes.field.estimators import reduced
from nodes.field.keys import FieldKeys, SiteFile
from nodes.field.model import MATRIX_MODES, MOST_GATHERED, Model, givens, table_places
from nodes.field.survey import Survey, domain_of, positions_of, sines, site_columns, survey
from nodes.field.tracking import with_sites
from nodes.shared import Shared
from nodes.sums import given_for_sums
from nodes.tracking import Drift
from simulator import BadKey, Comparison, Deployment, FieldPicture, Floats, Moment, Series, Setup, Target

MOST_JUDGED = 300  # sites
MAP_POINTS = {1: 101, 2: 31, 3: 31}


class _Campaign(NamedTuple):
    series: Series  # a reading is rows of (coordinates, value), or of the value alone if taken at home
    found: Survey  # whose readings only say how many rows a node has at once
    sites: Floats  # all that are ever used
    owners: Floats
    fixed: bool


def set_up(keys: FieldKeys, drift: Drift, deployment: Deployment) -> Setup:
    campaign = _recorded(keys, keys.data, deployment) if keys.data else _drifting(keys, drift, deployment)
    found, changes = (
        campaign.found,
        {"method": "matrix", "basis": MATRIX_MODES if keys.basis == "auto" else keys.basis},
    )
    if not campaign.fixed:  # the first sites say little of the later ones
        changes["measure"] = keys.law
    given = givens(keys.model_copy(update=changes), found)
    given |= given_for_sums(campaign.series, deployment) | {"fixed_sites": campaign.fixed}
    given["most_readings"] = sum(len(rows) for rows in found.readings if rows is not None)
    places = table_places(found.readings, given.get("table_rows", 0), deployment.rng)
    local = list(zip(found.homes, places, strict=True))
    return Setup(
        campaign.series,
        None,
        given,
        local,
        target=_Centralized(campaign, given["centred"], deployment.positions),
    )


def _recorded(keys: FieldKeys, data: SiteFile, deployment: Deployment) -> _Campaign:
    axes = site_columns(data, deployment)
    series = deployment.read_series(data, beside=axes)
    present, most = ~np.isnan(series.values[..., -1]), np.zeros(deployment.size, int)
    np.maximum.at(most, series.nodes, present.sum(axis=1))
    if axes:
        owners, sites = series.nodes[present.nonzero()[0]], series.values[present][:, :-1]
        homes = np.full((deployment.size, len(axes)), math.nan)
        holders, first = np.unique(owners, return_index=True)
        homes[holders] = sites[first]
        pairs = np.unique(np.column_stack([owners, sites]), axis=0)
        owners, sites = pairs[:, 0].astype(int), pairs[:, 1:]
    else:
        homes, owners = positions_of(keys, deployment, "data"), np.flatnonzero(most)
        sites = homes[owners]
    domain = domain_of(keys, np.vstack([sites, homes]))
    if ((sites < domain[:, 0]) | (sites > domain[:, 1])).any():
        raise BadKey(
            "domain", "some sites lie outside it. Widen it, or leave it out to get the box around them."
        )
    blanks = [np.zeros((count, len(domain) + 1)) if count else None for count in most.tolist()]
    return _Campaign(
        series, Survey(domain, blanks, homes, None, True), sites, owners, len(sites) <= most.sum()
    )


def _drifting(keys: FieldKeys, drift: Drift, deployment: Deployment) -> _Campaign:
    """The generated field, plus the drift's amount times a second field of sines."""
    found = survey(keys, deployment)
    held: list[Any] = found.readings
    rows = np.full((deployment.size, max(map(len, held)), len(found.domain) + 1), math.nan)
    for padded, own in zip(rows, held, strict=True):
        padded[: len(own)] = own
    present = ~np.isnan(rows[..., -1])
    sites = rows[present][:, :-1]
    assert found.truth
    base, pattern = found.truth(sites), sines(found.domain, deployment.rng)(sites)

    def readings(amount: float, rng: np.random.Generator) -> Floats:
        rows[present, -1] = base + amount * pattern + rng.normal(0, keys.noise / keys.repeats**0.5, len(base))
        return rows

    return _Campaign(drift.series(readings, deployment.rng), found, sites, present.nonzero()[0], True)


class _Centralized(Target):
    """Kernel ridge regression on the readings of the moment, with the kernel and gamma that the nodes use."""

    label, is_field = "field", True

    def __init__(self, campaign: _Campaign, centred: bool, positions: Floats | None) -> None:
        judged = slice(None, None, -(-len(campaign.sites) // MOST_JUDGED))
        self._sites, self._owners = campaign.sites[judged], campaign.owners[judged]
        self._homes, self._domain, self._centred = campaign.found.homes, campaign.found.domain, centred
        self._kept, flat = Shared(8), self._homes[:, :2]
        known = ~np.isnan(flat[:, 0])
        self._on_map = positions is not None and np.array_equal(flat[known], positions[known, :2])

    def compare(self, moment: Moment) -> Comparison:
        rows = with_sites(self._homes[moment.rows], moment.readings)
        estimates, model = self._estimates(moment, self._sites), _model_in(moment)
        if model is None or np.isnan(rows[..., -1]).all():
            return Comparison(np.full(len(self._sites), math.nan), estimates, estimates)
        member = np.zeros(len(self._homes), bool)
        member[moment.rows] = True
        exact = np.where(member[self._owners], self._fit(model, rows, self._sites), math.nan)
        return Comparison(exact, estimates, self._alone(model, rows))

    def picture(self, moment: Moment) -> FieldPicture | None:
        """In three dimensions, the plane half way up."""
        rows, model = with_sites(self._homes[moment.rows], moment.readings), _model_in(moment)
        domain, count = self._domain[:2], MAP_POINTS[len(self._domain)]
        grid = lattice(domain, count)
        grid = np.column_stack([grid, np.tile(self._domain[2:].mean(axis=1), (len(grid), 1))])
        few = slice(None, None, -(-len(rows) // MOST_JUDGED))
        maps = self._estimates(
            moment._replace(values=moment.values[few], memories=moment.memories[few]), grid
        )
        maps, present = maps[~np.isnan(maps[:, 0])], ~np.isnan(rows[..., -1])
        if model is None or not (len(maps) and present.any()):
            return None
        homes, at_nodes = self._homes[moment.rows], np.full(len(rows), math.nan)
        for node, fit in enumerate(_fits(moment)):
            if fit and not math.isnan(homes[node, 0]):
                at_nodes[node] = fit.mean + self._kept(fit.basis, homes)[node] @ fit.coefficients
        shape = (count,) * len(domain)
        both = (
            each.reshape(shape).astype(np.float32)
            for each in (self._fit(model, rows, grid), np.median(maps, 0))
        )
        return FieldPicture(
            domain, next(both), next(both), rows[present][:2000, : len(domain)], at_nodes, self._on_map
        )

    def _estimates(self, moment: Moment, points: Floats) -> Floats:
        estimates, basis, features = np.full((len(moment.memories), len(points)), math.nan), None, points
        for row, fit in zip(estimates, _fits(moment), strict=True):
            if fit:
                if fit.basis is not basis:
                    basis, features = fit.basis, self._kept(fit.basis, points)
                row[:] = fit.mean + features @ fit.coefficients
        return estimates

    def _fit(self, model: Model, rows: Floats, points: Floats) -> Floats:
        rows = rows[~np.isnan(rows[..., -1])]
        mean = self._centred * rows[:, -1].mean()
        return mean + (rows[:, -1] - mean) @ self._kept(_smoother, model, rows[:, :-1], points)

    def _alone(self, model: Model, rows: Floats) -> Floats:
        present = ~np.isnan(rows[..., -1])
        values, counts = np.where(present, rows[..., -1], 0), present.sum(axis=1, keepdims=True)
        means = self._centred * values.sum(axis=1, keepdims=True) / np.where(counts, counts, math.nan)
        smoothers = self._kept(
            _own_smoothers, model, np.where(present[..., None], rows[..., :-1], math.nan), self._sites
        )
        return means + np.einsum("nr,nrs->ns", values - means, smoothers)


def _fits(moment: Moment) -> list[Any]:
    pairs = zip(moment.memories, moment.values, strict=True)
    return [sums and sums.terms.fit(sums, moving) for sums, moving in pairs]


def _model_in(moment: Moment) -> Model | None:
    return next((sums.terms.model for sums in moment.memories if sums), None)


def _smoother(model: Model, sites: Floats, points: Floats) -> Floats:
    """[site, point]: what each reading adds to the field. Too many to centralize are fitted in the basis."""
    if len(sites) > MOST_GATHERED:
        basis = model.all_modes
        assert basis is not None
        features = basis(sites)
        return reduced(basis.eigenvalues, model.gamma, features.T @ features, features) @ basis(points).T
    matrix = model.kernel(sites, sites) + model.gamma * np.eye(len(sites))
    return cho_solve(cho_factor(matrix, overwrite_a=True), model.kernel(sites, points))


def _own_smoothers(model: Model, sites: Floats, points: Floats) -> Floats:
    smoothers = np.zeros((*sites.shape[:2], len(points)))
    for smoother, own in zip(smoothers, sites, strict=True):
        if (present := ~np.isnan(own[:, 0])).any():
            smoother[present] = _smoother(model, own[present], points)
    return smoothers
