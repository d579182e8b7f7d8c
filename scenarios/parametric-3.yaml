# Case III: each sensor sees one random combination of four parameters, and guesses the size too low.
network: {kind: geometric, size: 100}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: parametric, case: III, parameters: 4, measurements: 1, noise: 2, size_guess: 60}
