# Gradient tracking, in gradient.py, fits a logistic regression to all nodes' samples.
network: {kind: geometric, size: 100, degree: 12}
radio: {loss: 0.1}
nodes: {kind: gradient.py:GradientTracking, features: 8, steps: 2000, record: 10}
