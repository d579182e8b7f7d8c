"""Every part of the product on a small and a large input, and a million nodes. See docs/performance.md."""

import logging
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import networkx as nx
import numpy as np
from commands import SIMULATE, command, saved, time_and_memory, wall_time

import simulator

Case = tuple[str, tuple[int, int], dict[str, Any]]  # name, numbers of nodes, and keys
USUAL, FEWER = (300, 30_000), (100, 2000)
AVERAGES = ("flow-updating", "ratio", "admm", "metropolis", "echo-tree", "pairwise", "push-sum", "broadcast")
BASE = {"network": {"kind": "regular", "degree": 8}, "radio": {"loss": 0.15}, "nodes": "average"}
PLACED = {"network": {"kind": "geometric", "degree": 14}, "nodes": "max"}


def million(work: Path) -> None:
    print("\n| Nodes | Status | Command, s | ns a message: run | command | Peak GiB | kB a node |")
    print(f"|{' --- |' * 7}")
    floor = 0.0
    for size in (100, 100, 100_000, 1_000_000):
        keys = {"network": {"kind": "regular", "size": size, "degree": 6}, "radio": {"loss": 0.2}}
        arguments = command(keys | {"nodes": {"kind": "size", "samples": 16}}, work)
        whole, peak = time_and_memory([word for word in arguments if word != "--no-plots"])
        summary, meta = saved(work)
        if size == 100:
            floor = peak
            continue
        each = [
            f"{1e9 * seconds / summary['transmissions']:.0f}"
            for seconds in (meta["cpu_seconds"]["run"], whole)
        ]
        memory = f"{peak / 1024:.2f} | {(peak - floor) * 2**20 / size / 1000:.2f}"
        print(f"| {size:,} | {summary['status']} | {whole:.0f} | {' | '.join(each)} | {memory} |", flush=True)


def large_average(work: Path) -> None:
    keys = {"network": {"kind": "geometric", "size": 100_000}, "radio": {"loss": 0.2}, "nodes": "average"}
    whole = wall_time(command(keys, work))
    summary, meta = saved(work)
    stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in meta["cpu_seconds"].items())
    print(f"\nThe default on 100,000 nodes: {summary['status']} in {whole:.0f} s; CPU seconds: {stages}")
    print(f"{summary['transmissions'] / summary['nodes']:,.0f} frames a node", flush=True)


def cases() -> Iterator[Case]:
    for name in ("average", "max", "size", "parametric"):
        yield f"`nodes: {name}`", USUAL, {"nodes": name}
    yield "`nodes: field`", FEWER, {"nodes": "field"}
    yield "`nodes: delay`", (10, 100), {"nodes": "delay"}
    for name in AVERAGES:
        yield f"`{name}`", USUAL, {"consensus": {"average": name}}
    yield "`sink`", USUAL, {"consensus": {"average": {"kind": "sink", "node": 0}}}
    yield "`trickle`", USUAL, {"consensus": {"extremes": "trickle"}, "nodes": "max"}
    yield "`geometric`, max", USUAL, PLACED
    yield "`bursty`", USUAL, {"radio": "bursty"}
    for radio in ("ieee802154", "lpl", "tsch"):
        yield f"`{radio}`, max", FEWER, PLACED | {"radio": radio}
    yield "a tenth are relays", USUAL, {"roles": {"relay": "10%"}}
    yield "a tenth crashes", USUAL, {"changes": [{"at": 20, "crash": "10%"}]}
    yield "mobility, max", (50, 500), PLACED | {"mobility": {"until": 100}}
    for kind in ("positions", "links", "graph", "k7", "tossim"):
        yield f"`{kind}` file, 1 s", USUAL, {"network": {"kind": kind}, "time_limit": 1}


def from_file(kind: str, size: int, work: Path) -> dict[str, Any]:
    path, rng = work / f"{kind}.{'graphml' if kind == 'graph' else 'csv'}", np.random.default_rng(size)
    links = np.array(nx.random_regular_graph(8, size, size).to_directed().edges)
    if kind == "graph":
        nx.write_graphml(nx.Graph(links.tolist()), path)
    elif kind == "positions":
        np.savetxt(path, rng.random((size, 2)) * size**0.5, "%.4f,%.4f", header="x,y", comments="")
    else:
        header, form = {
            "links": ("source,target,quality", "%d,%d,0.8"),
            "k7": ("datetime,src,dst,channel,pdr", "2018-01-11T16:32:22.0,%d,%d,11,0.8"),
            "tossim": ("", "gain\t%d\t%d\t-90"),
        }[kind]
        np.savetxt(path, links, form, header=header, comments="")
    return {"kind": kind, "file": str(path)} | ({"range": 1.8} if kind == "positions" else {})


def sized(keys: dict[str, Any], size: int, work: Path) -> dict[str, Any]:
    network = keys["network"]
    return keys | {
        "network": network | {"size": size} if "degree" in network else from_file(network["kind"], size, work)
    }


def everything(work: Path) -> None:
    print(f"\n| Part |{' Nodes | Command, s | Python, s |' * 2} Large: ns a message |\n|{' --- |' * 8}")
    for name, sizes, keys in cases():
        cells = []
        simulator.run(sized(BASE | keys, sizes[0], work))  # compiles
        for size in sizes:
            scenario = sized(BASE | keys, size, work)
            whole, start = wall_time(command(scenario, work)), time.perf_counter()
            sent = simulator.run(scenario).summary["transmissions"]
            cells += [f"{size:,}", f"{whole:.1f}", f"{(inside := time.perf_counter() - start):.2f}"]
        rate = "" if "time_limit" in keys else f"{1e9 * inside / sent:,.0f}"
        print(f"| {name} | {' | '.join(cells)} | {rate} |", flush=True)


def other_commands(work: Path) -> None:
    out, scenario, rows = str(work / "out"), str(work / "w.yaml"), dict[str, list[str]]()
    for size in (100, 3000):
        shutil.rmtree(out, ignore_errors=True)
        plain = command(sized(BASE | PLACED, size, work), work)
        commands = {"with plots and report": plain[:-1], "`check`": [SIMULATE, "check", scenario]}
        commands |= {
            "`report`": [SIMULATE, "report", out],
            "`trace --message`, replaying": [SIMULATE, "trace", out, "--message=9"],
        }
        for options in (
            "--node=9",
            "--by=link",
            "--format=csv",
            "--format=jsonl --until=10",
            "--format=pcap",
        ):
            commands[f"`trace {options}`"] = [SIMULATE, "trace", out, *options.split()]
        commands |= {f"`{name}`": [SIMULATE, name] for name in ("examples", "schema")}
        for name, arguments in commands.items():
            rows[name] = [*rows.get(name, []), f"{wall_time(arguments):.1f}"]
        summary = saved(work)[0]
        events = summary["transmissions"] + summary["receptions"] + summary["drops"]["loss"]
        print(f"\n{size:,} nodes: {events:,} events")
    print("\n| Command | Small, s | Large, s |\n| --- | --- | --- |")
    print(*(f"| {name} | {' | '.join(times)} |" for name, times in rows.items()), sep="\n")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        # The million comes first, as a child's peak memory starts at its parent's size.
        for part in (million, large_average, everything, other_commands):
            part(Path(folder))
