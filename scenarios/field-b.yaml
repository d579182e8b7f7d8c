# Experiment B (Figure 2.18): as field-a, with a guess of the size that is 100 times too low.
# The median truth_error_distributed is about 0.34, against 0.11 for a guess of 1000 and 0.13 for 100000.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: field, kernel: {kind: gaussian, length: 0.1}, gamma: 0.3, basis: 40, size_guess: 10}
