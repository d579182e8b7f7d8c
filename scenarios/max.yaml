# The maxima of three quantities spread across a grid.
network: {kind: grid, rows: 10, columns: 15}
radio: {kind: lossy, loss: 0.5}
nodes: {kind: max, dimension: 3}
