# Case I: identical sensors count themselves, then estimate two parameters from three readings each.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
nodes:
  kind: parametric
  prior: [[2, 1], [1, 1]]          # covariance
  matrix: [[1, 0], [1, 1], [1, 2]]
  noise: 3                         # standard deviation
