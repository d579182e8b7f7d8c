"""The scenario keys that shape a trace."""

from typing import Any, Literal

from pydantic import Field, model_validator

from simulator.base.events import EVENTS
from simulator.base.settings import Duration, Settings

Event = Literal[*EVENTS]  # type: ignore[valid-type]


class TraceKeys(Settings):
    """`trace: {}` records every event, as `--trace` does."""

    nodes: list[str] = Field([], description="Keep only events from or to these ids.")
    events: list[Event] = Field([], description="Keep only these events.")
    since: Duration | None = Field(None, description="Keep only events from this time on.")
    until: Duration | None = Field(None, description="Keep only events up to this time.")
    payloads: bool = Field(False, description="Add what each frame carries to its `send`.")
    estimates: bool = Field(False, description="Add an `estimate` event after each call of a protocol.")

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, given: Any) -> Any:
        if isinstance(given, dict):
            lone = (name for name in ("nodes", "events") if isinstance(given.get(name), str | int))
            return given | {name: [given[name]] for name in lone}
        return {} if given is True else given

    @property
    def limited(self) -> bool:
        return bool(self.nodes or self.events or self.since is not None or self.until is not None)
