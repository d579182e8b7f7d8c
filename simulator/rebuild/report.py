"""`simulate report`: the page of a saved run or sweep, and the plots that it lacks."""

import logging
from pathlib import Path

import numpy as np

from simulator.base.errors import MotesimError
from simulator.output.folder import REPORT, Saved
from simulator.report.page import write_page
from simulator.report.saved_run import SavedRun

log = logging.getLogger("motesim")


def add_report(path: Path, trust: bool = False) -> Path:
    saved = Saved(path)
    has_plots = any(name.endswith(".png") and (path / name).exists() for name in saved.files)
    redrawn = not has_plots or saved.meta.get("plots_missing")  # the latter, if a replay was refused
    with saved.adding(REPORT) as page:
        if redrawn:
            _draw(saved, page.parent, trust)
        with saved.reading():
            name = saved.meta.get("name") or path.resolve().name
            write_page(path, page, name, None if redrawn else saved.files, page.parent if redrawn else None)
    return path / REPORT


def _draw(saved: Saved, folder: Path, trust: bool) -> None:
    if "summary.json" not in saved.files:
        from simulator.sweep import plots
        from simulator.sweep.saved import read_sweep

        with saved.reading():
            plots.draw_plots(folder, read_sweep(saved.path))
        return
    with saved.reading():
        run = SavedRun(saved.path)
    saved.meta.pop("plots_missing", None)
    if run.about.get("more_plots"):
        from simulator.output.plots import draw_plots
        from simulator.trace.replay import run_again

        try:
            return draw_plots(folder, *run_again(saved, trust))
        except MotesimError as error:
            log.warning("Only the error and the map are drawn: %s", error)
            saved.meta["plots_missing"] = True
    with saved.reading():
        _draw_from_files(run, folder)


def _draw_from_files(run: SavedRun, folder: Path) -> None:
    from matplotlib import rc_context

    from simulator.output.error_plot import error_figure
    from simulator.output.figures import STYLE, save_figures
    from simulator.output.map_plot import Chart, map_figure
    from simulator.output.words import is_tracking

    sample, nodes = run.sample, {name: column[run.row_of] for name, column in run.nodes.items()}
    links, group = sample.get("last_links", sample["links"]), nodes["group"].astype(float)
    alive = ~np.isnan(group[links]).any(axis=1)
    points = sample["positions"].reshape(-1, len(run.ids), 2)[-1] + sample.get("origin", 0)
    name = run.about.get("marked")
    chart = Chart(
        run.summary["nodes"],
        nodes["id"],
        points,
        run.placed,
        group,
        nodes["sent"],
        links[alive],
        sample.get("quality", np.full(len(links), np.nan))[alive],
        (name, nodes[name] > 0) if name in nodes else None,
    )
    with rc_context(STYLE):
        error = error_figure(run.history, not is_tracking(run.summary))
        save_figures(folder, [("error", error), ("network", map_figure(chart))])
