"""Where a sweep's runs happen. An executor yields each task with its answer, in any order."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from simulator.base.errors import InputError
from simulator.sweep.worker import Answer, Bundle, Task, remove_copies, run_task

Outcomes = Generator[tuple[Task, Answer], None, None]
Executor = Callable[[Bundle, Iterator[Task]], Outcomes]


def choose_executor(jobs: int | None, scheduler: str | None) -> Executor:
    if scheduler and jobs:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster. Give one of them.")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1 (found {jobs})")
    return (
        partial(on_dask, scheduler) if scheduler else partial(in_processes, jobs) if jobs else in_this_process
    )


def in_this_process(bundle: Bundle, tasks: Iterator[Task]) -> Outcomes:
    for task in tasks:
        yield task, run_task(bundle, task)


def in_processes(jobs: int, bundle: Bundle, tasks: Iterator[Task]) -> Outcomes:
    """Each worker has its own pipe, so a death costs one run. In the standard pools it costs them all."""
    context = multiprocessing.get_context("spawn")
    processes, busy = [], {}

    def assign(task: Task, pipe: Any = None) -> None:
        if pipe is None:
            pipe, theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(theirs, bundle), daemon=True))
            processes[-1].start()
            theirs.close()
        busy[pipe] = task
        with suppress(OSError):  # a worker that has just died is noticed below
            pipe.send(task)

    try:
        for task in islice(tasks, jobs):
            assign(task)
        while busy:
            pipe: Any
            for pipe in wait(list(busy)):
                task = busy.pop(pipe)
                try:
                    answer = pipe.recv()
                except (EOFError, OSError):
                    pipe, answer = None, Answer.failure("its worker was killed, perhaps for lack of memory")
                if following := next(tasks, None):
                    assign(following, pipe)
                elif pipe:
                    pipe.close()
                yield task, answer
    finally:
        for process in processes:
            if busy:
                process.terminate()
            process.join()


def _serve(pipe: Any, bundle: Bundle) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator decides
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_leave_with_parent, daemon=True).start()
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


def on_dask(address: str, bundle: Bundle, tasks: Iterator[Task]) -> Outcomes:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install motesim with its `dask` extra.") from None
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        # As a task's result, unlike scattered data, it outlives the workers that hold it.
        shipped = client.submit(pickle.loads, pickle.dumps(bundle))
        waiting: dict[Any, Task] = {}
        arriving = distributed.as_completed(loop=client.loop)
        while True:
            room = 4 * max(len(client.nthreads()), 1) - len(waiting)
            for task in islice(tasks, max(room, 0)):
                future = client.submit(_perform_packed, shipped, pickle.dumps(task), pure=False)
                waiting[future.key] = task
                arriving.add(future)
            if not waiting:
                return
            for future in arriving.next_batch():
                try:
                    answer = future.result()
                except Exception as error:
                    answer = Answer.failure(f"its worker failed: {type(error).__name__}: {error}")
                yield waiting.pop(future.key), answer


def _perform_packed(bundle: Bundle, task: bytes) -> Answer:
    """Packed, or Dask would search the scenario for keys and tasks of its own."""
    return run_task(bundle, pickle.loads(task))
