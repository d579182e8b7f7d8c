# Time to agreement on growing rings: linear for a maximum, quadratic for an average.
network: ring
consensus: {stop: oracle}
runs: 10
sweep:
  network.size: {start: 16, stop: 256, count: 5, scale: log}
  nodes: [max, average]
