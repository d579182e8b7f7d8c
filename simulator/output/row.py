"""A run's summary as one row of a table."""

from typing import Any

from simulator.simulation.results import Results

MOST_ENTRIES = 32  # of a vector metric, as columns
TOTALS = (
    "nodes",
    "mean_degree",
    "sim_time",
    "transmissions",
    "receptions",
    "bytes",
    "joules",
    "joules_sending",
    "joules_worst_node",
    "mean_duty_cycle",
    "lifetime_first_death",
    "lifetime_half_dead",
    "lifetime_split",
)
_OWN_COLUMNS = {"run", "runs", "status", "failure", "command", "converged", "failed", "drops", *TOTALS}


def as_row(results: Results) -> dict[str, Any]:
    joules = results.summary["joules"]
    summary = results.summary | {"joules": joules["total"], "joules_sending": joules["sending"]}
    summary |= {"joules_worst_node": joules["worst_node"], "mean_duty_cycle": summary["duty_cycle"]}
    summary |= {f"lifetime_{name}": time for name, time in summary["lifetime"]["projected"].items()}
    row = {name: summary[name] for name in ("status", *TOTALS)} | {"drops": sum(summary["drops"].values())}
    for name, value in results.metrics.items():
        name = f"metric_{name}" if name in _OWN_COLUMNS else name
        entries = (
            {f"{name}_{k}": entry for k, entry in enumerate(value[:MOST_ENTRIES])}
            if isinstance(value, list)
            else {name: value}
        )
        row |= {column: entry for column, entry in entries.items() if not isinstance(entry, list | dict)}
    return row
