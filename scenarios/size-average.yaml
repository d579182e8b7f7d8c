# Counting by averages of Gaussian draws, with a prior of mean 150.
network: {kind: geometric, size: 200}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: size, scheme: average, samples: 40, prior: {shape: 3, rate: 0.02}, estimator: mmse}
