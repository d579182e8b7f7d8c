# One average by gossip, by an echo tree and by a sink, on each MAC: energy, time and projected lifetime.
network: geometric
nodes: average
energy: {mains: [0]}    # the sink's node, under every protocol
runs: 3
sweep:
  radio: [ieee802154, lpl, tsch, {kind: tsch, schedule: minimal}, {kind: tsch, schedule: orchestra}]
  consensus.average: [auto, echo-tree, sink]
  network.size: [25, 50, 100, 200]
