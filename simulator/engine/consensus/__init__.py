"""Consensus inside the loop: the driver of a protocol's handlers, and the rules that stop it."""
