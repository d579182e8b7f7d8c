import numpy as np

from simulator import Behaviour, Deployment, Floats, Group, Process, Score, Sensor, Setup

MOTION = np.eye(4) + np.eye(4, k=2)  # the state is a position and a velocity in the plane
SHAKE = np.diag([1e-4, 1e-4, 1e-2, 1e-2])


def update(x: Floats, covariance: Floats, information: Floats) -> None:
    """One step of the filter in information form, from the sums of h h' and h z over all sensors."""
    prior, sums = np.linalg.inv(MOTION @ covariance @ MOTION.T + SHAKE), np.zeros((4, 5))
    sums[:2, :2], sums[:2, 4] = information[:4].reshape(2, 2), information[4:]
    covariance[:] = np.linalg.inv(prior + sums[:, :4])
    x[:] = covariance @ (prior @ MOTION @ x + sums[:, 4])


def mix_or_filter(value: Floats, theirs: Floats, weights: Floats, own: tuple, k: int) -> Floats:
    measured, x, covariance, size, mixes = own
    mixed = value + weights @ theirs - weights.sum() * value
    if (k + 1) % mixes:
        return mixed
    update(x, covariance, size * mixed)
    return measured[(k + 1) // mixes % len(measured)]


class Kalman(Behaviour):
    """Every node follows the position and the velocity of one moving target."""

    times: int = 50
    mixes: int = 60  # steps of averaging for each measurement

    def generate(self, deployment: Deployment) -> Setup:
        rng, path = deployment.rng, [np.array([0.0, 0.0, 1.0, 1.0])]
        for _ in range(self.times):
            path.append(MOTION @ path[-1] + rng.multivariate_normal(np.zeros(4), SHAKE))
        h = rng.normal(size=(deployment.size, self.times, 2))  # each sensor sees z = h.position + noise
        z = (h * np.array(path)[1:, :2]).sum(axis=2, keepdims=True) + rng.normal(size=(*h.shape[:2], 1))
        return Setup(np.dstack([h * h[..., :1], h * h[..., 1:], h * z]), path[-1], {"size": deployment.size})

    def run(self, sensor: Sensor) -> Process:
        own = sensor.reading, np.zeros(4), 100 * np.eye(4), sensor.given["size"], self.mixes
        yield sensor.iterate(mix_or_filter, sensor.reading[0], self.times * self.mixes, own)
        sensor.report(estimate=own[1])

    def score(self, group: Group) -> Score:
        x, covariance = np.zeros(4), 100 * np.eye(4)
        for information in group.readings.sum(axis=0):
            update(x, covariance, information)
        miss = np.hypot(*(group.reported("estimate").mean(axis=0) - group.truth)[:2])
        return Score(exact=x, floor=1, tolerance=1e-3, metrics={"position_error": miss})
