"""The one list of a trace's events, and of the causes for which a copy is dropped.

Compiled code uses the numbers, and files the names. Add new ones at the end of their list.
"""

EVENTS: list[str] = []
CAUSES: list[str] = []


def _numbered(names: list[str], name: str) -> int:
    names.append(name)
    return len(names) - 1


SEND = _numbered(EVENTS, "send")
RECEIVE = _numbered(EVENTS, "receive")
DROP = _numbered(EVENTS, "drop")
AIR = _numbered(EVENTS, "air")
ACK = _numbered(EVENTS, "ack")
ESTIMATE = _numbered(EVENTS, "estimate")
NEIGHBOUR_GAINED = _numbered(EVENTS, "neighbour_gained")
NEIGHBOUR_LOST = _numbered(EVENTS, "neighbour_lost")
PHASE_START = _numbered(EVENTS, "phase_start")
PHASE_END = _numbered(EVENTS, "phase_end")
REPORT = _numbered(EVENTS, "report")
LOG = _numbered(EVENTS, "log")
CRASH = _numbered(EVENTS, "crash")
JOIN = _numbered(EVENTS, "join")

LOSS = _numbered(CAUSES, "loss")
WEAK_LINK = _numbered(CAUSES, "weak_link")
BURST = _numbered(CAUSES, "burst")
COLLISION = _numbered(CAUSES, "collision")
HALF_DUPLEX = _numbered(CAUSES, "half_duplex")
CHANNEL_BUSY = _numbered(CAUSES, "channel_busy")
QUEUE_FULL = _numbered(CAUSES, "queue_full")
NODE_DOWN = _numbered(CAUSES, "node_down")
LINK_DOWN = _numbered(CAUSES, "link_down")
NOT_NEIGHBOUR = _numbered(CAUSES, "not_neighbour")
NOT_ADDRESSED = _numbered(CAUSES, "not_addressed")
NOT_STARTED = _numbered(CAUSES, "not_started")
STALE = _numbered(CAUSES, "stale")
ASLEEP = _numbered(CAUSES, "asleep")
