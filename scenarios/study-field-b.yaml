# Figure 2.18 of Varagnolo (2011): the distance to the true field against the guess of the size.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: field, kernel: {length: 0.1}, gamma: 0.3, basis: 40, virtual_pool: 10}
runs: 60
sweep:
  nodes.size_guess: [1, 10, 100, 500, 1000, 2000, 10000, 100000]
