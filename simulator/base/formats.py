"""The version of the format in which results and traces are saved."""

FORMAT_VERSION = 1
