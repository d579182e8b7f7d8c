# Time to agreement on growing rings: linear for a maximum, quadratic for an average by flow updating.
network: ring
consensus: {stop: oracle, average: flow-updating}
runs: 10
sweep:
  network.size: {start: 16, stop: 256, count: 5, scale: log}
  nodes: [max, average]
