"""Places on a map for nodes that have no positions."""

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import dijkstra

from simulator.base.arrays import Floats, Indices
from simulator.network.network import adjacency, label_groups

MOST_SPRINGS, MANY = 400, 50_000


def arrange_pairs(size: int, pairs: Indices) -> Floats:
    """The largest group by its hop counts, and the other nodes in rows below."""
    main = label_groups(size, *pairs.T) == 0
    count, graph = int(main.sum()), adjacency(size, pairs.T.ravel(), pairs.T[::-1].ravel())[main][:, main]
    points = np.zeros((size, 2))
    if count <= MOST_SPRINGS:
        places = nx.kamada_kawai_layout(nx.from_scipy_sparse_array(graph))
        points[main] = [places[node] for node in range(count)]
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
