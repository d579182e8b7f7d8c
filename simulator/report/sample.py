"""replay.npz: the sample that a run kept, in the form that the page draws."""

import inspect
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from simulator.base.arrays import NONE, Array, Floats
from simulator.base.events import CAUSES, DROP, LINK_DOWN, RECEIVE
from simulator.engine.state import TRACE
from simulator.simulation.history import History
from simulator.simulation.sampler import Burst, Sampler
from simulator.simulation.scoring import Verdict
from simulator.simulation.stepping import Simulation

MOST_LINKS = 80_000
MOST_SWITCHES = 50_000  # crashes and joins
MOST_EXTRA_MOMENTS = 200  # at which some of those happen
# An error is one byte: 12 steps a decade up from 1e-17.
STEPS, LEAST, UNKNOWN, DOWN = 12, -17, 254, 255
CRASHED, JOINED, RAN_FLAT = range(3)


def save_sample(path: Path, simulation: Simulation, verdict: Verdict) -> None:
    sampler, network = simulation.recorder.sampler, simulation.network
    assert sampler is not None
    sampler.begin_burst(simulation.clock.now)  # the last picture
    bursts = list({burst.time: burst for burst in sampler.bursts}.values())
    switches = _switches(simulation, sampler)
    extra = np.unique(switches["switch_times"])
    times = np.union1d([burst.time for burst in bursts], extra[:: len(extra) // MOST_EXTRA_MOMENTS + 1])
    latest = np.maximum(np.searchsorted([burst.time for burst in bursts], times, "right") - 1, 0)
    moments = _errors(verdict, times, len(sampler.nodes))
    if simulation.live.changing:
        moments["errors"][_down(simulation, sampler, times)] = DOWN
    arrays: dict[str, Any] = {
        "ids": _as_bytes("\0".join(network.id_of[node] for node in sampler.nodes)),
        "about": _as_bytes(json.dumps(_about(simulation, verdict))),
        "causes": np.array(CAUSES),
        "tolerance": simulation.scenario.consensus.tolerance,
        "times": times,
        "covered": np.array([(burst.time, min(burst.whole_until, burst.end, times[-1])) for burst in bursts]),
        **moments,
        **_tracked(simulation),
        **{name: column[:MOST_SWITCHES] for name, column in switches.items()},
        **_links(simulation, sampler),
        **_copies(simulation, sampler, bursts, times),
    }
    if network.positions is not None:
        places = (
            [bursts[index].positions for index in latest]
            if simulation.scenario.mobility
            else [network.positions[network.row[sampler.nodes], :2]]
        )
        arrays["origin"] = network.positions[:, :2].min(axis=0).astype(float)
        arrays["positions"] = (np.array(places) - arrays["origin"]).astype(np.float32)
    elif len(sampler.nodes) < network.size or np.count_nonzero(network.mutual) >= 2 * MOST_LINKS:
        arrays |= _arranged_as_the_map(simulation, sampler)
    np.savez_compressed(path, **arrays)


def _as_bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


def _about(simulation: Simulation, verdict: Verdict) -> dict[str, Any]:
    """What the page says of the run, and that no other file holds."""
    scenario, score = simulation.scenario, verdict.score
    limits = {name: float(allowed) for name, (_, allowed) in score.checks.items()}
    if score.exact is not None:
        limits["estimate_error"] = (
            scenario.consensus.tolerance if score.tolerance is None else float(score.tolerance)
        )
    purpose = inspect.cleandoc(type(scenario.nodes).__doc__ or type(scenario.nodes).__name__).partition(
        "\n\n"
    )[0]
    return {
        "purpose": " ".join(purpose.replace("`", "").split()),
        "phases": _phases(simulation.history),
        "limits": limits,
        "failed": sorted(verdict.failed),
        "placed": simulation.network.positions is not None,
        "marked": score.marked,
        "more_plots": bool(
            score.figures
            or score.series
            or simulation.onlooker.pictures
            or scenario.radio.sleeps
            or scenario.energy.battery
        ),
    }


def _phases(history: History) -> list[tuple[int, float, float]]:
    """The number of each, its start, and the last time at which it was seen to run."""
    samples, ends = history.samples, dict[float, float]()
    for before, sample in zip([*samples[:1], *samples], samples, strict=False):
        looks_back = sample is samples[-1] and sample.phase in ends and before.phase != sample.phase
        if not (math.isnan(sample.phase) or looks_back):
            ends[sample.phase] = sample.time
    return [(int(number), history.starts[number], end) for number, end in ends.items()]


def _errors(verdict: Verdict, times: Floats, size: int) -> dict[str, Array]:
    """At each moment, the latest of the history's errors, and the tolerance that applied to them."""
    known = [row for row, sample in enumerate(verdict.history) if sample.shown is not None]
    rows = np.searchsorted([verdict.history[row].time for row in known], times, "right")
    errors = np.vstack([np.full(size, np.nan), *(np.asarray(verdict.history[row].shown) for row in known)])
    codes = np.clip(STEPS * (np.log10(np.maximum(errors, 10.0**LEAST)) - LEAST), 0, UNKNOWN - 1).round()
    return {
        "errors": np.nan_to_num(codes, nan=UNKNOWN).astype(np.uint8)[rows],
        "tolerances": np.r_[math.nan, [verdict.tolerances[row] for row in known]][rows],
    }


def _switches(simulation: Simulation, sampler: Sampler) -> dict[str, Array]:
    shown = [each for each in simulation.recorder.remarks.switches if sampler.place[each.node] >= 0]
    kinds = [JOINED if each.up else RAN_FLAT if each.cause else CRASHED for each in shown]
    return {
        "switch_times": np.array([each.time for each in shown], float),
        "switch_nodes": sampler.place[[each.node for each in shown]],
        "switch_kinds": np.array(kinds, np.int8),
    }


def _down(simulation: Simulation, sampler: Sampler, times: Floats) -> Array:
    """As [moment, node]. It is traced back from the end, since nodes that will join start down."""
    down, now = np.zeros((len(times), len(sampler.nodes)), bool), ~simulation.live.up
    switches = list(simulation.recorder.remarks.switches)
    for moment in reversed(range(len(times))):
        while switches and switches[-1].time > times[moment]:
            switch = switches.pop()
            now[switch.node] = switch.up
        down[moment] = now[sampler.nodes]
    return down


def _links(simulation: Simulation, sampler: Sampler) -> dict[str, Array]:
    """Each with the quality of its worse direction. Moving nodes get theirs as they are at the end."""
    network, live = simulation.network, simulation.live
    drawn, quality = (
        (live.usable, live.quality) if simulation.scenario.mobility else (network.mutual, network.quality)
    )
    source, target = sampler.place[network.source], sampler.place[network.target]
    links = np.flatnonzero(drawn & (source >= 0) & (source < target))
    links = links[:: len(links) // MOST_LINKS + 1]
    name = "last_links" if simulation.scenario.mobility else "links"
    return {"links": np.zeros((0, 2), np.int16)} | {
        name: np.column_stack([source[links], target[links]]),
        "quality": np.minimum(quality[links], quality[network.back[links]]).astype(float),
    }


def _copies(simulation: Simulation, sampler: Sampler, bursts: list[Burst], times: Floats) -> dict[str, Array]:
    network = simulation.network
    rows = np.frombuffer(b"".join(rows for burst in bursts for rows in burst.rows), TRACE)
    rows = rows[np.isin(rows["event"], (RECEIVE, DROP)) & (sampler.place[rows["target"]] >= 0)]
    # Drops between nodes that are no neighbours would swamp the picture.
    if simulation.scenario.mobility:
        rows = rows[rows["cause"] != LINK_DOWN]
    else:
        drawn = network.mutual & (sampler.place >= 0)[network.source]
        links = network.source[drawn].astype(np.int64) * network.size + network.target[drawn]
        linked = np.isin(rows["source"].astype(np.int64) * network.size + rows["target"], links)
        rows = rows[(rows["cause"] == NONE) | linked]
    return {
        "first_copy": rows["time"].searchsorted(times, "right").astype(np.int32),
        "arrived": rows["time"],
        "latency": rows["latency"].astype(np.float32),
        "message": rows["message"].astype(float),
        "source": sampler.place[rows["source"]],
        "target": sampler.place[rows["target"]],
        "cause": rows["cause"],
    }


def _arranged_as_the_map(simulation: Simulation, sampler: Sampler) -> dict[str, Array]:
    """The page arranges a whole network just as the map does, but could not from a part of it."""
    from simulator.output.arrangement import places

    drawn, points = places(simulation.live)
    everywhere = np.full((simulation.network.size, 2), math.nan, np.float32)
    everywhere[drawn] = points
    return {} if np.isnan(shown := everywhere[sampler.nodes]).any() else {"positions": shown}


def _tracked(simulation: Simulation) -> dict[str, Any]:
    """What the nodes held through time. With these, `errors` are in the readings' unit."""
    if not (pictures := simulation.onlooker.pictures):
        return {}
    arrays: dict[str, Any] = {
        "track_times": np.array([picture.sample.time for picture in pictures]),
        "track_truth": np.array([picture.truth for picture in pictures]),
        "track_estimates": np.array([picture.estimates for picture in pictures]),
    }
    if fields := {picture.sample.time: picture.field for picture in pictures if picture.field}:
        arrays |= {
            "field_times": np.array(list(fields)),
            "field_domain": next(iter(fields.values())).domain,
            "field_on_map": np.uint8(next(iter(fields.values())).on_map),
            "field_centralized": np.array([field.centralized for field in fields.values()]),
            "field_estimate": np.array([field.estimate for field in fields.values()]),
        }
    return arrays
