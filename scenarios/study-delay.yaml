# Rounds until the delays of `delay` settle, against the penalty, the loss and the method.
network: {kind: links, file: delay-links.csv}
nodes:
  kind: delay
  basis: {kind: spline, size: 3, window: 1, beta: 5, amplitude: 100}
  rate: 66.7
runs: 20
sweep:
  together:
    nodes.kappa:   [0.1, 0.5, 2, 10, 0.5, 0.5, 0.5, 0.5]
    nodes.method:  [bridges, bridges, bridges, bridges, bridges, relaxed, relaxed, relaxed]
    nodes.bridges: [greedy, greedy, greedy, greedy, greedy, elected, elected, elected]
    nodes.theta:   [0.99, 0.99, 0.99, 0.99, 0.99, 0.8, 0.8, 0.8]   # 0.99 is all but undamped, as in the source
    radio.loss:    [0, 0, 0, 0, 0.3, 0, 0.3, 0.3]
    radio.jitter:  [0, 0, 0, 0, 0, 0, 0, 3]
