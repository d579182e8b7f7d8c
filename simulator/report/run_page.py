"""What a single run's page says, and the data that its scripts draw."""

import base64
import re
from typing import Any

import numpy as np

from simulator.base.arrays import Array
from simulator.output.words import is_tracking, run_facts
from simulator.report.answer import cards, reasons
from simulator.report.saved_run import SavedRun

MOST_ENTRIES, MOST_OWN_COLUMNS = 6, 24
MOST_NAMED = 40
_TONES = {"converged": "good", "tracked": "good", "inexact": "failed", "time_limit": "failed"}
_COSTS = ("sent", "received", "joules", "duty_cycle", "died_at", "projected_death", "finished_at", "group")
_CAUSES = {
    "loss": "the radio lost it at random",
    "weak_link": "the link was too weak for it",
    "burst": "the link was in a bad spell",
    "collision": "it met another frame",
    "half_duplex": "the receiver was sending",
    "channel_busy": "the channel stayed busy, and the sender gave up",
    "queue_full": "the sender's queue was full",
    "node_down": "a node at one end was down",
    "link_down": "the link was cut or out of range",
    "not_neighbour": "the receiver does not count the sender as a neighbour",
    "not_addressed": "it held nothing for this receiver",
    "not_started": "the receiver had yet to enter its phase",
    "stale": "a later frame of its sender had overtaken it",
    "asleep": "the receiver slept, or listened on another channel",
}


def describe_run(run: SavedRun) -> dict[str, Any]:
    summary, nodes = run.summary, run.nodes
    facts = run_facts(summary)
    apart = {"cut off from the largest group": nodes["group"] > 0, "down": ~(nodes["group"] >= 0)}
    counts = sum(summary["groups"][1:]), summary["nodes"] - sum(summary["groups"])
    return {
        "purpose": run.about.get("purpose", ""),
        "status": summary["status"],
        "tone": _TONES.get(summary["status"], "doubtful"),
        "meaning": facts[0][1].partition(": ")[2],
        "network": next(text for name, text in facts if name == "network"),
        "reasons": reasons(run),
        "cards": cards(run),
        "facts": facts,
        "apart": [
            (words, count, nodes["id"][chosen][:MOST_NAMED].tolist())
            for (words, chosen), count in zip(apart.items(), counts, strict=True)
            if count
        ],
        "size": summary["nodes"],
        "shown": len(run.ids),
        "listed": len(nodes["id"]),
        "moments": len(run.sample["times"]),
        "kept": len(run.sample["cause"]),
        "copies": summary["receptions"] + sum(summary["drops"].values()),
        "has": set(run.sample),
        "data": _data(run),
    }


def _data(run: SavedRun) -> dict[str, Any]:
    sample, nodes = dict(run.sample), run.nodes
    return {
        "ids": nodes["id"].tolist(),
        "causes": [(name, _CAUSES.get(name, "")) for name in sample.pop("causes").tolist()],
        "phases": run.about.get("phases", []),
        "relative": not is_tracking(run.summary),
        "columns": [
            (
                name,
                nodes[name].tolist() if nodes[name].dtype == object else _packed(nodes[name].astype(float)),
            )
            for name in _columns(run)
        ],
        "arrays": {name: _packed(array) for name, array in (sample | {"row_of": run.row_of}).items()},
    }


def _columns(run: SavedRun) -> list[str]:
    """The estimate and its error, the traffic and energy, and then the behaviour's own."""
    nodes = run.nodes
    estimates = [name for name in nodes if re.fullmatch(r"estimate(_\d+)*", name)]
    first = ["role", *estimates[:MOST_ENTRIES], "error", "error_simulated", "tracking_error", *_COSTS]
    own = [
        name for name in nodes if name not in ("id", *first, *estimates) and not name.startswith("joules_")
    ]
    own = [name for name in own if not re.search(r"_\d{2,}(_|$)", name)][:MOST_OWN_COLUMNS]
    chosen = [name for name in (*first, *own) if name in nodes]
    idle = {"duty_cycle", "projected_death"} if (run.summary.get("duty_cycle") or 1) == 1 else set()
    return [
        name
        for name in chosen
        if name == "group"
        or (name not in idle and (nodes[name].dtype == object or not np.isnan(nodes[name]).all()))
    ]


def _packed(array: Array) -> dict[str, Any]:
    return {
        "type": array.dtype.name,
        "shape": array.shape,
        "bytes": base64.b64encode(array.tobytes()).decode(),
    }
