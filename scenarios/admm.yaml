# A protocol of one's own, in admm.py: relaxed ADMM, compiled like the built-in ones.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
consensus:
  average: {kind: admm.py:RelaxedAdmm, rho: 0.3}
nodes: average
