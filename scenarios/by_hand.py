"""Gossip at the level of single messages. Every step runs in Python, inside the sensor's SimPy process."""

from simulator import Behaviour, Deployment, Duration, Group, Process, Score, Sensor, Setup


class ByHand(Behaviour):
    """Estimates (mean, maximum): the first by pairwise gossip, the second by max-consensus."""

    duration: Duration = 300.0

    def generate(self, deployment: Deployment) -> Setup:
        return Setup(deployment.rng.uniform(0, 2, deployment.size))

    def run(self, sensor: Sensor) -> Process:
        mean = largest = sensor.reading
        next_tick = sensor.rng.exponential()
        while sensor.now < self.duration:
            message = yield sensor.receive(timeout=max(next_tick - sensor.now, 0))
            if message is None:
                if sensor.neighbours:
                    sensor.send(sensor.rng.choice(sensor.neighbours), ("ask", mean))
                sensor.broadcast(("max", largest))
                sensor.report(estimate=(mean, largest))
                next_tick += sensor.rng.exponential()
                continue
            kind, number = message.value
            if kind == "ask":
                # Both ends move by the same amount, so crossing messages keep the sum.
                share = (number - mean) / 2
                mean += share
                sensor.send(message.sender, ("took", share))
            elif kind == "took":
                mean -= number
            else:
                largest = max(largest, number)

    def score(self, group: Group) -> Score:
        return Score(exact=(group.readings.mean(), group.readings.max()))
