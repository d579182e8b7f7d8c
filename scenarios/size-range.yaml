# Counting by the range of uniform draws.
network: {kind: geometric, size: 200}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: size, scheme: range, samples: 50, estimator: integer}
