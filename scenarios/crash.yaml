# A tenth of the sensors crash in mid-run. The others notice, and end at the survivors' mean.
network: {kind: geometric, size: 100}
radio: {loss: 0.3}
nodes: average
changes: [{at: 50 s, crash: 10%}]
