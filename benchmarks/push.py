"""Workload W's push as a plain behaviour, with `send` and `receive` inside the sensor's process."""

from random import Random

from simulator import Behaviour, Deployment, Process, Sensor, Setup


class Push(Behaviour):
    def generate(self, deployment: Deployment) -> Setup:
        return Setup(deployment.rng.random(deployment.size))

    def run(self, sensor: Sensor) -> Process:
        x, w, neighbours = sensor.reading, 1.0, sensor.neighbours
        rng = Random(int(sensor.rng.integers(2**63)))  # as in the peer; numpy is slow at single numbers

        def listen() -> Process:
            nonlocal x, w
            while True:
                dx, dw = (yield sensor.receive()).value
                x, w = x + dx, w + dw

        sensor.spawn(listen())
        while True:
            yield sensor.sleep(rng.expovariate(1.0))
            x, w = x / 2, w / 2
            sensor.send(neighbours[int(rng.random() * len(neighbours))], (x, w))
