"""Figure 3.3, the count on growing networks, and the time to agreement on rings."""

import numpy as np

from figures.page import Entry, by_point, study
from nodes.size import law
from simulator import Floats

SIZE, TRIALS = 20, 2_000_000
SCHEMES = {
    "max": (20, 1, 21.0526, 25.731),
    "range": (10, 2, 21.0263, 24.419),
}  # M, K, mean, mean square error


def _ideal_estimates(samples: int, kept: int) -> Floats:
    """Converged consensus, sampled from the law of the statistic."""
    rng = np.random.default_rng(1)
    mean = sum(rng.gamma(samples, 1 / (SIZE - j), TRIALS) for j in range(kept)) / samples
    return np.asarray(1 / mean if kept == 1 else 0.5 + 1 / mean + np.sqrt(0.25 + 1 / mean**2))


def schemes() -> Entry:
    caption = "Twenty nodes and 20 numbers on air: 2,000,000 converged trials, and 2,000 runs over the radio."
    entry = Entry("size-schemes", "Counting by max and by range (Figure 3.3)", caption)
    simulated, edges = by_point(study("study-size-schemes"), "estimate"), np.linspace(8, 45, 75)
    for axes, found, (name, expected) in zip(entry.panels(2), simulated, SCHEMES.items(), strict=True):
        samples, kept, mean, square = expected
        ideal = _ideal_estimates(samples, kept)
        above = [
            law.cdf(samples * (1 / (edge - np.arange(kept))).sum(), SIZE, samples, kept) for edge in edges
        ]
        axes.hist(found, edges[::3], density=True, color="0.8", label="over the radio")
        axes.hist(ideal, edges, density=True, histtype="step", label="converged trials")
        axes.plot(edges[1:] - 0.25, -np.diff(above) / 0.5, "k--", label="exact density")
        axes.set(title=name, xlabel="estimate", ylabel="density")
        for source, estimates in (("trials", ideal), ("radio", found)):
            for what, values, value in (
                ("mean", estimates, mean),
                ("mean square error", (estimates - SIZE) ** 2, square),
            ):
                entry.expect(
                    f"{name}, {source}: {what}",
                    value,
                    values.mean(),
                    absolute=4 * values.std() / len(values) ** 0.5,
                )
    axes.legend()
    return entry


def growth() -> Entry:
    entry = Entry(
        "size-study", "Counting 10 to 10,000 nodes", "100 samples, at 20% loss; 60 runs at each size."
    )
    results, (left, right) = study("study-size"), entry.panels(2)
    table, sizes = results.summary, results.summary["network.size"]
    left.loglog(results.runs["network.size"], results.runs["estimate"], ".", alpha=0.3, label="a run")
    left.plot(sizes, sizes, "k--", linewidth=1, label="truth")
    name = "squared_relative_error"
    right.semilogx(sizes, table[name], "o-", label="simulated, with 95% band")
    right.fill_between(sizes, table[f"{name}_low"], table[f"{name}_high"], alpha=0.2)
    right.plot(sizes, table[f"{name}_theory"], "k--", label="theory")
    left.set(xlabel="nodes", ylabel="estimate")
    right.set(xlabel="nodes", ylabel="mean square relative error", ylim=(0, None))
    left.legend()
    right.legend()
    for what, expected in ((name, table[f"{name}_theory"][0]), ("covered", 0.95)):
        values = results.runs[what]
        entry.expect(
            f"`{what}`, all runs", expected, values.mean(), absolute=4 * values.std() / len(values) ** 0.5
        )
    return entry


def rings() -> Entry:
    entry = Entry("rings", "Time to agreement on rings", "Flooding and flow updating, stopped by the oracle.")
    table, axes = study("study-rings").summary, entry.panels(1)
    for name, power in (("max", 1), ("average", 2)):
        sizes, times = (table[column][table["nodes"] == name] for column in ("network.size", "sim_time"))
        axes.loglog(sizes, times, "o-", label=name)
        axes.loglog(
            sizes, times[-1] * (sizes / sizes[-1]) ** power, "k:", label="slopes 1 and 2" * (power - 1)
        )
        entry.expect(
            f"{name}: exponent", power, np.polyfit(np.log(sizes), np.log(times), 1)[0], absolute=0.15
        )
    axes.set(xlabel="nodes", ylabel="time (s)")
    axes.set_xticks(sizes, sizes)
    axes.set_xticks([], minor=True)
    axes.legend()
    return entry


FIGURES = (schemes, growth, rings)
