"""Follows a parameter that drifts: at each moment, the fit to the readings of that moment alone."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nodes.parametric.inference import Prior
from nodes.parametric.keys import ModelKeys
from nodes.parametric.pooling import OwnRows
from nodes.parametric.readings import draw_model, regressor_columns
from nodes.shared import Shared
from nodes.sums import Sums, follow_sums, given_for_sums
from nodes.tracking import Drift
from simulator import Comparison, Deployment, Floats, Moment, Process, Sensor, Series, Setup, Target

DEPENDENT = 1e-11  # of the largest eigenvalue: a direction below it is not determined
_shared = Shared()


class Frame(NamedTuple):
    """Coordinates in which the sums are small and alike in size: b = offset + axes @ theta."""

    axes: Floats
    offset: Floats


def set_up(keys: ModelKeys, drift: Drift, prior: Prior, deployment: Deployment) -> Setup:
    """A node's `local` is its matrix, unless that comes with its readings, and its noise level."""
    parameter, levels, matrix = draw_model(keys, deployment)
    matrices = np.broadcast_to(matrix, (deployment.size, *matrix.shape[-2:]))
    given: dict[str, Any] = {}
    series: Series
    if keys.data and keys.regresses:
        series = recorded = deployment.read_series(keys.data, beside=regressor_columns(keys.data))
        given["fixed_regressors"] = not recorded.varies(slice(-1))
    elif keys.data:
        series = deployment.read_series(keys.data)
    else:

        def readings(amount: float, rng: np.random.Generator) -> Floats:
            noise = levels[:, None] * rng.standard_normal(matrices.shape[:2])
            return matrices @ (parameter + amount) + noise

        series = drift.series(readings, deployment.rng)
    given |= given_for_sums(series, deployment) | (
        {} if keys.regresses or matrix.ndim > 2 else {"matrix": matrix}
    )
    given |= {"prior": keys.prior_covariance, "prior_mean": prior.mean} if keys.has_prior else {}
    local = list(zip(matrices, levels, strict=True))
    return Setup(series, None, given, local, target=_Centralized(keys, prior, matrices, levels))


def follow(keys: ModelKeys, prior: Prior, sensor: Sensor) -> Process:
    (matrix, level), count = sensor.local, keys.dimension
    rows_of = partial(_rows, keys, matrix)

    def extremes(reading: Floats) -> Floats:
        rows = rows_of(reading)
        return np.append(np.fmax.reduce(rows), -np.fmin.reduce(rows)) + 0 * rows[0, -1]

    together, shared = not sensor.given.get("fixed_regressors", True), sensor.given.get("matrix")
    yield from follow_sums(
        sensor, extremes, lambda facts: _Terms(_shared(_frame, facts), rows_of, level, together, shared)
    )
    sums: Sums = sensor.memory
    sensor.report(estimate=_estimates(prior, count, [sums], sums.moving[None])[0], size_guess=sums.size)


def _rows(keys: ModelKeys, matrices: Floats, readings: Floats) -> Floats:
    """[C y] of one node or a stack of them, with NaN for y in a gap."""
    if keys.data and keys.regresses:
        ones = np.ones((*readings.shape[:-1], int(keys.data.intercept)))
        return np.concatenate([ones, readings], axis=-1)
    return np.concatenate([matrices, np.reshape(readings, (*matrices.shape[:-1], 1))], axis=-1)


def _frame(extremes: Floats) -> Frame:
    stage = OwnRows.first(np.nan_to_num(extremes))
    return Frame(stage.uncentre @ stage.axes, stage.offset)


def _normal_equations(frame: Frame, rows: Floats, levels: Any) -> tuple[Floats, Floats]:
    """C'C and C'y in the frame, each row weighted by its noise."""
    rows = np.where(np.isnan(rows[..., -1:]), 0, rows)
    matrix = rows[..., :-1] @ frame.axes / levels
    residuals = (rows[..., -1:] - rows[..., :-1] @ frame.offset[:, None]) / levels
    return matrix.mT @ matrix, (matrix.mT @ residuals)[..., 0]


class _Terms:
    """Regressors that change must travel `together` with the readings, or the two would be out of step.

    Where all nodes know C, their weights stand for C'C, and travel with the readings too.
    """

    def __init__(
        self,
        frame: Frame,
        rows_of: Callable[[Floats], Floats],
        level: float,
        together: bool,
        shared: Floats | None,
    ) -> None:
        self.frame, self._rows_of, self._level = frame, rows_of, level
        self.upper = _shared(np.triu_indices, len(frame.offset))
        self.unit = None if shared is None else _shared(_unit_gram, frame, shared)[self.upper]
        self.together = together or shared is not None or len(frame.offset) == 1

    def __call__(self, reading: Floats) -> tuple[Floats, Floats]:
        gram, z = _normal_equations(self.frame, rows := self._rows_of(reading), self._level)
        if self.unit is not None:
            return np.append(z, (not math.isnan(rows[0, -1])) / self._level**2), z[:0]
        return (np.append(z, gram[self.upper]), z[:0]) if self.together else (z, gram[self.upper])

    def gram(self, sums: Sums, moving: Floats) -> Floats:
        """The upper triangle of the node's mean C'C."""
        count = len(self.frame.offset)
        if self.unit is not None:
            return self.unit * moving[count]
        return moving[count : count + len(self.upper[0])] if self.together else sums.fixed


def _unit_gram(frame: Frame, matrix: Floats) -> Floats:
    return (matrix @ frame.axes).T @ (matrix @ frame.axes)


def _estimates(prior: Prior, count: int, nodes: list[Any], moving: Floats) -> Floats:
    """Each node's own, from its `Sums` and the present value of its moving ones."""
    estimates = np.full((len(nodes), count), math.nan)
    ready = [
        at
        for at, sums in enumerate(nodes)
        if sums and (sums.size > 0 or (sums.terms.together and prior.root is None))
    ]
    if ready:
        held = [nodes[at] for at in ready]
        (rows, columns), grams = held[0].terms.upper, np.empty((len(held), count, count))
        packed = np.array([nodes[at].terms.gram(nodes[at], moving[at]) for at in ready])
        grams[:, rows, columns] = grams[:, columns, rows] = packed
        frames = Frame(*map(np.array, zip(*(sums.terms.frame for sums in held), strict=True)))
        sizes = np.nan_to_num([[sums.size] for sums in held], nan=1.0)
        estimates[ready] = _solve(prior, frames, sizes[..., None] * grams, sizes * moving[ready, :count])
    return estimates


def _solve(prior: Prior, frame: Frame, grams: Floats, z: Floats) -> Floats:
    """For a stack of total sums. Without a prior, the least-squares solution nearest to `prior.mean`."""
    axes, offset = np.broadcast_to(frame.axes, grams.shape), np.broadcast_to(frame.offset, z.shape)
    known: Any = np.isfinite(z).all(axis=1) & np.isfinite(grams).all(axis=(1, 2))
    grams, z = np.where(known[:, None, None], grams, 0), np.where(known[:, None], z, 0)[..., None]
    away = (prior.mean - offset)[..., None]
    if prior.root is not None:
        whitened = (inverse := np.linalg.inv(prior.root)) @ axes
        grams, z = grams + whitened.mT @ whitened, z + whitened.mT @ inverse @ away
    scales = np.sqrt(np.abs(grams.diagonal(axis1=1, axis2=2)))[..., None]
    # Without a prior the frame has made the columns alike, and one of mere rounding must stay small.
    scales = scales if prior.root is not None else np.ones_like(scales)
    values, vectors = np.linalg.eigh(grams / scales / scales.mT)
    least = DEPENDENT if prior.root is None else 0.0
    kept = np.abs(values) > least * np.abs(values).max(axis=1, keepdims=True)
    directions = axes @ (vectors / scales)
    moved = directions @ (vectors.mT @ (z / scales) / np.where(kept, values, math.inf)[..., None])
    if not kept.all():
        free = directions * ~kept[:, None]
        moved -= free @ (np.linalg.pinv(free) @ (moved - away))
    return np.where(known[:, None] & kept.any(axis=1, keepdims=True), offset + moved[..., 0], math.nan)


class _Centralized(Target):
    label = "parameter"

    def __init__(self, keys: ModelKeys, prior: Prior, matrices: Floats, levels: Floats) -> None:
        self._keys, self._prior, self._matrices, self._levels = keys, prior, matrices, levels

    def compare(self, moment: Moment) -> Comparison:
        count, rows = self._keys.dimension, _rows(self._keys, self._matrices[moment.rows], moment.readings)
        estimates = _estimates(self._prior, count, moment.memories, moment.values)
        present = ~np.isnan(rows[..., -1])
        if not present.any():
            return Comparison(np.full(count, math.nan), estimates, estimates)
        frame = _frame(np.append(rows[present].max(axis=0), -rows[present].min(axis=0)))
        grams, z = _normal_equations(frame, rows, self._levels[moment.rows, None, None])
        fits = _solve(
            self._prior, frame, np.vstack([grams, [grams.sum(axis=0)]]), np.vstack([z, z.sum(axis=0)])
        )
        return Comparison(
            fits[-1], estimates, np.where(present.any(axis=1, keepdims=True), fits[:-1], math.nan)
        )
