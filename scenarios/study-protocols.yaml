# Every averaging protocol against loss and size: accuracy, messages, bytes and energy.
network: geometric
nodes: average
runs: 10
sweep:
  radio.loss: [0, 0.1, 0.3, 0.6]
  consensus.average: [auto, flow-updating, echo-tree, admm, ratio, metropolis, pairwise, push-sum, broadcast]
  network.size: [30, 100, 300]
