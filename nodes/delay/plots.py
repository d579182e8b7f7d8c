"""The records before and after alignment, each sensor's fits, and the shifts against time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nodes.delay.fitting import fit_alone
from simulator import Floats, Results

MOST_RECORDS, MOST_PANELS = 30, 12
TIME = "time (records' unit)"
_MARKERS = "osD^vP<X>*dp"  # with ten colours, no two of the first 60 nodes look alike


def _style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)], "linestyle": "-"}


def _name_nodes(figure: Any, nodes: list[Any], *others: Any) -> None:
    lines = [*nodes, *others]
    labels = [line.get_label() for line in lines]
    columns = max(1, 62 // (9 + max(map(len, labels))))
    for text in figure.legend(lines, labels, loc="outside lower center", ncols=columns).get_texts():
        text.set_parse_math(False)
    figure.set_figheight(3.8 + 0.15 * len(lines) / columns)


def _first(count: int, most: int) -> str:
    return f" These are the first {most} of {count:,} sensors." * (count > most)


def alignment(
    fittings: Sequence[Any], ids: Any, signal: Mapping[str, Floats], figure: Any, _: Results
) -> None:
    before, after = figure.subplots(2, 1, sharex=True)
    for index, (fitting, name) in enumerate(zip(fittings[:MOST_RECORDS], ids, strict=False)):
        record, times = fitting.record, fitting.choices.origin + fitting.record.times
        style = _style(index) | {"markersize": 2, "markeredgewidth": 0, "label": f"node {name}"}
        before.plot(times, record.values + fitting.placement.offset, linewidth=0.4, **style)
        after.plot(times - fitting.shift, record.values / record.gain, **style | {"linestyle": ""})
    curves = after.plot(signal["time"], signal["distributed"], "k-", linewidth=0.8, label="nodes' fit")
    if "truth" in signal:
        curves += after.plot(signal["time"], signal["truth"], "k:", label="true signal")
    before.set(title="As recorded", ylabel="value (records' unit)")
    after.set(title="Aligned", xlabel=TIME, ylabel="value, less gain and offset")
    _name_nodes(figure, list(before.lines), *curves)
    figure.set_label(
        "The samples in use, before and after each record is moved by the delay that its node found."
        + _first(len(fittings), MOST_RECORDS)
    )


def fits(fittings: Sequence[Any], ids: Any, figure: Any, _: Results) -> None:
    count = min(len(fittings), MOST_PANELS)
    columns = 1 if count <= 4 else 2
    rows = -(-count // columns)
    figure.set_figheight(1.3 + 0.7 * rows)
    for index, (fitting, name) in enumerate(zip(fittings[:count], ids, strict=False), 1):
        axes, record, basis = figure.add_subplot(rows, columns, index), fitting.record, fitting.choices.basis
        origin, start = fitting.choices.origin, fitting.placement.shift
        times = np.linspace(record.times.min(), record.times.max(), max(400, 4 * len(basis.eigenvalues)))
        alone = basis.curve(fit_alone(record, basis, start))(times - start)
        jointly = basis.curve(fitting.coefficients)(times - fitting.shift)
        axes.plot(origin + record.times, record.values, ".", color="0.55", markersize=1.5, label="samples")
        axes.plot(origin + times, record.gain * alone, "C1--", linewidth=0.9, label="alone")
        axes.plot(origin + times, record.gain * jointly, "C0-", linewidth=0.9, label="jointly")
        axes.set_title(f"node {name}", pad=2, parse_math=False)
        axes.set_xlabel(TIME * (index > count - columns))
    figure.supylabel("value, less offset (records' unit)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.set_label(
        "The signal that each sensor fits to its own samples alone, and jointly with the others."
        + _first(len(fittings), MOST_PANELS)
    )


def shifts(ids: Any, centralized: Floats, figure: Any, results: Results) -> None:
    (whole, close), reports = figure.subplots(2, 1, sharex=True), results.reports
    estimates = reports.get("estimate", np.full(len(reports["id"]), np.nan))
    for index, (name, target) in enumerate(zip(ids[:MOST_RECORDS], centralized, strict=False)):
        rows = (reports["id"] == name) & ~np.isnan(estimates)
        every = max(1, int(rows.sum()) // 5)
        style = _style(index) | {"label": f"node {name}", "markevery": (index % every, every)}
        whole.plot(reports["time"][rows], estimates[rows], linewidth=0.8, markersize=3, **style)
        mark = whole.axhline(target, color="0.3", linestyle=":", linewidth=0.7, label="centralized")
        close.plot(reports["time"][rows], estimates[rows] - target, linewidth=0.8, markersize=3, **style)
    whole.set(ylabel="shift\n(records' unit of time)")
    close.set(xlabel="simulated time (s)", ylabel="shift less centralized\n(records' unit of time)")
    _name_nodes(figure, list(close.lines), mark)
    figure.set_label(
        "Each node's estimate of its shift as the run goes on, and its distance from the centralized one."
        + _first(len(ids), MOST_RECORDS)
    )
