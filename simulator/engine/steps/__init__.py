"""Synchronous steps inside the loop: what `sensor.exchange` and `sensor.iterate` both rest on."""
