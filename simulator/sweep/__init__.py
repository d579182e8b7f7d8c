"""Many runs of one scenario: the points, the workers, and the tables."""
