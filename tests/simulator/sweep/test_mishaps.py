"""Runs that kill their process, workers that do not fit, damaged stores and files that are in use."""

import inspect
import logging
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from support import repeatable_files, sized

import simulator
from simulator import MotesimError
from simulator.sweep import cluster, store

distributed = pytest.importorskip("distributed")

SMALL = {"network": sized("ring", 3), "nodes": "max", "runs": 40}
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
VICTIM = """
import multiprocessing, os

def square(x):
    return x * x

class Mine(Behaviour):
    mode: int = 0  # 1: the process dies, as when memory runs out. 2: it starts processes

    def generate(self, deployment):
        if self.mode == 2:
            with multiprocessing.Pool(1) as pool:
                assert pool.map(square, [3]) == [9]
        return Setup()

    def run(self, sensor):
        if self.mode == 1:
            os._exit(9)
        yield sensor.sleep(1)
"""
STATUSES = ["failed", "unchecked", "unchecked", "unchecked"]


@pytest.fixture
def victims(plugin):
    return {"network": sized("ring", 3), "nodes": plugin(VICTIM), "sweep": {"nodes.mode": [1, 0, 2, 3]}}


def test_with_jobs_a_death_costs_one_run_and_a_script_needs_no_guard(victims, tmp_path):
    (tmp_path / "script.py").write_text(
        f"import simulator\nprint(*simulator.run({victims}, jobs=1).runs['status'])"
    )
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True, timeout=300)
    assert printed.split() == STATUSES


def pretend_another_scipy():
    from simulator.output.provenance import library_versions

    library_versions()["scipy"] = "1.0"


def test_on_dask_an_unfit_worker_is_set_aside_and_a_death_costs_one_run(victims, caplog, monkeypatch):
    pretend = f"{inspect.getsource(pretend_another_scipy)}\npretend_another_scipy()"
    with distributed.LocalCluster(n_workers=2, **LOOPBACK) as local, distributed.Client(local) as client:
        unfit, fit = workers = list(client.nthreads())
        client.run(exec, pretend, {}, workers=[unfit])
        assert simulator.run(victims, scheduler=local.scheduler_address).runs["status"].tolist() == STATUSES
        assert list(client.nthreads()) == workers
        (notice,) = (text for text in caplog.messages if "Not using" in text)
        assert unfit in notice and fit not in notice and "is 1.0" in notice
        client.run(exec, pretend, {})
        monkeypatch.setattr(cluster, "PATIENCE", 0)
        with pytest.raises(MotesimError, match="no worker of the cluster can run"):
            simulator.run(victims, scheduler=local.scheduler_address)


@pytest.mark.verify
def test_the_runs_of_a_worker_that_leaves_go_to_one_that_comes_later(monkeypatch):
    expected, add, arrived = simulator.run(SMALL).runs["sim_time"], store.Store.add, []
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOOPBACK) as local:

        def replace_the_worker(*arguments):
            arrived.append(add(*arguments))
            if len(arrived) == 5:
                (worker,) = local.workers.values()
                local.sync(worker.close)
                local.scale(2)

        monkeypatch.setattr(store.Store, "add", replace_the_worker)
        runs = simulator.run(SMALL, scheduler=local.scheduler_address).runs
    assert (runs["sim_time"].tolist(), len(arrived)) == (expected.tolist(), 40)


def test_an_empty_cluster_is_named_once_and_waited_for(caplog):
    with distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOOPBACK) as local:

        def join_then(record):
            if "no worker to run on" in record.getMessage():
                threading.Timer(1.5, local.scale, [1]).start()
            return True

        caplog.handler.addFilter(join_then)
        try:
            results = simulator.run(SMALL, {"runs": 2}, scheduler=local.scheduler_address)
        finally:
            caplog.handler.removeFilter(join_then)
    assert results.summary["converged"].tolist() == [2]
    assert sum("no worker to run on" in text for text in caplog.messages) == 1


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda content: b"", range(1)),
        (lambda content: b"not a database" * 100, range(1)),
        (lambda content: content[: len(content) // 2], range(5, 30)),
        (lambda content: content[:20480] + bytes(4096) + content[24576:], range(25, 40)),
        (lambda content: b'"nodes": 7'.join(content.rsplit(b'"nodes": 3', 1)), range(39, 40)),
    ],
)
def test_a_damaged_store_is_rebuilt_from_what_can_be_read(tmp_path, caplog, damage, kept):
    before = repeatable_files(simulator.run(SMALL, out=tmp_path, plots=False).folder)
    (tmp_path / store.NAME).write_bytes(damaged := damage(before.pop(store.NAME)))
    assert simulator.run(SMALL, out=tmp_path, plots=False).resumed in kept
    assert before.items() <= repeatable_files(tmp_path).items()
    assert ("was damaged" in caplog.text) == bool(damaged)
    assert simulator.run(SMALL, out=tmp_path, plots=False).resumed == 40


def test_runs_and_files_reach_the_disk_before_they_count(tmp_path, monkeypatch):
    """A power cut cannot be staged, so this checks what is asked of the system."""
    with closing(store._open(tmp_path / "store")) as database:
        assert database.execute("PRAGMA synchronous").fetchone() == (3,)
    flushed = set()
    monkeypatch.setattr("os.fsync", lambda file: flushed.add(os.fstat(file).st_ino))
    for seed in (1, 2):
        flushed.clear()
        simulator.run(SMALL, {"runs": 1}, seed=seed, out=tmp_path / "out", plots=False, overwrite=True)
        assert {(tmp_path / "out" / name).stat().st_ino for name in ("meta.json", "nodes.csv")} <= flushed


def test_a_store_that_cannot_be_opened_is_explained_and_left_alone(tmp_path):
    (tmp_path / store.NAME).mkdir()
    with pytest.raises(MotesimError, match="cannot keep the finished runs") as failure:
        simulator.run(SMALL, out=tmp_path, plots=False)
    assert isinstance(failure.value.__cause__, sqlite3.Error)


@pytest.mark.parametrize(
    ("locked", "first", "second"),
    [
        ("nodes.csv", {"runs": 1}, {"runs": 1, "seed": 2}),
        ("meta.json", {"runs": 1}, {"runs": 1, "seed": 2}),
        ("summary.csv", {"runs": 2}, {"runs": 3}),
    ],
)
def test_a_file_in_use_loses_neither_the_old_results_nor_the_new(
    tmp_path, monkeypatch, caplog, locked, first, second
):
    out, replace = tmp_path / "out", Path.replace

    def tables(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.csv")}

    def as_on_windows(source, target):
        if out / locked in (source, target):
            raise PermissionError(13, "Permission denied", str(out / locked))
        return replace(source, target)

    old = tables(simulator.run(SMALL, first, out=out, plots=False).folder)
    new = tables(simulator.run(SMALL, second, out=tmp_path / "expected", plots=False).folder)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with caplog.at_level(logging.WARNING):
        results = simulator.run(SMALL, second, out=out, plots=False, overwrite=True)
    assert (results.folder.name, tables(results.folder), tables(out)) == ("out-2", new, old)
    assert f"Cannot replace {out / locked}" in caplog.text
    assert not [path for path in out.iterdir() if path.is_dir()]
    monkeypatch.undo()
    assert simulator.run(SMALL, first, out=out, plots=False).folder == out
