"""A process that does one run after another. If a run kills it, that costs only this run."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from types import ModuleType
from typing import Any

from simulator.sweep.worker import Answer, Bundle, Task, remove_copies, run_task

POLL = 1.0  # seconds; a dead process's pipe stays open while children that it forked live on
_starting = threading.Lock()


class Runner:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._busy = bundle, False
        self._process: Any = None
        self.pipe: Any = None

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def begin(self, task: Task) -> None:
        if not self.alive:
            self.close()
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._bundle), daemon=True)
            with _starting, _as_a_plain_parent():
                process.start()
            self._process = process
            theirs.close()
        self._busy = True
        with suppress(OSError):  # if it has just died, `answer` says so
            self.pipe.send(task)

    def answer(self) -> Answer:
        with suppress(EOFError, OSError):
            first_to_answer([self])
            if self.pipe.poll():
                answer, self._busy = self.pipe.recv(), False
                return answer
        self.close()
        return Answer.failure("its worker was killed, perhaps for lack of memory")

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            if self._busy:
                process.terminate()
            self.pipe.close()
            process.join(5 * POLL)
            process.kill()  # if compiled code keeps it from hearing
            process.join()


def first_to_answer(runners: Iterable[Runner]) -> Runner:
    """Or to die."""
    by_pipe = {runner.pipe: runner for runner in runners}
    while True:
        for pipe in wait(list(by_pipe), POLL):
            return by_pipe[pipe]
        for runner in by_pipe.values():
            if not runner.alive:
                return runner


@contextmanager
def _as_a_plain_parent() -> Iterator[None]:
    """A Dask worker is a daemon, which may have no children. And a child would rerun the user's script."""
    process, script = multiprocessing.current_process(), sys.modules["__main__"]
    daemon, process.daemon, sys.modules["__main__"] = process.daemon, False, ModuleType("__main__")
    try:
        yield
    finally:
        process.daemon, sys.modules["__main__"] = daemon, script


def _serve(pipe: Any, bundle: Bundle) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator decides
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    # A plug-in may start processes here just as it does in a single run.
    multiprocessing.current_process().daemon = False
    multiprocessing.set_start_method(None, force=True)
    try:
        with suppress(EOFError, OSError):
            while True:
                pipe.send(run_task(bundle, pipe.recv()))
    finally:
        remove_copies()


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        remove_copies()
        os._exit(1)
