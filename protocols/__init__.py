"""Consensus protocols, one to a file."""
