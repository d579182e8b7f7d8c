"""A networkx graph as a GraphML file, with its nodes in their order."""

from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from simulator.base import scratch


def as_file(graph: Any) -> str:
    """Not by networkx, which refuses attributes such as `pos`. Raises ValueError if ids would clash."""
    names = {node: str(node) for node in graph}
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            raise ValueError(f"ids are text, so two nodes of the graph would be {name!r}. Relabel one.")
    ids = {node: quoteattr(name) for node, name in names.items()}
    keys: dict[tuple[str, str], tuple[str, str]] = {}

    def data(owner: str, attributes: Mapping[Any, Any]) -> str:
        text = ""
        for name, value in attributes.items():
            if number := isinstance(value, Real):
                value = value if isinstance(value, int | np.integer) else repr(float(value))
            if number or isinstance(value, str):
                key, _ = keys.setdefault(
                    (owner, str(name)), (f"k{len(keys)}", "double" if number else "string")
                )
                text += f'<data key="{key}">{escape(str(value))}</data>'
        return text

    lines = [f'<graph edgedefault="{"directed" if graph.is_directed() else "undirected"}">']
    for node, attributes in graph.nodes(data=True):
        position = attributes["pos"] if np.ndim(attributes.get("pos")) == 1 else ()
        coordinates = dict(zip("xyz", position, strict=False))
        lines.append(f"<node id={ids[node]}>{data('node', attributes | coordinates)}</node>")
    for one, other, attributes in graph.edges(data=True):
        lines.append(f"<edge source={ids[one]} target={ids[other]}>{data('edge', attributes)}</edge>")
    declared = [
        f'<key id="{key}" for="{owner}" attr.name={quoteattr(name)} attr.type="{kind}"/>'
        for (owner, name), (key, kind) in keys.items()
    ]
    lines = [
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *declared,
        *lines,
        "</graph></graphml>\n",
    ]
    return scratch.write(str(graph.name or "graph"), ".graphml", "\n".join(lines).encode())
