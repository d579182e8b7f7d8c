# 400 sensors map a field from where they stand. One pass of refinement takes out much of the error.
network: {kind: geometric, size: 400, degree: 12}
radio: {kind: lossy, loss: 0.2}
nodes:
  kind: field
  sites: network
  kernel: {kind: gaussian, length: 120}   # metres, in a square of about 490
  refine: 1
