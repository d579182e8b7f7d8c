"""Scenario files: reading, validation, and the choice of plug-ins."""
