"""The two ways in which nodes pull their coefficients together. Neither has a common round counter.

Each round, a node `listen`s to what has come, solves (H_i + count W) a = g_i + `pull()`, and `speak`s.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from nodes.delay import kernels
from simulator import Floats, Process, Sensor

STALE = 3  # rounds after which a bridge's mean no longer moves the multiplier, or that would wind up
OFFER, MEAN, RELAXED = range(3)  # the kinds of message
_KINDS, _MOST_SLICES = 3, 4096
_HEAD = 2  # numbers before the values: the time of sending, and a code for the digest, slice and kind


class Coupling(ABC):
    def __init__(
        self, sensor: Sensor, digest: int, penalty: Floats, theta: float, partners: Sequence[str]
    ) -> None:
        self.sensor, self.penalty, self.theta = sensor, penalty, theta
        self.neighbours = sensor.neighbours  # those that it was made for
        self.partners = {name: place for place, name in enumerate(partners)}
        self.disagreement = np.zeros((len(partners), len(penalty)))  # with each partner, in coefficients
        self.rumour: Floats | None = None  # coefficients for a node without a record to start from
        self.heard_relaxed = False
        self._awaited = set(partners) - {sensor.id}
        self._unheard = set(self._awaited)
        self._lags: list[float] = []
        self._first_code = digest * _MOST_SLICES * _KINDS
        self._outbox: list[tuple[str | None, Floats]] = []
        self._paced = sensor.pace(1) > 0
        self.messages = 0  # of the latest round
        self._newest: dict[tuple[str, float], float] = {}
        self.slices = slices = slices_of(sensor, len(penalty))
        # By sender and kind: the latest of each slice, and the slices that have yet to come.
        self._latest: dict[tuple[str, int], Floats] = defaultdict(lambda: np.empty(len(penalty)))
        self._missing: dict[tuple[str, int], set[int]] = defaultdict(lambda: set(range(len(slices))))

    def listen(self) -> None:
        newest, count, letters = self._newest, len(self.slices), self.sensor.unread()
        whole = count == 1
        if letters:
            self._lags.append(letters[-1].time - letters[-1].value.item(0))
        for letter in letters:
            sender, message = letter.sender, letter.value
            sent, code = message.item(0), message.item(1)
            index, kind = divmod(int(code) - self._first_code, _KINDS)
            if 0 <= index < count and sent > newest.get((sender, code), -1.0):
                newest[sender, code], values = sent, message[_HEAD:]
                self.heard_relaxed |= kind == RELAXED
                if not whole:
                    vector = self._latest[sender, kind]
                    self._missing[sender, kind].discard(index)
                    vector[self.slices[index]], values = values, vector
                if whole or not self._missing[sender, kind]:
                    self._unheard.discard(sender)
                    self.hear(sender, kind, values, self.slices[index])

    def review(self) -> tuple[bool, float]:
        """Since the last review: whether every partner was heard, and how long messages were under way.

        On a real radio, a weak link may hardly ever pass a full frame. So a partner is missed only once.
        """
        complete, lag = not self._unheard, sum(self._lags) / max(len(self._lags), 1)
        if self._paced:
            self._awaited -= self._unheard
        self._unheard, self._lags = set(self._awaited), []
        return complete, lag

    def send(self, to: str | None, kind: int, vector: Floats) -> None:
        now = self.sensor.now
        for index, part in enumerate(self.slices):
            message = np.empty(_HEAD + part.stop - part.start)
            message[0], message[1], message[_HEAD:] = (
                now,
                self._first_code + index * _KINDS + kind,
                vector[part],
            )
            self._outbox.append((to, message))

    def wait(self, seconds: float) -> Process:
        """Till the next round. On a shared channel messages go one by one, or they would fill the queue."""
        outbox, self._outbox = self._outbox, []
        self.messages = len(outbox)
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
    def hear(self, sender: str, kind: int, vector: Floats, new: slice) -> None: ...

    @abstractmethod
    def pull(self) -> Floats: ...

    @abstractmethod
    def speak(self, coefficients: Floats) -> None: ...


def slices_of(sensor: Sensor, size: int) -> list[slice]:
    """One for each frame. The penalty is diagonal, so slices can be lost and late by themselves."""
    most = max(sensor.frame_bytes // 8 - _HEAD, 1)
    return [slice(start, min(start + most, size)) for start in range(0, size, most)]


class Bridged(Coupling):
    """Algorithm 3, corrected. It keeps m_ik = v_ik + W a_i, so that step 5 gives v_ik = m_ik - W b_k.

    A lost packet leaves the last value in place. m_ik moves only a share theta of the way, without which
    late packets make the iteration swing. The offers are kept and sent as m_ik / W.
    """

    def __init__(
        self, sensor: Sensor, digest: int, penalty: Floats, theta: float, bridges: list[str]
    ) -> None:
        super().__init__(sensor, digest, penalty, theta, bridges)
        self._offers = np.zeros_like(self.disagreement)
        self._means = np.full_like(self.disagreement, np.nan)  # b_k
        self._ages = np.zeros_like(self.disagreement)  # of b_k, in rounds
        self._collected: dict[str, Floats] = {}  # at a bridge, the latest offers

    def hear(self, sender: str, kind: int, vector: Floats, new: slice) -> None:
        if kind == OFFER:
            self._collected[sender] = self.rumour = vector
        elif kind == MEAN and (place := self.partners.get(sender)) is not None:
            self._means[place] = self.rumour = vector
            self._ages[place, new] = 0

    def begin(self, coefficients: Floats) -> None:
        self._offers[:] = coefficients
        self._means[np.isnan(self._means[:, 0])] = coefficients
        self._send()

    def pull(self) -> Floats:
        return kernels.bridged_pull(self._means, self._offers, self.penalty)

    def speak(self, coefficients: Floats) -> None:
        kernels.move_offers(
            coefficients, self._means, self._ages, STALE, self.theta, self._offers, self.disagreement
        )
        self._send()

    def _send(self) -> None:
        me = self.sensor.id
        for bridge, place in self.partners.items():
            if bridge != me:
                self.send(bridge, OFFER, self._offers[place])
        if me in self.partners:
            place = self.partners[me]
            self._collected[me] = self._offers[place]
            mean = np.add.reduce(list(self._collected.values())) / len(self._collected)
            self._means[place], self._ages[place] = mean, 0
            # On a real radio only frames with one addressee are repeated, and weak links need that.
            for to in self.neighbours if self._paced or not self.neighbours else [None]:
                self.send(to, MEAN, mean)


class Relaxed(Coupling):
    """Relaxed ADMM, which needs no bridges: one vector z_ij for each neighbour, kept and sent as z_ij / W.

    Any z is a valid start, so it heals after a change. A node that is alone is its own partner.
    """

    def __init__(
        self, sensor: Sensor, digest: int, penalty: Floats, theta: float, old: Coupling | None
    ) -> None:
        super().__init__(sensor, digest, penalty, theta, sensor.neighbours or [sensor.id])
        self._z: Any = None  # until the node has coefficients
        self._inherited: dict[str, Floats] = {}
        if isinstance(old, Relaxed) and old._z is not None:
            self._inherited = dict(zip(old.partners, old._z, strict=True))

    def hear(self, sender: str, kind: int, vector: Floats, new: slice) -> None:
        if self._z is None:
            self.rumour = vector
        elif kind == RELAXED and (place := self.partners.get(sender)) is not None:
            change = vector[new] - self._z[place, new]
            self._z[place, new] += self.theta * change
            self.disagreement[place, new] = change / 2

    def begin(self, coefficients: Floats) -> None:
        self._z = np.array([self._inherited.get(name, coefficients) for name in self.partners])
        self.speak(coefficients)

    def pull(self) -> Floats:
        return self.penalty * self._z.sum(axis=0)

    def speak(self, coefficients: Floats) -> None:
        if not self.neighbours:
            self._z[0] = coefficients
        for neighbour, offer in zip(self.neighbours, 2 * coefficients - self._z, strict=False):
            self.send(neighbour, RELAXED, offer)
