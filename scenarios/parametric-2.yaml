# Case II: sensors of different noise levels, with a rough guess of the precision sum.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
nodes:
  kind: parametric
  parameters: 3
  measurements: 2
  noise: {low: 1, high: 10}
  precision_guess: 30              # the sum of 1 / noise^2 is about 21.5
