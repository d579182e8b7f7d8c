# Figures 2.14, 2.15 and 2.17 of Varagnolo (2011): field-a with other sizes and limits on the size.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: field, kernel: {length: 0.1}, gamma: 0.3, basis: 40, grid: 2}
runs: 100
sweep:
  together:
    network.size:     [100, 300, 1000, 3000, 1000, 1000]
    nodes.size_min:   [ 90, 270,  900, 2700,  800, 1000]
    nodes.size_guess: [110, 330, 1100, 3300, 1200, 1000]
    nodes.size_max:   [110, 330, 1100, 3300, 1200, 1000]
