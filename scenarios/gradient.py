import numpy as np
from scipy.optimize import root

from simulator import Behaviour, Deployment, Floats, Group, Process, Score, Sensor, Setup


def slope(x: Floats, samples: Floats, ridge: float) -> Floats:
    """The gradient of the mean logistic loss. Each sample is its features times its label, 1 or -1."""
    return ridge * x - (1 / len(samples) / (1 + np.exp(samples @ x))) @ samples


def track_gradient(value: Floats, theirs: Floats, weights: Floats, own: tuple, k: int) -> Floats:
    """The value is the estimate, and then the node's guess of the network's mean gradient."""
    samples, gradient, rate, ridge = own
    d = len(gradient)
    mixed = value + weights @ theirs - weights.sum() * value
    mixed[:d] -= rate * value[d:]
    change = slope(mixed[:d], samples, ridge) - gradient
    mixed[d:] += change
    gradient += change
    return mixed


class GradientTracking(Behaviour):
    """Every node fits a logistic regression to the samples of all."""

    features: int = 8
    samples: int = 2
    steps: int = 2000
    rate: float = 0.3
    ridge: float = 0.1
    record: int | None = None  # with n, the error is plotted for every nth step

    def generate(self, deployment: Deployment) -> Setup:
        rng, d = deployment.rng, self.features
        features = rng.normal(0, d**-0.5, (deployment.size, self.samples, d))
        labels = np.sign(features @ rng.normal(size=d) + rng.logistic(size=features.shape[:2]))
        return Setup(readings=features * labels[..., None])

    def run(self, sensor: Sensor) -> Process:
        x = np.zeros(self.features)
        gradient = slope(x, sensor.reading, self.ridge)
        own = sensor.reading, gradient, self.rate, self.ridge
        value = yield sensor.iterate(track_gradient, np.r_[x, gradient], self.steps, own, record=self.record)
        sensor.report(estimate=value[: self.features])

    def score(self, group: Group) -> Score:
        pooled = np.vstack(group.readings)
        best = root(slope, np.zeros(self.features), (pooled, self.ridge), tol=1e-12).x
        return Score(exact=best, floor=np.abs(best).max(), estimate_in=slice(self.features))
