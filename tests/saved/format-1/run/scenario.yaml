seed: 1
run: 0
runs: 1
time_limit: auto
network:
  kind: line
  keep: all
  min_quality: 0.1
  size: 3
radio:
  kind: lossy
  loss: 0.3
  edge_loss: 0.0
  delay: 0.002
  jitter: 0.0
consensus:
  average:
    kind: flow-updating
  extremes:
    kind: flood
  tolerance: 1.0e-06
  stop: rounds
  period: auto
  diameter: null
nodes:
  kind: max
  data: null
  dimension: 1
changes: []
mobility: null
beacons:
  discover: false
  interval: 1.0
  patience: auto
clocks:
  drift: 0.0
  late: 0.0
energy:
  sending: null
  listening: 62.0
  base: 6.0
  battery: null
trace:
  nodes: []
  events: []
  since: null
  until: null
  payloads: true
  estimates: false
sweep: {}
