"""Draws a behaviour and its data, with a check that rests on the readings of one group of survivors.

Each function returns the scenario's `nodes`, with any `roles`, and that check, which takes `Survivors`.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from combinations.draws import pick, write_table
from numpy.testing import assert_allclose


class Survivors(NamedTuple):
    ids: np.ndarray  # as numbers, which index the tables that are written here
    rows: np.ndarray  # in the results, and in generated readings
    results: Any
    setup: Any

    def reported(self, name="estimate"):
        return self.results.reported(name)[self.rows]

    def generated(self):
        return [self.setup.readings[row] for row in self.rows]

    def agree_on(self, expected, tolerance, scale, name="estimate"):
        found = self.reported(name).reshape(len(self.rows), -1)
        expected = np.broadcast_to(np.ravel(expected), found.shape)
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=False)


def _measured(rng, count):
    """Readings in some unit, far from zero or around it."""
    return 10 ** rng.uniform(-3, 4) * (pick(rng, [0, 100]) + rng.standard_normal(count))


def _holders(rng, size):
    """Now and then some nodes have no reading, and only relay."""
    return np.flatnonzero((rng.random(size) < pick(rng, [1, 1, 0.7])) | (np.arange(size) < 2))


def _aggregate(rng):
    return pick(rng, [("average", np.mean), ("average", np.mean), ("max", np.max)])


def generated_aggregate(rng, size, folder):
    kind, exact = _aggregate(rng)
    nodes = {"kind": kind, "dimension": pick(rng, [1, 1, 3, 20])}
    return nodes, lambda group: group.agree_on(exact(group.generated(), axis=0), 1e-6, 2e-3)


def tabled_aggregate(rng, size, folder):
    (kind, exact), ids = _aggregate(rng), _holders(rng, size)
    values = _measured(rng, len(ids))

    def check(group):
        if len(held := values[np.isin(ids, group.ids)]):
            group.agree_on(exact(held), 1e-6, np.abs(held).max() / 1000)
        else:
            assert np.isnan(group.reported()).all()

    return {"kind": kind, "data": {"file": write_table(folder / "data.csv", id=ids, value=values)}}, check


def with_relays(rng, size, folder):
    """Its check fails if the role's nodes add their readings."""
    (kind, exact), relays = _aggregate(rng), rng.permutation(size)[: size // 2].tolist()
    values = _measured(rng, size)

    def check(group):
        if len(held := values[np.setdiff1d(group.ids, relays)]):
            group.agree_on(exact(held), 1e-6, np.abs(held).max() / 1000)

    nodes = {"kind": kind, "data": {"file": write_table(folder / "data.csv", id=range(size), value=values)}}
    return nodes | ({"roles": {"relay": relays}} if relays else {}), check


def steps(rng, size, folder):
    kind = f"{Path(__file__).with_name('mixing.py')}:Mixing"
    nodes = {"kind": kind, "dimension": pick(rng, [2, 20]), "timeout": pick(rng, [None, None, 30])}
    return nodes, lambda group: group.agree_on(np.mean(group.generated(), axis=0), 1e-6, 2e-3)


def exact_size(rng, size, folder):
    nodes = {"kind": "size", "scheme": "order", "smallest": 10, "samples": 2, "epochs": pick(rng, [1, 1, 3])}
    return nodes, lambda group: group.agree_on(len(group.ids), 0, 0)


def estimated_size(rng, size, folder):
    """The draws are the nodes' own, so only the interval can be checked."""
    nodes = {"kind": "size", "scheme": pick(rng, ["max", "range", "average"]), "confidence": 1 - 1e-7}

    def check(group):
        assert (group.reported("lower") <= len(group.ids)).all()
        assert (group.reported("upper") >= len(group.ids)).all()
        group.agree_on(group.reported()[0], 1e-4, 0)

    return nodes, check


def generated_parametric(rng, size, folder):
    case = pick(rng, ["I", "II", "III"])
    nodes = {"kind": "parametric", "case": case, "parameters": 2}

    def check(group):
        readings = group.generated()
        if case != "III":  # each is y and its noise's variance
            matrix = group.setup.given["matrix"]
            readings = [np.column_stack([matrix, held[:-1]]) / np.sqrt(held[-1]) for held in readings]
        rows = np.vstack([*readings, np.eye(2, 3)])  # the prior counts as two readings of 0
        group.agree_on(np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0], 1e-4, 1e-3)

    return nodes | ({} if case == "I" else {"noise": {"low": 1, "high": 3}}), check


def tabled_parametric(rng, size, folder):
    ids = np.repeat(_holders(rng, size), 3)
    x, values = pick(rng, [0, 2000]) + rng.normal(0, 10, len(ids)), _measured(rng, len(ids))
    file = write_table(folder / "data.csv", id=ids, x=x, value=values)

    def check(group):
        if (held := np.isin(ids, group.ids)).any():
            line = np.linalg.lstsq(np.column_stack([np.ones(held.sum()), x[held]]), values[held])[0]
            group.agree_on(line, 1e-4, values.std() / 1000)

    return {"kind": "parametric", "data": {"file": file, "regressors": ["x"], "intercept": True}}, check


def generated_field(rng, size, folder):
    """The modes are taken as they are; the estimate in them is computed here."""
    method, gamma = pick(rng, ["diagonal", "matrix"]), 0.3

    def check(group):
        rows, basis = np.vstack(group.generated()), group.results.objects["distributed"].basis
        features = basis(rows[:, :-1])
        gram = features.T @ features if method == "matrix" else len(rows) * np.eye(len(basis))
        b = np.linalg.solve(gram + np.diag(gamma / basis.eigenvalues), rows[:, -1] @ features)
        group.agree_on(b, 1e-4, np.abs(b).max(), "coefficients")

    return {"kind": "field", "method": method, "basis": 3, "gamma": gamma, "centre": False}, check


def tabled_field(rng, size, folder):
    """Kernel ridge regression, with the length and gamma that were given or that the nodes chose."""
    ids = np.repeat(_holders(rng, size), 2)
    x = rng.uniform(0, 100, len(ids))
    values = 10 ** rng.uniform(-2, 3) * (20 + np.sin(x / 15) + rng.normal(0, 0.1, len(ids)))
    data = {"file": write_table(folder / "data.csv", id=ids, x=x, value=values), "x": "x"}
    chooses = rng.random() < 0.5

    def check(group):
        if not (held := np.isin(ids, group.ids)).any():
            return
        length, gamma = (group.reported("length")[0], group.reported("gamma")[0]) if chooses else (20, 0.1)
        sites, mean = x[held], values[held].mean()
        kernel = np.exp(-(np.subtract.outer(sites, sites) ** 2) / (2 * length**2))
        weights = np.linalg.solve(kernel + gamma * np.eye(len(sites)), values[held] - mean)
        homes = group.results.nodes["x"][group.rows]
        expected = mean + np.exp(-(np.subtract.outer(homes, sites) ** 2) / (2 * length**2)) @ weights
        assert_allclose(group.reported(), expected, rtol=1e-4)

    given = {} if chooses else {"gamma": 0.1, "kernel": {"length": 20}}
    return {"kind": "field", "data": data, **given}, check


def _delays_agree(group, delays, allowed):
    vouched = (group.reported("ambiguous") != 1) & ~np.isnan(group.reported())
    assert vouched.sum() < 2 or np.ptp((group.reported() - delays)[vouched]) < allowed
    assert len(group.ids) < 2 or np.count_nonzero(~np.isnan(group.reported())) >= 2


def generated_delay(rng, size, folder):
    nodes = {"kind": "delay", "method": pick(rng, ["bridges", "relaxed"])}
    return nodes, lambda group: _delays_agree(group, group.setup.truth[group.rows], 0.05)


def tabled_delay(rng, size, folder):
    delays, ids, times = rng.uniform(0, 5, size), np.repeat(range(size), 60), np.tile(np.arange(60) / 2, size)
    values = np.exp(-((times - 12 - delays[ids]) ** 2) / 8) + rng.normal(0, 0.01, len(ids))
    file = write_table(folder / "data.csv", id=ids, time=times, value=values)
    nodes = {"kind": "delay", "data": {"file": file}}
    return nodes, lambda group: _delays_agree(group, delays[group.ids], 0.2)


# With how often each is drawn.
BEHAVIOURS = {
    generated_aggregate: 4,
    tabled_aggregate: 4,
    with_relays: 1,
    steps: 2,
    exact_size: 2,
    estimated_size: 1,
    generated_parametric: 2,
    tabled_parametric: 2,
    generated_field: 1,
    tabled_field: 1,
    generated_delay: 0.5,
    tabled_delay: 0.5,
}
