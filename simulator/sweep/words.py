"""A sweep's summary for the terminal."""

from simulator.output.words import short
from simulator.sweep.tables import SweepResults

MOST_ROWS = 30


def summarize_sweep(results: SweepResults) -> str:
    table, runs = results.summary, results.runs
    means = [name for name in ("sim_time", "transmissions", *results.metrics[:3]) if name in table]
    columns = [
        [name, *map(short, table[name][:MOST_ROWS].tolist())]
        for name in (*results.keys, "runs", "converged", *means)
    ]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]
    lines += [f"... and {len(table['runs']) - MOST_ROWS:,} more points"] * (len(table["runs"]) > MOST_ROWS)
    counts = f"{len(runs['run']):,} runs: {results.resumed:,} were done already, {results.failed:,} failed"
    return "\n".join([*lines, f"{counts}. All means are in {results.folder}/summary.csv"])
