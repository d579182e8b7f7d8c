"""`size_guess`, for any behaviour whose estimator needs the number of sensors that hold readings."""

import math
from collections.abc import Generator
from typing import Annotated, Any, Literal

from pydantic import Field

from nodes.size.counting import Counting, Evidence
from simulator import Behaviour, Group, Sensor, expecting

SizeGuess = Annotated[
    Literal["estimate"] | Annotated[float, Field(gt=0)], expecting("`estimate` or a number above 0")
]
# About 10% off in a large network, and exact below ten sensors, where a wrong guess costs most.
_USUAL_COUNT = {"scheme": "order", "smallest": 10, "samples": 10}


class GuessesSize(Behaviour):
    size_guess: SizeGuess = Field(
        "estimate", description="The number of sensors with readings, or `estimate` to count them first."
    )
    counting: Counting = Field(
        _USUAL_COUNT, validate_default=True, description="How they are counted: the keys of `nodes: size`."
    )

    def given_size(self) -> dict[str, float]:
        return {} if self.size_guess == "estimate" else {"size_guess": self.size_guess}

    def guess_size(self, sensor: Sensor) -> Generator[Any, Any, float]:
        """For `yield from`, before any other phase."""
        if self.size_guess != "estimate":
            return self.size_guess
        return (yield from self.count(sensor))["estimate"]

    def exact_guess(self, group: Group) -> float:
        """What `guess_size` would give under exact consensus."""
        if self.size_guess != "estimate":
            return self.size_guess
        return self.exact_count(group)["estimate"]

    def count(self, sensor: Sensor) -> Generator[Any, Any, dict[str, float]]:
        """The estimates and limits of the count, for a behaviour that needs more than the guess."""
        return self.counting.count(sensor, sensor.has_reading)

    def exact_count(self, group: Group, phase: int = 0) -> dict[str, float]:
        """The true number stands in for a count that some node never entered."""
        if (result := group.consensus(phase)) is None:
            return self.counting.estimates(Evidence(math.nan, size=int(group.has_reading.sum())))
        return self.counting.estimates(self.counting.evidence(result))
