# Push-sum under loss: the nodes agree, but on the wrong value, so the status is `inexact`.
# With --set radio.loss=0 it converges.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.1}
consensus: {average: push-sum}
nodes: average
