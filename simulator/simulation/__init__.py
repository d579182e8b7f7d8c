"""One run: stepping, history, the truth of phases, scoring, results and recording."""
