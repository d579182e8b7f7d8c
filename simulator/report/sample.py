"""replay.npz: the sample that a run kept, in the form that the page draws."""

from pathlib import Path
from typing import Any

import numpy as np

from simulator.base.arrays import NONE
from simulator.base.events import CAUSES, DROP, LINK_DOWN, RECEIVE
from simulator.engine.state import TRACE
from simulator.simulation.history import Sample
from simulator.simulation.stepping import Simulation

MOST_LINKS = 80_000
# An error is one byte: 12 steps a decade up from 1e-17.
STEPS, LEAST, UNKNOWN, DOWN = 12, -17, 254, 255


def save_sample(path: Path, simulation: Simulation, history: list[Sample]) -> None:
    sampler, network, live = simulation.recorder.sampler, simulation.network, simulation.live
    assert sampler is not None
    sampler.begin_burst(simulation.clock.now)  # the last picture
    bursts = list({burst.time: burst for burst in sampler.bursts}.values())
    times = np.array([burst.time for burst in bursts])
    known = [sample for sample in history if sample.shown is not None]
    errors = np.vstack([np.full(len(sampler.nodes), np.nan), *(np.asarray(sample.shown) for sample in known)])
    errors = errors[np.searchsorted([sample.time for sample in known], times, "right")]
    codes = np.clip(STEPS * (np.log10(np.maximum(errors, 10.0**LEAST)) - LEAST), 0, UNKNOWN - 1).round()
    codes = np.nan_to_num(codes, nan=UNKNOWN).astype(np.uint8)
    if live.changing:
        codes[~np.array([burst.up for burst in bursts])] = DOWN
    rows = np.frombuffer(b"".join(rows for burst in bursts for rows in burst.rows), TRACE)
    rows = rows[np.isin(rows["event"], (RECEIVE, DROP)) & (sampler.place[rows["target"]] >= 0)]
    moving = simulation.scenario.mobility is not None
    drawn = network.mutual & (sampler.place >= 0)[network.source] & (sampler.place >= 0)[network.target]
    ends = np.column_stack([network.source[drawn], network.target[drawn]]).astype(np.int64)
    links = sampler.place[ends]
    links = links[(links[:, 0] < links[:, 1]) & (not moving)]
    # Drops between nodes that are no neighbours would swamp the picture.
    linked = np.isin(
        rows["source"].astype(np.int64) * network.size + rows["target"], ends @ [network.size, 1]
    )
    rows = rows[(rows["cause"] == NONE) | (rows["cause"] != LINK_DOWN if moving else linked)]
    arrays: dict[str, Any] = {
        "ids": np.frombuffer("\0".join(network.id_of[node] for node in sampler.nodes).encode(), np.uint8),
        "causes": np.array(CAUSES),
        "links": links[:: len(links) // MOST_LINKS + 1],
        "tolerance": simulation.scenario.consensus.tolerance,
        "times": times,
        "errors": codes,
        "first_copy": rows["time"].searchsorted(times, "right").astype(np.int32),
        "arrived": rows["time"],
        "latency": rows["latency"].astype(np.float32),
        "message": rows["message"].astype(float),
        "source": sampler.place[rows["source"]],
        "target": sampler.place[rows["target"]],
        "cause": rows["cause"],
    }
    if network.positions is not None:
        places = (
            [burst.positions for burst in bursts]
            if moving
            else [network.positions[network.row[sampler.nodes], :2]]
        )
        arrays["positions"] = (np.array(places) - network.positions[:, :2].min(axis=0)).astype(np.float32)
    np.savez_compressed(path, **arrays, **_tracked(simulation))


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
            "field_on_map": next(iter(fields.values())).on_map,
            "field_centralized": np.array([field.centralized for field in fields.values()]),
            "field_estimate": np.array([field.estimate for field in fields.values()]),
        }
        if (origin := simulation.network.positions) is not None:
            arrays["field_origin"] = origin[:, :2].min(axis=0)  # what was taken off `positions`
    return arrays
