"""Networks that change during a run: the keys, the present state, and what brings the changes about."""
