"""The parametric estimator as a sensor's process."""

import math
from collections.abc import Generator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nodes.parametric.keys import ModelKeys
from nodes.parametric.model import Model
from nodes.parametric.readings import as_rows, make_readings
from nodes.parametric.scoring import compare
from nodes.parametric.solvers import Coordinates, Fit, SharedMatrix
from nodes.shared import Shared
from nodes.size.guess import GuessesSize
from simulator import BadKey, Deployment, Group, Process, Score, Sensor, Setup

MOST_PASSES = 6
_shared = Shared()

Passes = Generator[Any, Any, tuple[Fit | None, float, int]]  # the fit, the size guess, and the passes taken


class Parametric(ModelKeys, GuessesSize):
    """Every node estimates a parameter b from all the readings y = C b + noise, and a Gaussian prior."""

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

    def generate(self, deployment: Deployment) -> Setup:
        readings, truth = make_readings(self, deployment)
        given: dict[str, Any] = {"prior": self.prior_covariance, "prior_mean": self._start.mean}
        if truth.matrix is not None:
            given["matrix"] = truth.matrix
        if self.chosen_case == "I":
            given["noise"] = self.noise
        given |= {"precision_guess": self.precision_guess} if self.precision_guess else self.given_size()
        return Setup(readings, truth, given)

    def run(self, sensor: Sensor) -> Process:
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
        model = Model(self._start.root, self._start.mean, as_rows(group.readings, group.truth.matrix))
        if self.precision_guess:
            guess = self.precision_guess / np.mean(1 / group.readings[:, -1])
        else:
            guess = self.exact_guess(group)
        return compare(group, model, guess, {"case": self.chosen_case, "form": self.chosen_form})
