# 200 sensors agree on the mean of their readings, though 30% of frames are lost.
network: {kind: geometric, size: 200, degree: 12}
radio: {kind: lossy, loss: 0.3, delay: 2 ms, jitter: 1 ms}
nodes: average
