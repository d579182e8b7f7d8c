"""Radio models: what happens to a frame between its sender and each receiver."""
