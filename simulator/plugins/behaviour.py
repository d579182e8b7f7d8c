"""The interface of a behaviour: generate the readings, run on each sensor, score the outcome."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from simpy import Event

from simulator.base.arrays import Floats, Indices
from simulator.base.curves import as_curves
from simulator.base.errors import BadKey
from simulator.base.settings import Component
from simulator.network.network import Network
from simulator.network.readings import DataFile, read_columns, read_readings, read_rows
from simulator.network.series import Recorded, Series
from simulator.network.series_file import SeriesFile, read_series, warn_if_pooled
from simulator.plugins.slips import slips
from simulator.plugins.target import Target
from simulator.tables.keys import TableFile, Wanted

if TYPE_CHECKING:
    from simulator.sensor.sensor import Sensor
    from simulator.simulation.results import Results
    from simulator.simulation.scoring import Group

Process = Generator[Event, Any, None]


class Deployment:
    """What `generate` may know: the nodes, in the order that its readings must follow."""

    def __init__(self, network: Network, rng: np.random.Generator, changing: bool = False) -> None:
        self._network = network
        self.size = network.size
        self.positions = network.positions
        self.surveyed = network.surveyed  # whether the positions are real ones, from a table
        self.changing = changing  # whether nodes and links may come and go during the run
        self.rng = rng

    @property
    def ids(self) -> list[str]:
        return self._network.ids

    @cached_property
    def neighbours(self) -> dict[str, list[str]]:
        """Read it after any table, since that may rename the nodes."""
        network = self._network
        ids = np.array(self.ids, object)[network.row]
        lists = np.split(ids[network.target[network.mutual]], np.cumsum(network.degree)[:-1])
        return {ids[node]: lists[node].tolist() for node in network.node_at}

    def read(self, data: DataFile, key: str = "data") -> Floats:
        """The readings in a table, NaN for a node that has none. Errors name the scenario's `key`."""
        with _under(key):
            try:
                return read_readings(data, self._network)
            except BadKey as error:
                if isinstance(data, SeriesFile) and " is repeated " in error.problem:
                    hint = "To follow readings through time, set `track: true`."
                    raise BadKey(error.key, f"{error.problem} {hint}") from None
                raise

    def read_rows(self, data: DataFile, columns: Wanted, key: str = "data") -> tuple[Indices, Floats]:
        """Complete rows, any number for each node: the node of each, and its numbers in `columns`' order."""
        with _under(key):
            nodes, rows = read_rows(data, columns, self._network, unique=False)
            if isinstance(data, SeriesFile):
                warn_if_pooled(data, columns, nodes)
            return nodes, rows

    def read_series(self, data: SeriesFile, key: str = "data", beside: Wanted | None = None) -> Recorded:
        """The readings in a table with times. With `beside`, each is rows of those columns and the value."""
        with _under(key):
            return read_series(data, self._network, beside)

    def read_columns(
        self,
        data: TableFile,
        columns: Sequence[int | str] | Literal["all"],
        time: int | str | Sequence[int | str] | None,
        key: str = "data",
    ) -> tuple[Indices, Floats]:
        """As `read_rows`, for a table with a column for each node: rows of (time, value)."""
        with _under(key):
            return read_columns(data, columns, time, self._network)


@contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except BadKey as error:
        raise BadKey((key, *error.key), error.problem) from None


@dataclass
class Setup:
    readings: Any = None  # one for each node, None or NaN where it has none; or a Series
    truth: Any = None  # for `score` alone
    given: Mapping[str, Any] = field(default_factory=dict)  # told to every node, and listed in the results
    local: Any = None  # one for each node: what it knows of itself, with or without a reading
    target: Target | None = None  # what tracking nodes should hold, if not the mean of their inputs
    series: Series | None = None  # set from `readings`, which then become its first

    def __post_init__(self) -> None:
        if isinstance(self.readings, Series):
            self.series, self.readings = self.readings, self.readings.at(0.0)
        if self.target and not self.series:
            raise ValueError("a target is for readings that are a Series")


@dataclass
class Score:
    exact: ArrayLike | None = None  # what `estimate` would be under exact consensus: one value, or one a node
    floor: ArrayLike = 0.0  # errors are relative to `exact`, or to this where it is more
    tolerance: float | None = None  # in place of consensus.tolerance
    checks: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # more (error, error allowed)
    metrics: Mapping[str, Any] = field(default_factory=dict)
    truth_at: Callable[[float], ArrayLike] | None = None  # a moving target, for the error history
    columns: Mapping[str, ArrayLike] = field(default_factory=dict)  # for nodes.csv: a value for each node
    tables: Mapping[str, Mapping[str, ArrayLike]] = field(default_factory=dict)  # saved as NAME.csv
    objects: Mapping[str, Any] = field(default_factory=dict)  # for `results.objects`; never saved
    marked: str | None = None  # the map rings the nodes that report a true value of this name
    figures: Mapping[str, Callable[[Any, "Results"], None]] = field(default_factory=dict)  # draw NAME.png
    estimate_in: slice | None = None  # the entries of `iterate`'s recorded values that the history follows
    first_phase: int = 0  # that the answer rests on, if the nodes dropped earlier results and began again
    series: Mapping[str, Any] = field(default_factory=dict)  # curves: a value for each step, or (x, values)

    def __post_init__(self) -> None:
        as_curves(self.series)  # here, a fault is reported at the line that made it
        if self.series and "series" in self.tables:
            raise ValueError("the series are saved as the table `series`, so give your own another name")


class Widest(NamedTuple):
    """A behaviour's longest consensus, for the estimate of memory."""

    entries: int = 1
    averaged: bool = False
    key: str | None = None  # that sets its length


class Behaviour(Component):
    """Subclass this. Annotated fields become the keys under `nodes`."""

    @classmethod
    def check_class(cls) -> None:
        super().check_class()
        for slip in slips(cls, Behaviour):
            logging.getLogger("motesim").warning("%s", slip)

    def widest(self) -> Widest:
        return Widest()

    def generate(self, deployment: Deployment) -> Setup:
        return Setup()

    @abstractmethod
    def run(self, sensor: "Sensor") -> Process:
        """One sensor's SimPy process."""

    def observe(self, phase: int, value: Any) -> Mapping[str, float]:
        """Columns for history.csv, from one node's present value in a phase. No node learns of this."""
        return {}

    def score(self, group: "Group") -> Score:
        """Called for each group of connected nodes that holds a reading, or for all if none are generated."""
        return Score()
