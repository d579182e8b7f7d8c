"""Compares tracking nodes with the truth at even moments. It only looks, so it cannot alter the run."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.base.arrays import Floats, Indices
from simulator.base.errors import blame
from simulator.engine.kernel import Kernel
from simulator.engine.live import Live
from simulator.network.series import SLACK
from simulator.plugins.behaviour import Process, Setup
from simulator.plugins.target import Comparison, FieldPicture, Moment
from simulator.sensor.clock import Clock
from simulator.sensor.crew import Crew
from simulator.sensor.tracks import Track, Tracks
from simulator.simulation.history import History, Sample
from simulator.simulation.tracking_log import TrackLog

MOST_ROWS = 2000  # without a series; beyond it every other one goes
MOST_PICTURES = 200
EARLY = 10 * SLACK  # of an interval: a moment is just before the next readings


class Picture(NamedTuple):
    """A moment that the history and the replay keep. Arrays have an entry for each node of the replay."""

    sample: Sample
    truth: Floats | None  # the first entry of what the node should hold; None without a replay
    estimates: Floats | None
    field: FieldPicture | None


class Onlooker:
    """Begins with the first track, or at once if the behaviour has a target."""

    def __init__(
        self,
        setup: Setup,
        kernel: Kernel,
        clock: Clock,
        live: Live,
        crew: Crew,
        tracks: Tracks,
        history: History,
        shown: Indices | None,
    ) -> None:
        self._series, self.target, self._status, self._clock = (
            setup.series,
            setup.target,
            kernel.status,
            clock,
        )
        self._live, self._crew, self._tracks, self._history, self._shown = live, crew, tracks, history, shown
        self.active = False
        self.times: list[float] = []
        self.logs: list[TrackLog] = []
        self.pictures: list[Picture] = []
        self.lacking: list[int] = []  # the nodes that had no estimate at the latest moment with a truth
        self.squares, self.counts = np.zeros(
            (2, live.network.size)
        )  # of each node's errors in the first track
        self._gap, self._stride = 1.0, 1  # between moments; moments between pictures
        tracks.opened = lambda track: self._begin(track.period)
        if self.target:
            self._begin(1.0)

    def _begin(self, period: float) -> None:
        if not self.active:
            self.active, self._gap = True, self._series.interval if self._series else period
            self._history.sample_at(self._clock.now)
            if self._series:
                self._crew.expect(1)  # the readings go on, even if every node ends or dies
            self._clock.process(self._watch())

    def _moments(self) -> Iterator[float]:
        if self._series:
            moments = self._series.moments()
            moments = moments[moments <= self._clock.deadline + SLACK * self._gap]
            self._stride = max(-(-len(moments) // MOST_PICTURES), 1)
            yield from map(float, moments)
        while not self._series:
            if len(self.times) == MOST_ROWS:
                self.times, self._gap, self._stride = self.times[1::2], 2 * self._gap, self._stride // 2
                for log in self.logs:
                    log.thin()
            yield (len(self.times) + 1) * self._gap

    def _watch(self) -> Process:
        for time in self._moments():
            if (wait := time - EARLY * self._gap - self._clock.now) >= 0:
                yield self._clock.after(wait)
            self._look(time, (len(self.times) + 1) % self._stride == 0, wait >= 0)

    def close(self) -> None:
        """A run that ends between two moments gets one more."""
        if self.active and (not self.times or self._clock.now > self.times[-1] + self._gap / 2):
            self._look(self._clock.now, True, True)

    def _look(self, time: float, pictured: bool, begun: bool) -> None:
        count = 1 if self.target else len(self._tracks.by_number)
        is_field = bool(self.target and self.target.is_field)
        self.logs += [TrackLog(len(self.times), is_field) for _ in range(count - len(self.logs))]
        self.times.append(time)
        groups, lacking, judged = self._live.groups if begun else [], [], False
        for number, log in enumerate(self.logs):
            moments, compared = self._compare(number, groups, time)
            errors = np.full(len(self.squares), math.nan)
            for nodes, group, each in zip(groups, compared, log.add(compared), strict=True):
                if not np.isnan(group.exact).all():
                    errors[nodes], judged = each, True
                    lacking += nodes[np.isnan(each)].tolist()
            if number == 0:
                self.squares += np.fmax(errors**2, 0) * self._gap
                self.counts += (errors >= 0) * self._gap
                if pictured and begun:
                    self._take_picture(time, groups, moments, compared, errors)
        if judged:
            self.lacking = lacking

    def _compare(
        self, number: int, groups: list[Indices], time: float
    ) -> tuple[list[Moment], list[Comparison]]:
        tracks = list(self._tracks.by_number[number].values()) if self._tracks.by_number else []
        values = self._by_node(tracks, [track.values() for track in tracks])
        if not self.target:
            weights = self._by_node(tracks, [track.inputs[:, -1:] for track in tracks])
            sums = self._by_node(tracks, [track.inputs[:, :-1] for track in tracks])
            return [], [_to_mean(sums[nodes], weights[nodes], values[nodes]) for nodes in groups]
        assert self._series
        readings, sensors, moments = self._series.at(max(time - EARLY * self._gap, 0)), self._crew.sensors, []
        for nodes in groups:
            rows, memories = self._live.network.row[nodes], [sensors[node].memory for node in nodes.tolist()]
            moments.append(Moment(rows, readings[rows], values[nodes], memories))
        try:
            return moments, [self.target.compare(moment) for moment in moments]
        except Exception as error:
            raise blame(error, "while comparing", type(self.target).compare.__code__) from error

    def _by_node(self, tracks: list[Track], parts: list[Floats]) -> Floats:
        """Each node's row in the track that it has entered, with NaN elsewhere."""
        rows = np.full((len(self.squares), max((part.shape[1] for part in parts), default=1)), math.nan)
        for track, part in zip(tracks, parts, strict=True):
            np.copyto(rows[:, : part.shape[1]], part, where=track.entered[:, None])
        return rows

    def _take_picture(
        self,
        time: float,
        groups: list[Indices],
        moments: list[Moment],
        compared: list[Comparison],
        errors: Floats,
    ) -> None:
        shown, field = self._shown, None
        traffic = int(self._status.transmissions), int(self._status.bytes)
        sample = Sample(
            time, math.nan, *traffic, math.nan, math.nan, {}, None if shown is None else errors[shown]
        )
        truth, estimates = np.full((2, len(errors)), math.nan)
        if self.target and self.target.is_field:
            if shown is not None and moments and (field := self.target.picture(moments[0])):
                estimates[groups[0]] = field.at_nodes
        else:
            for nodes, group in zip(groups, compared, strict=True):
                truth[nodes], estimates[nodes] = group.exact[0], group.estimates[:, 0]
        self.pictures.append(
            Picture(sample, None, None, None)
            if shown is None
            else Picture(sample, truth[shown].astype(np.float32), estimates[shown].astype(np.float32), field)
        )
        if len(self.pictures) > MOST_PICTURES + 1:
            self._stride *= 2
            kept = set(self.times[self._stride - 1 :: self._stride])
            self.pictures = [picture for picture in self.pictures if picture.sample.time in kept]
        self._history.sample_at(max(time, self._clock.now))


def _to_mean(sums: Floats, weights: Floats, values: Floats) -> Comparison:
    """Without a target, the truth is the weighted mean of the present inputs."""
    weighty = weights[:, 0] > 0
    exact = sums[weighty].sum(axis=0) / (weights[weighty].sum() or math.nan)
    return Comparison(exact, values, sums / np.where(weights > 0, weights, math.nan))
