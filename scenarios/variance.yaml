# A first behaviour of one's own, in variance.py: two consensus phases in a row.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: variance.py:Variance, noise: 2}
