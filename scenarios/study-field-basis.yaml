# Field-a with other kernels and numbers of modes, on the line and in the plane.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes: {kind: field, kernel: {length: 0.1}, gamma: 0.3, basis: 40, size_min: 900, size_guess: 1100, size_max: 1100, virtual_pool: 200}
runs: 50
sweep:
  together:
    nodes.basis:         [5, 10, 15, 20, 10, 40, 20, 60, 120]
    nodes.dimension:     [1, 1, 1, 1, 1, 1, 2, 2, 2]
    nodes.kernel.length: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2]
    nodes.kernel.kind:   [gaussian, gaussian, gaussian, gaussian, laplacian, laplacian, gaussian, gaussian, gaussian]
