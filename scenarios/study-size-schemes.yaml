# Figure 3.3 of Varagnolo (2011): 20 nodes count themselves by max and by range, at equal payload.
network: {kind: geometric, size: 20, degree: 8}
nodes: size
runs: 2000
sweep:
  together: {nodes.scheme: [max, range], nodes.samples: [20, 10]}
