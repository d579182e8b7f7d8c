"""Progress in words, for a bar in the terminal or in a notebook."""

import math
import time
from datetime import timedelta

from simulator.simulation.history import Sample


class Reporter:
    _first: tuple[float, int] | None = None

    def draw(self, text: str, share_done: float) -> None:
        raise NotImplementedError

    def show_run(self, sample: Sample, share_done: float) -> None:
        text = f"{sample.time:,.0f} s, {sample.transmissions:,} frames"
        if not math.isnan(sample.error_max):
            text += f", phase {sample.phase}, error {sample.error_max:.0e}"
        self.draw(text, share_done)

    def show_sweep(self, done: int, total: int) -> None:
        since, already = self._first = self._first or (time.monotonic(), done)
        text = f"{done:,} of {total:,} runs"
        if done > already:
            left = (time.monotonic() - since) / (done - already) * (total - done)
            text += f", {timedelta(seconds=round(left))} left, after"
        self.draw(text, done / total)
