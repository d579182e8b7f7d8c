"""The set-up over the radio: a reference, every node's first shift, one basis for all, and the bridges."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nodes.delay import start
from nodes.delay.bases import SignalBasis, SineBasis, SplineBasis
from nodes.delay.bridges import nominees
from nodes.delay.fitting import Record, arrival_time, fit_alone
from nodes.delay.keys import MOST_MODES, DelayKeys
from nodes.delay.start import PADDING, Placement, Reference
from nodes.shared import Shared, Steps
from simulator import Floats, InputError, Sensor

# Asking for rounds selects the rounds rule, whatever `consensus.stop` says. All nodes need the same bits.
UNTIL_AGREED = 2**30
# On sparse records, half of this can swing for ever, and twice it creeps and stops short.
_KAPPA_FOR_SINES = {"bridges": 1.0, "relaxed": 2.0}
_shared = Shared()


@dataclass(frozen=True, eq=False)
class Choices:
    """What all nodes agree on."""

    reference: Reference
    origin: float
    basis: SignalBasis
    penalty: Floats  # the diagonal of W
    size_guess: float
    listed: dict[str, Any]  # for the results, under the keys that would override them


@dataclass
class Fitting:
    """One node's part in the joint fit. A silent node has no record."""

    choices: Choices
    record: Record | None  # its times count from the origin, and its offset is taken out
    placement: Placement
    is_reference: bool
    shift: float
    coefficients: Floats | None
    path: list[float] = field(default_factory=list)  # the shift at the start of each round

    @property
    def rounds(self) -> int:
        return len(self.path)


class Abandoned(Exception):
    """No node of the group heard a signal, or time ran out."""


def _largest(sensor: Sensor, values: Any, taking_part: bool) -> Steps:
    result = yield sensor.maximum(values, taking_part, rounds=UNTIL_AGREED)
    if not sensor.unanimous or np.isnan(result).all():
        raise Abandoned
    return result


def set_up(
    keys: DelayKeys, sensor: Sensor, record: Record | None, loudness: float, size_guess: float
) -> Steps:
    """Returns the node's `Fitting`. `record` is None at a silent node."""
    loudest, lot = (yield from _largest(sensor, loudness, loudness > 0)), sensor.rng.random()
    leads = (yield from _largest(sensor, lot, loudness == loudest)) == lot and loudness == loudest
    mine = _describe(keys, record) if leads and record else np.zeros(len(Reference._fields))
    reference = Reference(*(yield from _largest(sensor, mine, leads)).tolist())
    record = record and record._replace(times=record.times - reference.origin)

    placement = Placement(math.nan, math.nan, math.nan)
    if keys.searches:
        basis, padding = _shared(Reference.basis, reference), PADDING * reference.length
        sketch = np.zeros(len(basis.eigenvalues))
        if leads and record:
            sketch = fit_alone(record._replace(values=record.values - reference.baseline), basis, -padding)
        curve = _shared(basis.curve, (yield from _largest(sensor, sketch, leads)))
        if record:
            own = Placement(0.0, 1.0, reference.baseline)
            placement = own if leads else start.place(record, reference, curve, keys.calibrate)
    elif record:
        level = start.baseline(record) * keys.calibrate
        placement = Placement(_arrival(record, level) - reference.arrival, 1.0, level)

    aligned = record.times - placement.shift if record else np.zeros(1)
    reach = yield from _largest(sensor, [-aligned.min(), aligned.max()], record is not None)
    choices = _shared(_choose, keys, reference, -float(reach[0]), float(reach[1]), size_guess)
    coefficients = None
    if record:
        since = record.times - (choices.origin - reference.origin)
        record = Record(since, record.values - placement.offset, record.noise, placement.gain)
        coefficients = fit_alone(record, choices.basis, placement.shift)
    return Fitting(choices, record, placement, leads, placement.shift, coefficients)


def _arrival(record: Record, level: float) -> float:
    """A record can be loud without reaching four times its noise; then its peak will do."""
    values = record.values - level
    return arrival_time(Record(record.times, values, min(record.noise, np.abs(values).max() / 4)))


def _describe(keys: DelayKeys, record: Record) -> Reference:
    origin, level = record.times.min(), start.baseline(record) * keys.calibrate
    own = Record(record.times - origin, record.values - level, record.noise)
    reference = Reference(
        origin, own.times.max(), len(own.times), np.mean(own.values**2), level, _arrival(own, 0), 0
    )
    if keys.basis.length:
        return reference._replace(
            length=max(keys.basis.length * math.sqrt(2), reference.duration / start.FINEST)
        )
    if keys.searches or keys.basis.kind == "sines":
        return reference._replace(length=start.likeliest_length(own, reference))
    return reference


def _choose(keys: DelayKeys, reference: Reference, first: float, last: float, size_guess: float) -> Choices:
    """The basis and the penalty, given the span of all aligned samples in the reference's time."""
    given = keys.basis
    basis: SignalBasis
    if given.kind == "sines":
        length = given.length or reference.length / math.sqrt(2)
        origin = reference.origin + first - PADDING * length if given.origin is None else given.origin
        window = given.window or reference.origin - origin + last + PADDING * length
        size, amplitude = (
            given.size or SineBasis.usual_size(window, length),
            given.amplitude or reference.power,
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
    kappa, rate = (
        keys.kappa or (0.5 if basis.anchored else _KAPPA_FOR_SINES[keys.method]),
        keys.rate or reference.samples / reference.duration,
    )
    penalty = 2 * kappa * (rate * window / keys.noise**2 + 1 / (size_guess * basis.eigenvalues))
    chosen = {
        "kind": given.kind,
        "size": len(penalty),
        "origin": origin,
        "window": window,
        "amplitude": amplitude,
    }
    return Choices(
        reference, origin, basis, penalty, size_guess, {"basis": chosen | own, "kappa": kappa, "rate": rate}
    )


def find_bridges(keys: DelayKeys, sensor: Sensor) -> Steps:
    """The bridges among the node and its neighbours."""
    if keys.bridges == "elected":
        lists = yield sensor.exchange(sensor.neighbours)
        mine = sorted(nominees(sensor.id, {sensor.id: sensor.neighbours, **lists}))
        theirs = yield sensor.exchange(mine)
        is_bridge = any(sensor.id in named for named in (mine, *theirs.values()))
    else:
        is_bridge = sensor.local
    flags = {sensor.id: is_bridge or not sensor.neighbours, **(yield sensor.exchange(is_bridge))}
    return [name for name, flag in flags.items() if flag]
