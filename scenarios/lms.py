import numpy as np
from pydantic import Field

from simulator import Behaviour, Deployment, Duration, Floats, Group, Process, Score, Sensor, Setup


class DiffusionLms(Behaviour):
    """At each step a node measures d = u.w + noise, adapts its w, and averages with its neighbours."""

    dimension: int = Field(3, ge=1)
    steps: int = Field(400, ge=1)
    step_size: float = Field(0.05, gt=0)
    drift: float = Field(0.002, ge=0)
    noise: float = Field(0.3, ge=0)
    interval: Duration = Field(1.0, gt=0)

    def generate(self, deployment: Deployment) -> Setup:
        rng = deployment.rng
        w = 1 + rng.normal(0, self.drift, (self.steps, self.dimension)).cumsum(axis=0)
        u = rng.normal(size=(deployment.size, self.steps, self.dimension))
        d = (u * w).sum(axis=2) + rng.normal(0, self.noise, u.shape[:2])
        return Setup(readings=np.dstack([u, d]), truth=w)

    def adapt(self, w: Floats, sample: Floats) -> Floats:
        u, d = sample[..., :-1], sample[..., -1:]
        return w + self.step_size * u * (d - (u * w).sum(axis=-1, keepdims=True))

    def run(self, sensor: Sensor) -> Process:
        w = np.zeros(self.dimension)
        for sample in sensor.reading:
            mine = self.adapt(w, sample)
            theirs = yield sensor.exchange(mine, timeout=self.interval)
            w = np.mean([mine, *theirs.values()], axis=0)
            sensor.report(estimate=w)

    def score(self, group: Group) -> Score:
        links = group.adjacency
        ideal = np.zeros((group.size, self.dimension))  # the same steps, with every value delivered
        for samples in group.readings.swapaxes(0, 1):
            adapted = self.adapt(ideal, samples)
            ideal = (adapted + links @ adapted) / (1 + links.sum(axis=1))[:, None]
        deviation = ((group.reported("estimate") - group.truth[-1]) ** 2).sum(axis=1).mean()
        return Score(
            exact=ideal,
            metrics={"mean_square_deviation": deviation},
            truth_at=lambda time: group.truth[min(int(time / self.interval), self.steps - 1)],
        )
