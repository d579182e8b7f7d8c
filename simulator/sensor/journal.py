"""Where a sensor's reports and log lines go."""

from typing import Any

from simulator.base.events import LOG, REPORT
from simulator.engine.remarks import Remarks, as_json_text
from simulator.sensor.reports import Reports


class Journal:
    """Keeps them for the results, and copies them into the trace."""

    def __init__(self, size: int, remarks: Remarks) -> None:
        self._remarks = remarks
        self.reports = Reports(size)
        self.lines: list[tuple[float, int, str]] = []  # time, node and text

    def report(self, time: float, node: int, values: dict[str, Any]) -> None:
        self.reports.add(time, node, values)
        if self._remarks.tracing:
            self._remarks.add(time, REPORT, node, as_json_text(values))

    def log(self, time: float, node: int, text: str) -> None:
        self.lines.append((time, node, text))
        self._remarks.add(time, LOG, node, text)
