import numpy as np

from simulator import Behaviour, Deployment, Duration, Floats, Group, Process, Score, Sensor, Setup


def diffuse(value: Floats, theirs: Floats, weights: Floats, own: tuple, k: int) -> Floats:
    """Average with the neighbours that were heard, and adapt to the next sample, d = u.w + noise."""
    w, (samples, step_size) = (value + theirs.sum(axis=0)) / (1 + len(theirs)), own
    if k == len(samples):
        return w
    u, d = samples[k, :-1], samples[k, -1]
    return w + step_size * (d - u @ w) * u


class DiffusionLms(Behaviour):
    """Every node follows a drifting parameter w by diffusion LMS."""

    dimension: int = 3
    steps: int = 400
    step_size: float = 0.05
    drift: float = 0.002
    noise: float = 0.3
    interval: Duration = 1.0

    def generate(self, deployment: Deployment) -> Setup:
        w = 1 + deployment.rng.normal(0, self.drift, (self.steps, self.dimension)).cumsum(axis=0)
        u = deployment.rng.normal(size=(deployment.size, self.steps, self.dimension))
        d = (u * w).sum(axis=2) + deployment.rng.normal(0, self.noise, u.shape[:2])
        return Setup(readings=np.dstack([u, d]), truth=w)

    def run(self, sensor: Sensor) -> Process:
        w, own = np.zeros(self.dimension), (sensor.reading, self.step_size)
        w = yield sensor.iterate(diffuse, w, self.steps + 1, own, timeout=self.interval, record=1)
        sensor.report(estimate=w)

    def score(self, group: Group) -> Score:
        links, ideal = group.adjacency, np.zeros((group.size, self.dimension))  # the steps without loss
        for samples in group.readings.swapaxes(0, 1):
            u, d = samples[:, :-1], samples[:, -1:]
            adapted = ideal + self.step_size * u * (d - (u * ideal).sum(axis=1, keepdims=True))
            ideal = (adapted + links @ adapted) / (1 + links.sum(axis=1))[:, None]
        deviation = ((group.recorded()[:, :-1] - group.truth) ** 2).sum(axis=2).mean(axis=0)
        return Score(
            exact=ideal,
            metrics={"final_squared_error": deviation[-1]},
            series={"squared_error": deviation},
            truth_at=lambda time: group.truth[min(int(time / self.interval), self.steps - 1)],
            estimate_in=slice(None),
        )
