# Field-a when the sites do not follow the measure that the nodes assume.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: field, kernel: {length: 0.1}, gamma: 0.3, basis: 40, size_min: 900, size_guess: 1100, size_max: 1100}
runs: 50
sweep:
  together:
    nodes.sites: [{kind: beta, a: 1.2, b: 1.2}, {kind: uniform, high: 0.8}, beta, beta]
    nodes.measure: [uniform, uniform, uniform, beta]
