"""Behaviours: what the sensors estimate."""
