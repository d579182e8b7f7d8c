"""The event loop: timers, frames and protocol handlers, compiled by numba or run as plain Python."""
