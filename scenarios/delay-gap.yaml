# As delay, without bridges, and the first sensor misses the negative lobe: compare its two fits in fits.png.
network: {kind: links, file: delay-links.csv}
radio: {kind: lossy, loss: 0.3, delay: 2 ms, jitter: 1 ms}
nodes:
  kind: delay
  method: relaxed
  signal: {gap: [0.22, 0.6]}
  basis: {kind: spline, size: 3, window: 1, beta: 5, amplitude: 100}
  rate: 66.7
