"""Synchronous averaging with Metropolis weights (Xiao, Boyd and Kim, 2007)."""

from simulator import BROADCAST, Floats, Frame, Node, Protocol

LATEST, PREVIOUS = range(2)
STEP, DEGREE = range(2)


class Metropolis(Protocol):
    """Take a step once every neighbour's value for it is in, and till then repeat. Loss only slows it."""

    computes = "average"
    state_rows = link_rows = frame_rows = 2
    notes = 1
    link_notes = frame_notes = 2
    newest_only = True
    assumes = ("two-way links", "a fixed network")

    @staticmethod
    def start(node: Node, value: Floats) -> None:
        node.notes[STEP] = 1
        for k in range(len(value)):
            node.state[LATEST, k] = value[k]

    @staticmethod
    def tick(node: Node, out: Floats) -> int:
        """x += sum over neighbours of (x_j - x) / (1 + max(d, d_j))."""
        entries, x, old, ready = range(out.shape[1]), node.state[LATEST], node.state[PREVIOUS], True
        for j in range(node.degree):
            ready &= node.link_notes[j, STEP] >= node.notes[STEP]
        if ready:
            for k in entries:
                old[k] = x[k]
            for j in range(node.degree):
                theirs = node.links[j, LATEST if node.link_notes[j, STEP] == node.notes[STEP] else PREVIOUS]
                weight = 1 / (1 + max(node.degree, node.link_notes[j, DEGREE]))
                for k in entries:
                    x[k] += weight * (theirs[k] - old[k])
            node.notes[STEP] += 1
        for k in entries:
            out[LATEST, k], out[PREVIOUS, k] = x[k], old[k]
        node.out_notes[STEP], node.out_notes[DEGREE] = node.notes[STEP], node.degree
        return BROADCAST

    @staticmethod
    def packet(node: Node, frame: Frame, entries: range, reply: Floats) -> None:
        link, notes = node.links[frame.neighbour], node.link_notes[frame.neighbour]
        notes[STEP], notes[DEGREE] = frame.notes[STEP], frame.notes[DEGREE]
        for k in entries:
            link[LATEST, k], link[PREVIOUS, k] = frame.values[LATEST, k], frame.values[PREVIOUS, k]
