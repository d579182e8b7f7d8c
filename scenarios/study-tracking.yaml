# Error against energy on each MAC, as the period varies: gossip, beside repeated collection at a sink (collect.py).
network: {kind: geometric, size: 25}
nodes: collect.py:Follow
runs: 2
sweep:
  together:
    consensus.average: [auto, auto, auto, auto, auto, sink, sink, sink, sink]
    consensus.period: [8, 15, 30, 60, 120, auto, auto, auto, auto]
    nodes.every: [null, null, null, null, null, 120, 240, 480, 960]
  radio: [ieee802154, lpl, tsch]
