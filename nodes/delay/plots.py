"""The records before and after alignment, each sensor's fits, and the shifts against time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nodes.delay.fitting import fit_alone
from simulator import Floats, Results

MOST_RECORDS, MOST_PANELS = 30, 12


def _name_nodes(figure: Any, ids: Any, lines: list[Any], *others: Any) -> None:
    """A legend with each node's colour, as long as no colour repeats."""
    named = len(lines) <= len(set(map(str, (line.get_color() for line in lines))))
    labels = [f"node {name}" for name in ids[: len(lines)]] if named else ["a line for each node"]
    handles = [*lines[: len(labels)], *others]
    labels += [line.get_label() for line in others]
    for text in figure.legend(handles, labels, loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)


def _colour(index: int, count: int) -> Any:
    from matplotlib import colormaps

    return f"C{index}" if count <= 10 else colormaps["tab20"](index % 20)


def alignment(
    fittings: Sequence[Any], ids: Any, signal: Mapping[str, Floats], figure: Any, _: Results
) -> None:
    figure.set_size_inches(10, 6.5)
    before, after = figure.subplots(2, 1, sharex=True)
    for index, fitting in enumerate(fittings[:MOST_RECORDS]):
        record, times = fitting.record, fitting.choices.origin + fitting.record.times
        style = {"color": _colour(index, len(fittings)), "markersize": 2.5}
        before.plot(times, record.values + fitting.placement.offset, ".-", linewidth=0.5, **style)
        after.plot(times - fitting.shift, record.values / record.gain, ".", **style)
    curves = after.plot(signal["time"], signal["distributed"], "k", linewidth=1, label="the nodes' signal")
    if "truth" in signal:
        curves += after.plot(signal["time"], signal["truth"], "k:", label="true signal")
    shown = f" (the first {MOST_RECORDS} records)" * (len(fittings) > MOST_RECORDS)
    before.set(title=f"The samples in use, as recorded{shown}", ylabel="value")
    after.set(title="Aligned", xlabel="time", ylabel="value, without gain and offset")
    _name_nodes(figure, ids, list(before.lines), *curves)


def fits(fittings: Sequence[Any], ids: Any, figure: Any, _: Results) -> None:
    count = min(len(fittings), MOST_PANELS)
    columns = 1 if count <= 4 else 3
    rows = -(-count // columns)
    figure.set_size_inches(11, 1 + 2 * rows)
    for index, (fitting, name) in enumerate(zip(fittings[:count], ids, strict=False), 1):
        axes, record, basis = figure.add_subplot(rows, columns, index), fitting.record, fitting.choices.basis
        origin, start = fitting.choices.origin, fitting.placement.shift
        times = np.linspace(record.times.min(), record.times.max(), max(400, 4 * len(basis.eigenvalues)))
        alone = basis.curve(fit_alone(record, basis, start))(times - start)
        jointly = basis.curve(fitting.coefficients)(times - fitting.shift)
        axes.plot(origin + record.times, record.values, ".", color="0.55", markersize=3, label="samples")
        axes.plot(origin + times, record.gain * alone, "C1--", linewidth=1.2, label="alone")
        axes.plot(origin + times, record.gain * jointly, "C0", linewidth=1.2, label="jointly")
        axes.set_title(f"node {name}", fontsize=10, parse_math=False)
        axes.set(
            xlabel="time" * (index > count - columns),
            ylabel="value less offset" * ((index - 1) % columns == 0),
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)


def shifts(ids: Any, centralized: Floats, figure: Any, results: Results) -> None:
    figure.set_size_inches(10, 4.6)
    (whole, close), reports = figure.subplots(1, 2, sharex=True), results.reports
    estimates = reports.get("estimate", np.full(len(reports["id"]), np.nan))
    for index, (name, target) in enumerate(zip(ids[:MOST_RECORDS], centralized, strict=False)):
        rows, colour = (reports["id"] == name) & ~np.isnan(estimates), _colour(index, len(ids))
        whole.plot(reports["time"][rows], estimates[rows], color=colour)
        whole.axhline(target, color=colour, linestyle=":", linewidth=1)
        close.plot(reports["time"][rows], estimates[rows] - target, color=colour, linewidth=1)
    whole.set(xlabel="simulated time (s)", ylabel="shift, in the records' unit of time", title="Shifts")
    close.set(xlabel="simulated time (s)", ylabel="shift less centralized shift", title="Distance to go")
    _name_nodes(figure, ids, list(close.lines), *whole.plot([], [], "k:", linewidth=1, label="centralized"))
