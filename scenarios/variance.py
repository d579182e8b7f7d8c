from simulator import Behaviour, Deployment, Group, Process, Score, Sensor, Setup


class Variance(Behaviour):
    """Every node finds the variance of all the readings."""

    noise: float = 1.0  # a scenario key

    def generate(self, deployment: Deployment) -> Setup:
        return Setup(readings=deployment.rng.normal(20, self.noise, deployment.size))

    def run(self, sensor: Sensor) -> Process:
        mean = yield sensor.average(sensor.reading)
        variance = yield sensor.average((sensor.reading - mean) ** 2)
        sensor.report(estimate=variance, mean=mean)

    def score(self, group: Group) -> Score:
        variance = group.reported("estimate").mean()
        return Score(exact=group.readings.var(), metrics={"variance": variance, "truth": self.noise**2})
