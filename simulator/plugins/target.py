"""What tracking nodes are compared with, where that is more than the mean of their inputs."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from simulator.base.arrays import Floats, Indices


class Moment(NamedTuple):
    """One group of connected nodes, at the end of an interval. No node learns anything from it."""

    rows: Indices  # the nodes' places in the deployment
    readings: Floats  # [node, ...], NaN in a gap
    values: Floats  # [node, entry] of the first track, flat; NaN at a node that has none yet
    memories: list[Any]


class Comparison(NamedTuple):
    """Estimates in the readings' unit, with NaN where there is none."""

    exact: Floats  # [entry]: the centralized one
    estimates: Floats  # [node, entry]
    alone: Floats  # [node, entry]: from the node's own reading


class FieldPicture(NamedTuple):
    """A field at one moment. Maps are [x] or [x, y], over an even grid from edge to edge of `domain`."""

    domain: Floats  # a row (low, high) for each axis of the maps
    centralized: Floats
    estimate: Floats  # the nodes' median
    sites: Floats  # [site, axis] of the present readings
    at_nodes: Floats  # [node]: its own estimate at its own site
    on_map: bool  # whether the sites are the network's positions


class Target(ABC):
    """Subclass this, and hand an instance to `Setup`."""

    label = "reading"  # for the plots' axes
    is_field = False  # the entries are one quantity at many sites, and are judged as a whole

    @abstractmethod
    def compare(self, moment: Moment) -> Comparison: ...

    def picture(self, moment: Moment) -> FieldPicture | None:
        return None
