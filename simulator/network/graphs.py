"""Networks that come through networkx: its generators, and GraphML and GML files."""

import inspect
import re
from contextlib import suppress
from typing import Any, NoReturn, Self

import networkx as nx
import numpy as np
from pydantic import Field, field_validator, model_validator

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import BadKey, suggest
from simulator.base.settings import InputFile
from simulator.network.generated import ring_pairs
from simulator.network.globe import east_north_up
from simulator.network.layout import Layout, Sized, Topology, check_links
from simulator.network.measured import from_rows
from simulator.network.network import label_groups
from simulator.tables.cells import check_size

SPARSE = 20  # nodes for each neighbour, from which repeated links are few enough to mend
MAX_GENERATED = 1_000_000
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}
_COORDINATES = (("x", "y"), ("Longitude", "Latitude"), ("longitude", "latitude"))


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
        layout = _from_graph(graph, [str(node) for node in graph], "quality", "args")
        if list(graph) == list(range(len(graph))):
            layout.ids = None
        return layout


class GraphFile(Topology):
    """A GraphML or GML file. Parallel edges count once; a directed graph has one-way links."""

    file: InputFile = Field(description="A `.graphml` or `.gml` file, relative to the scenario.")
    id: str | None = Field(
        None,
        description="The node attribute that holds ids. Default: the file's ids, or in GML distinct labels.",
    )
    quality: str | None = Field(
        None, description="The edge attribute that holds link quality. Default: `quality` if present, else 1."
    )

    def lay_out(self, rng: np.random.Generator) -> Layout:
        graph = self._read()
        if self.quality is not None:
            known = {name for *_, attributes in graph.edges(data=True) for name in attributes}
            if self.quality not in known:
                hint = suggest(self.quality, sorted(known), "attributes")
                raise BadKey("quality", f"no edge has the attribute {self.quality!r}. {hint}")
        return _from_graph(graph, self._ids(graph), self.quality or "quality", "file")

    def _read(self) -> nx.Graph:
        suffix = self.file.suffix.lower()
        if suffix not in (".gml", ".graphml", ".xml"):
            raise BadKey(
                "file", f"{self.file.name} must end in .graphml or .gml. For a table, use `kind: links`."
            )
        check_size(self.file)
        try:
            if suffix != ".gml":
                return nx.read_graphml(self.file)
            # Published files repeat edges without declaring a multigraph, which networkx refuses.
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", self.file.read_text("utf-8-sig"), count=1)
            return nx.parse_gml(text, label=None)
        except Exception as error:
            raise BadKey("file", f"cannot read {self.file} as a graph: {error}") from None

    def _ids(self, graph: nx.Graph) -> list[str]:
        attribute = self.id or ("label" if self.file.suffix.lower() == ".gml" else None)
        labels = [str(label) for label in nx.get_node_attributes(graph, attribute).values()]
        if len(set(labels)) == len(graph):
            return labels
        if self.id not in (None, "id"):
            raise BadKey(
                "id", f"the attribute {self.id!r} is missing or repeated at some nodes. Choose another."
            )
        return [str(node) for node in graph]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))


def _from_graph(graph: nx.Graph, ids: list[str], quality_attribute: str, key: str) -> Layout:
    if not ids:
        raise BadKey(key, "the graph has no nodes")
    index = {node: place for place, node in enumerate(graph)}
    default = graph.graph.get("edge_default", {}).get(quality_attribute, 1.0)
    edges = list(graph.edges(data=quality_attribute, default=default))
    pairs = np.array([(index[one], index[other]) for one, other, _ in edges], int).reshape(-1, 2)

    def fail(row: int, problem: str) -> NoReturn:
        raise BadKey(key, f"edge {ids[pairs[row, 0]]} to {ids[pairs[row, 1]]}: {problem}")

    try:
        quality = np.array([quality for *_, quality in edges], float)
    except (ValueError, TypeError) as error:
        raise BadKey(key, f"the edge attribute {quality_attribute!r} must hold numbers: {error}") from None
    layout = from_rows(ids, pairs, quality, graph.is_directed(), fail)
    layout.positions = _positions([attributes for _, attributes in graph.nodes(data=True)])
    return layout


def _positions(nodes: list[dict[str, Any]]) -> Floats | None:
    """Only if every node has them."""
    spellings: list[list[Any]] = [[node.get("pos") for node in nodes]]
    spellings += [[(node.get(x), node.get(y)) for node in nodes] for x, y in _COORDINATES]
    for spelling, points in enumerate(spellings):
        with suppress(TypeError, ValueError, IndexError):
            array = np.array(points, np.float64)[:, [0, 1]]
            if np.isfinite(array).all():
                return east_north_up(array[:, 1], array[:, 0])[:, :2] if spelling > 1 else array
    return None
