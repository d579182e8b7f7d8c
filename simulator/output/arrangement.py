"""Where a map puts the nodes, also those that have no positions."""

import math

import numpy as np
from scipy.sparse.csgraph import dijkstra

from simulator.base.arrays import Floats, Indices
from simulator.engine.live import Live
from simulator.network.network import adjacency, label_groups

MOST_SPRINGS, MANY = 400, 50_000
MOST_NODES = 100_000


def places(live: Live) -> tuple[Indices, Floats]:
    """The nodes that a map shows, and where."""
    network = live.network
    if live.positions is not None:
        drawn: Indices = np.arange(0, network.size, math.ceil(network.size / MOST_NODES))
        return drawn, live.positions[network.row[drawn], :2]
    # Nodes that are numbered alike lie close. They are arranged in the user's order, as the report's are.
    drawn = network.node_at[network.node_at < MOST_NODES]
    links = network.mutual & (network.source < network.target) & (network.target < MOST_NODES)
    ends = np.column_stack([network.source[links], network.target[links]])
    return drawn, arrange_pairs(len(drawn), np.argsort(drawn)[ends])


def arrange_pairs(size: int, pairs: Indices) -> Floats:
    """The largest group by its hop counts, and the other nodes in rows below."""
    main = label_groups(size, *pairs.T) == 0
    count, graph = int(main.sum()), adjacency(size, pairs.T.ravel(), pairs.T[::-1].ravel())[main][:, main]
    points = np.zeros((size, 2))
    if count <= MOST_SPRINGS:
        import networkx as nx

        found = nx.kamada_kawai_layout(nx.from_scipy_sparse_array(graph))
        points[main] = [found[node] for node in range(count)]
    else:
        squares = (
            dijkstra(graph, indices=np.linspace(0, count - 1, 10 if count < MANY else 4, dtype=int)).T ** 2
        )
        squares -= squares.mean(axis=0)
        squares -= squares.mean(axis=1, keepdims=True)
        axes = np.linalg.svd(squares, full_matrices=False)[0][:, :2]
        points[main] = axes / np.abs(axes).max()
    across = max(12, int(2 * (size - count) ** 0.5))
    row, column = np.divmod(np.arange(size - count), across)
    points[~main] = np.column_stack([2 * column / across - 1, points[:, 1].min() - 0.2 - 2 * row / across])
    return points
