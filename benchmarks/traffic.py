"""TSCH-Sim's two workloads: each node makes a full frame at a uniform time in each period.

`Traffic` sends each message from Python. `Compiled` does the same as a protocol, inside the loop. The
peer's timers fire as a slot begins, and its delays end as the last slot begins, so ours do too.
"""

import math
from random import Random
from typing import Any

import numpy as np

from simulator import (
    BROADCAST,
    SILENT,
    Behaviour,
    Floats,
    Frame,
    Group,
    Node,
    Process,
    Protocol,
    Score,
    Sensor,
    set_timer,
)

SLOT, WARM_UP = 0.01, 1.0
INTO_SLOT = 2.12e-3 + 4.256e-3  # when a full frame has arrived
# With the weight, this many numbers fill a broadcast's 116 bytes but for 4, and a unicast's exactly.
NUMBERS = 12
MADE, COPIES, ARRIVED, DELAYS = range(4)


def next_birth(count: float, period: float, uniform: float) -> float:
    return math.ceil((WARM_UP + (count + uniform) * period) / SLOT) * SLOT


class Traffic(Behaviour):
    """`parents` has each node's, or is empty for broadcasts. Node 0 is the sink."""

    period: float
    until: float
    parents: list[int] = []  # noqa: RUF012

    def run(self, sensor: Sensor) -> Process:
        sensor.memory = counts = [0.0] * 4
        parent = str(self.parents[int(sensor.id)]) if self.parents else None
        filler, rng = bytes(96 if parent else 100), Random(int(sensor.rng.integers(2**63)))
        if parent and parent != sensor.id:
            sensor.spawn(self._forward(sensor, parent))
        while (
            parent != sensor.id and (time := next_birth(counts[MADE], self.period, rng.random())) < self.until
        ):
            yield sensor.sleep(max(time - sensor.now, 0))
            counts[MADE] += 1
            if parent:
                sensor.send(parent, (time, filler))
            else:
                sensor.broadcast((time, filler))
                self._count(sensor)
        yield sensor.sleep(self.until + (60 if parent else 1) - sensor.now)
        counts[COPIES] = counts[MADE] * (1 if parent else len(sensor.neighbours))
        self._count(sensor)

    def _forward(self, sensor: Sensor, parent: str) -> Process:
        while True:
            sensor.send(parent, (yield sensor.receive()).value)

    def _count(self, sensor: Sensor) -> None:
        messages = sensor.unread()
        sensor.memory[ARRIVED] += len(messages)
        sensor.memory[DELAYS] += sum([message.time - message.value[0] for message in messages])

    def score(self, group: Group) -> Score:
        return _score(np.sum(group.memories, axis=0))


def _score(totals: Any) -> Score:
    delay = totals[DELAYS] / totals[ARRIVED] - INTO_SLOT
    return Score(metrics={"delivery": totals[ARRIVED] / totals[COPIES], "delay": delay})


class InLoop(Behaviour):
    """Tells `Compiled` its parent's place among the neighbours, and reads its counts back."""

    parents: list[int] = []  # noqa: RUF012

    def run(self, sensor: Sensor) -> Process:
        value = np.full(NUMBERS, float(BROADCAST))
        if self.parents:
            parent = str(self.parents[int(sensor.id)])
            value[0] = SILENT if parent == sensor.id else sensor.neighbours.index(parent)
        sensor.memory = (yield sensor.average(value))[:4]

    def score(self, group: Group) -> Score:
        return _score(np.sum(group.memories, axis=0))


TO, NEXT, HELD, BIRTHS = range(4)
ROOM = 32  # for the births of messages that wait to be forwarded


class Compiled(Protocol):
    """Row 0 of a node's state holds its counts."""

    computes = "average"
    stops_itself = True
    notes = BIRTHS + ROOM

    period: float
    until: float

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        node.state[0, NUMBERS], node.notes[TO] = 1.0, value[0]
        if value[0] != SILENT:
            _plan(node)
            set_timer(node, node.notes[NEXT])

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        me = node.notes
        if me[HELD]:
            me[HELD] -= 1
            out[0, 0] = me[BIRTHS + int(me[HELD])]
        else:
            out[0, 0] = me[NEXT]
            node.state[0, MADE] += 1
            node.state[0, COPIES] += node.degree if me[TO] == BROADCAST else 1
            _plan(node)
        if me[HELD] or me[NEXT] < node.settings.until:
            set_timer(node, 0.0 if me[HELD] else max(me[NEXT] - node.now, 0.0))
        return int(me[TO])

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        me = node.notes
        if me[TO] < 0:
            node.state[0, ARRIVED] += 1
            node.state[0, DELAYS] += node.now - frame.values[0, 0]
        else:
            me[BIRTHS + int(me[HELD])] = frame.values[0, 0]
            me[HELD] += 1
            set_timer(node, 0.0)


def _plan(node: Node) -> None:
    node.notes[NEXT] = next_birth(node.state[0, MADE], node.settings.period, node.rng.random())
