"""Trickle (RFC 6206) for maxima and minima."""

from pydantic import Field

from simulator import BROADCAST, SILENT, Floats, Frame, Node, Protocol, finish, merge_extremes, set_timer

# Times are in periods. REST is the interval's part after the time to send, or 0 once that has passed.
INTERVAL, REST, ECHOES, DEADLINE, STARTED = range(5)
SPARE_HOPS = 10


class Trickle(Protocol):
    """Send once in each interval, which doubles while all that is heard agrees. Stops at a deadline."""

    computes = "extremes"
    notes = 5
    link_notes = frame_notes = 1  # whether a neighbour has been heard; the time left to the deadline
    merges_sets = stops_itself = True
    assumes = ("independent loss",)

    longest: float = Field(16.0, ge=1, description="The longest interval, in periods. The shortest is one.")
    suppress: int = Field(0, ge=0, description="Keep quiet after hearing so many equal frames; 0 for never.")

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        for k in range(len(value)):
            node.state[0, k] = value[k]
        node.notes[STARTED], node.notes[DEADLINE] = (
            node.now / node.period,
            node.now / node.period + _span(node),
        )
        _begin_interval(node, 1.0)

    @staticmethod
    def timer(node: Node, out: Floats) -> int:
        notes, now = node.notes, node.now / node.period
        if _awaits_neighbour(node):
            notes[DEADLINE] = now + _span(node)
        if now >= notes[DEADLINE]:
            finish(node)
        if notes[REST] == 0:
            # Long after its deadline a node sleeps, until it hears one that knows something else.
            if now < notes[DEADLINE] + _span(node) or notes[INTERVAL] < node.settings.longest:
                _begin_interval(node, min(2 * notes[INTERVAL], node.settings.longest))
            else:
                notes[INTERVAL] = 2 * node.settings.longest
            return SILENT
        set_timer(node, notes[REST] * node.period)
        notes[REST], node.out_notes[0] = 0, notes[DEADLINE] - now
        for k in range(out.shape[1]):
            out[0, k] = node.state[0, k]
        return SILENT if 0 < node.settings.suppress <= notes[ECHOES] else BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        equal, node.link_notes[frame.neighbour, 0] = True, 1
        if frame.notes[0] > 0:
            node.notes[DEADLINE] = max(node.notes[DEADLINE], node.now / node.period + frame.notes[0])
        for k in entries:
            equal &= frame.values[0, k] == node.state[0, k]
        node.notes[ECHOES] += equal
        if not equal:
            merge_extremes(node, frame, entries)
            if node.notes[INTERVAL] > 1:
                _begin_interval(node, 1.0)


def _awaits_neighbour(node: Node) -> bool:
    """One that has not spoken may not have started. But it may also be suppressed, or stay out."""
    waiting = False
    for j in range(node.degree):
        waiting |= node.link_notes[j, 0] == 0
    overdue = node.now > node.notes[STARTED] * node.period + node.patience
    return waiting and not (overdue and (node.changing or node.settings.suppress > 0))


def _span(node: Node) -> float:
    return node.settings.longest * (node.diameter + SPARE_HOPS)


def _begin_interval(node: Node, length: float) -> None:
    rest = length * (1 - node.rng.random()) / 2
    node.notes[INTERVAL], node.notes[REST], node.notes[ECHOES] = length, rest, 0
    set_timer(node, (length - rest) * node.period)
