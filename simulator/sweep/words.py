"""A sweep's summary for the terminal and for a notebook."""

from html import escape

from simulator.output.notebook import html_table
from simulator.output.words import short
from simulator.sweep.tables import SweepResults

MOST_ROWS = 30


def summarize_sweep(results: SweepResults) -> str:
    rows, notes = _facts(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([*("  ".join(map(str.rjust, row, widths)) for row in rows), *notes])


def sweep_as_html(results: SweepResults) -> str:
    (header, *rows), notes = _facts(results)
    return html_table(rows, "right", header) + "".join(f"<p>{escape(note)}</p>" for note in notes)


def _facts(results: SweepResults) -> tuple[list[tuple[str, ...]], list[str]]:
    """The main means under their names, and the lines that follow them."""
    table, runs = results.summary, results.runs
    means = [name for name in ("sim_time", "transmissions", *results.metrics[:3]) if name in table]
    columns = [
        [name, *map(short, table[name][:MOST_ROWS].tolist())]
        for name in (*results.keys, "runs", "converged", *means)
    ]
    notes = [f"... and {len(table['runs']) - MOST_ROWS:,} more points"] * (len(table["runs"]) > MOST_ROWS)
    counts = f"{len(runs['run']):,} runs: {results.resumed:,} were done already, {results.failed:,} failed"
    notes.append(counts + f". All means are in {results.folder}/summary.csv" * bool(results.folder))
    return list(zip(*columns, strict=True)), notes
