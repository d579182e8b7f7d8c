"""The central baseline: readings travel unmerged to a sink, which computes the answer and floods it.

Routes follow the least expected number of transmissions (ETX), as in the Collection Tree Protocol (TinyOS
TEP 123). Each hop numbers its readings and repeats each until it is confirmed, so none is lost or doubled.

The sink is not told how many readings to expect. Each link has a *tag*, which one end adds to its reading's
*check* and the other subtracts, so the checks cancel once every node's reading has come.

A *wave* (epoch, root) is one try at all this, and the larger wave wins. A change of neighbours begins a new
epoch. Nodes that find no route choose a stand-in, which ranks below any sink.
"""

import math

from simulator import (
    BROADCAST,
    SILENT,
    Collector,
    Floats,
    Frame,
    Link,
    Node,
    finish,
    merge_extremes,
    omit_rows,
    set_timer,
)

QUEUE = 12  # readings that a node can hold
TOTAL, INPUT, QUEUED = range(3)
# A frame's notes, which open those of a node. NUMBER counts a node's readings, or is one of the next two.
EPOCH, ROOT, COST, NUMBER, CHECK = range(5)
ROUTE, ANSWER = 0, -1
RANK, ANSWERED, HEAD, HELD, TRIES, PAUSE, INTERVAL, ECHOES = range(5, 13)
ANNOUNCE_AT, FORWARD_AT, STAND_IN_AT, FREE_AT, WAKE_AT, SLACK, CHECKS = range(13, 20)
# Of a link. ETX is 0 while the neighbour does not count, and VIA while it offers no route.
ETX, TAG, VIA, IS_PARENT, TAKEN, OWED, REFUSED = range(7)
INVITED = 2**31  # in place of a number that is owed

MODULUS = 2**32 - 5  # the largest prime in a note
SINK_RANK = 2**31
POOR_ETX, WORTH_A_SWITCH = 5.0, 1.5
BACKOFF = 1.2  # gentle, since most silences come from loss
MOST_CONFIRMED = 8  # in one frame
# In periods: the wait for a better route, and Trickle's intervals.
SETTLING, ASKING, LONGEST, LAST_ANSWER = 2.0, 8.0, 32.0, 4.0


class Sink(Collector):
    """Send every reading to one node, which computes the result and floods it. Exact under loss."""

    computes = "both"
    state_rows = QUEUED + QUEUE
    notes, link_notes, frame_notes, addressed_notes = CHECKS + QUEUE, 7, 5, 1
    merges_sets = stops_itself = heals = True

    @staticmethod
    def told(node: Node, neighbour: int, link: Link) -> None:
        it = node.link_notes[neighbour]
        if link.takes_part != (it[ETX] > 0):
            it[ETX] = link.takes_part / max(link.quality, 1e-4)
            it[TAG] = link.takes_part * (_hashed(link.own_address) - _hashed(link.address))
            _spoil(node)

    @staticmethod
    def lost(node: Node, neighbour: int) -> None:
        node.link_notes[neighbour, ETX] = node.link_notes[neighbour, TAG] = 0
        _spoil(node)

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        me = node.notes
        _copy(value, node.state[INPUT])
        me[RANK], me[WAKE_AT] = SINK_RANK + _drawn_rank(node) if node.is_sink else 0, math.inf
        _await_route(node)
        _join(node, 0.0, 0.0)
        if not node.is_sink:
            _begin_interval(node, ASKING)
        _arm(node)

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        me, to = node.notes, SILENT
        me[WAKE_AT] = math.inf
        if node.degree == 0:  # it sleeps until a new neighbour speaks
            finish(node)
            return SILENT
        if not me[ANSWERED]:
            _follow_routes(node)
        if node.now >= me[FREE_AT]:
            to = _speak(node, out)
        if to != SILENT:
            me[FREE_AT] = node.now + node.gap
        _arm(node)
        return to

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        me, says = node.notes, frame.notes
        if says[NUMBER] == ANSWER:
            if not me[ANSWERED]:
                _copy(frame.values[0], node.state[TOTAL])
                _answer(node)
            else:
                me[ECHOES] += 1
        elif me[ANSWERED] or _order(says, me) < 0:
            _hurry(node)
        else:
            if _order(says, me) > 0:
                _join(node, says[EPOCH], says[ROOT])
            if _order(says, me) == 0:
                _hear_own_wave(node, frame, entries)
        _arm(node)


def _hashed(address: int) -> int:
    """Powers, since a linear hash would let the tags of a regular grid cancel by themselves."""
    value = address + 1
    for _ in range(4):
        value = ((value * 48_271 + 11) % 2_147_483_647) ** 2 % MODULUS
    return value


def _drawn_rank(node: Node) -> int:
    return 1 + int(node.rng.random() * (SINK_RANK - 1))


def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] = source[k]


def _order(one: Floats, other: Floats) -> float:
    """Positive if the first is in the higher wave."""
    return one[EPOCH] - other[EPOCH] if one[EPOCH] != other[EPOCH] else one[ROOT] - other[ROOT]


def _is_root(node: Node) -> bool:
    return node.notes[ROOT] == node.notes[RANK] > 0


def _spoil(node: Node) -> None:
    """Its check has changed. Only a node with a route can have passed anything on."""
    if node.notes[ROOT] and not node.notes[ANSWERED]:
        _await_route(node)
        _join(node, node.notes[EPOCH] + 1, 0.0)


def _await_route(node: Node) -> None:
    wait = node.patience + node.period * (LONGEST + 4 * node.diameter)
    node.notes[STAND_IN_AT] = node.now + wait * (1 + node.rng.random())


def _join(node: Node, epoch: float, root: float) -> None:
    """Forget all that was collected, and hold only its own reading."""
    me = node.notes
    if me[ROOT]:
        _await_route(node)
    me[EPOCH], me[ROOT], me[CHECK] = epoch, max(root, me[RANK]), 0
    me[COST], me[FORWARD_AT] = 0.0 if _is_root(node) else math.inf, math.inf
    me[HEAD], me[HELD], me[TRIES], me[PAUSE] = 0, not _is_root(node), 0, 0
    for j in range(node.degree):
        it = node.link_notes[j]
        me[CHECK] = (me[CHECK] + it[TAG]) % MODULUS
        it[VIA] = it[IS_PARENT] = it[OWED] = it[REFUSED] = 0
    me[CHECKS] = me[CHECK]
    _copy(node.state[INPUT], node.state[TOTAL])
    _copy(node.state[INPUT], node.state[QUEUED])
    _begin_interval(node, 1.0)


def _follow_routes(node: Node) -> None:
    me = node.notes
    if not me[ROOT] and node.now >= me[STAND_IN_AT] and node.changing:
        me[RANK] = _drawn_rank(node)
        _join(node, me[EPOCH], 0.0)
    if not _is_root(node):
        _choose_parent(node)
    elif me[CHECK] == 0:
        _answer(node)


def _choose_parent(node: Node) -> None:
    """Within a wave costs only fall, so no loop can form. An unconfirmed reading ties it to its parent."""
    me, parent, best, least = node.notes, _parent(node), -1, math.inf
    for j in range(node.degree):
        it = node.link_notes[j]
        if it[ETX] and it[VIA] and it[VIA] - 1 + it[ETX] < least:
            best, least = j, it[VIA] - 1 + it[ETX]
    if parent >= 0:
        me[COST] = node.link_notes[parent, VIA] - 1 + node.link_notes[parent, ETX]
    if best < 0 or me[TRIES] or least > me[COST] - WORTH_A_SWITCH:
        return
    if parent >= 0:
        node.link_notes[parent, IS_PARENT] = 0
    node.link_notes[best, IS_PARENT], me[COST] = 1, least
    patient = 4 if node.link_notes[best, ETX] > POOR_ETX else 1
    me[FORWARD_AT] = node.now + node.period * SETTLING * patient * (1 + node.rng.random())
    _hurry(node)


def _parent(node: Node) -> int:
    for j in range(node.degree):
        if node.link_notes[j, IS_PARENT]:
            return j
    return -1


def _hear_own_wave(node: Node, frame: Frame, entries: range) -> None:
    me, it, says = node.notes, node.link_notes[frame.neighbour], frame.notes
    if says[COST] < math.inf:
        it[VIA] = min(it[VIA], says[COST] + 1) if it[VIA] else says[COST] + 1
        if not _is_root(node):
            _choose_parent(node)
    elif me[ROOT]:
        _hurry(node)
    if says[NUMBER] > 0:
        _take(node, frame, entries)
    if it[IS_PARENT] and frame.my_notes[0]:
        _hear_parent(node, frame.my_notes[0])


def _hear_parent(node: Node, word: float) -> None:
    me = node.notes
    if word == INVITED:
        if me[PAUSE]:
            me[PAUSE], me[FORWARD_AT] = 0, node.now
    elif not me[TRIES] or abs(word) != me[NUMBER]:  # a second reply, so it was repeated too soon
        me[SLACK] = min(2 * me[SLACK] + node.gap, 2 * node.period)
    elif word > 0:
        me[HEAD], me[HELD], me[TRIES] = (me[HEAD] + 1) % QUEUE, me[HELD] - 1, 0
        me[PAUSE], me[FORWARD_AT], me[SLACK] = 0, node.now, 0.9 * me[SLACK]
        _invite(node)
    else:  # the parent is full
        me[TRIES], me[PAUSE] = 1, min(max(2 * me[PAUSE], 2 * QUEUE * node.gap), LONGEST * node.period)
        me[FORWARD_AT] = node.now + me[PAUSE] * (1 + node.rng.random())


def _invite(node: Node) -> None:
    """Once there is room, call on those that were turned away."""
    for j in range(node.degree if node.notes[HELD] <= QUEUE // 2 else 0):
        if node.link_notes[j, REFUSED]:
            node.link_notes[j, OWED] = INVITED


def _take(node: Node, frame: Frame, entries: range) -> None:
    """Owe the sender its reading's number, or minus that if there is no room."""
    me, it, number = node.notes, node.link_notes[frame.neighbour], frame.notes[NUMBER]
    if number > it[TAKEN] and me[HELD] < QUEUE:
        it[TAKEN] = number
        if not _is_root(node):
            place = int(me[HEAD] + me[HELD]) % QUEUE
            _copy(frame.values[0], node.state[QUEUED + place])
            me[CHECKS + place], me[HELD] = frame.notes[CHECK], me[HELD] + 1
        else:
            me[CHECK] = (me[CHECK] + frame.notes[CHECK]) % MODULUS
            if node.averages:
                for k in entries:
                    node.state[TOTAL, k] += frame.values[0, k]
            else:
                merge_extremes(node, frame, entries)
    it[REFUSED] = number > it[TAKEN]
    it[OWED] = -number if it[REFUSED] else it[TAKEN]


def _answer(node: Node) -> None:
    node.notes[ANSWERED] = True
    finish(node)
    _begin_interval(node, 1.0)


def _begin_interval(node: Node, periods: float) -> None:
    me = node.notes
    share = node.rng.random() if periods == 1 else (1 + node.rng.random()) / 2
    me[INTERVAL], me[ECHOES], me[ANNOUNCE_AT] = periods, 0, node.now + node.period * periods * share


def _hurry(node: Node) -> None:
    """A neighbour lacks what this node knows."""
    node.notes[ECHOES] = 0
    if node.notes[INTERVAL] > 1:
        _begin_interval(node, 1.0)


def _speak(node: Node, out: Floats) -> int:
    me = node.notes
    for note in range(COST + 1):
        node.out_notes[note] = me[note]
    if me[ANSWERED] and node.now >= me[ANNOUNCE_AT]:
        return _spread_answer(node, out)
    if node.now >= me[ANNOUNCE_AT]:
        _begin_interval(node, min(2 * me[INTERVAL], LONGEST))
        _invite(node)
        _confirm(node)
        omit_rows(node)
        return BROADCAST
    if me[HELD] and not me[ANSWERED] and node.now >= me[FORWARD_AT]:
        return _forward(node, out)
    to = _confirm(node)
    if to != SILENT:
        omit_rows(node)
    return to


def _forward(node: Node, out: Floats) -> int:
    me = node.notes
    me[NUMBER] += me[TRIES] == 0
    me[TRIES] += 1
    node.out_notes[NUMBER], node.out_notes[CHECK] = me[NUMBER], me[CHECKS + int(me[HEAD])]
    _copy(node.state[QUEUED + int(me[HEAD])], out[0])
    least = 4 * node.gap + me[SLACK]
    wait = min(least * BACKOFF ** min(me[TRIES] - 1, 50), max(least, 2 * node.period))
    me[FORWARD_AT] = node.now + wait * (1 + node.rng.random())
    return _parent(node)


def _confirm(node: Node) -> int:
    """Say what it owes, and return whom that is for. One broadcast serves several."""
    to, named = SILENT, 0
    for j in range(node.degree):
        it = node.link_notes[j]
        if it[OWED] and named < MOST_CONFIRMED:
            node.out_notes[CHECK + 1 + j], it[OWED] = it[OWED], 0
            to, named = BROADCAST if named else j, named + 1
    return to


def _spread_answer(node: Node, out: Floats) -> int:
    """A leaf keeps quiet if it has heard the answer again. After a few intervals, all wait to be asked."""
    me = node.notes
    speaks = me[ECHOES] == 0
    for j in range(node.degree):
        speaks |= node.link_notes[j, TAKEN] > 0
    _begin_interval(node, 2 * me[INTERVAL])
    if me[INTERVAL] > LAST_ANSWER:
        me[ANNOUNCE_AT] = math.inf
    node.out_notes[NUMBER] = ANSWER
    _copy(node.state[TOTAL], out[0])
    return BROADCAST if speaks else SILENT


def _arm(node: Node) -> None:
    """Ask for the timer, if something is due before the time that it is set for."""
    me = node.notes
    due = me[ANNOUNCE_AT]
    if not me[ANSWERED]:
        if me[HELD]:
            due = min(due, me[FORWARD_AT])
        if node.changing:  # `lost` cannot set a timer
            due = min(due, node.now + node.period)
    for j in range(node.degree):
        due = node.now if node.link_notes[j, OWED] else due
    due = max(due, me[FREE_AT], node.now)
    if due < me[WAKE_AT]:
        me[WAKE_AT] = due
        set_timer(node, due - node.now + node.gap * (0.01 + 0.2 * node.rng.random()))
