# Networks of 10 to 10,000 nodes count themselves. The relative error does not depend on the size.
network: {kind: geometric, degree: 12}
radio: {kind: lossy, loss: 0.2}
nodes: {kind: size, samples: 100}
runs: 60
sweep:
  network.size: {start: 10, stop: 10000, count: 7, scale: log}
