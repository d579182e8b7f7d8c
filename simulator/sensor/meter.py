"""A sensor's access to a series: the reading now, and word of the next. The future stays in here."""

import math
from typing import Any

from simpy import Event

from simulator.base.arrays import Indices
from simulator.network.series import Series
from simulator.sensor.clock import Clock


class Meter:
    """With a series, the run lasts as long as it does, or up to the time limit if that comes first."""

    def __init__(self, series: Series | None, rows: Indices, clock: Clock) -> None:
        self.series, self._clock = series, clock
        if series:
            self._rows: list[int] = rows.tolist()
            clock.end_by(series.end)
            self._ending = clock.timeout(clock.deadline, False)

    def measure(self, node: int) -> tuple[Any, bool]:
        """The reading, and whether there is one."""
        assert self.series
        reading = self.series.reading(self._rows[node], self._clock.now)
        return reading, not math.isnan(reading if type(reading) is float else reading.flat[0])

    def next_reading(self, node: int) -> Event:
        if not self.series:
            raise ValueError("the readings never change, so there is no next one. Give Setup a Series.")
        clock = self._clock
        if (time := self.series.next_time(self._rows[node], clock.now)) < clock.deadline:
            return clock.timeout(time - clock.now, True)
        return Event(clock) if self._ending.processed else self._ending
