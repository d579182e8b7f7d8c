"""The example notebook, and what results look like in one."""

import json
import shutil
import subprocess
import sys

import nbformat
import pytest
from support import ROOT, SCENARIOS, sized

import simulator
from simulator import InputError

EXECUTE = """
import sys, nbclient, nbformat
notebook = nbformat.read("notebook.ipynb", 4)
notebook.cells += map(nbformat.v4.new_code_cell, sys.argv[1:])
client = nbclient.NotebookClient(notebook, timeout=900, allow_errors=True)
client.execute()
nbformat.write(notebook, "done.ipynb")
"""


def execute(python, folder, *more_cells):
    """The outputs of each code cell. Its kernel is that of `python`."""
    subprocess.run([python, "-c", EXECUTE, *more_cells], cwd=folder, check=True)
    return [
        cell.outputs for cell in nbformat.read(folder / "done.ipynb", 4).cells if cell.cell_type == "code"
    ]


def check_example(cells, folder):
    outputs = [output for cell in cells for output in cell]
    assert [output.evalue for output in outputs if output.output_type == "error"] == []
    shown = [output.get("data", {}) for output in outputs]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert "converged: " in pages and "24 runs: 0 were done already, 0 failed" in pages
    assert 'class="dataframe"' in pages and "<progress" not in pages
    assert sum("image/png" in data for data in shown) == 2
    assert (folder / "results/notebook/series-squared_error.png").exists()


BAR = """
import IPython.display
from simulator.output import notebook
bars, update = [], IPython.display.DisplayHandle.update
IPython.display.DisplayHandle.update = lambda bar, data, raw: (bars.append(data), update(bar, data, raw=raw))
notebook.REDRAW_EVERY = 0
simulator.run(scenario, {"runs": 2})
print(bars[-2:])
"""
FAULT = """
class Faulty(simulator.Behaviour):
    def run(self, sensor):
        yield sensor.sleep(1 / 0)
simulator.run(scenario, {"nodes": Faulty})
"""


def test_the_example_runs_with_a_progress_bar_and_errors_name_a_cells_line(tmp_path):
    shutil.copy(SCENARIOS / "notebook.ipynb", tmp_path)
    *example, bar, fault = execute(sys.executable, tmp_path, BAR, FAULT)
    check_example(example, tmp_path)
    assert """<progress value="1.000"></progress> 2 of 2 runs""" in bar[-1].text
    assert "ZeroDivisionError" in fault[-1].evalue and "yield sensor.sleep(1 / 0)" in fault[-1].evalue


def test_the_example_is_valid_and_kept_without_output():
    nbformat.validate(notebook := nbformat.read(SCENARIOS / "notebook.ipynb", 4))
    assert not any(cell.get("outputs") for cell in notebook.cells)


@pytest.mark.verify
def test_the_example_runs_from_a_wheel_outside_the_checkout(tmp_path):
    def run(*command):
        return subprocess.run(list(map(str, command)), cwd=tmp_path, check=True, capture_output=True)

    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "venv")
    wheel = next((tmp_path / "dist").iterdir())
    run("venv/bin/pip", "install", "-c", ROOT / "constraints.txt", wheel, "pandas", "nbclient", "ipykernel")
    run("venv/bin/simulate", "examples", "notebook", "--to", "work")
    *example, home = execute(tmp_path / "venv/bin/python", tmp_path / "work", "print(simulator.__file__)")
    assert home[0].text.startswith(str(tmp_path / "venv"))
    check_example(example, tmp_path / "work")
    meta = json.loads((tmp_path / "work/results/notebook/meta.json").read_text())
    assert len(meta["inputs"]) == 3
    assert run("venv/bin/simulate", "trace", "work/results/notebook", "--row=20", "--until=1").stdout


class Marked(simulator.Behaviour):
    def run(self, sensor):
        yield sensor.sleep(1)

    def score(self, group):
        figures = {"own": lambda figure, _: figure.subplots().plot([1, 2])}
        return simulator.Score(metrics={"<b>": "<script>"}, tables={"mine": {"a": [1, 2]}}, figures=figures)


def test_results_give_frames_figures_and_html_in_which_text_stays_text(tmp_path, monkeypatch):
    scenario = {"network": sized("line", 2), "nodes": Marked}
    results = simulator.run(scenario)
    assert isinstance(results, simulator.Results)
    assert (results.frame()["id"].tolist(), results.frame("mine")["a"].tolist()) == (["0", "1"], [1, 2])
    assert list(figures := results.figures()) == ["own", "error", "network"]
    assert figures["own"].axes[0].lines[0].get_ydata().tolist() == [1, 2]
    assert "&lt;script&gt;" in results._repr_html_() and "<b>" not in results._repr_html_()
    with pytest.raises(InputError, match="Did you mean 'links'"):
        results.frame("link")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="need pandas"):
        results.frame()
