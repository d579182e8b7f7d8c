# Counting by minima, in 12 bits a value: 69 samples fit in one frame.
network: {kind: geometric, size: 500}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: size, scheme: min, samples: 69, bits: 12, estimator: unbiased}
