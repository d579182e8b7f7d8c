"""A run's figures, in order of importance."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from simulator.base.arrays import Floats, Indices
from simulator.base.curves import as_curves
from simulator.base.errors import blame
from simulator.output.arrangement import places
from simulator.output.curve_plots import curve_figure
from simulator.output.energy_plots import energy_figures
from simulator.output.error_plot import error_figure
from simulator.output.figures import COLUMN, STYLE, TWO_COLUMNS, new_figure, save_figures
from simulator.output.map_plot import Chart, map_figure
from simulator.output.tracking_plots import tracking_figures
from simulator.output.words import is_tracking
from simulator.scenario.model import Loaded, Scenario
from simulator.simulation.results import Results
from simulator.simulation.tracking_verdict import Film


def draw_plots(folder: Path, loaded: Loaded, results: Results) -> None:
    save_figures(folder, make_figures(results, loaded.scenario).items())


def make_figures(results: Results, scenario: Scenario) -> dict[str, Figure]:
    with rc_context(STYLE):
        drawn, points = places(results._live)
        film = results.objects.get("tracking")
        figures = tracking_figures(results.tables["tracking"], film) if isinstance(film, Film) else {}
        figures |= {name: _behaviours_own(name, results) for name in results._score.figures}
        lines = {name: {"": {"x": x, "mean": y}} for name, (x, y) in as_curves(results._score.series).items()}
        for name in [name for name in lines if not name.endswith("_theory")]:
            figures[f"series-{name}"] = curve_figure(
                name, {"": lines[name]}, {"": lines.get(f"{name}_theory", {})}
            )
        figures["error"] = error_figure(results.history, not is_tracking(results.summary))
        if scenario.radio.sleeps or scenario.energy.battery:
            figures |= energy_figures(results, drawn, points)
        figures["network"] = map_figure(_chart(results, drawn, points))
    return figures


def _behaviours_own(name: str, results: Results) -> Figure:
    figure = new_figure()
    try:
        results._score.figures[name](figure, results)
    except Exception as error:
        raise blame(error, f"while drawing {name}.png") from error
    grids = [axes.get_gridspec() for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if figure.get_size_inches().tolist() == new_figure().get_size_inches().tolist():  # it chose no size
        rows, columns = np.max([grid.get_geometry() for grid in grids if grid] or [(1, 1)], axis=0)
        figure.set_size_inches(TWO_COLUMNS if columns > 1 else COLUMN, 1.2 + 1.5 * min(rows, 6))
    return figure


def _chart(results: Results, drawn: Indices, points: Floats) -> Chart:
    network, live, nodes = results._network, results._live, results.nodes
    rows, place = network.row[drawn], np.full(network.size, -1, np.int32)
    place[drawn] = np.arange(len(drawn))
    links = np.flatnonzero(live.usable & (network.source < network.target))
    links = links[(place[network.source[links]] >= 0) & (place[network.target[links]] >= 0)]
    name = results._score.marked
    return Chart(
        network.size,
        nodes["id"][rows],
        points,
        network.positions is not None,
        nodes["group"][rows].astype(float),
        nodes["sent"][rows],
        place[np.column_stack([network.source[links], network.target[links]])],
        np.minimum(live.quality[links], live.quality[network.back[links]]),
        (name, results.reported(name)[rows] > 0) if name else None,
    )
