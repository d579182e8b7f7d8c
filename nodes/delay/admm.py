"""The two ways in which nodes pull their coefficients together. Neither has a common round counter.

Each round, a node `hear`s what has come, solves (H_i + count W) a = g_i + `pull()`, and `speak`s.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from simulator import Floats, Process, Sensor

MESSAGE_HEAD = 17  # bytes
STALE = 3  # rounds after which a bridge's mean no longer moves the multiplier, or that would wind up


class Coupling(ABC):
    def __init__(self, sensor: Sensor, penalty: Floats, theta: float, partners: list[str]) -> None:
        self.sensor, self.penalty, self.theta = sensor, penalty, theta
        self.partners = {name: place for place, name in enumerate(partners)}
        self.disagreement = np.zeros((len(partners), len(penalty)))  # with each partner, in coefficients
        self.rumour: Floats | None = None  # coefficients for a silent node to start from
        self._sent = 0
        self._outbox: list[tuple[str | None, Any]] = []
        self._paced = sensor.pace(1) > 0
        self._newest: dict[tuple[str, bool, int], int] = {}
        self._latest: dict[tuple[str, bool], Floats] = {}
        # The penalty is diagonal, so slices of a vector can be lost and late by themselves.
        most = (sensor.frame_bytes - MESSAGE_HEAD) // 8
        self.slices = [slice(start, start + most) for start in range(0, len(penalty), most)]

    def listen(self) -> None:
        for sender, (number, from_bridge, values, *place), _ in self.sensor.unread():
            index = place[0] if place else 0
            if number > self._newest.get((sender, from_bridge, index), 0):
                self._newest[sender, from_bridge, index] = number
                if place:
                    vector = self._latest.setdefault(
                        (sender, from_bridge), np.full(len(self.penalty), np.nan)
                    )
                    vector[self.slices[index]], values = values, vector
                if not (place and np.isnan(values).any()):
                    self.hear(sender, from_bridge, values, self.slices[index])

    def send(self, to: str | None, vector: Floats, from_bridge: bool = False) -> None:
        self._sent += 1
        for index, part in enumerate(self.slices):
            message = self._sent, from_bridge, vector[part], *[index] * (len(self.slices) > 1)
            self._outbox.append((to, message))

    def wait(self, seconds: float) -> Process:
        """Till the next round. On a shared channel messages go one by one, or they would fill the queue."""
        outbox, self._outbox = self._outbox, []
        gap = seconds / (len(outbox) + 1) if self._paced else 0.0
        for to, message in outbox:
            if to is None:
                self.sensor.broadcast(message)
            else:
                self.sensor.send(to, message)
            if gap:
                yield self.sensor.sleep(gap)
        yield self.sensor.sleep(gap or seconds)

    @abstractmethod
    def begin(self, coefficients: Floats) -> None: ...

    @abstractmethod
    def hear(self, sender: str, from_bridge: bool, vector: Floats, new: slice) -> None: ...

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
        self._ages = np.zeros_like(self.disagreement)  # of b_k, in rounds
        self._collected: dict[str, Floats] = {}  # at a bridge, the latest m_jk

    def hear(self, sender: str, from_bridge: bool, vector: Floats, new: slice) -> None:
        if not from_bridge:
            self._collected[sender], self.rumour = vector, vector / self.penalty
        elif sender in self.partners:
            self._means[self.partners[sender]] = self.rumour = vector
            self._ages[self.partners[sender], new] = 0

    def begin(self, coefficients: Floats) -> None:
        self._offers[:] = self.penalty * coefficients
        self._means[np.isnan(self._means[:, 0])] = coefficients
        self._send()

    def pull(self) -> Floats:
        return (2 * self.penalty * self._means - self._offers).sum(axis=0)

    def speak(self, coefficients: Floats) -> None:
        self.disagreement = coefficients - self._means
        self._offers += self.theta * self.penalty * self.disagreement * (self._ages < STALE)
        self._ages += 1
        self._send()

    def _send(self) -> None:
        me = self.sensor.id
        for bridge, offer in zip(self.partners, self._offers, strict=True):
            if bridge != me:
                self.send(bridge, offer)
        if me in self.partners:
            self._collected[me] = self._offers[self.partners[me]]
            mean = np.mean(list(self._collected.values()), axis=0) / self.penalty
            self._means[self.partners[me]], self._ages[self.partners[me]] = mean, 0
            # On a real radio only frames with one addressee are repeated, and weak links need that.
            for to in self.sensor.neighbours if self._paced or not self.sensor.neighbours else [None]:
                self.send(to, mean, from_bridge=True)


class Relaxed(Coupling):
    """Relaxed ADMM, which needs no bridges: one vector z_ij for each neighbour."""

    def __init__(self, sensor: Sensor, penalty: Floats, theta: float) -> None:
        super().__init__(sensor, penalty, theta, list(sensor.neighbours))
        self._z: Any = None  # until the node has coefficients

    def hear(self, sender: str, from_bridge: bool, vector: Floats, new: slice) -> None:
        if self._z is None:
            self.rumour = vector / self.penalty
        elif (place := self.partners.get(sender)) is not None:
            change = vector[new] - self._z[place, new]
            self._z[place, new] += self.theta * change
            self.disagreement[place, new] = change / (2 * self.penalty[new])

    def begin(self, coefficients: Floats) -> None:
        self._z = np.tile(self.penalty * coefficients, (len(self.partners), 1))
        self.speak(coefficients)

    def pull(self) -> Floats:
        return np.sum(self._z, axis=0)

    def speak(self, coefficients: Floats) -> None:
        for neighbour, offer in zip(self.partners, 2 * self.penalty * coefficients - self._z, strict=True):
            self.send(neighbour, offer)
