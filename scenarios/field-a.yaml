# Experiment A of Varagnolo (2011), section 2.2.2: 1,000 sensors rebuild a curve, and certify it.
# Over many runs the median error is about 0.10, and the median certificate 0.25.
network: {kind: regular, size: 1000, degree: 6}
radio: {kind: lossy, loss: 0.3}
nodes:
  kind: field
  kernel: {kind: gaussian, length: 0.1}
  gamma: 0.3
  noise: 0.33
  basis: 40        # 29 of them are above rounding
  size_min: 900
  size_guess: 1100
  size_max: 1100
