import numpy as np
from pydantic import Field

from simulator import (
    Behaviour,
    Comparison,
    Deployment,
    Duration,
    Moment,
    Process,
    Sensor,
    Series,
    Setup,
    Target,
)

INTERVAL, STEPS, CYCLE = 60.0, 240, 7200.0


class LatestMean(Target):
    label = "mean of the readings"

    def compare(self, moment: Moment) -> Comparison:
        held = [np.nan if memory is None else memory for memory in moment.memories]
        estimates = np.where(np.isnan(held), moment.values[:, 0], held)
        return Comparison(moment.readings.mean(keepdims=True), estimates[:, None], moment.readings[:, None])


class Follow(Behaviour):
    """Follows the mean of readings that swing by about 1 in two hours, by gossip or by repeated averages."""

    every: Duration | None = Field(None, gt=0, description="Between averages. Without it, the nodes track.")

    def generate(self, deployment: Deployment) -> Setup:
        levels, swings = deployment.rng.uniform(0, 2, (2, deployment.size))
        waves = np.sin(2 * np.pi * INTERVAL * np.arange(STEPS) / CYCLE)
        return Setup(Series.of_steps(levels + np.outer(waves, swings), INTERVAL), target=LatestMean())

    def run(self, sensor: Sensor) -> Process:
        while self.every:
            due = sensor.next_phase * self.every
            yield sensor.sleep(max(due - sensor.now, 0))
            sensor.memory = yield sensor.average(sensor.measure())
        mean = sensor.track(sensor.measure())
        while (yield sensor.next_reading()):
            mean.update(sensor.measure())
