# Eleven sensors find a decaying pulse and their delays, by ADMM through three bridges.
# After Varagnolo (2011), section 2.3. The delay error is about 0.0014. `--set nodes.bridges=elected` works too.
network: {kind: links, file: delay-links.csv}
radio: {kind: lossy, loss: 0.3, delay: 2 ms, jitter: 1 ms}
nodes:
  kind: delay
  noise: 0.05
  bridges: [3, 6, 9]
  basis: {kind: spline, size: 3, window: 1, beta: 5, amplitude: 100}
  rate: 66.7
