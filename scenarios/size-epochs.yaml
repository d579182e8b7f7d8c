# The nodes count themselves every ten minutes, while half of them crash and later restart.
network: {kind: geometric, size: 100, degree: 24}
radio: {loss: 0.3}
nodes: {kind: size, epochs: 9, epoch: 10 min}
changes:
  - {at: 28 min, crash: 50%}
  - {at: 55 min, restart: all}
