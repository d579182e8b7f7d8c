# Fifteen cycles, delayed by up to four periods, at sensors of unequal gain and offset. Nothing is tuned.
network: {kind: ring, size: 7}
radio: {kind: lossy, loss: 0.3}
nodes:
  kind: delay
  noise: 0.02
  signal:
    {amplitude: 1, frequency: 6.283185, decay: 0.2, duration: 20, samples: 400, delays: [1, 5], gains: [0.5, 1], offsets: [-1, 1]}
