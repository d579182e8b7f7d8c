import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pandas
import pytest
import yaml
from support import ROOT, simulate

import simulator
from simulator.base.formats import FORMAT_VERSION

SAVED = ROOT / "tests/saved"
README = (ROOT / "README.md").read_text("utf-8")


def test_there_is_a_saved_folder_of_every_format():
    assert {path.name for path in SAVED.iterdir()} == {f"format-{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.iterdir()))
def test_saved_results_open_whole(tmp_path, name):
    run, sweep = (shutil.copytree(SAVED / name / kind, tmp_path / kind) for kind in ("run", "sweep"))
    summary, nodes = json.loads((run / "summary.json").read_text()), simulator.open_trace(run).by_node()
    assert (nodes["sent"].sum(), nodes["received"].sum()) == (summary["transmissions"], summary["receptions"])
    assert nodes["loss"].sum() == summary["drops"]["loss"] > 0
    events = len(pandas.read_parquet(run / "trace.parquet"))
    assert len(simulate("trace", run, "--format=jsonl").stdout.splitlines()) == events
    for folder, words in ((run, "all 3 nodes"), (sweep, "radio.loss")):
        assert simulate("report", folder).returncode == 0
        assert words in (folder / "report.html").read_text("utf-8")
        assert simulate("check", folder / "scenario.yaml").returncode == 0


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()


def test_the_stability_page_lists_the_public_names():
    page = (ROOT / "docs/stability.md").read_text("utf-8")
    assert [name for name in simulator.__all__ if f"`{name}`" not in page] == []


def test_every_link_in_the_docs_leads_somewhere():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(
            r"\]\(([^)#]*)#?([^)]*)\)", re.sub("`[^`\n]*`", "", page.read_text("utf-8"))
        ):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readmes_commands_run(tmp_path):
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", README, re.DOTALL):
        (tmp_path / name).write_text(content)
    commands = re.findall(r"^simulate ([^#\n]*)", README, re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        done = simulate(*shlex.split(command), cwd=tmp_path)
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr
    runs = pandas.read_csv(tmp_path / "results/spread/runs.csv")
    assert runs.groupby("network.size")["variance"].count().to_dict() == {10: 20, 100: 20}
    assert set(runs["status"]) == {"converged"}


SCRIPT = """
{before}
import simulator
scenario = {{"network": {{"kind": "ring", "size": 5}}, "nodes": "parametric"}}
print(simulator.run(scenario, out="results/own").status, simulator.run(scenario, {{"nodes": "max"}}).status)
import nodes, protocols
print(nodes.MINE, protocols.MINE)
"""


@pytest.mark.parametrize("before", ["", "import nodes"])
def test_a_users_nodes_and_protocols_hide_nothing_and_stay_theirs(tmp_path, before):
    (tmp_path / "protocols").mkdir()
    for name in ("nodes.py", "protocols/__init__.py"):
        (tmp_path / name).write_text("MINE = 'mine'")
    (tmp_path / "script.py").write_text(SCRIPT.format(before=before))
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed.split() == ["converged", "converged", "mine", "mine"]


@pytest.mark.verify
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_installs_and_runs_outside_the_checkout(tmp_path, source):
    def run(*command, cwd=tmp_path):
        return subprocess.run(
            list(map(str, command)), cwd=cwd, check=True, capture_output=True, text=True
        ).stdout

    if source != "git":
        run(sys.executable, "-m", "build", f"--{source}", "--outdir", "dist", ROOT)
    package = f"git+{ROOT.as_uri()}" if source == "git" else next((tmp_path / "dist").iterdir())
    run(sys.executable, "-m", "venv", "venv")
    run(tmp_path / "venv/bin/pip", "install", "--constraint", ROOT / "constraints.txt", package)
    work = tmp_path / "work"
    (work / "results").mkdir(parents=True)
    (work / "results/mine.txt").write_text("mine")
    (work / "nodes.py").write_text("raise SystemExit('the wrong nodes')")
    run("chmod", "-R", "a-w", "venv")
    command = tmp_path / "venv/bin/simulate"
    assert "size-epochs" in run(command, "examples", cwd=work)
    run(command, "examples", "lms", "--to", ".", cwd=work)
    assert "converged" in run(command, "lms.yaml", cwd=work)
    assert "report" in run(command, "trace", "results/lms", "--event=report", "--node=0", cwd=work)
    assert {path.name for path in (work / "results").iterdir()} == {"mine.txt", "lms"}
    assert "drawSequence" in (work / "results/lms/report.html").read_text("utf-8")
    run("chmod", "-R", "u+w", "venv")


def test_every_table_in_the_docs_is_well_formed():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")):
        text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        tables = re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)
        for table in tables:
            header, rule, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
            assert all(re.fullmatch(r" *:?-+:? *", cell) for cell in rule), (page.name, header)
            assert {len(row) for row in (rule, *rows)} == {len(header)}, (page.name, header)
        bodies = [table.split("\n", 2)[2] for table in tables if table.count("\n") > 12]
        assert page.name == "keys.md" or len(set(bodies)) == len(bodies), page.name
