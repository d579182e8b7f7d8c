"""The two ways in which nodes pull their coefficients together. Neither has a common round counter.

Each round, a node `hear`s what has come, solves (H_i + count W) a = g_i + `pull()`, and `speak`s.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from simulator import Floats, Sensor


class Coupling(ABC):
    def __init__(self, sensor: Sensor, penalty: Floats, theta: float, partners: list[str]) -> None:
        self.sensor, self.penalty, self.theta = sensor, penalty, theta
        self.partners = {name: place for place, name in enumerate(partners)}
        self.disagreement = np.zeros((len(partners), len(penalty)))  # with each partner, in coefficients
        self.rumour: Floats | None = None  # coefficients for a silent node to start from
        self._sent = 0
        self._newest: dict[tuple[str, bool], int] = {}

    def listen(self) -> None:
        for sender, (number, from_bridge, vector), _ in self.sensor.unread():
            if number > self._newest.get((sender, from_bridge), 0):
                self._newest[sender, from_bridge] = number
                self.hear(sender, from_bridge, vector)

    def message(self, vector: Floats, from_bridge: bool = False) -> Any:
        self._sent += 1
        return self._sent, from_bridge, vector

    @abstractmethod
    def begin(self, coefficients: Floats) -> None: ...

    @abstractmethod
    def hear(self, sender: str, from_bridge: bool, vector: Floats) -> None: ...

    @abstractmethod
    def pull(self) -> Floats: ...

    @abstractmethod
    def speak(self, coefficients: Floats) -> None: ...


class Bridged(Coupling):
    """Algorithm 3, corrected. It keeps m_ik = v_ik + W a_i, so that step 5 gives v_ik = m_ik - W b_k.

    A lost packet leaves the last value in place. m_ik moves only a share theta of the way, without which
    late packets make the iteration swing.
    """

    def __init__(self, sensor: Sensor, penalty: Floats, theta: float, bridges: list[str]) -> None:
        super().__init__(sensor, penalty, theta, bridges)
        self._offers = np.zeros_like(self.disagreement)  # m_ik
        self._means = np.full_like(self.disagreement, np.nan)  # b_k
        self._collected: dict[str, Floats] = {}  # at a bridge, the latest m_jk

    def hear(self, sender: str, from_bridge: bool, vector: Floats) -> None:
        if not from_bridge:
            self._collected[sender], self.rumour = vector, vector / self.penalty
        elif sender in self.partners:
            self._means[self.partners[sender]] = self.rumour = vector

    def begin(self, coefficients: Floats) -> None:
        self._offers[:] = self.penalty * coefficients
        self._means[np.isnan(self._means[:, 0])] = coefficients
        self._send()

    def pull(self) -> Floats:
        return (2 * self.penalty * self._means - self._offers).sum(axis=0)

    def speak(self, coefficients: Floats) -> None:
        self.disagreement = coefficients - self._means
        self._offers += self.theta * self.penalty * self.disagreement
        self._send()

    def _send(self) -> None:
        me = self.sensor.id
        for bridge, offer in zip(self.partners, self._offers, strict=True):
            if bridge != me:
                self.sensor.send(bridge, self.message(offer))
        if me in self.partners:
            self._collected[me] = self._offers[self.partners[me]]
            mean = np.mean(list(self._collected.values()), axis=0) / self.penalty
            self._means[self.partners[me]] = mean
            if self.sensor.neighbours:
                self.sensor.broadcast(self.message(mean, from_bridge=True))


class Relaxed(Coupling):
    """Relaxed ADMM, which needs no bridges: one vector z_ij for each neighbour."""

    def __init__(self, sensor: Sensor, penalty: Floats, theta: float) -> None:
        super().__init__(sensor, penalty, theta, list(sensor.neighbours))
        self._z: Any = None  # until the node has coefficients

    def hear(self, sender: str, from_bridge: bool, vector: Floats) -> None:
        if self._z is None:
            self.rumour = vector / self.penalty
        elif (place := self.partners.get(sender)) is not None:
            change = vector - self._z[place]
            self._z[place] += self.theta * change
            self.disagreement[place] = change / (2 * self.penalty)

    def begin(self, coefficients: Floats) -> None:
        self._z = np.tile(self.penalty * coefficients, (len(self.partners), 1))
        self.speak(coefficients)

    def pull(self) -> Floats:
        return np.sum(self._z, axis=0)

    def speak(self, coefficients: Floats) -> None:
        for neighbour, offer in zip(self.partners, 2 * self.penalty * coefficients - self._z, strict=True):
            self.sensor.send(neighbour, self.message(offer))
