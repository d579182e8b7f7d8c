run: 0
runs: 2
time_limit: auto
network:
  kind: line
  keep: all
  min_quality: 0.1
  size: 3
nodes:
  kind: average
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
trace: null
sweep:
  together:
  - radio.loss:
    - 0
    - 0.30
    radio.delay:
    - 1 ms
    - 2e-3
  - seed:
    - 5
    consensus.tolerance:
    - 1e-3
  consensus.average:
  - pairwise
  - kind: flow-updating
