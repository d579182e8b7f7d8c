"""Networks that come through networkx: random regular ones, and those of its generators."""

import inspect
import logging
from contextlib import suppress
from typing import Any, NoReturn, Self

import networkx as nx
import numpy as np
from pydantic import Field, field_validator, model_validator

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, suggest
from simulator.network.generated import ring_pairs
from simulator.network.globe import east_north_up
from simulator.network.layout import Layout, Sized, Topology, check_links
from simulator.network.measured import FARTHEST, from_rows
from simulator.network.network import label_groups

log = logging.getLogger("motesim")

SPARSE = 20  # nodes for each neighbour, from which repeated links are few enough to mend
MAX_GENERATED = 1_000_000
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}
_COORDINATES = (
    ("x", "y"),
    ("Longitude", "Latitude"),
    ("longitude", "latitude"),
    ("lon", "lat"),
    ("lng", "lat"),
)


class Regular(Sized):
    """A connected random network in which every node has the same number of neighbours."""

    degree: int = Field(6, ge=0, description="Neighbours of each node; at most `size` - 1 are possible.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        degree = min(self.degree, self.size - 1)
        check_links(self.size * degree, "degree", self.size)
        if self.size * degree % 2:
            raise BadKey(
                "degree", f"size times degree must be even (found {self.size} and {degree}). Change one."
            )
        if degree < min(2, self.size - 1):
            raise BadKey("degree", f"{degree} is too low to connect {self.size} nodes. Raise it.")
        return self

    def lay_out(self, rng: np.random.Generator) -> Layout:
        degree = min(self.degree, self.size - 1)
        if degree <= 2:
            return Layout.two_way(self.size, rng.permutation(self.size)[ring_pairs(self.size)])
        # networkx stalls on dense graphs, whose complements are sparse.
        sparse = min(degree, self.size - 1 - degree)
        while True:
            if SPARSE * degree <= self.size:
                pairs = _paired_stubs(self.size, degree, rng)
            else:
                graph = nx.random_regular_graph(sparse, self.size, seed=_seed(rng))
                pairs = np.array((graph if sparse == degree else nx.complement(graph)).edges)
            if not label_groups(self.size, *pairs.T).any():
                return Layout.two_way(self.size, pairs)


def _paired_stubs(size: int, degree: int, rng: np.random.Generator) -> Indices:
    """Pair all link ends at random. Then pair anew the loops and repeats, with as many other links."""
    pairs = rng.permutation(np.repeat(np.arange(size), degree)).reshape(-1, 2)
    while True:
        keys = np.minimum(*pairs.T) * size + np.maximum(*pairs.T)
        ranked = np.sort(keys)
        faulty = np.isin(keys, ranked[1:][ranked[1:] == ranked[:-1]]) | (pairs[:, 0] == pairs[:, 1])
        if not faulty.any():
            return pairs
        faulty[rng.integers(len(pairs), size=faulty.sum())] = True
        pairs[faulty] = rng.permutation(pairs[faulty].ravel()).reshape(-1, 2)


class NetworkX(Topology):
    """Any of networkx's graph generators. The network is used as it comes, connected or not."""

    generator: str = Field(description="The function's name, such as `barbell_graph`.")
    args: dict[str, Any] | list[Any] = Field(
        {}, description="Its arguments, by name or in order; not `seed`."
    )

    @field_validator("generator")
    @classmethod
    def _known(cls, name: str) -> str:
        known = [key for key, item in vars(nx.generators).items() if callable(item) and key[0] != "_"]
        if name not in known:
            raise ValueError(f"networkx has no generator {name!r}. {suggest(name, known, 'generators')}")
        return name

    @field_validator("args")
    @classmethod
    def _flags(cls, args: dict[str, Any] | list[Any]) -> dict[str, Any] | list[Any]:
        """As text, `no` would count as true."""
        for value in args if isinstance(args, list) else args.values():
            if isinstance(value, int) and value > MAX_GENERATED:
                raise ValueError(f"may be at most {MAX_GENERATED:,} (found {value:,}). Use a built-in kind.")
        if isinstance(args, list):
            return [_FLAGS.get(str(value).lower(), value) for value in args]
        return {name: _FLAGS.get(str(value).lower(), value) for name, value in args.items()}

    def lay_out(self, rng: np.random.Generator) -> Layout:
        generator = getattr(nx.generators, self.generator)
        signature = inspect.signature(generator)
        ordered, named = (self.args, {}) if isinstance(self.args, list) else ([], self.args)
        if "seed" in signature.parameters:
            named = {"seed": _seed(rng)} | named
        try:
            graph = generator(*ordered, **named)
        except MemoryError:
            raise BadKey("args", "the graph does not fit in memory. Make it smaller.") from None
        except Exception as error:
            raise BadKey("args", f"{error}. The call is {self.generator}{signature}.") from None
        if not isinstance(graph, nx.Graph):
            raise BadKey("generator", f"{self.generator} does not return one graph. Choose another.")
        layout = from_graph(graph, [str(node) for node in graph], "quality", "args")
        if list(graph) == list(range(len(graph))):
            layout.ids = None
        return layout


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))


def from_graph(graph: nx.Graph, ids: list[str], quality_attribute: str, key: str) -> Layout:
    if not ids:
        raise BadKey(key, "the graph has no nodes")
    index = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=quality_attribute, default=1.0))
    pairs = np.array([(index[one], index[other]) for one, other, _ in edges], int).reshape(-1, 2)

    def fail(row: int, problem: str) -> NoReturn:
        raise BadKey(key, f"edge {ids[pairs[row, 0]]} to {ids[pairs[row, 1]]}: {problem}")

    try:
        quality = np.array([quality for *_, quality in edges], float)
    except (ValueError, TypeError) as error:
        raise BadKey(key, f"the edge attribute {quality_attribute!r} must hold numbers: {error}") from None
    for row in np.flatnonzero(np.isnan(quality))[:1].tolist():
        log.warning(
            "The edge from %s to %s has no quality. Such edges are skipped.", *(ids[at] for at in pairs[row])
        )
    layout = from_rows(ids, pairs, quality, graph.is_directed(), fail)
    layout.positions = _positions([attributes for _, attributes in graph.nodes(data=True)])
    return layout


def _positions(nodes: list[dict[str, Any]]) -> Floats | None:
    """Only if every node has them. A height counts if it is not the same for all."""
    spellings: list[list[Any]] = [[node.get("pos") for node in nodes]]
    spellings += [[(node.get(x), node.get(y)) for node in nodes] for x, y in _COORDINATES]
    for spelling, points in enumerate(spellings):
        with suppress(TypeError, ValueError, IndexError):
            array = np.array(points, np.float64)[:, [0, 1]]
            if (np.abs(array) < FARTHEST).all():
                if spelling > 1:
                    return east_north_up(array[:, 1], array[:, 0])[:, :2]
                return _with_heights(array, nodes)
    return None


def _with_heights(points: Floats, nodes: list[dict[str, Any]]) -> Floats:
    with suppress(TypeError, ValueError):
        heights = np.array([node.get("z") for node in nodes], np.float64)
        if (np.abs(heights) < FARTHEST).all() and np.ptp(heights):
            return np.column_stack([points, heights])
    return points
