"""Compiling. Every use of numba's internals is here."""
