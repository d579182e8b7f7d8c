"""GraphML and GML files, as Gephi, yEd, igraph and networkx write them."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np
from pydantic import Field

from simulator.base.errors import BadKey, suggest
from simulator.base.settings import InputFile
from simulator.network.graphs import from_graph
from simulator.network.layout import Layout, Topology
from simulator.tables import understood
from simulator.tables.keys import TextFile
from simulator.tables.sources import DEEPEST, read_text, read_xml, suffix

log = logging.getLogger("motesim")

# What networkx misreads or refuses. Texts and comments are matched so that they are left alone.
_GML = re.compile(
    r'"[^"]*"|#.*|[\[\]]|(?<![\w.])(?:(?P<mantissa>\d+)(?P<exponent>[eE][-+]?\d+)|(?P<graph>graph\s*\[)'
    r"|(?P<key>directed|key|multigraph)\b|(?P<odd>NaN|Inf)\b)"
)


class GraphFile(TextFile, Topology):
    """A GraphML or GML file. Parallel edges count once; a directed edge is a one-way link."""

    file: InputFile = Field(description="A `.graphml` or `.gml` file, relative to the scenario.")
    id: str | None = Field(
        None,
        description="The node attribute that holds ids. Default: the file's ids, or in GML distinct labels.",
    )
    quality: str | None = Field(
        None, description="The edge attribute that holds link quality. Default: `quality` if present, else 1."
    )

    def lay_out(self, rng: np.random.Generator) -> Layout:
        if suffix(self.file) not in (".gml", ".graphml", ".xml"):
            hint = "For a table, use `kind: links`." if suffix(self.file) != ".csc" else "Use `kind: cooja`."
            raise BadKey("file", f"{self.file.name} must end in .graphml or .gml. {hint}")
        graph = (
            _read_gml(self.file, self.encoding) if suffix(self.file) == ".gml" else _read_graphml(self.file)
        )
        known = {name for *_, attributes in graph.edges(data=True) for name in attributes}
        if self.quality is not None and self.quality not in known:
            hint = suggest(self.quality, sorted(known), "attributes")
            raise BadKey("quality", f"no edge has the attribute {self.quality!r}. {hint}")
        quality = self.quality or "quality"
        for name in sorted(known & {"weight", "Weight", "value"})[:1] if quality not in known else ():
            if any(weight not in (1, "1", "1.0") for *_, weight in graph.edges(data=name, default=1)):
                log.warning(
                    "%s: every link has quality 1. To use %r, set `quality` to it.", self.file.name, name
                )
        attributes = ", ".join(sorted(known)) or "none"
        understood.tell(f"{self.file.name}: a graph. The attributes of its edges are: {attributes}")
        return from_graph(graph, self._ids(graph), quality, "file")

    def _ids(self, graph: nx.Graph) -> list[str]:
        attribute = self.id or ("label" if suffix(self.file) == ".gml" else None)
        labels = [str(label) for label in nx.get_node_attributes(graph, attribute).values()]
        if len(set(labels)) == len(graph) and all(labels):
            return labels
        if self.id not in (None, "id"):
            problem = f"the attribute {self.id!r} is missing or repeated at some nodes"
            raise BadKey("id", f"{problem}. Choose another.")
        return [str(node) for node in graph]


def _add_edge(
    graph: nx.MultiDiGraph, ends: tuple[Any, Any], data: dict[str, Any], ways: tuple[bool, bool]
) -> None:
    """`ways` says whether it leads back and forth. An edge with no arrow leads both ways."""
    back, forth = ways if any(ways) else (True, True)
    graph.add_edges_from([(*ends, None, data)] * forth + [(*ends[::-1], None, data)] * back)


def _read_gml(path: Path, encoding: str) -> nx.MultiDiGraph:
    text, depth = read_text(path, encoding), 0

    def respell(found: re.Match[str]) -> str:
        nonlocal depth
        depth += (found[0] == "[" or bool(found["graph"])) - (found[0] == "]")
        if depth > DEEPEST:
            raise ValueError(f"it is nested deeper than the limit of {DEEPEST} levels")
        if found["graph"]:  # so that every edge keeps its ends in order, and may be repeated
            return f"{found[0]} directed 1 multigraph 1 "
        if found["mantissa"]:
            return f"{found['mantissa']}.0{found['exponent']}"
        return f"said_{found[0]}" if found["key"] else found[0].upper() if found["odd"] else found[0]

    try:
        parsed = nx.parse_gml(_GML.sub(respell, text), label=None)
    except Exception as error:
        raise BadKey("file", f"cannot read {path} as a graph: {str(error)[:200]}") from None
    graph, drawn = nx.MultiDiGraph(), bool(re.match(r'\s*Creator\s+"yFiles"', text))
    for node, data in parsed.nodes(data=True):
        if not data.get("isGroup") or parsed.degree(node):
            graph.add_nodes_from([(node, _graphics(data) | data)])
    for *ends, data in parsed.edges(data=True):
        directed = data.pop("said_directed", parsed.graph.get("said_directed", 0)) not in (0, "0", "false")
        arrows = [_graphics(data).get(f"{end}Arrow", "none") != "none" for end in ("source", "target")]
        ways = (arrows[0], arrows[1]) if drawn else (False, True)
        _add_edge(graph, (ends[0], ends[1]), data, ways if directed else (True, True))
    return graph


def _graphics(data: dict[str, Any]) -> dict[str, Any]:
    return data["graphics"] if isinstance(data.get("graphics"), dict) else {}


def _read_graphml(path: Path) -> nx.MultiDiGraph:
    """Not with networkx, which refuses edges of both kinds in one graph, and drops some defaults."""
    root, graph = read_xml(path), nx.MultiDiGraph()
    if root.tag != "graphml" or len(root.findall("graph")) != 1:
        raise BadKey("file", f"{path} must hold one <graph> within <graphml>")
    if root.find(".//hyperedge") is not None:
        raise BadKey("file", f"{path} has hyperedges. Write each as edges between two nodes.")
    names = {key.get("id"): key.get("attr.name") or key.get("id") for key in root.findall("key")}
    defaults: dict[str, dict[Any, str]] = {"node": {}, "edge": {}}
    for key in root.findall("key"):
        for kind in defaults:
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("default", "").strip()):
                defaults[kind][names[key.get("id")]] = default

    def attributes(element: Element) -> dict[Any, Any]:
        given = {
            names.get(data.get("key"), data.get("key")): (data.text or "").strip()
            for data in element.findall("data")
        }
        return defaults[element.tag] | {name: text for name, text in given.items() if text}

    for node in root.iter("node"):
        if not (name := node.get("id")) or name in graph:
            raise BadKey("file", f"{path} has a node whose id is missing or repeated ({name!r})")
        if node.find("graph") is None:  # else it only groups others
            graph.add_nodes_from([(name, _drawn(node) | attributes(node))])
    for part in root.iter("graph"):
        default = "true" if part.get("edgedefault") == "directed" else "false"
        for edge in part.findall("edge"):
            source, target, arrows = edge.get("source"), edge.get("target"), edge.find("data//Arrows")
            for end in (end for end in (source, target) if end not in graph):
                raise BadKey("file", f"an edge of {path} ends at {end!r}, which is not one of its nodes")
            ways = edge.get("directed", default).lower() not in ("true", "1"), True
            if arrows is not None and not ways[0]:  # yEd calls every graph directed
                ways = arrows.get("source", "none") != "none", arrows.get("target", "none") != "none"
            _add_edge(graph, (source, target), attributes(edge), ways)
    return graph


def _drawn(node: Element) -> dict[str, Any]:
    """yEd's label, and the centre of its box."""
    data: dict[str, Any] = {"label": label.strip()} if (label := node.findtext("data//NodeLabel")) else {}
    if (box := node.find("data//Geometry")) is not None:
        with suppress(ValueError):
            for axis, side in (("x", "width"), ("y", "height")):
                data[axis] = float(box.get(axis, "")) + float(box.get(side, 0)) / 2
    return data
