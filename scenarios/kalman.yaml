# A distributed Kalman filter, in kalman.py, follows a moving target.
network: {kind: regular, size: 100, degree: 8}
radio: {loss: 0.1}
nodes: {kind: kalman.py:Kalman, times: 50, mixes: 60}
