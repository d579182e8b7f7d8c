"""The examples of `iterate` with each step taken in Python on `exchange`, and container messages."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from simulator import Behaviour, Floats, Process, Sensor

GradientTracking: Any = import_module("scenarios.gradient").GradientTracking
Kalman: Any = import_module("scenarios.kalman").Kalman
DiffusionLms: Any = import_module("scenarios.lms").DiffusionLms


class _OnExchange:
    """Stands in for a sensor."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sensor, name)

    def iterate(self, *arguments: Any, **keys: Any) -> Any:
        return self._sensor.spawn(self._steps(*arguments, **keys))

    def _steps(
        self,
        step: Callable[..., Floats],
        value: Floats,
        steps: int,
        own: Any,
        timeout: Any = None,
        record: Any = None,
    ) -> Any:
        degree = len(self._sensor.neighbours)
        for k in range(steps):
            heard = (yield self._sensor.exchange((value, degree), timeout)).values()
            weights = np.array([1 / (1 + max(degree, theirs)) for _, theirs in heard])
            value = step(value, np.array([row for row, _ in heard]), weights, own, k)
        return value


class _Slow(Behaviour):
    def run(self, sensor: Any) -> Process:
        return super().run(_OnExchange(sensor))  # type: ignore[safe-super, arg-type]

    def score(self, group: Any) -> Any:
        return Behaviour.score(self, group)


class SlowGradient(_Slow, GradientTracking):
    pass


class SlowKalman(_Slow, Kalman):
    pass


class SlowLms(_Slow, DiffusionLms):
    pass


class Containers(Behaviour):
    as_dict: bool = False

    def run(self, sensor: Sensor) -> Process:
        value = {f"key{k}": float(k) for k in range(10)} if self.as_dict else (np.zeros(8), 3)
        for _ in range(50):
            sensor.broadcast(value)
            yield sensor.sleep(1)
            sensor.unread()
