"""A behaviour that averages by steps, in place of a phase."""

from nodes.aggregate import Average


def mix(value, theirs, weights, own, k):
    return value + weights @ theirs - weights.sum() * value


class Mixing(Average):
    timeout: float | None = None

    def run(self, sensor):
        sensor.report(estimate=(yield sensor.iterate(mix, sensor.reading, 500, timeout=self.timeout)))
