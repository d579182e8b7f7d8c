"""The echo algorithm with extinction, made safe under loss by a join handshake and time-outs.

Every node starts a *wave* (epoch, root id), and the larger wave wins. A node asks a neighbour in a
higher wave to adopt it, and joins when that one lists it as awaited. Aggregates flow up the tree as
nodes close, and the root's result floods back. Times are in periods.
"""

import math

from pydantic import Field

from simulator import (
    BROADCAST,
    SILENT,
    Floats,
    Frame,
    Node,
    Protocol,
    finish,
    merge_extremes,
    omit_rows,
    set_timer,
)

AGGREGATE, INPUT = range(2)
OPEN, DONE, ACKED, FINAL = range(4)
PARENT, ASKED, AWAITED = 1, 2, 4  # what a frame says to one neighbour
# A frame's notes open those of a node and of a link.
EPOCH, ROOT, STATUS, SEQUENCE = range(4)
ID, STARTED, TOP_EPOCH, DIRTY, TICKS, IDLE, ASLEEP = range(4, 11)
HEARD_AT, FRAMES, IN_WAVE, MY_ASKS, ITS_ASKS, ROLE = range(4, 10)
OPENING, HEARTBEAT, INSISTENT = 8, 4, 3


class EchoTree(Protocol):
    """Elect a root, gather along a spanning tree, and flood the result. Exact under loss, and very cheap."""

    computes = "both"
    state_rows = 2
    notes, link_notes, frame_notes, addressed_notes = 11, 10, 4, 1
    newest_only = merges_sets = stops_itself = True
    assumes = ("two-way links", "ids", "a fixed network")

    window: float = Field(
        120.0,
        ge=1,
        description="In a network that can change, the periods of silence after which a neighbour counts as "
        "gone. Outages, weak links and late starts lengthen it.",
    )

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[INPUT, k] = value[k]
        node.notes[ID], node.notes[STARTED] = int(node.rng.random() * 2**32), node.now / node.period
        _join(node, 0.0, node.notes[ID], -1)
        set_timer(node, node.period * node.rng.standard_exponential())

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        """A tick. A node that is FINAL and has nothing to say sleeps until it has."""
        me = node.notes
        if _is_orphaned(node):
            _restart(node)
        asked = _choose_whom_to_ask(node)
        if me[STATUS] == OPEN and _may_close(node):
            me[STATUS], me[DIRTY] = FINAL if me[ROOT] == me[ID] else DONE, True
        me[TICKS] += 1
        me[IDLE] += 1
        due = me[TICKS] <= OPENING or me[STATUS] == DONE or (me[STATUS] != FINAL and me[IDLE] >= HEARTBEAT)
        if me[STATUS] == FINAL:
            finish(node)
        me[ASLEEP] = me[STATUS] == FINAL and asked < 0
        if not me[ASLEEP]:
            set_timer(node, node.period * node.rng.standard_exponential())
        if not (due or me[DIRTY] or asked >= 0):
            return SILENT
        me[DIRTY], me[IDLE], me[SEQUENCE] = False, 0, me[SEQUENCE] + 1
        for note in range(SEQUENCE + 1):
            node.out_notes[note] = me[note]
        for j in range(node.degree):
            node.out_notes[SEQUENCE + 1 + j] = node.link_notes[j, ROLE] + ASKED * (j == asked)
        for k in range(out.shape[1]):
            out[0, k] = node.state[AGGREGATE, k]
        if me[STATUS] == OPEN or me[STATUS] == ACKED:
            omit_rows(node)
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        me, it, says = node.notes, node.link_notes[frame.neighbour], int(frame.my_notes[0])
        it[IN_WAVE] = 1 + it[IN_WAVE] * (_order(it, frame.notes) == 0)
        for note in range(SEQUENCE + 1):
            it[note] = frame.notes[note]
        it[HEARD_AT], it[FRAMES] = node.now / node.period, it[FRAMES] + 1
        me[TOP_EPOCH] = max(me[TOP_EPOCH], it[EPOCH])
        order = _order(it, me)
        if order > 0:
            if says & AWAITED:
                _join(node, it[EPOCH], it[ROOT], frame.neighbour)
        elif order < 0:
            _hear_lower_wave(node, it, says)
        elif it[STATUS] == FINAL:
            if me[STATUS] != FINAL:
                for k in entries:
                    node.state[AGGREGATE, k] = frame.values[0, k]
                me[STATUS], me[DIRTY] = FINAL, True
                finish(node)
        elif me[STATUS] == FINAL:
            me[DIRTY] = True
        else:
            _hear_own_wave(node, frame, entries, says)
        if me[ASLEEP] and (me[DIRTY] or order > 0):
            me[ASLEEP] = False
            set_timer(node, node.period * node.rng.standard_exponential())

    @staticmethod
    def lost(node: Node, neighbour: int) -> None:
        if node.link_notes[neighbour, ROLE] and node.notes[STATUS] != FINAL:
            _restart(node)


def _order(one: Floats, other: Floats) -> float:
    """Positive if the first is in the higher wave."""
    return one[EPOCH] - other[EPOCH] if one[EPOCH] != other[EPOCH] else one[ROOT] - other[ROOT]


def _join(node: Node, epoch: float, root: float, parent: int) -> None:
    me = node.notes
    me[EPOCH], me[ROOT], me[STATUS], me[DIRTY] = epoch, root, OPEN, True
    for k in range(node.state.shape[1]):
        node.state[AGGREGATE, k] = node.state[INPUT, k]
    for j in range(node.degree):
        it = node.link_notes[j]
        it[ROLE], it[MY_ASKS], it[ITS_ASKS] = PARENT * (j == parent), 0, 0


def _restart(node: Node) -> None:
    node.notes[TOP_EPOCH] += 1
    _join(node, node.notes[TOP_EPOCH], node.notes[ID], -1)


def _hear_lower_wave(node: Node, it: Floats, says: int) -> None:
    me = node.notes
    if not says & ASKED:
        me[DIRTY] = me[DIRTY] > 0 or me[STATUS] == FINAL
        return
    it[ITS_ASKS] += 1
    if it[ITS_ASKS] >= INSISTENT or _quality(it) >= _best_quality(node) / 2:
        if me[STATUS] == OPEN:
            it[ROLE], me[DIRTY] = AWAITED, True
        else:  # a latecomer
            _restart(node)


def _hear_own_wave(node: Node, frame: Frame, entries: range, says: int) -> None:
    me, it = node.notes, node.link_notes[frame.neighbour]
    reports = says & PARENT != 0 and it[STATUS] == DONE
    me[DIRTY] = me[DIRTY] > 0 or reports
    if it[ROLE] == AWAITED and (reports or not says & PARENT):
        it[ROLE] = 0
        if reports and node.averages:
            for k in entries:
                node.state[AGGREGATE, k] += frame.values[0, k]
        elif reports:
            merge_extremes(node, frame, entries)
    if it[ROLE] == PARENT and me[STATUS] == DONE and not says & AWAITED:
        me[STATUS] = ACKED


def _window(node: Node) -> float:
    """Where no neighbour can go, silence means nothing."""
    return max(node.settings.window, node.patience / node.period) if node.changing else math.inf


def _silence(node: Node, it: Floats) -> float:
    """In windows."""
    return (node.now / node.period - it[HEARD_AT]) / _window(node)


def _quality(it: Floats) -> float:
    return it[FRAMES] / (it[SEQUENCE] + 1)


def _best_quality(node: Node) -> float:
    best = 0.0
    for j in range(node.degree):
        best = max(best, _quality(node.link_notes[j]))
    return best


def _is_orphaned(node: Node) -> bool:
    status, orphaned = node.notes[STATUS], False
    for j in range(node.degree):
        it = node.link_notes[j]
        orphaned |= it[ROLE] == AWAITED and status == OPEN and _silence(node, it) > 1
        orphaned |= it[ROLE] == PARENT and status != FINAL and _silence(node, it) > 3
    return orphaned


def _counts(node: Node, it: Floats) -> bool:
    """Whether the neighbour is live, and has not ignored too many asks."""
    return it[FRAMES] > 0 and _silence(node, it) <= 1 and it[MY_ASKS] < 0.75 * _window(node)


def _choose_whom_to_ask(node: Node) -> int:
    chosen, top, good = -1, 0.0, _best_quality(node) / 2
    for j in range(node.degree):
        it = node.link_notes[j]
        if (
            _order(it, node.notes) > 0
            and _counts(node, it)
            and (_quality(it) >= good or it[IN_WAVE] >= INSISTENT)
        ):
            appeal = _quality(it) / (1 + it[MY_ASKS]) * (1.0 if it[STATUS] == OPEN else 0.05)
            higher = 1.0 if chosen < 0 else _order(it, node.link_notes[chosen])
            if higher > 0 or (higher == 0 and appeal > top):
                chosen, top = j, appeal
    if chosen >= 0:
        node.link_notes[chosen, MY_ASKS] += 1
    return chosen


def _may_close(node: Node) -> bool:
    ready = not node.changing or node.now / node.period - node.notes[STARTED] >= _window(node)
    for j in range(node.degree):
        it = node.link_notes[j]
        ready &= it[ROLE] != AWAITED and (
            _order(it, node.notes) == 0 or (node.changing and not _counts(node, it))
        )
    return ready
