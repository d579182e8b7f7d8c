"""The `simulate` command. Each subcommand imports only what it needs."""

import atexit
import gc
import json
import logging
import os
import re
import signal
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from simulator.base.errors import InputError, MotesimError, suggest

app = typer.Typer(
    help="Simulate estimation in a sensor network. `simulate SCENARIO` is short for `simulate run SCENARIO`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

ScenarioFile = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A YAML file.")]
ResultFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let a replay run Python files that your own run did not save.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in radio.loss=0.3.")
]


@app.command()
def run(
    scenario: ScenarioFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/NAME.")] = None,
    assignments: Assignments = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Override the seed.")] = None,
    run: Annotated[int | None, typer.Option(min=0, help="Run only this replication.")] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Write trace.parquet.")] = False,
    no_plots: Annotated[bool, typer.Option("--no-plots", help="Draw nothing.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace other results in the folder.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="A sweep's processes. Default: one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run a sweep on Dask.")] = None,
) -> None:
    """Run a scenario or a sweep, and save its results."""
    from simulator.api import carry_out, open_scenario
    from simulator.base.machine import usable_cores
    from simulator.output.folder import Destination
    from simulator.output.terminal import Display, summarize
    from simulator.simulation.results import Results
    from simulator.sweep.words import summarize_sweep

    document = open_scenario(scenario, {}, assignments or (), seed, run)
    destination = Destination(out or Path("results", scenario.stem), overwrite, numbered=out is None)
    jobs = jobs or (None if scheduler else usable_cores())
    with Display() as display:
        results = carry_out(document, destination, trace, not no_plots, jobs, scheduler, display)
    print(summarize(results) if isinstance(results, Results) else summarize_sweep(results))
    if not isinstance(results, Results) and results.failed:
        raise typer.Exit(1)


@app.command()
def check(scenario: ScenarioFile, assignments: Assignments = None) -> None:
    """Validate a scenario, and show how its files were read, without running it."""
    from simulator.base.memory import gibibytes
    from simulator.output.checked import describe_links
    from simulator.output.words import describe_network
    from simulator.scenario.document import Document
    from simulator.scenario.model import validate
    from simulator.simulation.stages import estimate_memory, prepare
    from simulator.sweep.plan import Plan, is_sweep
    from simulator.tables.understood import listening

    document = Document.open(scenario, None, assignments or ())
    with listening() as accounts:
        if is_sweep(document):
            plan = Plan(document)
            verdict, details = f"{len(plan.points):,} points, {len(plan.runs):,} runs each", []
        else:
            network, _ = prepare(loaded := validate(document))
            verdict = describe_network(network.group_sizes.tolist(), network.degree.mean())
            needed = estimate_memory(loaded.scenario, network.size, len(network.target))
            verdict += f", about {gibibytes(needed)} of memory" * (needed > 2**27)
            details = [describe_links(network)] if accounts else []
    print(f"{scenario} is valid: {verdict}", *dict.fromkeys(map(str, accounts)), *details, sep="\n\n")


@app.command()
def trace(
    folder: ResultFolder,
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Events from or to it; repeatable.")
    ] = None,
    event: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Such as drop; repeatable.")] = None,
    cause: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Such as collision; repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="T", help="Seconds, or such as '2 min'.")] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Inclusive, as is --since.")] = None,
    message: Annotated[int | None, typer.Option(metavar="ID", help="Its fate at every receiver.")] = None,
    by: Annotated[Literal["node", "link"] | None, typer.Option(help="Totals in place of events.")] = None,
    form: Annotated[Literal["table", "csv", "jsonl", "pcap"], typer.Option("--format")] = "table",
    row: Annotated[int | None, typer.Option(min=1, metavar="N", help="Of a sweep's runs.csv.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Every event, with payloads and estimates.")] = False,
    trust: Trust = False,
) -> None:
    """Print a run's events. If it was not traced, it is run again."""
    from simulator.output.tables import in_pieces
    from simulator.trace import pcap, printing
    from simulator.trace.replay import open_trace

    if form == "pcap" and (by or sys.stdout.isatty()):
        raise InputError("pcap holds frames, in binary. Leave out --by, and add `> FILE.pcap`.")
    events = open_trace(folder, row, full, trust).where(node, event, since, until, message, cause)
    show = {"csv": printing.as_csv, "jsonl": printing.as_json_lines}.get(form, printing.as_table)
    if by:
        totals = events.by_node() if by == "node" else events.by_link()
        pieces = show(in_pieces(totals), list(totals))
    else:
        pieces = pcap.as_pcap(events) if form == "pcap" else show(events.batches(), events.columns)
    try:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough; keep Python from flushing again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@app.command()
def report(folder: ResultFolder, trust: Trust = False) -> None:
    """Write report.html for a run or a sweep, and draw its plots if it has none."""
    from simulator.rebuild.report import add_report

    print(add_report(folder, trust))


@app.command()
def schema(markdown: Annotated[bool, typer.Option("--markdown", help="As a key reference.")] = False) -> None:
    """Print the JSON Schema of scenarios."""
    from simulator.scenario.reference import json_schema, key_reference

    print(key_reference().rstrip() if markdown else json.dumps(json_schema(), indent=2))


@app.command()
def examples(
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy it there, with the files it names.")
    ] = None,
) -> None:
    """List the example scenarios, or print one."""
    folder = Path(str(files("simulator"))).with_name("scenarios")
    texts = {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.yaml"))}
    titles = {stem: text.splitlines()[0].lstrip("# ") for stem, text in texts.items()}
    titles["notebook"] = "A Jupyter notebook with a behaviour, a graph, a DataFrame and a sweep."
    texts["notebook"] = (folder / "notebook.ipynb").read_text("utf-8")
    if name is None:
        for stem, title in titles.items():
            print(f"{stem:<22}{title}")
        return
    if (name := name.removesuffix(".yaml").removesuffix(".ipynb")) not in texts:
        raise InputError(f"there is no example {name!r}. {suggest(name, texts, 'examples')}")
    if to is None:
        print(texts[name], end="")
        return
    itself = f"{name}.ipynb" if name == "notebook" else f"{name}.yaml"
    copies = {
        to / file: (folder / file).read_bytes()
        for file in (itself, *re.findall(r"(?:kind|file): ([\w-]+\.(?:py|csv))", texts[name]))
    }
    for path, content in copies.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists already. Move it, or choose another folder.")
    to.mkdir(parents=True, exist_ok=True)
    for path, content in copies.items():
        path.write_bytes(content)
        print(path)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now, since the progress bar swaps it


def main() -> None:
    arguments = sys.argv[1:]
    if arguments and arguments[0] not in ("run", "check", "trace", "report", "schema", "examples", "--help"):
        arguments.insert(0, "run")
    logging.getLogger("motesim").addHandler(_Notices())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cleans up
    # Imports make many objects and no garbage: look at them seldom, and not again on the way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="simulate")
    except (MotesimError, OSError, MemoryError) as error:
        reason = (
            f"out of memory ({error}). Try fewer nodes or entries."
            if isinstance(error, MemoryError)
            else error
        )
        print(f"error: {reason}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
