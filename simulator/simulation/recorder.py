"""Takes the loop's rows as they gather, and passes them to the trace's writer and the report's sampler."""

from collections.abc import Callable

from simulator.base.arrays import Array
from simulator.base.events import ESTIMATE
from simulator.engine.kernel import Kernel
from simulator.engine.remarks import Remark, Remarks
from simulator.scenario.trace_keys import TraceKeys
from simulator.simulation.sampler import Sampler

ROWS = 1 << 19
Write = Callable[[Array, Array, list[Remark]], None]


class Recorder:
    """Without a writer, the loop traces only the short bursts that the sampler wants."""

    def __init__(self, kernel: Kernel, keys: TraceKeys, write: Write | None, sampler: Sampler | None) -> None:
        self._kernel, self._write, self.sampler = kernel, write, sampler
        self.remarks = Remarks(kernel, write is not None, keys.payloads)
        self._estimates = write is not None and keys.estimates
        kernel.trace_to(self._take, self.remarks.payloads, self._estimates)
        kernel.trace(ROWS if write else 0)

    def begin_burst(self, time: float) -> None:
        if self.sampler:
            self.sampler.begin_burst(time)
            if not self._write:
                self._kernel.flush_trace()

    def _take(self, rows: Array, values: Array) -> None:
        if self.sampler:
            self.sampler.take(
                rows[rows["event"] != ESTIMATE] if self._estimates and self.sampler.wanted else rows
            )
            if not self._write:
                self._kernel.trace(self.sampler.wanted)
        remarks = self.remarks.take()
        if self._write and (len(rows) or remarks):
            self._write(rows, values, remarks)
