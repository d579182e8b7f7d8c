"""The set-up over the radio: a reference, every node's first shift, the noise, and one basis for all."""

import math
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nodes.delay.bases import SignalBasis, SineBasis, SplineBasis
from nodes.delay.fitting import Record, fit_alone
from nodes.delay.keys import MOST_MODES, DelayKeys
from nodes.delay.matching import Placement, place
from nodes.delay.screening import Screened, baseline
from nodes.delay.sketch import CLEARLY, LEAST_NOISE, PADDING, Reference, arrival, focus, sketch
from nodes.delay.votes import Votes
from nodes.shared import Shared, Steps
from simulator import Floats, InputError, Sensor

# On sparse records, half of this can swing for ever, and twice it creeps and stops short.
_KAPPA_FOR_SINES = {"bridges": 1.0, "relaxed": 2.0}
MOST_REFERENCES = 3  # that are tried, since the loudest sensor may be a broken one
GOOD_SHARE = 0.9  # of some other record, that a reference must explain to end the trials
_shared = Shared()


@dataclass(frozen=True, eq=False)
class Choices:
    """What all nodes agree on."""

    reference: Reference
    origin: float
    basis: SignalBasis
    penalty: Floats  # the diagonal of W
    noise: float
    size_guess: float
    listed: dict[str, Any]  # for the results, under the keys that would override them


@dataclass
class Fitting:
    """One node's part in the joint fit. A node that has no delay has no record."""

    choices: Choices
    digest: int  # the same at all nodes that made these choices together
    record: Record | None  # its times count from the origin, and its offset is taken out
    placement: Placement  # from which it starts
    matched_shift: float  # that of the search, which differs if it starts from arrival times
    is_reference: bool
    outliers: int
    shift: float
    coefficients: Floats | None
    rounds: int = 0  # a newcomer takes over its neighbours' count
    path: list[float] = field(default_factory=list)  # the shift at the start of each of its rounds


class _Trial(NamedTuple):
    """One reference, as one node saw it."""

    reference: Reference
    leads: bool
    record: Record | None  # the samples that it keeps, in the reference's time
    placement: Placement
    matched_shift: float
    outliers: int


class _Tally(NamedTuple):
    """The largest of each over the nodes. NaN if none had anything to say."""

    share: float
    clear: float
    quietness: float  # minus the scatter, at the reference's gain
    before: float  # minus the first aligned time
    last: float
    signal: float  # 1 if the node matched, or leads with a record that is plainly more than noise
    size_guess: float


def set_up(keys: DelayKeys, sensor: Sensor, votes: Votes, own: Screened | None, size_guess: float) -> Steps:
    """Returns the node's `Fitting`, or None if no node has a signal."""
    trials: list[tuple[_Trial, _Tally]] = []
    lot = zlib.crc32(sensor.id.encode()) / 2**46  # breaks ties, and is the same after a reboot
    rank = own.rank + lot if own else math.nan
    while len(trials) < MOST_REFERENCES and not any(tally.share >= GOOD_SHARE for _, tally in trials):
        if math.isnan(best := (yield from votes.largest([rank]))[0]):
            break
        trials.append((yield from _try(keys, votes, own, rank == best, size_guess, despike=True)))
        rank = math.nan if rank == best else rank
    if trials and all(math.isnan(tally.share) for _, tally in trials):
        # A click of one sample, at each of several sensors, looks like an outlier at each.
        rank = lot if own and 0 < own.faulty.sum() <= 3 else math.nan
        best, others = yield from votes.largest([rank, -rank])
        if best > -others:
            trials.append((yield from _try(keys, votes, own, rank == best, size_guess, despike=False)))
    # A later reference must be clearly better.
    merits = [np.nan_to_num(tally.share, nan=-1) - 0.05 * index for index, (_, tally) in enumerate(trials)]
    if not trials or not (chosen := trials[int(np.argmax(merits))])[1].signal:
        return None
    return _prepare(keys, votes.digest, *chosen)


def _try(
    keys: DelayKeys, votes: Votes, own: Screened | None, leads: bool, size_guess: float, despike: bool
) -> Steps:
    facts: Any = np.full(len(Reference._fields), math.nan)
    mine = np.zeros(0)
    if leads and own:
        length = keys.basis.length and keys.basis.length * math.sqrt(2)
        facts, mine = sketch(own.clean if despike else own.whole, length, keys.calibrate, despike)
    reference = Reference(*(yield from votes.told(facts)).tolist())
    basis = _shared(Reference.basis, reference)
    leads = leads and reference == facts
    curve = _shared(basis.curve, (yield from votes.told(mine if leads else basis.eigenvalues * math.nan)))

    trial = _Trial(reference, leads, None, Placement(), math.nan, 0)
    tally = _Tally(math.nan, math.nan, math.nan, math.nan, math.nan, 0, size_guess)
    found = own and place(own, reference, curve, keys.calibrate, despike)
    if own and leads:
        placement, faulty = found or (Placement(), own.faulty & despike)
        found = placement._replace(shift=0.0, gain=1.0, offset=reference.baseline), faulty
    if own and found:
        trial = _placed(keys, trial, own, _shared(focus, reference, curve), *found)
    if trial.record:
        placement, aligned = trial.placement, trial.record.times - trial.placement.shift
        if not leads:
            quietness = -placement.scatter / abs(placement.gain)
            tally = tally._replace(share=placement.share, clear=placement.clear, quietness=quietness)
        tally = tally._replace(
            before=-aligned[0], last=aligned[-1], signal=not leads or bool(own and own.lively)
        )
    return trial, _Tally(*(yield from votes.largest(tally)).tolist())


def _placed(
    keys: DelayKeys,
    trial: _Trial,
    own: Screened,
    span: tuple[float, float],
    placement: Placement,
    faulty: Any,
) -> _Trial:
    """With the node's samples, less the faulty ones and those outside the reference's `span`."""
    reference, matched_shift = trial.reference, placement.shift
    record = own.whole._replace(times=own.whole.times - reference.origin).only(~faulty)
    record = record.only(slice(*record.times.searchsorted(np.add(span, matched_shift))))
    if len(record.times) < 2:
        return trial
    if not (keys.searches or trial.leads):
        level = baseline(record._replace(noise=reference.noise)) * keys.calibrate
        late = arrival(Record(record.times, record.values - level, reference.noise)) - reference.arrival
        placement = placement._replace(shift=late, gain=1.0, offset=level)
    return _Trial(reference, trial.leads, record, placement, matched_shift, int(faulty.sum()))


def _prepare(keys: DelayKeys, digest: int, trial: _Trial, tally: _Tally) -> Fitting:
    reference, record, placement = trial.reference, trial.record, trial.placement
    # For the joint fit, noise is whatever the records do not share. The closest match shows how much that is.
    noise, scatter = reference.noise, max(-tally.quietness, LEAST_NOISE * math.sqrt(reference.power))
    if scatter > CLEARLY * noise or (scatter < noise / 1.5 and noise != keys.known_noise):
        noise = scatter
    choices = _shared(_choose, keys, reference, -tally.before, tally.last, noise, tally.size_guess)
    if trial.leads:
        placement = placement._replace(clear=tally.clear == 1)
    coefficients = None
    if record:
        # A rough record counts for less, and a strong one for no more than the penalty can hold.
        own = (
            placement.scatter if placement.scatter > CLEARLY * noise * min(abs(placement.gain), 1) else noise
        )
        own = max(own, noise * abs(placement.gain) / CLEARLY)
        since = record.times - (choices.origin - reference.origin)
        record = Record(since, record.values - placement.offset, own, placement.gain)
        coefficients = fit_alone(record, choices.basis, placement.shift)
    return Fitting(
        choices,
        digest,
        record,
        placement,
        trial.matched_shift,
        trial.leads,
        trial.outliers,
        placement.shift,
        coefficients,
    )


def _choose(
    keys: DelayKeys, reference: Reference, first: float, last: float, noise: float, size_guess: float
) -> Choices:
    """The basis and the penalty, given the span of all aligned samples in the reference's time."""
    given = keys.basis
    basis: SignalBasis
    if given.kind == "sines":
        length = given.length or reference.length / math.sqrt(2)
        origin = reference.origin + first - PADDING * length if given.origin is None else given.origin
        window = given.window or reference.origin - origin + last + PADDING * length
        size, amplitude = (
            given.size or SineBasis.usual_size(window, length),
            given.amplitude or max(reference.power - reference.noise**2, reference.power / 50),
        )
        if not (window > 0 and size <= MOST_MODES):
            problem = (
                f"a window of {window:g} at a length of {length:g} needs {size} modes, not 1 to {MOST_MODES}"
            )
            raise InputError(f"nodes.basis: {problem}. Trim the records, or set origin, window or length.")
        basis, own = SineBasis(window, length, amplitude, size), {"length": length}
    else:
        origin = reference.origin + reference.arrival if given.origin is None else given.origin
        window = given.window or max(last - reference.arrival, reference.duration / 10)
        beta, amplitude = given.beta or 5 / window, given.amplitude or 1000 * reference.power
        basis, own = SplineBasis(window, beta, amplitude, given.size or 10, given.pinned), {"beta": beta}
    # Where the noise outweighs the signal, the shifts swing unless the nodes are tied more firmly.
    faintness = min(max(2 * noise**2 / amplitude, 1.0), 4.0)
    kappa, rate = (
        keys.kappa or (0.5 if basis.anchored else _KAPPA_FOR_SINES[keys.method] * faintness),
        keys.rate or reference.samples / reference.duration,
    )
    penalty = 2 * kappa * (rate * window / noise**2 + 1 / (size_guess * basis.eigenvalues))
    chosen = {
        "kind": given.kind,
        "size": len(penalty),
        "origin": origin,
        "window": window,
        "amplitude": amplitude,
    }
    listed = {"basis": chosen | own, "kappa": kappa, "rate": rate, "noise": noise}
    return Choices(reference, origin, basis, penalty, noise, size_guess, listed)
