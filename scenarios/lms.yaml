# Diffusion LMS, in lms.py, tracks a parameter that drifts.
network: {kind: geometric, size: 30, degree: 6}
nodes: {kind: lms.py:DiffusionLms, steps: 400, step_size: 0.05, drift: 0.002}
