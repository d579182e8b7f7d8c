# Counting by order statistics, which is exact below ten nodes: try --set network.size=9.
network: {kind: geometric, size: 200}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: size, scheme: order, smallest: 5, largest: 5, samples: 10}
