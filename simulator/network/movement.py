"""Recorded movement: the files of ns-2's `setdest`, of BonnMotion and of Cooja's mobility plug-in."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, listed
from simulator.network.measured import FARTHEST
from simulator.tables import understood
from simulator.tables.keys import TableFile
from simulator.tables.sources import read_text, suffix

_NS2 = re.compile(
    r'(?:\$ns_?\s+at\s+(?P<time>\S+)\s+["{]\s*\\?)?\$node_\((?P<node>\d{1,9})\)\s+'
    r'(?:set\s+(?P<axis>[XYZ])_\s+(?P<value>[^\s"};]+)|setdest\s+(?P<goal>\S+\s+\S+\s+[^\s"};]+))\s*["}]?\s*(?:;?\s*#.*|;)?'
)


class Paths(NamedTuple):
    """Nodes go straight from one waypoint to the next. Two at the same time make a jump."""

    nodes: Indices  # their numbers in the file, in rising order
    first: Indices  # each one's first waypoint, and then the count of all
    times: Floats
    points: Floats
    jumps: bool  # a node is elsewhere until its first waypoint, if it has a position of its own

    @property
    def starts(self) -> Floats:
        """Where the nodes are at time 0."""
        passed = np.add.reduceat(self.times <= 0, self.first[:-1], dtype=int)
        return self.points[self.first[:-1] + np.maximum(passed - 1, 0)]

    def places_among(self, ids: list[str]) -> Indices:
        """The numbers count a network's nodes from 0 unless they can only be, or are exactly, its ids."""
        index, names = {name: place for place, name in enumerate(ids)}, list(map(str, self.nodes.tolist()))
        are_ids = index.keys() >= set(names)
        if are_ids and (len(names) == len(ids) or self.nodes[-1] >= len(ids)):
            return np.array([index[name] for name in names])
        if self.nodes[-1] >= len(ids):
            problem = f"it moves node {self.nodes[-1]}, but the network has {len(ids)} nodes: {listed(ids)}"
            raise BadKey(
                "file", f"{problem}. To take the nodes from this file, use `kind: positions` with no file."
            )
        return self.nodes


def read_paths(path: Path) -> Paths:
    text = "" if suffix(path) in (".xlsx", ".parquet") else _text(path)
    if "$node_" in text:
        form, rows = "ns-2", _from_ns2(path, text)
    elif (paths := _from_bonnmotion(path, text)) is not None:
        form, rows = "BonnMotion", paths
    else:
        form, rows = "Cooja's plug-in", _from_table(path)
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    nodes, first = np.unique(rows[:, 0].astype(int), return_index=True)
    points = rows[:, 2:] if np.ptp(rows[:, 4]) else rows[:, 2:4]
    counts = f"{understood.counted(len(nodes), 'node')}, until {rows[:, 1].max():,.10g} s"
    box = ", ".join(
        f"{axis} {understood.spanning(values)}" for axis, values in zip("xyz", points.T, strict=False)
    )
    understood.tell(f"{path.name}: movement in the format of {form}, of {counts}; {box}")
    return Paths(nodes, np.r_[first, len(rows)], rows[:, 1], points, form.startswith("Cooja"))


def _text(path: Path) -> str:
    try:
        return read_text(path, "utf-8")
    except BadKey as error:
        raise BadKey("file", error.problem.partition(" Set `encoding`")[0]) from None


def _fail(path: Path, line: int, problem: str) -> NoReturn:
    raise BadKey("file", f"{path}:{line}: {problem}")


def _numbers(path: Path, line: int, words: list[str]) -> list[float]:
    try:
        numbers = list(map(float, words))
    except ValueError as error:
        _fail(path, line, f"{str(error)[:100]}. Correct it.")
    if not all(abs(number) < FARTHEST for number in numbers):
        _fail(path, line, "a number is missing or too large. Correct it.")
    return numbers


def _from_ns2(path: Path, text: str) -> Floats:
    """Rows of node, time, x, y and z."""
    starts: dict[int, list[float]] = defaultdict(lambda: [math.nan, math.nan, 0.0])
    orders = defaultdict(list)
    for line, command in enumerate(map(str.strip, text.split("\n")), 1):
        if command.startswith("#") or not re.search(r"set\s+[XYZ]_|setdest|\$node_\S{0,20}$", command):
            continue
        if not (found := _NS2.fullmatch(command)):
            _fail(path, line, 'expected `$node_(0) set X_ 1.5` or `$ns_ at 2 "$node_(0) setdest 3 4 1"`')
        node, axis = int(found["node"]), "XYZ".index(found["axis"]) if found["axis"] else None
        time, *values = _numbers(
            path, line, [found["time"] or "0", *(found["value"] or found["goal"]).split()]
        )
        if time < 0 or (axis is None and values[2] < 0):
            _fail(path, line, "a time or a speed is below 0. Correct it.")
        if axis is not None and time == 0:
            starts[node][axis] = values[0]
        else:
            orders[node].append((time, axis, values))
    rows = []
    for node in sorted({*starts, *orders}):
        if any(map(math.isnan, starts[node])):
            raise BadKey("file", f"{path} does not say where node {node} starts. Set its X_ and Y_.")
        rows += [(node, time, *point) for time, point in _follow(starts[node], orders[node])]
    if not rows:
        raise BadKey("file", f"{path} sets no node's X_ and Y_")
    return np.array(rows)


def _follow(
    start: list[float], orders: list[tuple[float, int | None, list[float]]]
) -> list[tuple[float, list[float]]]:
    """One node's waypoints. An order takes effect wherever the node has got to."""
    path = [(0.0, start)]
    for time, axis, values in sorted(orders, key=lambda order: order[0]):
        arrives, here = path[-1]
        if arrives > time:
            departs, origin = path[-2]
            share = (time - departs) / (arrives - departs)
            here = [one + share * (other - one) for one, other in zip(origin, path.pop()[1], strict=True)]
        path.append((time, here))
        if axis is not None:
            path.append((time, [values[0] if at == axis else value for at, value in enumerate(here)]))
        elif values[2] > 0:
            goal = [*values[:2], here[2]]
            path.append((min(time + math.dist(here, goal) / values[2], FARTHEST), goal))
    return path


def _from_bonnmotion(path: Path, text: str) -> Floats | None:
    """A line for each node, of time, x and y, again and again. None if the lines are a table's."""
    step = 4 if re.match(r"\s*#\s*3D", text) else 3
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = [
        (line, words.split()) for line, words in numbered if words and not words.startswith(("#", "```"))
    ]
    counts = {len(words) for _, words in lines if words[0][0].isdigit()}
    tabular = step == 3 and (
        not counts or (max(counts) <= 5 and (counts != {3} or "," in text or ";" in text))
    )
    if not lines or tabular or not re.match(r"[-\d.eE]+$", lines[-1][1][0]):
        return None
    rows = []
    for node, (line, words) in enumerate(lines):
        if len(words) % step:
            _fail(
                path,
                line,
                f"a BonnMotion line holds groups of {step} numbers, and this has {len(words)} words",
            )
        own = np.reshape(_numbers(path, line, words), (-1, step))
        if own[0, 0] < 0 or (np.diff(own[:, 0]) < 0).any() or (counts == {step} and own[0, 0]):
            _fail(
                path,
                line,
                "the times of a BonnMotion line must rise from 0. A table needs node, time, x and y.",
            )
        rows.append(np.column_stack([np.full(len(own), node), own, np.zeros((len(own), 4 - step))]))
    return np.vstack(rows)


def _from_table(path: Path) -> Floats:
    """As in Cooja, a node stays where it is until the time of its next row, and then jumps."""
    keys = ("node", "time", "x", "y")
    try:
        source = TableFile.model_construct(file=path)
        table = source.read_table(dict.fromkeys((*keys, "z")), {key: at for at, key in enumerate(keys, 1)})
        if len(set(table.columns.values())) < len(table.columns):
            raise BadKey(
                "file", f"{path.name} needs the columns {', '.join(keys)}: by these names, or in this order"
            )
        columns = [table.numbers(key) for key in keys]
        rows = np.column_stack(
            [*columns, table.numbers("z") if "z" in table.columns else np.zeros(len(table))]
        )
    except BadKey as error:
        raise BadKey("file", error.problem) from None
    faulty = ~(np.abs(rows) < FARTHEST).all(axis=1) | (rows[:, :2] < 0).any(axis=1) | (rows[:, 0] % 1 != 0)
    for row in np.flatnonzero(faulty)[:1].tolist():
        table.fail("file", row, "a row needs a node's number and a time, both from 0, and then x and y")
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    waits = np.column_stack([rows[1:, :2], rows[:-1, 2:]])[np.diff(rows[:, 0]) == 0]
    return np.vstack([waits, rows])
