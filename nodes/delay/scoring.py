"""Compares the nodes with the centralized joint fit, from the same start and in the same basis."""

import math
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from nodes.delay import plots
from nodes.delay.fitting import joint_fit
from nodes.delay.keys import DelayKeys
from simulator import Floats, Group, Score

DELAY_TOLERANCE = 0.01  # of the basis's length
FIT_TOLERANCE = 0.02
WRONG_DELAY = 0.25  # periods of a generated signal
MOST_NAMED = 10
MOST_PAIRED = 300  # beyond it, delays are tabled against the reference only


def compare(keys: DelayKeys, group: Group) -> Score:
    digests = Counter(memory.digest for memory in group.memories if memory and memory.record)
    digest = max(digests, key=digests.__getitem__, default=None)
    heard = [
        node for node, held in enumerate(group.memories) if held and held.record and held.digest == digest
    ]
    flagged = {name: group.reported(name) == 1 for name in ("silent", "unmatched", "ambiguous")}
    # Nodes that were apart during the set-up have delays that cannot be compared with the others'.
    astray = group.size - len(heard) - int(flagged["silent"].sum() + flagged["unmatched"].sum())
    useless = len(heard) < 2 <= group.has_reading.sum()
    checks = {"nodes_out_of_step": (astray, 0.0), "no_delay_found": (float(useless), 0.0)}
    metrics: dict[str, Any] = {"sensors": len(heard)}
    for name, marked in flagged.items():
        metrics[name] = int(marked.sum())
        if marked.any():
            names = np.array(group.ids, object)[marked]
            metrics[f"{name}_ids"] = ", ".join(names[:MOST_NAMED]) + ", ..." * (len(names) > MOST_NAMED)
    if not heard:
        return Score(checks=checks, metrics=metrics)
    fittings, ids = [group.memories[node] for node in heard], np.array(group.ids, object)[heard]
    choices, records = fittings[0].choices, [fitting.record for fitting in fittings]
    basis, shifts = choices.basis, np.array([fitting.shift for fitting in fittings])
    central = joint_fit(records, basis, [fitting.placement.shift for fitting in fittings], choices.size_guess)
    central_curve = basis.curve(central.coefficients)
    fit_errors = []
    for fitting, shift in zip(fittings, central.shifts, strict=True):
        theirs = basis.curve(fitting.coefficients)(fitting.record.times - fitting.shift)
        exact = central_curve(fitting.record.times - shift)
        fit_errors.append(np.linalg.norm(theirs - exact) / (np.linalg.norm(exact) or 1))

    # Only differences mean anything, so the centralized fit is moved to the nodes' mean shift.
    common = np.mean(shifts - central.shifts)
    aligned = np.full(group.size, math.nan)
    aligned[heard] = central.shifts + common
    leader = next((index for index, fitting in enumerate(fittings) if fitting.is_reference), 0)
    held = np.array([fitting.coefficients for fitting in fittings])
    margins = group.reported("lobe_margin")[heard]
    metrics |= {
        "outliers": sum(fitting.outliers for fitting in fittings),
        "noise": choices.noise,
        "reference": ids[leader],
        "modes": len(basis.eigenvalues),
        "length": basis.length,
        "rounds": max(fitting.rounds for fitting in fittings),
        "rounds_to_settle": _settling(fittings, central.shifts, DELAY_TOLERANCE / 2 * basis.length),
        "centralized_passes": central.passes,
        "delay_span": np.ptp(shifts),
        "least_lobe_margin": np.fmin.reduce(margins),
        "coefficient_spread": np.linalg.norm(np.ptp(held, axis=0)) / (np.linalg.norm(held[leader]) or 1),
        "choices": choices.listed,
        "coefficients": {"distributed": fittings[leader].coefficients, "centralized": central.coefficients},
    }
    if keys.noise and choices.noise > 1.001 * keys.noise:
        metrics["notice"] = (
            f"the records are rougher than the given noise, so the nodes used {choices.noise:.3g}"
        )
    columns = {"centralized": aligned}
    times = np.linspace(0, basis.window, max(501, 4 * len(basis.eigenvalues)))
    signal = {
        "time": choices.origin + times,
        "distributed": basis.curve(fittings[leader].coefficients)(times),
        "centralized": central_curve(times + common),
    }
    if group.truth is not None:
        columns["true_delay"] = group.truth[group.rows]
        misses = shifts - columns["true_delay"][heard]
        metrics |= {"delay_error_rms": misses.std(), "delay_error_span": np.ptp(misses)}
        vouched = misses[~flagged["ambiguous"][heard]]
        periods = np.abs(vouched - np.median(vouched)).max() if len(vouched) else 0.0
        checks["unflagged_error"] = periods * abs(keys.signal.frequency) / (2 * math.pi), WRONG_DELAY
        signal["truth"] = keys.signal(choices.origin + times + misses.mean())
    return Score(
        checks=checks
        | {
            "delay_mismatch": (np.ptp(shifts - central.shifts) / basis.length, DELAY_TOLERANCE),
            "fit_mismatch": (float(max(fit_errors)), FIT_TOLERANCE),
        },
        floor=basis.length,
        tolerance=DELAY_TOLERANCE,
        truth_at=lambda _: aligned,
        metrics=metrics,
        columns=columns,
        tables={
            "delays": _pairs(ids, shifts, central.shifts, flagged["ambiguous"][heard], leader),
            "signal": signal,
        },
        figures={
            "alignment": partial(plots.alignment, fittings, ids, signal),
            "fits": partial(plots.fits, fittings, ids),
            "shifts": partial(plots.shifts, ids, aligned[heard]),
        },
        marked="bridge" if keys.method == "bridges" else None,
    )


def _settling(fittings: list[Any], central: Floats, allowed: float) -> float:
    """The round from which all delay differences stay this near the centralized ones, or NaN."""
    paths = np.array(list(zip(*(fitting.path for fitting in fittings), strict=False))).reshape(
        -1, len(central)
    )
    off = np.r_[True, np.ptp(paths - central, axis=1) > allowed]
    return math.nan if off[-1] else float(np.flatnonzero(off)[-1])


def _pairs(ids: Floats, shifts: Floats, central: Floats, ambiguous: Any, leader: int) -> dict[str, Floats]:
    first, second = np.arange(len(ids)), np.full(len(ids), leader)
    if len(ids) <= MOST_PAIRED:
        first, second = np.nonzero(~np.eye(len(ids), dtype=bool))
    differences = {"delay": shifts[first] - shifts[second], "centralized": central[first] - central[second]}
    doubtful = (ambiguous[first] | ambiguous[second]).astype(int)
    return {"id": ids[first], "after": ids[second], **differences, "ambiguous": doubtful}
