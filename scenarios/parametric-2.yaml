# Case II: sensors of different noise levels, with a rough guess of the precision sum.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
nodes:
  kind: parametric
  parameters: 3
  measurements: 2
  noise: {low: 5, high: 50}
  precision_guess: 1               # the sum of 1 / noise^2 is about 0.86
