"""What every layer builds on: errors, settings, random streams, memory, accuracy and the list of events."""
