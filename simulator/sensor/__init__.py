"""The Python level: what a behaviour calls, and the bookkeeping behind it."""
