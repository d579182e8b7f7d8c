"""The study of energy: its picture, and its table in the manual."""

import re

import numpy as np
from matplotlib.figure import Figure

from figures.page import ROOT, by_point, study

# In the order of the study's sweep.
MACS = ("always on", "`lpl`", "`tsch`, own cells", "`tsch`, minimal", "`tsch`, Orchestra")
PROTOCOLS = ("gossip", "echo tree", "sink")
TABLED_SIZE = 100


def draw() -> None:
    results = study("study-energy")
    sizes = np.unique(results.runs["network.size"])

    def medians(name: str) -> np.ndarray:
        return np.median(by_point(results, name), axis=1).reshape(len(MACS), len(PROTOCOLS), len(sizes))

    measures = {
        "J a node": medians("joules") / sizes,
        "J at the worst node": medians("joules_worst_node"),
        "seconds": medians("sim_time"),
        "days to the first death": medians("lifetime_first_death") / 86_400,
    }
    figure = Figure((12, 9), layout="constrained")
    grid = figure.subplots(len(measures), len(MACS), sharex=True, sharey="row")
    for row, (label, values) in zip(grid, measures.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, by_protocol in zip(row, values, strict=True):
            for name, marker, line in zip(PROTOCOLS, "os^", by_protocol, strict=True):
                axes.loglog(sizes, line, marker=marker, markersize=4, label=name)
            axes.grid(alpha=0.3)
            axes.yaxis.set_major_formatter("{x:,g}")
    for top, bottom, mac in zip(grid[0], grid[-1], MACS, strict=True):
        top.set_title(mac.replace("`", ""))
        bottom.set_xticks(sizes, list(map(str, sizes)))
        bottom.set_xticks([], minor=True)
        bottom.set_xlabel("nodes")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(ROOT / "results" / "figures" / "energy.png", dpi=90)

    table = [f"| MAC | Protocol | {' | '.join(measures)} |", f"|{' --- |' * (2 + len(measures))}"]
    for mac, protocol in np.ndindex(len(MACS), len(PROTOCOLS)):
        mean, worst, time, life = (it[mac, protocol][sizes == TABLED_SIZE][0] for it in measures.values())
        names = f"{MACS[mac] * (protocol == 0)} | {PROTOCOLS[protocol]}"
        table.append(f"| {names} | {mean:.2f} | {worst:.2f} | {time:,.0f} | {life:.1f} |")
    page = ROOT / "docs" / "energy.md"
    text = re.sub(
        r"\| MAC \| Protocol.*?\n\n", "\n".join(table) + "\n\n", page.read_text("utf-8"), flags=re.S
    )
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    draw()
