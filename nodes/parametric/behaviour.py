"""The parametric estimator as a sensor's process."""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nodes.parametric import tracking
from nodes.parametric.agreement import pool
from nodes.parametric.inference import Prior, contradictions, infer
from nodes.parametric.keys import ModelKeys
from nodes.parametric.model import Model
from nodes.parametric.pooling import OwnRows, Pooled, SharedRows, Stage, pool_exactly
from nodes.parametric.readings import as_rows, make_readings
from nodes.parametric.scoring import compare, judge_fit
from nodes.parametric.solvers import Coordinates, Fit, SharedMatrix
from nodes.shared import Shared
from nodes.size.guess import GuessesSize
from nodes.tracking import Drift, TrackKeys
from simulator import BadKey, Deployment, Floats, Group, Process, Score, Sensor, Setup

MOST_PASSES = 6
_shared = Shared()

Passes = Generator[Any, Any, tuple[Fit | None, float, int]]  # the fit, the size guess, and the passes taken


class Parametric(TrackKeys, ModelKeys, GuessesSize):
    """Every node estimates a parameter b from all the readings y = C b + noise, and any Gaussian prior."""

    form: Literal["auto", "information", "measurement"] = Field(
        "auto", description="Average E or M numbers; `auto` takes the fewer. Case III has only the first."
    )
    precision_guess: float | None = Field(
        None,
        gt=0,
        description="In Cases I and II, a guess of the sum of 1 / noise², in place of `size_guess`.",
    )

    @model_validator(mode="after")
    def _fits_the_case(self) -> Self:
        if self.chosen_case == "III" and self.form == "measurement":
            raise BadKey("form", "Case III has no distributed measurement form. Use information.")
        if self.precision_guess and self.chosen_case == "III":
            raise BadKey("precision_guess", "is for Cases I and II. Use size_guess.")
        if self.precision_guess and self.size_guess != "estimate":
            raise BadKey("precision_guess", "replaces size_guess. Give one of them.")
        self.refuse_with_track("form", "precision_guess", "size_guess", "counting")
        self.refuse_with_track("sensors", why="cannot be tracked; use `data`, or `matrix` and `noise`")
        if self.track and self.has_prior and not self.has_noise:
            raise BadKey("prior", "with `track`, it is weighed against a known noise. Give `noise` too.")
        return self

    @cached_property
    def chosen_form(self) -> str:
        fewer = self.chosen_case != "III" and self.shared_rows <= self.dimension
        return self.form if self.form != "auto" else "measurement" if fewer else "information"

    @cached_property
    def _start(self) -> Coordinates:
        count = self.dimension
        root = np.linalg.cholesky(self.prior_covariance)
        return Coordinates(root, np.zeros(count) + self.prior_mean, np.zeros(count), np.eye(count))

    @cached_property
    def _prior(self) -> Prior:
        return Prior(self._start.root if self.has_prior else None, self._start.mean)

    @cached_property
    def _knows_noise(self) -> bool:
        return self.has_noise or bool(self.precision_guess)

    @cached_property
    def _pools(self) -> bool:
        """Whether the data must stand in for the prior or the noise."""
        return not (self.has_prior and self._knows_noise)

    @cached_property
    def _guesses_size(self) -> bool:
        """Nodes that pool get an exact count on the way. They use it unless another is asked for."""
        usual = type(self.counting).model_validate(type(self).model_fields["counting"].default)
        return self.size_guess != "estimate" or self.counting.model_dump() != usual.model_dump()

    def generate(self, deployment: Deployment) -> Setup:
        if self.track:
            return tracking.set_up(self, self.drift or Drift(), self._prior, deployment)
        readings, truth = make_readings(self, deployment, self._pools)
        given: dict[str, Any] = {}
        if self.has_prior:
            given["prior"] = self.prior_covariance
        if self.has_prior or self._start.mean.any():
            given["prior_mean"] = self._start.mean
        if truth.matrix is not None:
            given["matrix"] = truth.matrix
        if self.chosen_case == "I" and self.has_noise:
            given["noise"] = self.noise or 1.0
        given |= {"precision_guess": self.precision_guess} if self.precision_guess else self.given_size()
        return Setup(readings, truth, given)

    def run(self, sensor: Sensor) -> Process:
        if self.track:
            return tracking.follow(self, self._prior, sensor)
        return self._fit_pooled(sensor) if self._pools else self._fit_given_model(sensor)

    def _fit_pooled(self, sensor: Sensor) -> Process:
        guess = (yield from self.guess_size(sensor)) if self._guesses_size else None
        matrix = sensor.given.get("matrix")
        blank = np.ones((1, self.dimension + 2) if matrix is None else len(matrix) + 1)
        reading = sensor.reading if sensor.has_reading else blank
        agreed = yield from pool(sensor, reading, _extremes(reading), self._first_stage)
        if agreed is None:
            return
        size = self._size_used(agreed.pooled, agreed.size if guess is None else guess)
        if not size > 0:
            return
        fit = _shared(infer, agreed.pooled, size, self._prior, self._knows_noise)
        sensor.report(
            estimate=fit.estimate,
            standard_error=fit.standard_error,
            lower=fit.estimate - fit.margin,
            upper=fit.estimate + fit.margin,
            **({} if self._knows_noise else {"noise": fit.noise.squeeze()[()]}),
            covariance=fit.covariance,
            size_guess=size,
            passes=agreed.passes,
        )

    def _first_stage(self, extremes: Floats) -> Stage:
        if self.least_case == "III" or (self.chosen_case == "III" and not self._pools):
            return OwnRows.first(extremes)
        matrix = np.array(self.matrix or np.eye(self.dimension))
        return SharedRows.first(extremes, matrix, self.chosen_form == "information")

    def _size_used(self, pooled: Pooled, size: float) -> float:
        return self.precision_guess / pooled.precision if self.precision_guess else size

    def _fit_given_model(self, sensor: Sensor) -> Process:
        guess = math.nan if self.precision_guess else (yield from self.guess_size(sensor))
        passes = self._own_matrices if self.chosen_case == "III" else self._shared_matrix
        fit, guess, count = yield from passes(sensor, guess)
        if fit is not None:
            sensor.report(estimate=fit.estimate, covariance=fit.covariance, size_guess=guess, passes=count)

    def _shared_matrix(self, sensor: Sensor, guess: float) -> Passes:
        """Weighted by 1 / variance, readings average to y-bar, and variances to their harmonic mean."""
        start, informs = self._start, self.chosen_form == "information"
        solver = _shared(SharedMatrix, start.root, start.mean, sensor.given["matrix"], informs)
        values, variance = solver.projection @ sensor.reading[:-1], sensor.reading[-1]
        weight = 1 / variance if sensor.has_reading else 0
        needs_harmonic = self.chosen_case == "II" and not self.precision_guess
        centre, harmonic = solver.expected, sensor.given.get("noise", math.nan) ** 2
        for count in (1, 2):
            average = yield sensor.average(np.append(values - centre, [variance] * needs_harmonic), weight)
            if needs_harmonic:
                average, harmonic, needs_harmonic = average[:-1], average[-1], False
            precision = self.precision_guess or guess / harmonic
            if not (precision > 0 and math.isfinite(average[0])):
                return None, guess, count
            fit = _shared(solver.solve, centre, average, precision)
            if not (fit.magnified and sensor.unanimous):
                break
            centre = centre + average
        return fit, guess, count

    def _own_matrices(self, sensor: Sensor, guess: float) -> Passes:
        coordinates = self._start
        for count in range(1, MOST_PASSES + 1):
            average = yield sensor.average(coordinates.payload(sensor.reading), sensor.has_reading)
            if not (guess > 0 and math.isfinite(average[0])):
                return None, guess, count
            fit, coordinates = _shared(coordinates.solve, average, guess, sensor.tolerance)
            if not (fit.magnified and sensor.unanimous):
                break
        return fit, guess, count

    def score(self, group: Group) -> Score:
        labels = {"case": self.chosen_case, "form": self.chosen_form}
        if self.track:
            return Score()
        if not self.real:
            return self._compare(group, labels)
        whole = [group.truth.whole[row] for row in group.rows[group.has_reading]]
        pooled = pool_exactly(self._first_stage(np.max(list(map(_extremes, whole)), axis=0)), whole)
        if self._pools:
            size = self._size_used(pooled, self.exact_guess(group) if self._guesses_size else len(whole))
            # Where the guess is all that is known of the noise, a central computer has nothing better.
            best = size if self.precision_guess and not self.has_noise else len(whole)
            score = judge_fit(group, pooled, size, best, self._prior, self._knows_noise, labels)
        else:
            score = self._compare(group, labels)
        conflicts = contradictions(pooled, len(whole), self._prior, self.has_noise)
        return replace(score, metrics={**conflicts, **score.metrics})

    def _compare(self, group: Group, labels: dict[str, str]) -> Score:
        model = Model(self._start.root, self._start.mean, as_rows(group.readings, group.truth.matrix))
        if self.precision_guess:
            guess = self.precision_guess / np.mean(1 / group.readings[:, -1])
        else:
            guess = self.exact_guess(group)
        return compare(group, model, guess, labels)


def _extremes(reading: Floats) -> Floats:
    return (OwnRows if reading.ndim == 2 else SharedRows).extremes(reading)
