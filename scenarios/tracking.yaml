# Nodes follow a field that swings once an hour, through 20% loss and a crash.
network: {kind: geometric, size: 30}
radio: {loss: 0.2}
nodes: {kind: field, track: true, dimension: 2, kernel: {length: 0.3}}
changes: [{at: 30 min, crash: 2}]
