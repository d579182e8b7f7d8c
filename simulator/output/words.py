"""A run's summary in words, for the terminal and the report."""

from typing import Any

from simulator.base.errors import listed

CAPTIONS = "plots.json"  # the file that lists the plots, most important first
MILESTONES = {"first_death": "first death", "half_dead": "half dead", "split": "split"}
_MEANINGS = {
    "converged": "every node ended within the tolerance",
    "tracked": "every node follows the readings, no worse than by going alone",
    "split": "the network is in several groups, and each converged by itself",
    "inexact": "some nodes ended outside the tolerance, or without an estimate",
    "time_limit": "time ran out before every node had stopped",
    "unchecked": "the behaviour ran no consensus and gave no exact answer to compare with",
}
_WHILE_TRACKING = {
    "split": "the network ends in several groups, and each follows its own readings",
    "inexact": "the nodes did not follow the readings",
}


def describe_network(groups: list[int], mean_degree: float) -> str:
    split = f" in {len(groups):,} groups ({listed(groups)})" if len(groups) > 1 else ""
    return f"{sum(groups):,} node{'s' * (sum(groups) != 1)}{split}, mean degree {mean_degree:.1f}"


def is_tracking(summary: dict[str, Any]) -> bool:
    return "tracking_error" in summary["metrics"] and "frames_per_hour" in summary["metrics"]


def run_facts(summary: dict[str, Any], elapsed: str = "") -> list[tuple[str, str]]:
    """Nested metrics are detail, which stays in summary.json."""
    drops = ", ".join(f"{count:,} {cause}" for cause, count in summary["drops"].items() if count)
    down, joules = summary["nodes"] - sum(summary["groups"]), summary["joules"]
    meaning = _MEANINGS[summary["status"]] if summary["groups"] else "no node is up"
    if waiting := summary.get("waiting"):
        meaning += f"; the network fell silent with {waiting:,} still waiting"
    if "tracking_error" in summary["metrics"] and summary["groups"]:
        meaning = _WHILE_TRACKING.get(summary["status"], meaning)
    facts = {
        "status": f"{summary['status']}: {meaning}",
        **({"reason": summary["reason"]} if "reason" in summary else {}),
        "network": describe_network(summary["groups"], summary["mean_degree"])
        + f"; {down:,} down" * (down > 0),
        "time": f"{summary['sim_time']:,.6g} s simulated{elapsed}",
        "sent": f"{summary['transmissions']:,} frames, {summary['bytes']:,} bytes",
        "received": f"{summary['receptions']:,} copies" + f"; dropped: {drops}" * bool(drops),
        "energy": f"{joules['total']:,.6g} J, of which {joules['sending']:,.3g} J for sending",
        **_energy_facts(summary),
        "given": ", ".join(_given(*item) for item in summary["given"].items()) or "nothing",
    }
    metrics = summary["metrics"].items()
    return [*facts.items(), *((name, short(value)) for name, value in metrics if not isinstance(value, dict))]


def _energy_facts(summary: dict[str, Any]) -> dict[str, str]:
    """Only where nodes sleep, have died or serve a sink. Older results have neither figure."""
    facts, duty_cycle, lifetime = {}, summary.get("duty_cycle") or 1, summary.get("lifetime", {"dead": 0})
    if duty_cycle < 1:
        facts["duty cycle"] = f"{duty_cycle:.2%}"
    if duty_cycle < 1 or "sinks" in summary["given"]:
        mean, worst = summary["joules"]["total"] / summary["nodes"], summary["joules"]["worst_node"]
        facts["each node"] = f"{mean:,.3g} J on average; the worst node spent {worst:,.3g} J"
    if joining := summary["radio"].get("joining_joules"):
        facts["joining"] = f"not counted: about {joining:.2g} J a node, once"
    if (duty_cycle < 1 or lifetime["dead"]) and lifetime["battery"]:
        times = [
            f"{words} {'projected ' * (lifetime[name] is None)}at {duration(time)}"
            for name, words in MILESTONES.items()
            if (time := lifetime["projected"][name]) is not None
        ]
        facts["life"] = f"on {lifetime['battery']:,.5g} J: {', '.join(times) or 'no end in sight'}"
    return facts


def time_unit(seconds: float) -> tuple[float, str]:
    """One that suits this span, and its name."""
    return (86_400, "days") if seconds >= 172_800 else (3600, "h") if seconds >= 7200 else (1, "s")


def duration(seconds: float) -> str:
    length, unit = time_unit(seconds)
    return f"{seconds / length:,.4g} {unit}"


def _given(name: str, value: Any) -> str:
    chosen = name == "protocol" and isinstance(value, list) and all(isinstance(keys, dict) for keys in value)
    return f"protocol ({', '.join(str(keys.get('kind')) for keys in value)})" if chosen else name


def short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(map(short, value), 4)}]"
    return f"{value:.7g}" if isinstance(value, float) else "none" if value is None else str(value)
