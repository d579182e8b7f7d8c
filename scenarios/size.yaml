# 500 anonymous sensors count themselves, to about 10%.
network: {kind: geometric, size: 500, degree: 12}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: size, scheme: max, samples: 100}
