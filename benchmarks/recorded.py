"""A behaviour that broadcasts at the times in a table."""

from simulator import Behaviour, DataFile, Deployment, Process, Sensor, Setup

OWN_HEADER = 8  # bytes that motesim adds to a message


class Requests(Behaviour):
    data: DataFile
    size: int  # of the frame's payload

    def generate(self, deployment: Deployment) -> Setup:
        nodes, times = deployment.read_rows(self.data, {"value": "value"})
        return Setup([times[nodes == node, 0] for node in range(deployment.size)])

    def run(self, sensor: Sensor) -> Process:
        for time in sensor.reading:
            yield sensor.sleep(time - sensor.now)
            sensor.broadcast(bytes(self.size - OWN_HEADER))
        yield sensor.sleep(1e6)
